//! Decides whose processes a client may move, and moves them.

use anyhow::{Context, Result, ensure};
use harness_core::lock;
use harness_core::protocol::{Member, Role};

use super::Watched;
use crate::process::{Peer, Process};

/// Whether they are in the same cgroups, and so under the same limits.
pub fn are_together(one: &Process, other: &Process) -> bool {
    let cgroups = |process: &Process| std::fs::read(format!("/proc/{}/cgroup", process.pid)).ok();
    cgroups(one) == cgroups(other)
}

fn open(pid: i32) -> Result<Process> {
    Process::open(pid).with_context(|| format!("cannot find process {pid}"))
}

/// Blocks. `strict` is for the service, which could move more than its client could.
pub fn members(watched: &Watched, peer: &Peer, members: &[Member], strict: bool) -> Result<()> {
    let lease = &watched.lease;
    ensure!(lease.owner == peer.identity, "only its owner may add to sandbox {}", lease.id);
    for &Member { pid, role } in members {
        ensure!(lease.tree.roles.contains(&role), "sandbox {} has no place for a {role:?}", lease.id);
        let process = open(pid)?;
        let descends = process.identity()?.lineage().skip(1).any(|ancestor| ancestor == peer.identity);
        ensure!(descends && process.belongs_to(peer.uid), "process {pid} is not the client's own descendant");
        // Out of any other cgroup, it would leave that one's limits behind.
        ensure!(!strict || are_together(&process, &peer.process), "process {pid} is not in the client's cgroup");
        if role == Role::Neighbour {
            let mut sampler = lock(&watched.sampler);
            let room = sampler.neighbours() < lease.neighbour_workers as usize;
            ensure!(room || !strict, "sandbox {} has all the neighbours that it asked for", lease.id);
            sampler.add_neighbour(pid);
        }
        lease.tree.admit(&process, role)?;
    }
    Ok(())
}

/// The ancestor that a hook names as its job's owner.
pub fn ancestor(peer: &Peer, pid: i32) -> Result<Process> {
    let process = open(pid)?;
    let identity = process.identity()?;
    let related = pid > 1 && peer.identity.lineage().any(|ancestor| ancestor == identity);
    ensure!(
        related && process.belongs_to(peer.uid),
        "process {pid} is not an ancestor of the client with the same user"
    );
    Ok(process)
}
