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
use harness_core::protocol::{Leftovers, SandboxId, Slots};
use harness_core::units::Bytes;
use nix::fcntl::{Flock, FlockArg};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use crate::cgroup::teardown;
use crate::cgroup::tree::Tree;
use crate::process::{Identity, Process};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// An attempt's sandbox, which ends with the connection that made it.
    Attempt,
    /// Made by a job's owner through the service, and outlives the connection as the job does.
    JobAttempt,
    /// A job of `runner exec`, owned by the client that asked for it.
    Job,
    /// A job that a runner's hook started, owned by an ancestor of the client.
    HookedJob,
}

impl Kind {
    pub fn is_job(self) -> bool {
        matches!(self, Self::Job | Self::HookedJob)
    }
}

/// The record of a sandbox or a job, which lasts at most as long as its owner.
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
    /// Copies of the command beside the first.
    #[serde(default)]
    pub copies: u32,
    /// The repository that a CI job builds.
    #[serde(default)]
    pub project: Option<String>,
    #[serde(default)]
    pub leftovers: Leftovers,
    pub tree: Tree,
}

impl Lease {
    pub fn is_open_to(&self, uid: u32) -> bool {
        uid == self.uid || uid == 0
    }

    /// A lease that has yet to get its number and its cgroups.
    pub fn new(kind: Kind, label: String, owner: Identity, uid: u32) -> Self {
        Self {
            id: 0,
            kind,
            label,
            owner,
            uid,
            started_unix_ms: harness_host::clock::unix().as_millis() as u64,
            slots: None,
            cpus: Vec::new(),
            neighbour_workers: 0,
            neighbour_memory: Bytes(0),
            copies: 0,
            project: None,
            leftovers: Leftovers::KillAll,
            tree: Tree::default(),
        }
    }

    /// For a job, a client and the processes between it and the job's owner, which wait for the job's end. Blocks.
    pub fn callers(&self, client: Identity) -> Vec<Identity> {
        let between = client.lineage().take_while(|ancestor| *ancestor != self.owner);
        if self.kind.is_job() { between.chain([self.owner]).collect() } else { Vec::new() }
    }

    /// The processes that are to outlive the job. Blocks.
    pub fn kept(&self) -> Vec<Process> {
        let is_kept = |process: &Process| match &self.leftovers {
            Leftovers::KillAll => false,
            Leftovers::KillMarked(mark) => !process.has_variable(mark),
            Leftovers::Keep => true,
        };
        let pids = if self.leftovers == Leftovers::KillAll { Vec::new() } else { self.tree.direct_pids() };
        pids.into_iter().filter_map(|pid| Process::open(pid).ok()).filter(is_kept).collect()
    }

    /// Kills what is in the sandbox and removes it. Blocks.
    ///
    /// From a job, these are moved out first: its owner, the caller, those `spared` and those that it [keeps](Self::kept).
    pub fn destroy(&self, spared: Vec<Identity>) -> Result<()> {
        let spared = self.kind.is_job().then(|| spared.into_iter().chain(Identity::own()).chain([self.owner]));
        let spared = spared.into_iter().flatten().filter_map(|it| it.open().transpose());
        self.tree.evict(&spared.collect::<Result<Vec<_>, _>>()?)?;
        // They may fork meanwhile. One that never stops is killed after all.
        for kept in (0..16).map(|_| self.kept()).take_while(|kept| !kept.is_empty()) {
            self.tree.evict(&kept)?;
        }
        teardown::destroy(&self.tree.tops())
    }
}

/// Leases, each with its file's inode, which a rewrite changes.
type Cache = BTreeMap<SandboxId, (u64, Arc<Lease>)>;

pub struct Registry {
    pub directory: PathBuf,
    cache: Mutex<Cache>,
    /// No other daemon writes here, so what was read and written is all there is.
    exclusive: bool,
}

/// Keeps other daemons from adding a lease while this one chooses a number, cores and a place in the queue.
pub struct WriteLock(Flock<File>);

/// Whether this is a directory, and no link, that only this user can write to.
fn is_private(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|it| it.is_dir() && it.uid() == geteuid().as_raw() && it.mode() & 0o022 == 0)
}

/// This user's directory in a folder that everyone can write to: `harness-UID`, or `harness-UID.N` if others have taken
/// the names before it. All of a user's daemons find the same one.
fn claim_directory(parent: &Path) -> Result<PathBuf> {
    let stem = format!("harness-{}", geteuid());
    let path = |number: u64| parent.join(if number == 0 { stem.clone() } else { format!("{stem}.{number}") });
    if is_private(&path(0)) {
        return Ok(path(0));
    }
    // One that is in use stays so, even if an earlier name has become free.
    let names = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let numbers = names.filter_map(|name| name.to_str()?.strip_prefix(&stem)?.strip_prefix('.')?.parse().ok());
    let mut number = numbers.filter(|&number| is_private(&path(number))).min().unwrap_or(0);
    loop {
        match fs::DirBuilder::new().mode(0o700).create(path(number)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(error).context(format!("cannot make {}", path(number).display()));
            }
            Err(_) if !is_private(&path(number)) => number += 1,
            _ => return Ok(path(number)),
        }
    }
}

impl Registry {
    /// The registry that this user's private daemons share.
    pub fn of_user() -> Result<Self> {
        let chosen = std::env::var_os("HARNESS_STATE_DIR").and_then(|path| std::path::absolute(path).ok());
        // `/tmp` is the same in every session and service of a user, which `XDG_RUNTIME_DIR` and `TMPDIR` are not.
        Self::open(&chosen.map_or_else(|| claim_directory(Path::new("/tmp")), Ok)?)
    }

    /// Opens the registry under `base`, which must be this user's alone.
    pub fn open(base: &Path) -> Result<Self> {
        let make = |path: &Path| fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
        make(base).with_context(|| format!("cannot make {}", base.display()))?;
        ensure!(is_private(base), "{} is not a directory that this user alone can write to", base.display());
        // A pid means something only within one boot and one namespace.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |link| link.ino());
        let directory = base.join(format!("v{VERSION}-{}-{namespace}", boot.get(..8).unwrap_or_default()));
        make(&directory).with_context(|| format!("cannot make {}", directory.display()))?;
        Ok(Self { directory, cache: Mutex::default(), exclusive: false })
    }

    /// For the service, which has locked the others out: from now on no request reads the directory.
    pub fn into_exclusive(self) -> Result<Self> {
        self.leases()?;
        Ok(Self { exclusive: true, ..self })
    }

    fn file(&self, id: SandboxId) -> PathBuf {
        self.directory.join(id.to_string())
    }

    /// Blocks. A daemon in a nested run may be stalled while it holds the lock, but not for long.
    pub fn lock(&self) -> Result<WriteLock> {
        let (path, started) = (self.directory.join("last-id"), Instant::now());
        let opened = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let mut file = opened.with_context(|| format!("cannot open {}", path.display()))?;
        while started.elapsed() < Duration::from_secs(20) {
            match Flock::lock(file, FlockArg::LockExclusiveNonblock) {
                Ok(held) => return Ok(WriteLock(held)),
                Err((again, _)) => file = again,
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        bail!("another harness daemon has held {} for 20 s; resume it or end it", path.display())
    }

    fn draft(&self, id: SandboxId) -> PathBuf {
        self.file(id).with_extension("new")
    }

    /// Records a new lease. All use the same temporary file, so killed daemons leave at most that one behind.
    pub fn add(&self, lease: &Lease, _only_writer: WriteLock) -> Result<()> {
        self.write(lease, &self.directory.join("next"))
    }

    pub fn rewrite(&self, lease: &Lease) -> Result<()> {
        self.write(lease, &self.draft(lease.id))
    }

    fn write(&self, lease: &Lease, draft: &Path) -> Result<()> {
        let (file, text) = (self.file(lease.id), serde_json::to_vec(lease)?);
        let written = fs::write(draft, text).and_then(|()| fs::rename(draft, &file));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        lock(&self.cache).insert(lease.id, (0, Arc::new(lease.clone())));
        Ok(())
    }

    pub fn remove(&self, id: SandboxId) {
        let _ = fs::remove_file(self.draft(id));
        let _ = fs::remove_file(self.file(id));
        lock(&self.cache).remove(&id);
    }

    pub fn holds(&self, id: SandboxId) -> bool {
        !fs::metadata(self.file(id)).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    /// Every lease, oldest first. An error is never an empty list, which would admit every queued job.
    pub fn leases(&self) -> Result<Vec<Arc<Lease>>> {
        let mut read = lock(&self.cache);
        if !self.exclusive {
            *read = self.reread(std::mem::take(&mut read))?;
        }
        Ok(read.values().map(|(_, lease)| lease.clone()).collect())
    }

    fn reread(&self, mut read: Cache) -> Result<Cache> {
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

impl WriteLock {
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
    fn names_that_others_have_taken_are_passed_over_for_good() {
        let shared = tempfile::tempdir().unwrap();
        let named = |suffix| shared.path().join(format!("harness-{}{suffix}", geteuid()));
        fs::write(named(""), "").unwrap();
        std::os::unix::fs::symlink(shared.path(), named(".1")).unwrap();
        assert_eq!(claim_directory(shared.path()).unwrap(), named(".2"));
        fs::remove_file(named("")).unwrap();
        assert_eq!(claim_directory(shared.path()).unwrap(), named(".2"));
    }

    #[test]
    fn a_lease_of_release_0_1_2_is_read() {
        let text = r#"{"id":1,"kind":"hooked-job","label":"a","owner":{"pid":2,"started":3},"uid":0,"started_unix_ms":4,
            "slots":null,"cpus":[],"neighbour_workers":0,"neighbour_memory":"0 B",
            "tree":{"branches":[],"roles":["command"],"disks":[]}}"#;
        assert_eq!(serde_json::from_str::<Lease>(text).unwrap().leftovers, Leftovers::KillAll);
    }

    #[test]
    fn the_drafts_of_a_killed_daemon_do_not_pile_up() {
        let base = tempfile::tempdir().unwrap();
        let registry = Registry::open(&base.path().join("registry")).unwrap();
        let lease = Lease { id: 1, ..Lease::new(Kind::Attempt, String::new(), Identity::own().unwrap(), 0) };
        fs::write(registry.directory.join("next"), "{\"id\":").unwrap();
        registry.add(&lease, registry.lock().unwrap()).unwrap();
        fs::write(registry.draft(1), "{\"id\":").unwrap();
        assert_eq!(registry.leases().unwrap(), [Arc::new(lease)]);
        registry.remove(1);
        let left: Vec<_> = fs::read_dir(&registry.directory).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["last-id"]);
    }
}
