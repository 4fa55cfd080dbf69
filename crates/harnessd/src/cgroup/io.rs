//! Disk bandwidth and IOPS.

use anyhow::Result;
use harness_core::profile::Io;
use harness_core::protocol::Disk;

use super::Cgroup;
use super::setters::THROTTLES;
use super::tree::Branch;

pub fn device(disk: Disk) -> String {
    format!("{}:{}", disk.major, disk.minor)
}

/// A file's rules, each as a disk and the rest of its line.
fn rules(cgroup: &Cgroup, file: &str) -> Vec<(Disk, String)> {
    let rule = |line: &str| {
        let (number, rest) = line.split_once(' ')?;
        Some((crate::disks::parse_number(number)?, rest.to_owned()))
    };
    cgroup.read(file).unwrap_or_default().lines().filter_map(rule).collect()
}

/// `cgroups-rs` cannot write `max`, which is the only way to lift a limit on v2.
fn set_v2(cgroup: &Cgroup, disk: Disk, values: [Option<u64>; 4]) -> Result<()> {
    let [rbps, wbps, riops, wiops] = values.map(|value| value.map_or("max".into(), |value| value.to_string()));
    let rule = format!("{} rbps={rbps} wbps={wbps} riops={riops} wiops={wiops}", device(disk));
    cgroup.write("io.max", &rule)?;
    // The kernel lists no rule without a limit.
    if values == [None; 4] { Ok(()) } else { cgroup.read_back("io.max", rule) }
}

/// Sets the limits on each disk; one that `io` leaves out is lifted.
pub fn limit(branch: &Branch, disks: &[Disk], io: Io) -> Result<()> {
    let rates = [io.read, io.write].map(|rate| rate.map(|rate| rate.0.0));
    let values = [rates[0], rates[1], io.read_iops.map(u64::from), io.write_iops.map(u64::from)];
    for &disk in disks {
        if branch.v2 {
            set_v2(&branch.top, disk, values)?;
            continue;
        }
        for (throttle, value) in THROTTLES.into_iter().zip(values) {
            let callers = rules(&branch.origin, throttle.file).into_iter().find(|(other, _)| *other == disk);
            let tightest = value.into_iter().chain(callers.and_then(|(_, rule)| rule.parse().ok())).min();
            // Even lifting starts the disk's statistics, which stay empty until some rule is written.
            branch.top.set_throttle(throttle, disk, tightest)?;
        }
    }
    Ok(())
}

/// Repeats the caller's v1 limits, which do not reach a child cgroup by themselves.
pub fn inherit(branch: &Branch) -> Result<()> {
    for throttle in THROTTLES {
        for (disk, value) in rules(&branch.origin, throttle.file) {
            branch.top.set_throttle(throttle, disk, Some(value.parse()?))?;
        }
    }
    Ok(())
}

/// Removes whatever rules the cgroup has.
pub fn clear(cgroup: &Cgroup) {
    for (disk, _) in rules(cgroup, "io.max") {
        let _ = set_v2(cgroup, disk, [None; 4]);
    }
    for throttle in THROTTLES {
        for (disk, _) in rules(cgroup, throttle.file) {
            let _ = cgroup.set_throttle(throttle, disk, None);
        }
    }
}
