//! The cgroups of one sandbox.
//!
//! ```text
//! harness-…            cores, IO limits
//! ├─ neighbours        weight, memory cap
//! ├─ copy-N            the command's limits again
//! └─ work              steady quota
//!    └─ stall          a tiny quota during a stall
//!       ├─ command     memory, pids
//!       └─ burner
//! ```
//!
//! The two quotas are on two levels because rewriting a quota refills it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use harness_core::protocol::{Disk, Role};
use serde::{Deserialize, Serialize};

use super::host::Host;
use super::{Cgroup, Controller, LEAF, PREFIX};
use crate::process::{Affinity, Process};

/// A sandbox's part of one hierarchy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub top: Cgroup,
    /// Where the owner was when the sandbox was made.
    pub origin: Cgroup,
    pub v2: bool,
    pub(super) controllers: Vec<Controller>,
}

impl Branch {
    /// v1 does not apply an IO limit to child cgroups, so there every member shares the top one.
    pub(super) fn is_flat(&self) -> bool {
        !self.v2 && self.controllers.iter().all(|it| matches!(it, Controller::Io | Controller::Cpuset))
    }

    /// Whether it has `work` and `stall`.
    pub(super) fn has_quota_levels(&self) -> bool {
        self.v2 || self.controllers.contains(&Controller::Cpu)
    }

    pub fn work(&self) -> Cgroup {
        self.top.child("work")
    }

    pub fn stall(&self) -> Cgroup {
        self.top.child("work/stall")
    }

    /// The cgroup with a role's limits and counters.
    pub fn group(&self, role: Role) -> Cgroup {
        let inner = if self.has_quota_levels() { self.stall() } else { self.top.clone() };
        match role {
            _ if self.is_flat() => self.top.clone(),
            Role::Command => inner.child("command"),
            Role::Burner => inner.child("burner"),
            Role::Neighbour => self.top.child("neighbours"),
            Role::Copy(number) => self.top.child(format!("copy-{number}")),
        }
    }

    /// The cgroup with a role's processes.
    pub fn leaf(&self, role: Role) -> Cgroup {
        match role {
            Role::Command | Role::Copy(_) if self.v2 => self.group(role).child(LEAF),
            _ => self.group(role),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub branches: Vec<Branch>,
    pub roles: Vec<Role>,
    pub disks: Vec<Disk>,
}

impl Tree {
    /// Names the cgroups without making them, so that they are on record first.
    pub fn plan(host: &Host, name: &str, wanted: &[Controller], roles: Vec<Role>, disks: Vec<Disk>) -> Self {
        let has_v2 = host.hierarchies.iter().any(|hierarchy| hierarchy.membership.v2);
        let is_wanted = |it: &Controller| wanted.contains(it) || (*it == Controller::Cpuacct && !has_v2);
        let used = host.hierarchies.iter().filter(|it| it.membership.v2 || it.controllers.iter().any(is_wanted));
        let branches = used.map(|hierarchy| Branch {
            top: hierarchy.home.child(format!("{PREFIX}{name}")),
            origin: hierarchy.membership.cgroup.clone(),
            v2: hierarchy.membership.v2,
            controllers: hierarchy
                .controllers
                .iter()
                .copied()
                .filter(|it| !hierarchy.membership.v2 || is_wanted(it))
                .collect(),
        });
        Self { branches: branches.collect(), roles, disks }
    }

    pub fn with(&self, controller: Controller) -> Option<&Branch> {
        self.branches.iter().find(|branch| branch.controllers.contains(&controller))
    }

    pub fn unified(&self) -> Option<&Branch> {
        self.branches.iter().find(|branch| branch.v2)
    }

    /// The command and its copies.
    pub fn commands(&self) -> impl Iterator<Item = Role> {
        self.roles.iter().copied().filter(|role| matches!(role, Role::Command | Role::Copy(_)))
    }

    pub fn tops(&self) -> Vec<PathBuf> {
        self.branches.iter().map(|branch| branch.top.0.clone()).collect()
    }

    /// The processes of the command and its copies, nested sandboxes included.
    pub fn pids(&self) -> Vec<i32> {
        let branches = self.branches.iter().filter(|branch| !branch.is_flat());
        let groups = branches.flat_map(|branch| self.commands().map(|role| branch.group(role)));
        let mut pids: Vec<_> = groups.flat_map(|group| group.all_pids()).collect();
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    pub fn admit(&self, process: &Process, role: Role) -> Result<()> {
        let _affinity = Affinity::of(process.pid);
        self.branches.iter().try_for_each(|branch| branch.leaf(role).admit_held(process, &branch.origin))
    }

    /// The command's processes, but for those in nested sandboxes.
    pub fn direct_pids(&self) -> Vec<i32> {
        let (mut direct, mut nested) = (BTreeSet::new(), BTreeSet::new());
        for group in self.branches.iter().map(|branch| branch.group(Role::Command)) {
            for cgroup in group.subtree() {
                let mut between = cgroup.ancestors().take_while(|above| *above != group);
                let is_nested = between.any(|above| above.name().starts_with(PREFIX));
                if is_nested { &mut nested } else { &mut direct }.extend(cgroup.pids());
            }
        }
        direct.difference(&nested).copied().collect()
    }

    /// Moves those of the processes that are anywhere in the sandbox back to where the owner was.
    pub fn evict(&self, processes: &[Process]) -> Result<()> {
        for branch in &self.branches {
            let inside = BTreeSet::from_iter(branch.top.all_pids());
            for process in processes.iter().filter(|process| inside.contains(&process.pid) && process.is_alive()) {
                // Failing to move one that has exited meanwhile is no reason to leave the rest.
                branch
                    .origin
                    .admit(process.pid)
                    .or_else(|error| if process.is_alive() { Err(error) } else { Ok(()) })?;
            }
        }
        Ok(())
    }
}
