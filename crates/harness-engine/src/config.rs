//! What goes into a run, and what comes out of it while it lasts.

use std::ffi::OsString;
use std::time::Duration;

use harness_core::record::{Attempt, Process, TestId};

#[derive(Clone, Default)]
pub struct Config {
    /// Never empty.
    pub command: Vec<OsString>,
    /// Of the first attempt; each further one adds 1. `None` is a random one.
    pub seed: Option<u64>,
    /// An attempt that takes longer is ended, and has hung.
    pub timeout: Option<Duration>,
    /// For the whole run.
    pub budget: Option<Duration>,
    /// Patterns of the JUnit files to read results from.
    pub junit: Vec<String>,
    /// A shell command to run while an attempt's first failed test is kept from its teardown.
    pub on_failure: Option<String>,
    /// Keep that test there until [`Event::Paused`] has been dealt with.
    pub pause: bool,
    /// Index from 1, and count.
    pub shard: Option<(u32, u32)>,
}

pub enum Event<'a> {
    AttemptEnded(&'a Attempt),
    /// Something that the user should know at once.
    Notice(&'a str),
    /// The command has written this to our standard error.
    Output(&'a [u8]),
    /// A test has failed. The attempt goes on when the observer returns.
    Paused {
        test: &'a TestId,
        /// False where the runner cannot keep a test from its teardown.
        before_teardown: bool,
        processes: &'a [Process],
    },
}

/// Called from several threads.
pub trait Observer: Send + Sync {
    fn notify(&self, event: Event);

    /// Must call `write`, which puts the command's output on the terminal.
    fn around_output(&self, _ends_line: bool, write: &mut dyn FnMut()) {
        write();
    }
}

pub struct Silent;

impl Observer for Silent {
    fn notify(&self, _: Event) {}
}
