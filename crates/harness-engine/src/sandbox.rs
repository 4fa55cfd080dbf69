//! Turns a profile into a sandbox.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use harness_core::profile::{NeighbourKind, Profile};
use harness_core::protocol::{Disk, Sandbox, SandboxSpec};
use harness_core::record::Limit;
use harness_core::units::Bytes;
use harnessd::client::Daemon;

/// To be forced at start. Before Linux 6.2, a move between cgroups or a change to a cpuset above us resets our affinity.
pub static CALLERS_CPUS: LazyLock<nix::Result<Vec<usize>>> = LazyLock::new(harness_host::cores::allowed);

/// The disks that tests write to: those of the working directory and of the temporary folder.
pub struct Disks {
    found: Vec<Disk>,
    /// Why the working directory has none.
    missing: Option<String>,
}

impl Disks {
    pub fn find() -> Self {
        let folders = [std::env::current_dir().unwrap_or_else(|_| PathBuf::from(".")), std::env::temp_dir()];
        let [here, temporary] = folders.map(|folder| harnessd::disks::behind(&folder));
        let missing = here.as_ref().err().cloned();
        // With the project on no disk, a limit elsewhere would only look like one.
        let mut found = here.map(|here| [here, temporary.unwrap_or_default()].concat()).unwrap_or_default();
        found.sort_by_key(|disk| (disk.major, disk.minor));
        found.dedup();
        Self { found, missing }
    }
}

/// A sandbox that is destroyed when it is dropped.
pub struct Leased<'a> {
    pub daemon: &'a Daemon,
    pub sandbox: Sandbox,
}

impl<'a> Leased<'a> {
    pub fn create(daemon: &'a Daemon, profile: &Profile, disks: &Disks, label: &str, copies: u32) -> Result<Self> {
        let mut sandbox =
            daemon.create(SandboxSpec { label: label.to_owned(), copies: copies - 1, ..spec(profile, disks)? })?;
        let io = sandbox.unenforced.iter_mut().find(|missing| missing.limit == Limit::Io);
        if let (Some(io), Some(cause)) = (io, &disks.missing) {
            io.cause.clone_from(cause);
        }
        Ok(Self { daemon, sandbox })
    }
}

impl Drop for Leased<'_> {
    fn drop(&mut self) {
        // Should this fail, the lease still ends with our connection.
        let _ = self.daemon.destroy(self.sandbox.id);
    }
}

fn spec(profile: &Profile, disks: &Disks) -> Result<SandboxSpec> {
    let allowed_cpus = CALLERS_CPUS.clone()?;
    let of_kind = |kind| profile.neighbours.iter().filter(move |neighbour| neighbour.kind == kind);
    let computing: u32 = of_kind(NeighbourKind::Cpu).map(|neighbour| neighbour.workers).sum();
    // With every core of a large machine to choose from, the command would never meet them.
    let cores = profile.cpu.cores.or((computing > 0).then_some((computing / 2).max(1)));
    let shared = cores.unwrap_or(u32::MAX).min(allowed_cpus.len() as u32);
    let workers: u32 = profile.neighbours.iter().map(|neighbour| neighbour.workers).sum();
    let memory =
        of_kind(NeighbourKind::Memory).map(|neighbour| neighbour.worker_size().0 * u64::from(neighbour.workers));
    Ok(SandboxSpec {
        cores,
        allowed_cpus,
        quota: profile.cpu.as_quota(),
        stalls: profile.stalls.is_some(),
        io: profile.io,
        disks: disks.found.clone(),
        memory: profile.memory.max,
        pids: profile.pids.max,
        neighbour_workers: workers,
        // A worker on each core weighs as much as the command does.
        neighbour_jobs: (f64::from(computing) / f64::from(shared)).max(1.0),
        neighbour_memory: Bytes(memory.sum()),
        ..SandboxSpec::default()
    })
}
