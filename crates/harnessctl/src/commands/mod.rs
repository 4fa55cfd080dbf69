//! One module a verb. Each `run` returns the exit status.

pub mod check;
pub mod doctor;
pub mod hunt;
mod learn;
pub mod manual;
pub mod profiles;
pub mod report;
pub mod run;
pub mod runner;
pub mod status;
pub mod stop;
pub mod verify;
