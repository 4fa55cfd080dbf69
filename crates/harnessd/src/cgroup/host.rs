//! Where a process's sandboxes can go, and why not where they cannot.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use nix::unistd::{AccessFlags, access, geteuid};
use procfs::process::{MountInfo, Process};

use super::{Cgroup, Controller, LEAF, PREFIX};

pub const USE_THE_SERVICE: &str = "install harnessd.service and join the group harness (see docs/service.md)";
const IN_A_CONTAINER: &str = "start the container with writable cgroups: `docker run --privileged --cgroupns=private`, \
    or with Docker 28 and later `--security-opt writable-cgroups=true`";

/// Why something cannot be had, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: String,
    pub fix: String,
}

impl Obstacle {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into() }
    }

    /// The kernel refused something that should have worked.
    pub fn refusal(error: &anyhow::Error) -> Self {
        Self::new(format!("{error:#}"), "run `harnessctl doctor` outside any container or sandbox to compare")
    }
}

/// What a process on cgroup v2 must do without.
#[derive(Clone, Debug)]
pub enum Shortfall {
    /// Its sandboxes can have cgroups that count and kill, if it may write there, but no limits.
    NoControllers(Obstacle),
    NoCgroups(Obstacle),
}

/// A process's place in one mounted hierarchy.
#[derive(Clone, Debug)]
pub struct Membership {
    pub cgroup: Cgroup,
    /// The same cgroup as `/proc/PID/cgroup` names it.
    pub path: String,
    pub v2: bool,
    /// On v1, the hierarchy's controllers.
    controllers: Vec<Controller>,
    pub read_only: bool,
}

impl Membership {
    pub fn all(pid: i32) -> Vec<Self> {
        let mounts = crate::disks::mounts();
        let cgroups = Process::new(pid).and_then(|process| process.cgroups());
        let membership = |entry: procfs::ProcessCGroup| Self::find(&mounts, &entry.controllers, entry.pathname);
        cgroups.into_iter().flatten().filter_map(membership).collect()
    }

    fn find(mounts: &[MountInfo], names: &[String], path: String) -> Option<Self> {
        let v2 = names.is_empty();
        let named = |controller: &Controller| names.iter().any(|name| name == controller.name(false));
        let controllers: Vec<_> = Controller::ALL.into_iter().filter(named).collect();
        let shows_hierarchy = |mount: &&MountInfo| match controllers.first() {
            Some(controller) => mount.fs_type == "cgroup" && mount.super_options.contains_key(controller.name(false)),
            None => v2 && mount.fs_type == "cgroup2",
        };
        // A later mount covers an earlier one. A container's mount may show only a part of the hierarchy.
        let (mount, below) = mounts.iter().rev().filter(shows_hierarchy).find_map(|mount| {
            let below = Path::new(&path).strip_prefix(&mount.root).ok()?;
            below.components().all(|part| matches!(part, Component::Normal(_))).then_some((mount, below))
        })?;
        let cgroup = Cgroup(mount.mount_point.components().chain(below.components()).collect());
        Some(Self { cgroup, v2, controllers, read_only: mount.mount_options.contains_key("ro"), path })
    }

    /// If this is one of our v2 leaves, the cgroups of ours above it, outermost first.
    pub fn own_ancestors(&self) -> Vec<Cgroup> {
        if !self.v2 || self.cgroup.name() != LEAF {
            return Vec::new();
        }
        let mut above: Vec<_> = self.cgroup.ancestors().skip(1).collect();
        above.reverse();
        // A name with a dot is a systemd unit's.
        above.into_iter().skip_while(|it| !it.name().starts_with(PREFIX) || it.name().contains('.')).collect()
    }

    pub fn is_writable(&self) -> bool {
        access(&self.cgroup.0, AccessFlags::W_OK).is_ok()
    }
}

/// A hierarchy in which we may make cgroups.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    pub membership: Membership,
    /// The parent of new sandboxes.
    pub home: Cgroup,
    pub controllers: Vec<Controller>,
}

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub hierarchies: Vec<Hierarchy>,
    obstacles: BTreeMap<Controller, Obstacle>,
}

impl Host {
    pub fn of(pid: i32, shortfall: Option<&Shortfall>) -> Self {
        let mut host = Self::default();
        let off = Shortfall::NoCgroups(Obstacle::new("HARNESS_CGROUPS is off", "unset HARNESS_CGROUPS"));
        let no_controllers = match crate::cgroups_are_off().then_some(&off).or(shortfall) {
            Some(Shortfall::NoCgroups(obstacle)) => {
                host.block(&Controller::ALL, obstacle);
                return host;
            }
            Some(Shortfall::NoControllers(obstacle)) => Some(obstacle),
            None => None,
        };
        let (unified, legacy): (Vec<_>, Vec<_>) =
            Membership::all(pid).into_iter().partition(|membership| membership.v2);
        let hybrid = !legacy.is_empty();
        for membership in legacy {
            match unwritable(&membership) {
                Some(obstacle) => host.block(&membership.controllers, &obstacle),
                None => {
                    let (home, controllers) = (membership.cgroup.clone(), membership.controllers.clone());
                    host.hierarchies.push(Hierarchy { membership, home, controllers });
                }
            }
        }
        for membership in unified {
            host.add_unified(membership, hybrid, no_controllers);
        }
        host
    }

    fn add_unified(&mut self, membership: Membership, hybrid: bool, no_controllers: Option<&Obstacle>) {
        let unwritable = unwritable(&membership);
        let ours = membership.own_ancestors();
        let (home, controllers) = match (ours.first(), ours.last()) {
            (Some(outermost), Some(parent)) => (parent.clone(), outermost.controllers("cgroup.controllers")),
            _ => (membership.cgroup.clone(), membership.cgroup.controllers("cgroup.subtree_control")),
        };
        if !hybrid {
            for controller in Controller::ALL {
                let obstacle = no_controllers.or(unwritable.as_ref()).cloned();
                self.block(&[controller], &obstacle.unwrap_or_else(|| not_delegated(controller, &membership)));
            }
        }
        if unwritable.is_none() {
            self.hierarchies.push(Hierarchy { membership, home, controllers });
        }
    }

    pub fn block(&mut self, controllers: &[Controller], obstacle: &Obstacle) {
        self.obstacles.extend(controllers.iter().map(|&controller| (controller, obstacle.clone())));
    }

    /// Why a sandbox lacks the controller, given that it does.
    pub fn obstacle(&self, controller: Controller) -> Obstacle {
        self.obstacles.get(&controller).cloned().unwrap_or_else(|| {
            let name = controller.name(false);
            Obstacle::new(
                format!("no cgroup hierarchy with the {name} controller is mounted here"),
                format!("boot with systemd.unified_cgroup_hierarchy=1, or {IN_A_CONTAINER}"),
            )
        })
    }
}

fn unwritable(membership: &Membership) -> Option<Obstacle> {
    if membership.read_only {
        return Some(Obstacle::new(format!("{} is mounted read-only", membership.cgroup), IN_A_CONTAINER));
    }
    let fix = if geteuid().is_root() { IN_A_CONTAINER.into() } else { format!("run as root, or {USE_THE_SERVICE}") };
    (!membership.is_writable())
        .then(|| Obstacle::new(format!("this user may not make cgroups in {}", membership.cgroup), fix))
}

fn not_delegated(controller: Controller, membership: &Membership) -> Obstacle {
    let name = controller.name(true);
    let root = membership.cgroup.ancestors().last().unwrap_or_else(|| membership.cgroup.clone());
    // Only the true root has no type; a container's root has one.
    if !root.has("cgroup.type") && !root.controllers("cgroup.controllers").contains(&controller) {
        return Obstacle::new(
            format!("the kernel has no {name} controller"),
            format!("boot with cgroup_enable={name} and without cgroup_disable={name}"),
        );
    }
    match membership.path.split('/').find(|unit| unit.starts_with("user@")) {
        Some(manager) => Obstacle::new(
            format!("systemd does not delegate the {name} controller to this user"),
            format!(
                "{USE_THE_SERVICE}; or run `sudo mkdir -p /etc/systemd/system/user@.service.d && \
                 printf '[Service]\\nDelegate=cpu cpuset io memory pids\\n' | \
                 sudo tee /etc/systemd/system/user@.service.d/delegate.conf && sudo systemctl daemon-reload && \
                 sudo systemctl restart {manager}`, which ends a desktop session"
            ),
        ),
        None => Obstacle::new(
            format!("the {name} controller is not delegated to {}", membership.cgroup),
            format!("give the enclosing systemd unit Delegate=yes, or {IN_A_CONTAINER}"),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn membership(mount: &str, names: &[&str], path: &str) -> Option<Membership> {
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        Membership::find(&[MountInfo::from_line(mount).unwrap()], &names, path.into())
    }

    #[test]
    fn a_mount_that_shows_part_of_a_hierarchy_is_followed() {
        let mount = "1 2 0:3 /docker/a /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct";
        let membership = membership(mount, &["cpu", "cpuacct"], "/docker/a/b").unwrap();
        assert_eq!(membership.cgroup.0, Path::new("/sys/fs/cgroup/cpu,cpuacct/b"));
        assert_eq!(membership.controllers, [Controller::Cpu, Controller::Cpuacct]);
        let obstacle = unwritable(&membership).unwrap();
        assert!(obstacle.cause.contains("read-only") && obstacle.fix.contains("docker run"), "{obstacle:?}");
    }

    #[test]
    fn a_cgroup_outside_the_mount_is_not_used() {
        let mount = "1 2 0:3 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw";
        assert!(membership(mount, &[], "/a").is_some());
        assert!(membership(mount, &[], "/../a").is_none());
    }
}
