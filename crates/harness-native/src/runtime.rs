//! What differs between Go and Rust.

use std::rc::Rc;
use std::time::Duration;

use harness_core::record::TestId;
use harness_core::source::Frame;

use crate::sites::{Site, Sites};
use crate::tracee::Thread;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Began,
    Passed,
    Failed,
    Skipped,
}

/// The runtime and test runner in one process.
pub trait Runtime {
    /// The places in the test runner that [`Self::steps`] understands.
    fn runner_breakpoints(&self) -> Vec<u64>;

    /// What the thread's arrival at a breakpoint says about tests. `None` if it is not one of the runner's.
    fn steps(&mut self, address: u64, thread: &Thread) -> Option<Vec<(TestId, Step)>>;

    fn sites(&self, thread: &Thread) -> Rc<Sites>;

    /// Identifies the goroutine or thread that is at a site.
    fn task(&self, thread: &Thread) -> u64;

    /// `None` where the tracer builds activities from system calls.
    fn story(&self) -> Option<&dyn Story>;
}

/// What an activity needs to know of a task that is about to carry out a site's operation.
pub trait Story {
    fn lane(&self, thread: &Thread) -> String;
    fn duration(&self, site: &Site, thread: &Thread) -> Option<Duration>;
    fn stack(&self, site: &Site, thread: &Thread) -> Vec<Frame>;
}
