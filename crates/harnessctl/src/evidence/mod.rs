//! The real state of the machine around one attempt.

use harness_core::profile::Profile;
use harness_core::record::{Evidence, TestId};

use crate::signals::Stopwatch;

/// Called from the loop that supervises the command, so only `before` and `finish` may block.
pub struct Watcher;

impl Watcher {
    /// Just before the command starts. `profile` has the probes, `watch_env` and `env`.
    pub fn before(_profile: &Profile, _on_failure: Option<&str>) -> Self {
        Self
    }

    /// The command has been let go. Its processes are the descendants of `root`, which is not one of them.
    pub fn started(&mut self, _root: i32, _clock: Stopwatch) {}

    /// After 25, 50, 100 and 200 ms, then every 200 ms, with the command's processes.
    pub fn tick(&mut self, _pids: &[i32]) {}

    /// The first failed test, while the command still runs.
    pub fn test_failed(&mut self, _test: TestId) {}

    /// The attempt has timed out, and these processes are about to be killed.
    pub fn hung(&mut self, _pids: &[i32]) {}

    /// These processes outlived the command, and are about to be killed.
    pub fn leftovers(&mut self, _pids: &[i32]) {}

    /// Every process of the command is gone. `failed` is the first failed test, if the attempt showed one.
    pub fn finish(self, _failed: Option<&TestId>) -> Evidence {
        Evidence::default()
    }
}
