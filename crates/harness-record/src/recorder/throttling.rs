//! The tightest CPU quota among this process's cgroups, where they can be read.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use super::{growth, numbers};
use crate::format::Throttling;

pub struct Meter {
    cgroup: PathBuf,
    quota: (u64, u64),
    counters: Option<[u64; 2]>,
}

impl Meter {
    pub fn start() -> Option<Self> {
        let (cgroup, quota) = tightest(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").ok()?)?;
        Some(Self { counters: counters(&cgroup), cgroup, quota })
    }

    pub fn read(&mut self) -> Option<Throttling> {
        let [throttled_periods, throttled_usec] = growth(&mut self.counters, counters(&self.cgroup))?;
        Some(Throttling { quota_usec: self.quota.0, period_usec: self.quota.1, throttled_periods, throttled_usec })
    }
}

/// A container may show its own cgroup at the top of the mount, so every level up to there is tried.
fn tightest(mounts: &Path, memberships: &str) -> Option<(PathBuf, (u64, u64))> {
    let places = memberships.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", path) => Some((mounts.to_owned(), path)),
        (controllers, path) => controllers.split(',').any(|name| name == "cpu").then(|| (mounts.join("cpu"), path)),
    });
    let levels = places.flat_map(|(top, path)| Path::new(path).ancestors().map(move |level| top.join(level)));
    let limited = levels.filter_map(|cgroup| quota(&cgroup).map(|quota| (cgroup, quota)));
    limited.min_by_key(|(_, (quota, period))| quota * 1000 / period)
}

fn quota(cgroup: &Path) -> Option<(u64, u64)> {
    let files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
    // Neither `max` nor -1 counts as a number.
    match numbers(&files.map(|file| read_to_string(cgroup.join(file)).unwrap_or_default()).concat())[..] {
        [quota, period] if period > 0 => Some((quota, period)),
        _ => None,
    }
}

fn counters(cgroup: &Path) -> Option<[u64; 2]> {
    let text = read_to_string(cgroup.join("cpu.stat")).ok()?;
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
        tightest(mounts.path(), memberships).map(|(_, quota)| quota)
    }

    #[test]
    fn an_ancestors_tighter_quota_is_the_one_that_counts() {
        let files = [("pod/cpu.max", "50000 100000\n"), ("pod/a/cpu.max", "20000 10000\n")];
        assert_eq!(found(&files, "0::/pod/a\n"), Some((50_000, 100_000)));
        assert_eq!(found(&[("a/cpu.max", "max 100000\n")], "0::/a\n"), None);
    }

    #[test]
    fn a_v1_container_finds_its_quota_at_the_top_of_the_mount() {
        let files = [("cpu/cpu.cfs_quota_us", "150000\n"), ("cpu/cpu.cfs_period_us", "100000\n")];
        assert_eq!(found(&files, "4:cpuset:/x\n3:cpu,cpuacct:/docker/abc\n"), Some((150_000, 100_000)));
    }
}
