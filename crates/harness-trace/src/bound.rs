//! Keeps holds, stalls and the cost of tracing together within the realism bound. Times are the monotonic clock's.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use harness_core::budget::DelayBudget;
use libc::pid_t;
use nix::fcntl::{Flock, FlockArg};

/// A budget that the tracer and the driver of stalls, which are two processes, both draw on.
pub struct SharedBudget {
    file: File,
    bound: Duration,
}

impl SharedBudget {
    /// `scratch` is the attempt's private folder.
    pub fn open(scratch: &Path, bound: Duration) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(scratch.join("budget"))?;
        Ok(Self { file, bound })
    }

    /// Runs `change` with the other process locked out.
    pub fn update<T>(&self, change: impl FnOnce(&mut DelayBudget) -> T) -> io::Result<T> {
        let mut file = Flock::lock(self.file.try_clone()?, FlockArg::LockExclusive).map_err(|(_, error)| error)?;
        let mut text = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut text)?;
        let mut budget = if text.is_empty() { DelayBudget::new(self.bound) } else { serde_json::from_slice(&text)? };
        let outcome = change(&mut budget);
        let text = serde_json::to_vec(&budget)?;
        file.write_all_at(&text, 0)?;
        file.set_len(text.len() as u64)?;
        Ok(outcome)
    }
}

pub enum Budgets {
    /// There are stalls too, which delay every test at once.
    Shared(SharedBudget),
    /// A hold in one of the runner's workers does not delay the tests of another, so each process has its own.
    ByProcess(Duration, HashMap<pid_t, DelayBudget>),
}

impl Budgets {
    fn update<T: Default>(&mut self, runner: pid_t, change: impl FnOnce(&mut DelayBudget) -> T) -> T {
        match self {
            // Without an account of what was spent, nothing more is delayed.
            Self::Shared(shared) => shared.update(change).unwrap_or_default(),
            Self::ByProcess(bound, all) => change(all.entry(runner).or_insert_with(|| DelayBudget::new(*bound))),
        }
    }

    /// Books a hold in a test that `runner` runs, and returns its length. `None` if there is no room.
    pub fn take(&mut self, runner: pid_t, now: Duration, wanted: Duration) -> Option<Duration> {
        self.update(runner, |budget| {
            // Scraps of the budget would only keep it empty.
            let length = Some(budget.available(now, wanted)).filter(|length| *length >= wanted / 2)?;
            budget.spend(now, length);
            Some(length)
        })
    }

    /// Books time that a test has just lost to tracing.
    pub fn charge(&mut self, runner: pid_t, now: Duration, lost: Duration) {
        self.update(runner, |budget| budget.spend(now.saturating_sub(lost), lost));
    }

    /// A repeat in a warm runner stands for a fresh run of its test, and so begins with the whole bound.
    pub fn renew(&mut self, runner: pid_t) {
        if let Self::ByProcess(_, all) = self {
            all.remove(&runner);
        }
    }
}
