//! Turns a spec into limits, and says which of them the host cannot give.

use anyhow::Result;
use harness_core::profile::Io;
use harness_core::protocol::{Role, SandboxSpec};
use harness_core::record::{Limit, Unenforced};
use harness_core::units::Bytes;

use super::host::{Host, Obstacle};
use super::tree::{Branch, Tree};
use super::{Controller, cpu, io, memory};

/// The controllers that limit or measure this sandbox.
pub fn controllers(spec: &SandboxSpec, confined: bool) -> Vec<Controller> {
    let optional = [
        (Controller::Cpuset, confined),
        (Controller::Io, !spec.disks.is_empty()),
        (Controller::Pids, spec.pids.is_some()),
    ];
    let optional = optional.into_iter().filter_map(|(controller, used)| used.then_some(controller));
    [Controller::Cpu, Controller::Memory].into_iter().chain(optional).collect()
}

pub fn roles(spec: &SandboxSpec) -> Vec<Role> {
    [Role::Command, Role::Burner, Role::Neighbour].into_iter().chain((1..=spec.copies).map(Role::Copy)).collect()
}

/// What the neighbours may use: what they churn, and room for each process itself.
fn neighbour_cap(spec: &SandboxSpec) -> Bytes {
    let headroom = Bytes::mib(64 + 8 * u64::from(spec.neighbour_workers));
    Bytes(spec.neighbour_memory.0 + spec.neighbour_memory.0 / 8 + headroom.0)
}

pub fn apply(tree: &Tree, host: &Host, spec: &SandboxSpec) -> Result<Vec<Unenforced>> {
    if let Some(branch) = tree.with(Controller::Io).filter(|branch| !branch.v2) {
        io::inherit(branch)?;
        // Only to start the statistics; without them the counters are absent.
        let _ = io::limit(branch, &tree.disks, Io::default());
    }
    if spec.neighbour_workers > 0 {
        if let Some(branch) = tree.with(Controller::Cpu) {
            cpu::weigh_neighbours(branch, spec.neighbour_jobs)?;
        }
        if let Some(Err(obstacle)) =
            tree.with(Controller::Memory).map(|it| memory::limit(it, Role::Neighbour, neighbour_cap(spec)))
        {
            tracing::debug!("the neighbours' memory is not fully capped: {}", obstacle.cause);
        }
    }

    let mut unenforced = Vec::new();
    let mut enforce = |limit, controller, set: &dyn Fn(&Branch) -> Result<(), Obstacle>| {
        if let Err(Obstacle { cause, fix }) = tree.with(controller).map_or_else(|| Err(host.obstacle(controller)), set)
        {
            unenforced.push(Unenforced { limit, cause, fix });
        }
    };
    let refused = |error| Obstacle::refusal(&error);
    if spec.quota.is_some() {
        enforce(Limit::Quota, Controller::Cpu, &|branch| {
            can_throttle(branch)?;
            cpu::set_quota(tree, branch, spec.quota).map_err(refused)
        });
    }
    if spec.stalls {
        enforce(Limit::Stalls, Controller::Cpu, &|branch| {
            can_throttle(branch)?;
            let mut stall = cpu::Stall::default();
            stall.begin(branch).and_then(|()| stall.end(branch)).map_err(refused)
        });
    }
    if let Some(most) = spec.memory {
        enforce(Limit::Memory, Controller::Memory, &|it| {
            tree.commands().try_for_each(|role| memory::limit(it, role, most))
        });
    }
    if let Some(most) = spec.pids {
        enforce(Limit::Pids, Controller::Pids, &|branch| {
            tree.commands().try_for_each(|role| branch.group(role).set_pids(most)).map_err(refused)
        });
    }
    if spec.io.is_limited() && spec.disks.is_empty() {
        unenforced.push(Unenforced {
            limit: Limit::Io,
            cause: "no disk is behind the command's directories, as with tmpfs or a network filesystem".into(),
            fix: "run from a directory on a local disk".into(),
        });
    } else if spec.io.is_limited() {
        enforce(Limit::Io, Controller::Io, &|branch| limit_io(tree, branch, spec.io));
    }
    Ok(unenforced)
}

fn can_throttle(branch: &Branch) -> Result<(), Obstacle> {
    let present = branch.work().has(if branch.v2 { "cpu.max" } else { "cpu.cfs_quota_us" });
    let absent = || Obstacle::new("the kernel has no CPU bandwidth control", "use a kernel with CONFIG_CFS_BANDWIDTH");
    present.then_some(()).ok_or_else(absent)
}

fn limit_io(tree: &Tree, branch: &Branch, limits: Io) -> Result<(), Obstacle> {
    if !branch.v2 && branch.group(Role::Command) != branch.top {
        let cause = "the blkio controller shares its v1 hierarchy with another, where its limits miss child cgroups";
        return Err(Obstacle::new(cause, "boot with systemd.unified_cgroup_hierarchy=1"));
    }
    if !branch.top.has(if branch.v2 { "io.max" } else { "blkio.throttle.write_bps_device" }) {
        return Err(Obstacle::new("the kernel cannot throttle disks", "use a kernel with CONFIG_BLK_DEV_THROTTLING"));
    }
    io::limit(branch, &tree.disks, limits).map_err(|error| {
        // The verdict will say "without IO limits", so none may stay.
        let _ = io::limit(branch, &tree.disks, Io::default());
        Obstacle::refusal(&error)
    })
}

/// Lifts the quota and the IO limits. Blocks.
pub fn lift(tree: &Tree) {
    // Each write fails only where the limit could never be set.
    if let Some(branch) = tree.with(Controller::Cpu) {
        let _ = cpu::set_quota(tree, branch, None);
    }
    if let Some(branch) = tree.with(Controller::Io) {
        let _ = io::limit(branch, &tree.disks, Io::default());
    }
}
