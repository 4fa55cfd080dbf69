//! What a CI machine does to a job: the [`recorder`] measures it, [`format`] stores it, and [`learn`] turns it into
//! a profile.

pub mod format;
pub mod learn;
pub mod recorder;
