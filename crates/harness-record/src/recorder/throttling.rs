//! The tightest CPU quota among this process's cgroups, where they can be read.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use cgroups_rs::fs::Controllers;
use cgroups_rs::fs::cpu::CpuController;
use cgroups_rs::fs::hierarchies::{UNIFIED_MOUNTPOINT, V1};

use super::counters::growth;
use crate::format::Throttling;

/// Microseconds of CPU time, and the period in which they may be used.
type Quota = (u64, u64);

pub struct Meter {
    cgroup: CpuController,
    quota: Quota,
    counters: Option<[u64; 2]>,
}

impl Meter {
    pub fn start() -> Option<Self> {
        let v1 = V1::new().get_mount_point(Controllers::Cpu).map(|(mount, _)| mount);
        let (mount, v2) = v1.map_or((UNIFIED_MOUNTPOINT.into(), true), |mount| (mount, false));
        let (cgroup, quota) = tightest(&mount, v2, &read_to_string("/proc/self/cgroup").ok()?)?;
        Some(Self { counters: counters(&cgroup), cgroup, quota })
    }

    pub fn read(&mut self) -> Option<Throttling> {
        let [throttled_periods, throttled_usec] = growth(&mut self.counters, counters(&self.cgroup))?;
        Some(Throttling { quota_usec: self.quota.0, period_usec: self.quota.1, throttled_periods, throttled_usec })
    }
}

/// `memberships` is the text of `/proc/self/cgroup`. A container may show its own cgroup at the top of the mount, so
/// every level up to there is tried.
fn tightest(mount: &Path, v2: bool, memberships: &str) -> Option<(CpuController, Quota)> {
    let wanted = if v2 { "" } else { "cpu" };
    let mut entries = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    let (_, path) = entries.find(|(controllers, _)| controllers.split(',').any(|name| name == wanted))?;
    let levels = Path::new(path).ancestors().map(|level| CpuController::new(mount.join(level), PathBuf::new(), v2));
    let limited = levels.filter_map(|cgroup| quota(&cgroup).map(|quota| (cgroup, quota)));
    limited.min_by_key(|(_, (quota, period))| quota * 1000 / period)
}

fn quota(cgroup: &CpuController) -> Option<Quota> {
    // No quota reads as -1.
    Some((cgroup.cfs_quota().ok()?.try_into().ok()?, cgroup.cfs_period().ok().filter(|&period| period > 0)?))
}

fn counters(cgroup: &CpuController) -> Option<[u64; 2]> {
    let text = cgroup.cpu().stat;
    let field = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.trim().parse::<u64>().ok());
    Some([field("nr_throttled ")?, field("throttled_usec ").or_else(|| Some(field("throttled_time ")? / 1000))?])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(files: &[(&str, &str)], memberships: &str) -> Option<(u64, u64)> {
        let mounts = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mounts.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        tightest(mounts.path(), memberships.starts_with("0::"), memberships).map(|(_, quota)| quota)
    }

    #[test]
    fn an_ancestors_tighter_quota_is_the_one_that_counts() {
        let files = [("pod/cpu.max", "50000 100000\n"), ("pod/a/cpu.max", "20000 10000\n")];
        assert_eq!(found(&files, "0::/pod/a\n"), Some((50_000, 100_000)));
        assert_eq!(found(&[("a/cpu.max", "max 100000\n")], "0::/a\n"), None);
    }

    #[test]
    fn a_v1_container_finds_its_quota_at_the_top_of_the_mount() {
        let files = [("cpu.cfs_quota_us", "150000\n"), ("cpu.cfs_period_us", "100000\n")];
        assert_eq!(found(&files, "4:cpuset:/x\n3:cpu,cpuacct:/docker/abc\n"), Some((150_000, 100_000)));
    }
}
