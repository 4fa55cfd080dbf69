//! What `hunt` and `verify` decide. Nothing here starts a process: the caller
//! asks for a [`Round`], makes the attempt, and hands back what it has [`Seen`].

mod baseline;
mod bisect;
mod conclusion;
mod errand;
mod explore;
mod investigate;
mod loads;
mod plan;
mod recipe;
mod round;
mod search;
mod seen;
mod sentence;
mod shrink;
mod tries;
mod verify;
mod weights;

pub use baseline::{Baseline, baseline};
pub use recipe::{Load, Recipe};
pub use round::Round;
pub use search::{Ground, Search};
pub use seen::{Seen, TestSeen};
pub use verify::{Lab, Verdict, verify};
