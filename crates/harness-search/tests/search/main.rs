//! The search and the proof, against made-up suites whose faults are known.

mod hunting;
mod verifying;
mod world;
