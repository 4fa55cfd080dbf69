//! Ends a sandbox knowing only its top cgroups, so that a client or a later daemon can do it too.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use super::{Cgroup, io};
use crate::process::Process;

/// A process in an uninterruptible wait can outlast any signal.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Lifts the limits, kills every process and removes the cgroups, nested ones included.
pub fn destroy(tops: &[PathBuf]) -> Result<()> {
    let (started, mut pause) = (Instant::now(), Duration::from_micros(200));
    let mut left: Vec<_> = tops.iter().cloned().map(Cgroup).collect();
    loop {
        left.iter().for_each(Cgroup::try_kill);
        let cgroups: Vec<_> = left.iter().flat_map(Cgroup::subtree).collect();
        if cgroups.iter().filter(|cgroup| kill_members(cgroup)).count() > 0 {
            // A throttled process takes seconds to die.
            cgroups.iter().for_each(unthrottle);
        }
        let mut outcome = Ok(());
        left.retain(|top| remove(top).map_err(|error| outcome = Err(error)).is_err());
        if outcome.is_ok() || started.elapsed() > TIMEOUT {
            return outcome.context("a process of the sandbox would not die; the next start removes what is left");
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

/// Kills what the caller may kill, for one who may not write to the cgroups.
pub fn kill(tops: &[PathBuf]) {
    for cgroup in tops.iter().flat_map(|top| Cgroup(top.clone()).subtree()) {
        kill_members(&cgroup);
    }
}

/// Returns whether there were any.
fn kill_members(cgroup: &Cgroup) -> bool {
    let listed = cgroup.pids();
    if listed.is_empty() {
        return false;
    }
    let _ = cgroup.set_pids(0);
    // In batches, to stay within the limit on open files.
    for batch in listed.chunks(128) {
        let held: Vec<_> = batch.iter().filter_map(|&pid| Process::open(pid).ok()).collect();
        // A pid that is still listed once we hold it has not been reused by a process elsewhere.
        let mut still = cgroup.pids();
        still.sort_unstable();
        held.iter().filter(|it| still.binary_search(&it.pid).is_ok()).for_each(|it| it.signal(Signal::SIGKILL));
    }
    true
}

fn unthrottle(cgroup: &Cgroup) {
    let _ = cgroup.lift_quota(cgroup.has("cpu.max"));
    io::clear(cgroup);
}

pub(super) fn remove(top: &Cgroup) -> Result<()> {
    for cgroup in top.subtree().iter().rev() {
        // On v1 a removed cgroup's quota lingers unseen, and would keep an outer run from stalling.
        if cgroup.number("cpu.cfs_quota_us").is_some() {
            unthrottle(cgroup);
        }
        match std::fs::remove_dir(&cgroup.0) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).context(format!("cannot remove {cgroup}"));
            }
            _ => {}
        }
    }
    Ok(())
}
