//! The options that `run`, `hunt` and `verify` share.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use harness_core::profile::{Resolved, SearchPath, resolve};
use harness_core::units::Span;

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// Override a key of the profile, as in cpu.quota=0.25; "none" takes a key away
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The seed of the first attempt; each further one adds 1 [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// End an attempt that takes longer, and count it as hung
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Span>,
    /// Stop after this long; an attempt cut short is neither a pass nor a failure
    #[arg(long, value_name = "DURATION")]
    pub budget: Option<Span>,
    /// Write the report to this file as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Read results from the JUnit files that match, for a runner that harness does not know
    #[arg(long, value_name = "GLOB")]
    pub junit: Vec<String>,
    /// A shell command to run outside the limits at the first failed test, which HARNESS_FAILED_TEST names
    #[arg(long, value_name = "CMD")]
    pub on_failure: Option<String>,
    /// The test command
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl Options {
    pub fn resolve(&self, profile: &str) -> Result<Resolved> {
        Ok(resolve(profile, &self.set, &SearchPath::from_env())?)
    }
}
