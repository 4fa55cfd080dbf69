//! Gives a process a v2 cgroup beneath which controllers can be used.
//!
//! A v2 cgroup that holds processes cannot give its children controllers, and a
//! caller's cgroup holds at least its shell. So the caller moves to
//! `SCOPE/harness-home/main`, and its sandboxes go beside `main`.

mod carried;
mod systemd;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::unistd::{User, geteuid};

use self::carried::Carried;
use self::systemd::Manager;
use super::host::{Obstacle, Seat, USE_THE_SERVICE};
use super::{Cgroup, LEAF, PREFIX};
use crate::process::{Affinity, Peer, Process};
use crate::server::blocking;

/// The scopes that the service has made, by user and by the cgroup that the user came from.
/// Sharing them keeps many clients from each getting a copy of the same limits.
#[derive(Default)]
pub struct Scopes(tokio::sync::Mutex<HashMap<(u32, Cgroup), Cgroup>>);

fn home(parent: &Cgroup) -> Cgroup {
    parent.child(format!("{PREFIX}home"))
}

/// The process's seat on a host that has only v2.
fn unified_seat(pid: i32) -> Option<Seat> {
    <[Seat; 1]>::try_from(Seat::all(pid)).ok().map(|[seat]| seat).filter(|seat| seat.v2)
}

impl Scopes {
    /// Does nothing where that is needless or hopeless.
    /// A private daemon moves along with the process, and so does its `client`.
    pub async fn settle(&self, process: &Process, client: &Peer, private: bool) -> Result<(), Obstacle> {
        let seat = unified_seat(process.pid).filter(|seat| !seat.read_only && seat.ours_above().is_empty());
        let Some(seat) = seat.filter(|_| !crate::cgroups_are_off() && process.is_alive()) else { return Ok(()) };
        let refused = |error| Obstacle::refusal(&error);
        let _affinity = Affinity::of(process.pid);
        if !Path::new("/run/systemd/system").exists() {
            return if seat.is_writable() { take_over(&seat.cgroup).map_err(refused) } else { Ok(()) };
        }
        if !private && geteuid().is_root() {
            return match imposed_limit(&seat, client.uid).await.map_err(refused)? {
                None => self.share(process, client.uid, &seat).await.map_err(refused),
                Some(_) if is_delegated(&seat, client.uid) => {
                    blocking(move || take_over(&seat.cgroup)).await.map_err(refused)
                }
                Some(limit) => Err(Obstacle::new(
                    format!("{} limits the caller, and a sandbox outside would get as much again", limit.display()),
                    "put that limit on the unit's slice, or give a system unit `Delegate=yes`",
                )),
            };
        }
        match Manager::connect().await {
            Ok(manager) => {
                let mut pids = vec![process.pid, client.process.pid];
                pids.extend(private.then(|| std::process::id() as i32));
                pids.dedup();
                new_scope(&manager, &seat, &pids, false).await.map(drop).map_err(refused)
            }
            Err(_) if is_delegated(&seat, geteuid().as_raw()) => take_over(&seat.cgroup).map_err(refused),
            Err(error) => Err(no_bus(&error)),
        }
    }

    async fn share(&self, process: &Process, uid: u32, seat: &Seat) -> Result<()> {
        let mut scopes = self.0.lock().await;
        scopes.retain(|_, scope| scope.0.exists());
        let key = (uid, seat.cgroup.clone());
        if let Some(scope) = scopes.get(&key) {
            let (leaf, before) = (home(scope).child(LEAF), home(scope).occupants());
            let joined = !before.is_empty()
                && Carried::from(&seat.cgroup).apply(&home(scope)).is_ok()
                && join(&leaf, process, seat).await.is_ok();
            // systemd removes a scope that was empty even for an instant.
            if joined && home(scope).occupants().iter().any(|pid| before.contains(pid)) {
                return Ok(());
            }
        }
        // A scope needs a process to start. With one of our own, no client is inside before the limits are.
        let mut anchor = Command::new("/proc/self/exe").arg("--anchor").stdin(Stdio::piped()).spawn()?;
        let joined = async {
            let scope = new_scope(&Manager::connect().await?, seat, &[anchor.id() as i32], true).await?;
            join(&home(&scope).child(LEAF), process, seat).await.map(|()| scope)
        };
        let joined = joined.await;
        let _ = anchor.kill();
        // It shares the client's limits, so its death may take a while.
        tokio::task::spawn_blocking(move || anchor.wait());
        scopes.insert(key, joined?);
        Ok(())
    }
}

/// Outside the user's own manager, only `Delegate=yes` makes a user the owner of a cgroup.
fn is_delegated(seat: &Seat, uid: u32) -> bool {
    uid != 0 && !seat.path.contains("/user@") && seat.cgroup.0.metadata().is_ok_and(|folder| folder.uid() == uid)
}

/// A limit that an administrator put on the user's unit. systemd's default for processes is none.
async fn imposed_limit(seat: &Seat, uid: u32) -> Result<Option<PathBuf>> {
    let mut limits = Carried::from(&seat.cgroup).allowances(uid);
    if limits.iter().any(|(path, _)| path.ends_with("pids.max")) {
        let default = Manager::connect().await?.default_tasks_max().await?.to_string();
        limits.retain(|(path, value)| !(path.ends_with("pids.max") && *value == default));
    }
    Ok(limits.pop().map(|(path, _)| path))
}

async fn join(leaf: &Cgroup, process: &Process, from: &Seat) -> Result<()> {
    let (leaf, process, from) = (leaf.clone(), process.try_clone()?, from.cgroup.clone());
    blocking(move || leaf.admit_held(&process, &from)).await
}

/// Moves `pids` from `seat` to a new scope. With `strict`, every limit of `seat` follows or the call fails.
async fn new_scope(manager: &Manager, seat: &Seat, pids: &[i32], strict: bool) -> Result<Cgroup> {
    // Read now: the cgroup disappears if these were its last processes.
    let carried = Carried::from(&seat.cgroup);
    let name = manager.start_scope(&seat.path, pids, strict).await?;
    let scope = unified_seat(pids[0]).map(|seat| seat.cgroup).filter(|cgroup| cgroup.name() == name);
    let scope = scope.with_context(|| format!("systemd did not move process {} to {name}", pids[0]))?;
    blocking(move || {
        take_over(&scope)?;
        // A user's scope lacks some controllers, and a user could leave those limits with `systemd-run` anyway.
        carried.apply(&home(&scope)).or_else(|error| if strict { Err(error) } else { Ok(()) })?;
        Ok(scope)
    })
    .await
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

fn no_bus(error: &anyhow::Error) -> Obstacle {
    if geteuid().is_root() {
        return Obstacle::new(format!("there is no system bus ({error:#})"), "run `systemctl start dbus`");
    }
    let user = User::from_uid(geteuid()).ok().flatten().map_or_else(|| geteuid().to_string(), |user| user.name);
    Obstacle::new(
        format!("there is no user bus, as under a service account or `su` ({error:#})"),
        format!("run `sudo loginctl enable-linger {user}` (Debian also needs dbus-user-session), or {USE_THE_SERVICE}"),
    )
}
