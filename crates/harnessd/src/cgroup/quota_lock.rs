//! How nested runs take turns at v1's quotas, where none may exceed one above it.
//!
//! Each sandbox has a lock. A stall takes it exclusively; a run nested in the sandbox takes it shared to write a quota.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::fcntl::{Flock, FlockArg};

use super::Cgroup;
use super::tree::Branch;

/// Released when dropped, or when the daemon dies.
pub type Held = Vec<Flock<File>>;

/// No file can be created in a cgroup, so the lock is on an existing one that nothing else uses.
fn lock_of(stall: &Cgroup) -> PathBuf {
    stall.0.join("notify_on_release")
}

/// Whoever can open a lock can hold it, so other users must not.
pub fn make(branch: &Branch) -> Result<()> {
    let path = lock_of(&branch.stall());
    fs::set_permissions(&path, Permissions::from_mode(0o600)).with_context(|| format!("cannot own {}", path.display()))
}

/// Keeps nested runs from writing a quota.
pub fn exclusive(branch: &Branch) -> Result<Held> {
    let path = lock_of(&branch.stall());
    let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
    let held = Flock::lock(file, FlockArg::LockExclusiveNonblock).ok();
    Ok(vec![held.context("a run nested in this one was changing a CPU quota")?])
}

/// Keeps the enclosing runs from stalling, unless one is stalled now.
pub fn shared(branch: &Branch) -> Result<Held> {
    let stalls = branch.top.ancestors().filter(|cgroup| cgroup.name() == "stall");
    let files = stalls.filter_map(|stall| File::open(lock_of(&stall)).ok());
    let held: Option<Held> = files.map(|file| Flock::lock(file, FlockArg::LockSharedNonblock).ok()).collect();
    held.context("a run that encloses this one was stalling it")
}

/// [`shared`], once the enclosing runs' stalls have ended. Blocks.
pub fn wait_for_shared(branch: &Branch, patience: Duration) -> Result<Held> {
    let started = Instant::now();
    loop {
        match shared(branch) {
            Err(_) if started.elapsed() < patience => std::thread::sleep(Duration::from_millis(1)),
            outcome => return outcome,
        }
    }
}
