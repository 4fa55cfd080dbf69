//! The work that competes with a command: neighbours, and the burner that uses up its CPU quota in a stall.

mod burner;
mod bursts;
mod workers;

pub use burner::burn;
pub use workers::{Placement, start_neighbour};
