//! Makes the cgroups that a [`Tree`] names.

use anyhow::Result;
use harness_core::protocol::Role;

use super::host::{Host, Obstacle};
use super::tree::{Branch, Tree};
use super::{Cgroup, Controller, cpu, quota_lock, teardown};

/// A hierarchy that refuses is left out of the tree, and `host` learns why.
pub fn create(tree: &mut Tree, host: &mut Host, cpus: &[usize]) {
    tree.branches.retain(|branch| {
        let origin = host.hierarchies.iter().map(|it| &it.membership).find(|it| it.cgroup == branch.origin);
        let above = origin.map(|origin| origin.own_ancestors()).unwrap_or_default();
        let made = create_branch(branch, &tree.roles, cpus, &above);
        made.inspect_err(|error| host.block(&branch.controllers, &Obstacle::refusal(error))).is_ok()
    });
}

/// `above` are the cgroups of the runs that enclose this one, which must pass the controllers down.
fn create_branch(branch: &Branch, roles: &[Role], cpus: &[usize], above: &[Cgroup]) -> Result<()> {
    above.iter().try_for_each(|cgroup| cgroup.enable(&branch.controllers))?;
    branch.top.make()?;
    create_children(branch, roles, cpus).inspect_err(|_| drop(teardown::remove(&branch.top)))
}

fn create_children(branch: &Branch, roles: &[Role], cpus: &[usize]) -> Result<()> {
    let levels = if branch.has_quota_levels() { vec![branch.work(), branch.stall()] } else { Vec::new() };
    let enable = |cgroup: &Cgroup| if branch.v2 { cgroup.enable(&branch.controllers) } else { Ok(()) };
    enable(&branch.top)?;
    levels.iter().try_for_each(|level| level.make().and_then(|()| enable(level)))?;
    if branch.has_quota_levels() && !branch.v2 {
        quota_lock::make(branch)?;
    }
    for &role in roles.iter().filter(|_| !branch.is_flat()) {
        branch.group(role).make()?;
        if branch.leaf(role) != branch.group(role) {
            branch.leaf(role).make()?;
        }
    }
    if branch.controllers.contains(&Controller::Cpuset) { cpu::confine(branch, cpus) } else { Ok(()) }
}
