//! The real state of the machine around one attempt.

mod environment;
mod on_failure;
mod outside;
mod probes;
mod processes;
mod scanner;
mod shell;
mod sockets;

use std::io;

use harness_core::profile::Profile;
use harness_core::record::{Evidence, TestId};

use crate::signals::Stopwatch;
use on_failure::Hook;
use probes::Probes;
pub use processes::describe;
use scanner::Scanner;

/// Called from the loop that supervises the command, so nothing blocks while the attempt's result is open.
pub struct Watcher {
    evidence: Evidence,
    clock: Stopwatch,
    hook: Option<Hook>,
    probes: Probes,
    scanner: Scanner,
}

impl Watcher {
    /// The command's processes are the descendants of `root`, which is not one of them.
    /// Threads start before the command does, since it may use up the process limit that we share with it.
    pub fn before(root: i32, profile: &Profile, on_failure: Option<&str>) -> io::Result<Self> {
        Ok(Self {
            evidence: Evidence::default(),
            clock: Stopwatch::start(),
            hook: on_failure.map(|script| Hook::new(shell::command(script, &profile.env))).transpose()?,
            probes: Probes::before(profile),
            scanner: Scanner::start(root, profile.watch_env.clone())?,
        })
    }

    /// The command is about to be let go.
    pub fn start(&mut self, clock: Stopwatch) -> io::Result<()> {
        self.clock = clock;
        self.probes.start(clock)
    }

    /// After 25, 50, 100 and 200 ms, then every 200 ms, with the command's processes.
    pub fn tick(&mut self, pids: &[i32]) {
        self.scanner.try_scan(pids);
    }

    /// The first failed test, while the command still runs.
    pub fn test_failed(&mut self, test: TestId) {
        if let Some(hook) = &mut self.hook {
            hook.start(Some(test), self.clock.elapsed_ms(), false);
        }
    }

    pub fn is_running_hook(&self) -> bool {
        self.hook.as_ref().is_some_and(Hook::is_running)
    }

    /// The attempt has timed out, and these processes are about to be killed. Waits for `--on-failure` to see them.
    pub fn hung(&mut self, pids: &[i32]) {
        self.evidence.hung = processes::describe(pids);
        self.scanner.scan_now(pids);
        if let Some(hook) = &mut self.hook {
            hook.start(None, self.clock.elapsed_ms(), false);
            hook.wait();
        }
    }

    /// These processes outlived the command, and are about to be killed. Waits for an `--on-failure` under way.
    pub fn leftovers(&mut self, pids: &[i32]) {
        self.evidence.leftovers = processes::describe(pids);
        self.scanner.scan_now(pids);
        self.hook.iter_mut().for_each(Hook::wait);
    }

    /// Every process of the command is gone. `failed` is the first failed test, if the attempt showed one.
    pub fn finish(mut self, failed: Option<&TestId>) -> Evidence {
        let (outside, watched_env) = self.scanner.finish();
        // Before the hook, which may well tidy up what they count.
        let probes = self.probes.after();
        if let (Some(hook), Some(test)) = (&mut self.hook, failed) {
            hook.start(Some(test.clone()), self.clock.elapsed_ms(), true);
        }
        Evidence { on_failure: self.hook.and_then(Hook::finish), probes, outside, watched_env, ..self.evidence }
    }
}
