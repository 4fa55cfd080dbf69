//! Gives a process a v2 cgroup beneath which controllers can be used.
//!
//! A v2 cgroup that holds processes cannot give its children controllers, and a
//! caller's cgroup holds at least its shell. So the caller moves to
//! `SCOPE/harness-home/main`, and its sandboxes go beside `main`.
//!
//! Everything here blocks.

mod inherited;
mod route;
mod systemd;
mod unit;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use harness_core::lock;
use nix::unistd::geteuid;

use self::inherited::Inherited;
use self::route::Route;
use self::systemd::Manager;
use self::unit::{Lifetime, Unit};
use super::host::{Membership, Obstacle, Shortfall};
use super::{Cgroup, LEAF, PREFIX};
use crate::process::{Affinity, Peer, Process};

/// The scopes that the service has made for one user, by the cgroup that the user came from, each with the unit that it
/// stands in for. Sharing them keeps many clients from each getting a copy of the same limits.
#[derive(Default)]
pub struct Scopes(Mutex<HashMap<Cgroup, (Cgroup, Option<Unit>)>>);

fn home(parent: &Cgroup) -> Cgroup {
    parent.child(format!("{PREFIX}home"))
}

/// The process's cgroup on a host that has only v2.
fn unified_membership(pid: i32) -> Option<Membership> {
    <[Membership; 1]>::try_from(Membership::all(pid)).ok().map(|[only]| only).filter(|only| only.v2)
}

impl Scopes {
    /// Moves the process to where its sandboxes can have controllers, unless that is needless or hopeless.
    /// A private daemon moves along with the process, and so does its `client`.
    pub fn settle(&self, process: &Process, client: &Peer, private: bool) -> Result<(), Shortfall> {
        let from = unified_membership(process.pid).filter(|from| !from.read_only);
        let Some(mut from) = from.filter(|_| !crate::cgroups_are_off() && process.is_alive()) else { return Ok(()) };
        let refused = |error| Shortfall::NoControllers(Obstacle::refusal(&error));
        let has_systemd = Path::new("/run/systemd/system").exists();
        let shared = !private && geteuid().is_root();
        let choose_route = |from: &Membership| match geteuid().is_root() {
            true => route::as_root(from, client.uid, shared),
            false => route::as_user(from),
        };

        // A process in a sandbox never leaves it. If that has no controllers, say why the enclosing run got none.
        if let Some(outermost) = from.own_ancestors().first() {
            if !has_systemd || !outermost.controllers("cgroup.controllers").is_empty() {
                return Ok(());
            }
            from.cgroup = outermost.ancestors().nth(1).unwrap_or(from.cgroup);
            return if let Ok(Route::Stay(shortfall)) = choose_route(&from) { Err(shortfall) } else { Ok(()) };
        }

        let _affinity = Affinity::of(process.pid);
        if !has_systemd {
            return if from.is_writable() { take_over(&from.cgroup).map_err(refused) } else { Ok(()) };
        }
        let mut pids = vec![process.pid, client.process.pid];
        pids.dedup();
        let moved = match choose_route(&from).map_err(refused)? {
            Route::Stay(shortfall) => return Err(shortfall),
            Route::InPlace => take_over(&from.cgroup),
            Route::Scope(manager, unit) if shared => self.join_shared(manager, process, &from, unit),
            Route::Scope(manager, unit) => {
                pids.extend(private.then(|| std::process::id() as i32));
                new_scope(manager, &from, unit.as_ref(), &pids, Limits::BestEffort).map(drop)
            }
            Route::FromSession(manager) => new_scope(manager, &from, None, &pids, Limits::BestEffort).map(drop),
        };
        moved.map_err(refused)
    }

    fn join_shared(&self, manager: Manager, process: &Process, from: &Membership, unit: Option<Unit>) -> Result<()> {
        let join = |scope: &Cgroup| home(scope).child(LEAF).admit_held(process, &from.cgroup);
        let mut scopes = lock(&self.0);
        scopes.retain(|_, (scope, _)| scope.0.exists());
        if let Some((scope, _)) = scopes.get(&from.cgroup).filter(|(_, made_for)| *made_for == unit) {
            let before = home(scope).all_pids();
            let joined =
                !before.is_empty() && Inherited::from(&from.cgroup).apply(&home(scope)).is_ok() && join(scope).is_ok();
            // systemd removes a scope that was empty even for an instant.
            if joined && home(scope).all_pids().iter().any(|pid| before.contains(pid)) {
                return Ok(());
            }
        }
        // A scope needs a process to start. With one of our own, no client is inside before the limits are.
        let mut anchor = Command::new("/proc/self/exe").arg("--anchor").stdin(Stdio::piped()).spawn()?;
        let scope = new_scope(manager, from, unit.as_ref(), &[anchor.id() as i32], Limits::Required);
        let joined = scope.and_then(|scope| join(&scope).map(|()| scope));
        let _ = anchor.kill();
        // It shares the client's limits, so its death may take a while.
        tokio::task::spawn_blocking(move || anchor.wait());
        scopes.insert(from.cgroup.clone(), (joined?, unit));
        Ok(())
    }
}

/// Whether the limits of the cgroup that a process leaves must all follow it.
#[derive(PartialEq)]
enum Limits {
    Required,
    /// A user's scope lacks some controllers, and a user could leave those limits with `systemd-run` anyway.
    BestEffort,
}

/// Moves `pids` to a new scope, and repeats there the limits of the cgroup that they come from.
fn new_scope(manager: Manager, from: &Membership, unit: Option<&Unit>, pids: &[i32], limits: Limits) -> Result<Cgroup> {
    // Read now: the cgroup disappears if these were its last processes.
    let inherited = Inherited::from(&from.cgroup);
    let name = manager.start_scope(&from.path, unit, pids)?;
    let scope = unified_membership(pids[0]).map(|now| now.cgroup).filter(|cgroup| cgroup.name() == name);
    let scope = scope.with_context(|| format!("systemd did not move process {} to {name}", pids[0]))?;
    take_over(&scope)?;
    inherited.apply(&home(&scope)).or_else(|error| if limits == Limits::Required { Err(error) } else { Ok(()) })?;
    if let Some(unit) = unit.filter(|unit| unit.lifetime == Lifetime::MainProcess)
        && let Some(of_unit) = from.cgroup.ancestors().find(|cgroup| cgroup.name() == unit.name)
    {
        tokio::spawn(stop_on_restart(of_unit, scope.clone()));
    }
    Ok(scope)
}

/// A scope cannot be restarted, so systemd 252 does not pass its unit's restart on to it. A restart shows in the
/// unit's cgroup, which is removed and made anew.
async fn stop_on_restart(unit: Cgroup, scope: Cgroup) {
    let inode = || unit.0.metadata().ok().map(|folder| folder.ino());
    let before = inode();
    while scope.0.exists() {
        if inode().is_some_and(|now| Some(now) != before) {
            // Connected only now, because the bus allows each user, root too, only so many connections.
            let connect = if geteuid().is_root() { Manager::system } else { Manager::user };
            tokio::task::spawn_blocking(move || connect()?.stop_unit(scope.name()));
            return;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Moves the processes of a cgroup that is ours to manage into a leaf, and enables its controllers.
fn take_over(cgroup: &Cgroup) -> Result<()> {
    let controllers = cgroup.controllers("cgroup.controllers");
    // The true root, which has no type, may hold processes too.
    if !cgroup.has("cgroup.type") {
        return cgroup.enable(&controllers);
    }
    let (home, leaf) = (home(cgroup), home(cgroup).child(LEAF));
    std::fs::create_dir_all(&leaf.0).with_context(|| format!("cannot make {leaf}"))?;
    let mut affinities = Vec::new();
    // They may fork or exit meanwhile.
    for _ in 0..16 {
        for pid in cgroup.pids() {
            affinities.push(Affinity::of(pid));
            let _ = leaf.admit(pid);
        }
    }
    ensure!(cgroup.pids().is_empty(), "cannot move the processes of {cgroup} to {leaf}");
    cgroup.enable(&controllers)?;
    home.enable(&controllers)
}
