//! Makes sandboxes and jobs.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use harness_core::profile::Io;
use harness_core::protocol::{JobSpec, Role, Sandbox, SandboxSpec, Slots};
use harness_core::text::one_line;
use harness_core::units::Bytes;
use harness_host::clock;

use super::Server;
use crate::cgroup::host::{Host, Obstacle};
use crate::cgroup::tree::Tree;
use crate::cgroup::{Controller, cpu, limits, teardown};
use crate::config::{DEFAULT_PATH, PerUser};
use crate::ledger::{Kind, Lease};
use crate::process::{Identity, Peer, Process};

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
    ensure!(total(|_| 1) <= caps.sandboxes.into(), over("sandboxes", &caps.sandboxes));
    ensure!(total(|it| it.neighbour_workers.into()) <= caps.neighbours.into(), over("neighbours", &caps.neighbours));
    ensure!(total(|it| it.neighbour_memory.0) <= caps.memory.0, over("memory", &caps.memory));
    Ok(())
}

fn draft(kind: Kind, label: &str, owner: Identity, uid: u32) -> Lease {
    Lease {
        id: 0,
        kind,
        label: printable(label),
        owner,
        uid,
        started_unix_ms: clock::unix().as_millis() as u64,
        slots: None,
        cpus: Vec::new(),
        neighbour_workers: 0,
        neighbour_memory: Bytes(0),
        tree: Tree::default(),
    }
}

/// Unique among all daemons, whichever ledger each keeps.
fn cgroup_name(lease: &Lease) -> String {
    format!("{}-{}-{:x}", lease.id, std::process::id(), lease.started_unix_ms)
}

impl Server {
    /// Numbers the lease, lets `plan` complete it in view of the others, records it, and only then makes its cgroups.
    fn enter(
        &self,
        lease: &mut Lease,
        host: &mut Host,
        plan: impl FnOnce(&mut Lease, &Host, &[Arc<Lease>]),
    ) -> Result<()> {
        let ledger = self.ledger.as_ref().ok();
        let turnstile = ledger.map(|ledger| ledger.turnstile()).transpose()?;
        let leases = self.leases()?;
        if let Some(config) = &self.config {
            check_caps(&config.per_user, lease, &leases)?;
        }
        lease.id = match &turnstile {
            Some(turnstile) => turnstile.next_id(&leases)?,
            None => leases.iter().map(|lease| lease.id).max().unwrap_or(0) + 1,
        };
        plan(lease, host, &leases);
        ledger.zip(turnstile).map_or(Ok(()), |(ledger, turnstile)| ledger.add(lease, turnstile))?;

        let planned = lease.tree.branches.len();
        lease.tree.make(host, &lease.cpus);
        match ledger {
            Some(ledger) if lease.tree.branches.len() < planned => self.or_undo(lease, ledger.rewrite(lease)),
            _ => Ok(()),
        }
    }

    fn or_undo<T>(&self, lease: &Lease, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            let undone = lease.tree.evict(lease.owner.pid).and_then(|()| teardown::destroy(&lease.tree.tops()));
            self.strike(lease, undone.err().map(|error| format!("{error:#}")).as_ref());
        }
        outcome
    }

    /// Blocks.
    pub(super) fn create(
        &self,
        peer: &Peer,
        unsettled: Option<&Obstacle>,
        mut spec: SandboxSpec,
    ) -> Result<(Lease, Sandbox)> {
        check(&spec)?;
        let floor = self.config.as_ref().and_then(|config| config.io_floor.objection(spec.io));
        if floor.is_some() {
            spec.io = Io::default();
        }
        let mut host = host_of(&peer.process, unsettled)?;
        let mut lease = draft(Kind::Attempt, &spec.label, peer.identity, peer.uid);
        (lease.neighbour_workers, lease.neighbour_memory) = (spec.neighbour_workers, spec.neighbour_memory);
        let mut cpus = Vec::new();
        self.enter(&mut lease, &mut host, |lease, host, others| {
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
        let mut unenforced = self.or_undo(&lease, limits::apply(&lease.tree, &host, &spec))?;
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
        spec: JobSpec,
    ) -> Result<(Lease, Sandbox)> {
        let ledger = self.ledger()?;
        let identity = owner.identity()?;
        let kind = if identity == peer.identity { Kind::Job } else { Kind::HookedJob };
        let slots = spec.slots.map(|slots| Slots { group: printable(&slots.group), ..slots });
        ensure!(slots.as_ref().is_none_or(|slots| slots.count > 0), "a job needs at least 1 slot");
        // A client that lost the answer asks again, and keeps its place.
        let lease = match ledger.leases()?.iter().find(|it| it.kind.is_job() && it.owner == identity) {
            Some(lease) => Lease::clone(lease),
            None => {
                let (mut lease, mut host) = (draft(kind, &spec.label, identity, peer.uid), host_of(owner, None)?);
                let lineage: Vec<_> = identity.lineage().collect();
                self.enter(&mut lease, &mut host, |lease, host, others| {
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
        self.or_undo(&lease, lease.tree.admit(owner, Role::Command))?;
        if joins && kind == Kind::HookedJob {
            lease.tree.admit(&peer.process, Role::Command)?;
        }
        let sandbox = Sandbox { id: lease.id, cpus: Vec::new(), unenforced: Vec::new(), cgroups: lease.tree.tops() };
        Ok((lease, sandbox))
    }
}

fn host_of(process: &Process, unsettled: Option<&Obstacle>) -> Result<Host> {
    let host = Host::of(process.pid, unsettled);
    process.is_alive().then_some(host).context("the client has exited")
}
