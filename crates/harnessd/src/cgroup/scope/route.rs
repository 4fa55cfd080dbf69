//! Decides where a process under systemd goes to get controllers.
//!
//! Wherever that is, it must stay as confined as root made it, live as long as it would have, and leave its unit able
//! to restart. Where no place allows all three, it stays where it is and goes without limits.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use nix::unistd::{User, geteuid};

use super::inherited::Inherited;
use super::systemd::Manager;
use super::unit::{Lifetime, Unit};
use crate::cgroup::host::{Membership, Obstacle, Shortfall, USE_THE_SERVICE};

pub enum Route {
    /// Beneath its own cgroup, which systemd has delegated to it.
    InPlace,
    /// To a new scope that stands in for its unit.
    Scope(Manager, Option<Unit>),
    /// From a login session to a scope of the user's manager. logind stops that manager once all of the user's
    /// sessions are empty, so the daemon must stay in this one.
    FromSession(Manager),
    Stay(Shortfall),
}

/// For a daemon that runs as root. `uid` is its client's, and `shared` says that it is the service.
pub fn as_root(from: &Membership, uid: u32, shared: bool) -> Result<Route> {
    let manager = match Manager::system() {
        Ok(manager) => manager,
        Err(error) => return Ok(stay(format!("there is no system bus ({error:#})"), "run `systemctl start dbus`")),
    };
    let Some(unit) = manager.unit_of(&from.path)? else { return Ok(Route::Scope(manager, None)) };
    if let Some(route) = forbid_cgroups(&unit) {
        return Ok(route);
    }
    let must_stay = if let Some(setting) = unit.not_copied {
        stay(
            format!("{} has {setting}=, which a sandbox outside that unit would escape", unit.name),
            "give that unit `Delegate=yes`",
        )
    } else if shared && let Some(limit) = imposed_limit(&manager, from, uid)? {
        stay(
            format!("{limit} limits the caller, and a sandbox outside would get as much again"),
            "put that limit on the unit's slice, or give a system unit `Delegate=yes`",
        )
    } else {
        return Ok(Route::Scope(manager, Some(unit)));
    };
    Ok(if unit.delegated && is_owner(from, uid) { in_place(&unit, "") } else { must_stay })
}

/// For a daemon that has only the rights of its client.
pub fn as_user(from: &Membership) -> Result<Route> {
    let uid = geteuid().as_raw();
    let name = || User::from_uid(geteuid()).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    let linger = || {
        format!("`sudo loginctl enable-linger {}` (Debian also needs dbus-user-session), or {USE_THE_SERVICE}", name())
    };
    let mut cannot_stay_in_place = None;
    // Outside the user's own manager, only `Delegate=yes` makes a user the owner of a cgroup.
    if is_owner(from, uid) {
        let Some(unit) = Manager::system()?.unit_of(&from.path)? else { return Ok(Route::InPlace) };
        match forbid_cgroups(&unit).unwrap_or_else(|| in_place(&unit, &format!(", or run {}", linger()))) {
            route @ Route::Stay(Shortfall::NoControllers(_)) => cannot_stay_in_place = Some(route),
            route => return Ok(route),
        }
    }
    let cause = match Manager::user() {
        Err(error) => format!("there is no user bus, as under a service account or `su` ({error:#})"),
        Ok(manager) if from.path.contains(&format!("/user@{uid}.service/")) => {
            let unit = manager.unit_of(&from.path)?;
            return Ok(Route::Scope(manager, unit));
        }
        Ok(manager) if from.path.contains(&format!("/user-{uid}.slice/session-")) => {
            return Ok(Route::FromSession(manager));
        }
        Ok(manager) if Manager::system().and_then(|system| system.user_lingers()).unwrap_or(false) => {
            return Ok(Route::Scope(manager, None));
        }
        Ok(_) => "this user's systemd manager ends at their last logout, and would kill a sandbox in it".into(),
    };
    Ok(cannot_stay_in_place.unwrap_or_else(|| stay(cause, format!("run {}", linger()))))
}

fn stay(cause: String, fix: impl Into<String>) -> Route {
    Route::Stay(Shortfall::NoControllers(Obstacle::new(cause, fix)))
}

fn forbid_cgroups(unit: &Unit) -> Option<Route> {
    let cause = format!("{} has RestrictFileSystems=, which a process in any other cgroup would escape", unit.name);
    let obstacle = Obstacle::new(cause, "run from a unit without that setting");
    unit.restricts_filesystems.then_some(Route::Stay(Shortfall::NoCgroups(obstacle)))
}

/// A cgroup whose children have controllers takes no process. If a restart leaves the unit's cgroup in that state,
/// systemd cannot start the main process, and the unit fails with 219/CGROUP.
fn in_place(unit: &Unit, other_fixes: &str) -> Route {
    if unit.lifetime != Lifetime::Unbounded {
        return Route::InPlace;
    }
    stay(
        format!("{} keeps its processes when it stops, so with limits beneath it, it could not restart", unit.name),
        format!("give that unit `KillMode=mixed`{other_fixes}"),
    )
}

fn is_owner(of: &Membership, uid: u32) -> bool {
    !of.path.contains("/user@") && of.cgroup.0.metadata().is_ok_and(|folder| folder.uid() == uid)
}

/// The file of a limit that an administrator put on the user's unit. systemd's default for processes is not one.
fn imposed_limit(manager: &Manager, from: &Membership, uid: u32) -> Result<Option<String>> {
    let mut limits = Inherited::from(&from.cgroup).imposed(uid);
    if limits.iter().any(|(path, _)| path.ends_with("pids.max")) {
        let default = manager.default_tasks_max()?.to_string();
        limits.retain(|(path, value)| !(path.ends_with("pids.max") && *value == default));
    }
    Ok(limits.pop().map(|(path, _)| path.display().to_string()))
}
