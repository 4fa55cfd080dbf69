//! Makes sandboxes and jobs.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use harness_core::profile::Io;
use harness_core::protocol::{JobSpec, Role, Sandbox, SandboxSpec, Slots};
use harness_core::text::one_line;

use super::Server;
use crate::cgroup::create::create;
use crate::cgroup::host::{Host, Shortfall};
use crate::cgroup::tree::Tree;
use crate::cgroup::{Controller, cpu, limits};
use crate::config::{DEFAULT_PATH, PerUser};
use crate::process::{Peer, Process};
use crate::registry::{Kind, Lease};

const LONGEST_LABEL: usize = 200;

/// Labels and group names end up on other people's terminals.
fn printable(text: &str) -> String {
    one_line(text).chars().take(LONGEST_LABEL).collect()
}

fn check(spec: &SandboxSpec) -> Result<()> {
    spec.quota.map_or(Ok(()), cpu::check)?;
    ensure!(spec.copies <= 256, "a sandbox holds at most 256 copies");
    ensure!(spec.disks.len() <= 256, "a sandbox has at most 256 disks");
    ensure!(spec.cores.is_none() || !spec.allowed_cpus.is_empty(), "there are no allowed cores to choose from");
    Ok(())
}

fn check_caps(caps: &PerUser, new: &Lease, leases: &[Arc<Lease>]) -> Result<()> {
    let theirs = || leases.iter().map(Arc::as_ref).filter(|lease| lease.uid == new.uid).chain([new]);
    let total = |amount: fn(&Lease) -> u64| theirs().map(amount).fold(0, u64::saturating_add);
    let over = |key: &str, cap: &dyn std::fmt::Display| {
        format!("this would exceed per_user.{key} = {cap}; ask for less, end a run, or raise it in {DEFAULT_PATH}")
    };
    // Each copy has cgroups of its own, and the kernel has only 65,535 memory cgroups for all users.
    ensure!(total(|it| 1 + u64::from(it.copies)) <= caps.sandboxes.into(), over("sandboxes", &caps.sandboxes));
    ensure!(total(|it| it.neighbour_workers.into()) <= caps.neighbours.into(), over("neighbours", &caps.neighbours));
    ensure!(total(|it| it.neighbour_memory.0) <= caps.memory.0, over("memory", &caps.memory));
    Ok(())
}

/// Unique among all daemons, even those with different registries.
fn cgroup_name(lease: &Lease) -> String {
    format!("{}-{}-{:x}", lease.id, std::process::id(), lease.started_unix_ms)
}

impl Server {
    /// Numbers the lease, lets `plan` complete it in view of the others, records it, and only then makes its cgroups.
    fn register(
        &self,
        lease: &mut Lease,
        host: &mut Host,
        plan: impl FnOnce(&mut Lease, &Host, &[Arc<Lease>]),
    ) -> Result<()> {
        let registry = self.registry.as_ref().ok();
        let write_lock = registry.map(|registry| registry.lock()).transpose()?;
        let leases = self.leases()?;
        if let Some(config) = &self.config {
            check_caps(&config.per_user, lease, &leases)?;
        }
        lease.id = match &write_lock {
            Some(write_lock) => write_lock.next_id(&leases)?,
            None => leases.iter().map(|lease| lease.id).max().unwrap_or(0) + 1,
        };
        plan(lease, host, &leases);
        registry.zip(write_lock).map_or(Ok(()), |(registry, write_lock)| registry.add(lease, write_lock))?;

        let planned = lease.tree.branches.len();
        create(&mut lease.tree, host, &lease.cpus);
        match registry {
            Some(registry) if lease.tree.branches.len() < planned => self.undo_on_error(lease, registry.rewrite(lease)),
            _ => Ok(()),
        }
    }

    fn undo_on_error<T>(&self, lease: &Lease, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            let undone = lease.destroy(Vec::new());
            self.unregister(lease, undone.err().map(|error| format!("{error:#}")).as_ref());
        }
        outcome
    }

    /// Blocks.
    pub(super) fn create(
        &self,
        peer: &Peer,
        shortfall: Option<&Shortfall>,
        mut spec: SandboxSpec,
    ) -> Result<(Lease, Sandbox)> {
        check(&spec)?;
        let floor = self.config.as_ref().and_then(|config| config.io_floor.violation(spec.io));
        if floor.is_some() {
            spec.io = Io::default();
        }
        let mut host = host_of(&peer.process, shortfall)?;
        let mut lease = Lease::new(Kind::Attempt, printable(&spec.label), peer.identity, peer.uid);
        (lease.neighbour_workers, lease.neighbour_memory) = (spec.neighbour_workers, spec.neighbour_memory);
        lease.copies = spec.copies;
        let mut cpus = Vec::new();
        self.register(&mut lease, &mut host, |lease, host, others| {
            if self.config.is_some() && others.iter().any(|it| it.kind.is_job() && it.owner == lease.owner) {
                lease.kind = Kind::JobAttempt;
            }
            cpus = crate::cores::choose(&spec.allowed_cpus, spec.cores, others.iter().flat_map(|it| it.cpus.clone()));
            if cpus.len() < spec.allowed_cpus.len() {
                lease.cpus.clone_from(&cpus);
            }
            let wanted = limits::controllers(&spec, !lease.cpus.is_empty());
            lease.tree = Tree::plan(host, &cgroup_name(lease), &wanted, limits::roles(&spec), spec.disks.clone());
        })?;
        let mut unenforced = self.undo_on_error(&lease, limits::apply(&lease.tree, &host, &spec))?;
        unenforced.extend(floor);
        let sandbox = Sandbox { id: lease.id, cpus, unenforced, cgroups: lease.tree.tops() };
        Ok((lease, sandbox))
    }

    /// Blocks. `owner` has been checked to be the peer or its ancestor. With `joins`, the peer goes in too.
    pub(super) fn start_job(
        &self,
        peer: &Peer,
        owner: &Process,
        joins: bool,
        shortfall: Option<&Shortfall>,
        spec: JobSpec,
    ) -> Result<(Lease, Sandbox)> {
        let registry = self.registry()?;
        let identity = owner.identity()?;
        let kind = if identity == peer.identity { Kind::Job } else { Kind::HookedJob };
        let slots = spec.slots.map(|slots| Slots { group: printable(&slots.group), ..slots });
        ensure!(slots.as_ref().is_none_or(|slots| slots.count > 0), "a job needs at least 1 slot");
        // A client that lost the answer asks again, and keeps its place.
        let lease = match registry.leases()?.iter().find(|it| it.kind.is_job() && it.owner == identity) {
            Some(lease) => Lease::clone(lease),
            None => {
                let mut host = host_of(owner, shortfall)?;
                let mut lease = Lease::new(kind, printable(&spec.label), identity, peer.uid);
                (lease.project, lease.leftovers) = (spec.project, spec.leftovers);
                let lineage: Vec<_> = identity.lineage().collect();
                self.register(&mut lease, &mut host, |lease, host, others| {
                    // To queue behind the job that it is a part of would be to wait for ever.
                    let encloses = |job: &Lease| lineage.contains(&job.owner) || job.tree.pids().contains(&owner.pid);
                    let in_group = |job: &Lease, group| job.slots.as_ref().is_some_and(|it| it.group == group);
                    lease.slots =
                        slots.filter(|it| !others.iter().any(|job| in_group(job, it.group.clone()) && encloses(job)));
                    lease.tree =
                        Tree::plan(host, &cgroup_name(lease), &[Controller::Memory], vec![Role::Command], Vec::new());
                })?;
                lease
            }
        };
        self.undo_on_error(&lease, lease.tree.admit(owner, Role::Command))?;
        if joins && kind == Kind::HookedJob {
            lease.tree.admit(&peer.process, Role::Command)?;
        }
        let sandbox = Sandbox { id: lease.id, cpus: Vec::new(), unenforced: Vec::new(), cgroups: lease.tree.tops() };
        Ok((lease, sandbox))
    }
}

fn host_of(process: &Process, shortfall: Option<&Shortfall>) -> Result<Host> {
    let host = Host::of(process.pid, shortfall);
    process.is_alive().then_some(host).context("the client has exited")
}
