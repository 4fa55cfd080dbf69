//! A file for each sandbox, so that daemons can share cores and slots, take
//! jobs up again after a restart, and remove exactly what a dead one left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use harness_core::lock;
use harness_core::protocol::{SandboxId, Slots};
use harness_core::units::Bytes;
use nix::fcntl::{Flock, FlockArg};
use serde::{Deserialize, Serialize};

use crate::cgroup::teardown;
use crate::cgroup::tree::Tree;
use crate::process::Identity;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Ends with its connection.
    Attempt,
    /// Made by a job's owner through the service, and outlives the connection as the job does.
    JobAttempt,
    /// Owned by the client that asked for it.
    Job,
    /// Owned by an ancestor of that client.
    HookedJob,
}

impl Kind {
    pub fn is_job(self) -> bool {
        matches!(self, Self::Job | Self::HookedJob)
    }
}

/// A sandbox, for as long as its owner lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub id: SandboxId,
    pub kind: Kind,
    pub label: String,
    pub owner: Identity,
    pub uid: u32,
    pub started_unix_ms: u64,
    pub slots: Option<Slots>,
    /// Empty unless it is confined to some of the cores.
    pub cpus: Vec<usize>,
    pub neighbour_workers: u32,
    pub neighbour_memory: Bytes,
    pub tree: Tree,
}

impl Lease {
    pub fn is_open_to(&self, uid: u32) -> bool {
        uid == self.uid || uid == 0
    }

    /// Kills all in the sandbox and removes it. A job's owner, the caller and those `spared` are moved out first. Blocks.
    pub fn dismantle(&self, spared: Vec<Identity>) -> Result<()> {
        let spared = self.kind.is_job().then(|| spared.into_iter().chain(Identity::own()).chain([self.owner]));
        for process in spared.into_iter().flatten().filter(|process| process.is_alive()) {
            // Failing to move one that has exited meanwhile is no reason to leave the rest.
            self.tree.evict(process.pid).or_else(|error| if process.is_alive() { Err(error) } else { Ok(()) })?;
        }
        teardown::destroy(&self.tree.tops())
    }
}

/// Leases, each with its file's inode, which a rewrite changes.
type Read = BTreeMap<SandboxId, (u64, Arc<Lease>)>;

pub struct Ledger {
    pub directory: PathBuf,
    read: Mutex<Read>,
    /// No other daemon writes here, so what was read and written is all there is.
    alone: bool,
}

/// Holds other daemons off while a lease gets its place among the others.
pub struct Turnstile(Flock<File>);

impl Ledger {
    /// Opens the ledger under `base`, which must be this user's alone.
    pub fn open(base: &Path) -> Result<Self> {
        let make = |path: &Path| fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
        make(base).with_context(|| format!("cannot make {}", base.display()))?;
        let found = fs::symlink_metadata(base)?;
        let private = found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw() && found.mode() & 0o022 == 0;
        ensure!(private, "{} is not a directory that this user alone can write to", base.display());
        // A pid means something only within one boot and one namespace.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |link| link.ino());
        let directory = base.join(format!("v{VERSION}-{}-{namespace}", boot.get(..8).unwrap_or_default()));
        make(&directory).with_context(|| format!("cannot make {}", directory.display()))?;
        Ok(Self { directory, read: Mutex::default(), alone: false })
    }

    /// For the service, which has locked the others out: from now on no request reads the directory.
    pub fn alone(self) -> Result<Self> {
        self.leases()?;
        Ok(Self { alone: true, ..self })
    }

    fn file(&self, id: SandboxId) -> PathBuf {
        self.directory.join(id.to_string())
    }

    /// Blocks. A daemon in a nested run may be stalled while it holds the lock, but not for long.
    pub fn turnstile(&self) -> Result<Turnstile> {
        let (path, started) = (self.directory.join("last-id"), Instant::now());
        let opened = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let mut file = opened.with_context(|| format!("cannot open {}", path.display()))?;
        while started.elapsed() < Duration::from_secs(20) {
            match Flock::lock(file, FlockArg::LockExclusiveNonblock) {
                Ok(held) => return Ok(Turnstile(held)),
                Err((again, _)) => file = again,
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        bail!("another harness daemon has held {} for 20 s; resume it or end it", path.display())
    }

    fn draft(&self, id: SandboxId) -> PathBuf {
        self.file(id).with_extension("new")
    }

    /// Records a new lease. All share one draft, since nothing would lead a sweep to that of a lease never recorded.
    pub fn add(&self, lease: &Lease, _only_writer: Turnstile) -> Result<()> {
        self.write(lease, &self.directory.join("next"))
    }

    pub fn rewrite(&self, lease: &Lease) -> Result<()> {
        self.write(lease, &self.draft(lease.id))
    }

    fn write(&self, lease: &Lease, draft: &Path) -> Result<()> {
        let (file, text) = (self.file(lease.id), serde_json::to_vec(lease)?);
        let written = fs::write(draft, text).and_then(|()| fs::rename(draft, &file));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        lock(&self.read).insert(lease.id, (0, Arc::new(lease.clone())));
        Ok(())
    }

    pub fn remove(&self, id: SandboxId) {
        let _ = fs::remove_file(self.draft(id));
        let _ = fs::remove_file(self.file(id));
        lock(&self.read).remove(&id);
    }

    pub fn holds(&self, id: SandboxId) -> bool {
        !fs::metadata(self.file(id)).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    /// Every lease, oldest first. An error is never an empty list, which would admit every queued job.
    pub fn leases(&self) -> Result<Vec<Arc<Lease>>> {
        let mut read = lock(&self.read);
        if !self.alone {
            *read = self.reread(std::mem::take(&mut read))?;
        }
        Ok(read.values().map(|(_, lease)| lease.clone()).collect())
    }

    fn reread(&self, mut read: Read) -> Result<Read> {
        let unreadable = || format!("cannot read {}", self.directory.display());
        let mut now = BTreeMap::new();
        for entry in fs::read_dir(&self.directory).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            let lease = match read.remove(&id) {
                Some((inode, lease)) if inode == entry.ino() => Some(lease),
                _ => match fs::read(entry.path()) {
                    Err(error) if error.kind() == ErrorKind::NotFound => None,
                    text => serde_json::from_slice(&text.with_context(unreadable)?).ok(),
                },
            };
            now.extend(lease.map(|lease| (id, (entry.ino(), lease))));
        }
        Ok(now)
    }
}

impl Turnstile {
    /// A number above every earlier one.
    pub fn next_id(&self, leases: &[Arc<Lease>]) -> Result<SandboxId> {
        let mut last = [0; 8];
        self.0.read_at(&mut last, 0)?;
        let id = u64::from_le_bytes(last).max(leases.last().map_or(0, |lease| lease.id)) + 1;
        self.0.write_all_at(&id.to_le_bytes(), 0)?;
        Ok(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drafts_of_a_killed_daemon_do_not_pile_up() {
        let base = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(&base.path().join("ledger")).unwrap();
        let lease = Lease {
            id: 1,
            kind: Kind::Attempt,
            label: String::new(),
            owner: Identity::own().unwrap(),
            uid: 0,
            started_unix_ms: 0,
            slots: None,
            cpus: Vec::new(),
            neighbour_workers: 0,
            neighbour_memory: Bytes(0),
            tree: Tree::default(),
        };
        fs::write(ledger.directory.join("next"), "{\"id\":").unwrap();
        ledger.add(&lease, ledger.turnstile().unwrap()).unwrap();
        fs::write(ledger.draft(1), "{\"id\":").unwrap();
        assert_eq!(ledger.leases().unwrap(), [Arc::new(lease)]);
        ledger.remove(1);
        let left: Vec<_> = fs::read_dir(&ledger.directory).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["last-id"]);
    }
}
