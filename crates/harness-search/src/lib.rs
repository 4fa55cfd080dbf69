//! What `hunt` and `verify` decide. Nothing here starts a process or reads a file: the caller makes each attempt that a
//! [`Trial`] describes, and hands back an [`Observation`] of it.
//!
//! The undelayed attempt shows each test's scheduling points. From them every kind of delay (`kinds`) proposes
//! candidates, each with a chance of breaking the test (`priors`). One scheduler (`schedule`) packs the candidates with
//! the best chance for their time into attempts. A failure starts an investigation (`investigate`), which compares
//! replays with controls (`comparison`) and shrinks the cause (`shrink`).

mod baseline;
mod bisect;
mod comparison;
mod conclusion;
mod crowd;
mod investigate;
mod kinds;
mod load;
mod observation;
mod order;
mod priors;
mod queue;
mod recipe;
mod replayer;
mod round;
mod schedule;
mod search;
mod shrink;
mod suite;
mod trial;
mod verify;

pub use baseline::{Baseline, baseline};
pub use conclusion::{Answer, HuntOutcome};
pub use crowd::{Crowd, Crowding};
pub use observation::{Observation, TestObservation, TestRun};
pub use round::Round;
pub use search::{Depth, HuntConfig, Search};
pub use trial::{Attempts, Trial};
pub use verify::{Assertion, CodeChange, SourceFacts, Verdict, focus_for, verify};
