//! The work that competes with a command: neighbours, and the burner that makes stalls bite.

mod burner;
mod bursts;
mod workers;

pub use burner::burn;
pub use workers::{Placement, start_neighbour};
