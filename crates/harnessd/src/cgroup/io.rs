//! Disk bandwidth and IOPS.

use anyhow::Result;
use harness_core::profile::Io;
use harness_core::protocol::Disk;

use super::Cgroup;
use super::tree::Branch;

/// Each limit's key in `io.max` and its v1 file.
const KINDS: [(&str, &str); 4] = [
    ("rbps", "blkio.throttle.read_bps_device"),
    ("wbps", "blkio.throttle.write_bps_device"),
    ("riops", "blkio.throttle.read_iops_device"),
    ("wiops", "blkio.throttle.write_iops_device"),
];

pub fn device(disk: Disk) -> String {
    format!("{}:{}", disk.major, disk.minor)
}

/// A file's rules, each as a device and the rest of its line.
fn rules(cgroup: &Cgroup, file: &str) -> Vec<(String, String)> {
    let text = cgroup.read(file).unwrap_or_default();
    text.lines().filter_map(|line| line.split_once(' ')).map(|(device, rule)| (device.into(), rule.into())).collect()
}

/// Sets the limits on each disk; one that `io` leaves out is lifted.
pub fn limit(branch: &Branch, disks: &[Disk], io: Io) -> Result<()> {
    let rates = [io.read, io.write].map(|rate| rate.map(|rate| rate.0.0));
    let values = [rates[0], rates[1], io.read_iops.map(u64::from), io.write_iops.map(u64::from)];
    for device in disks.iter().map(|&disk| device(disk)) {
        if branch.v2 {
            let word = |value: Option<u64>| value.map_or("max".into(), |value| value.to_string());
            let words = KINDS.iter().zip(values).map(|((key, _), value)| format!(" {key}={}", word(value)));
            let rule = device + &words.collect::<String>();
            if io.is_limited() {
                branch.top.set("io.max", rule)?
            } else {
                branch.top.write("io.max", rule)?
            }
            continue;
        }
        for ((_, file), value) in KINDS.iter().zip(values) {
            let callers = rules(&branch.origin, file).into_iter().find(|(other, _)| *other == device);
            match value.into_iter().chain(callers.and_then(|(_, rule)| rule.parse().ok())).min() {
                Some(value) => branch.top.set(file, format_args!("{device} {value}"))?,
                // Also starts the disk's statistics, which stay empty until some rule is written.
                None => branch.top.write(file, format_args!("{device} 0"))?,
            }
        }
    }
    Ok(())
}

/// Repeats the caller's v1 limits, which do not reach a child cgroup by themselves.
pub fn inherit(branch: &Branch) -> Result<()> {
    KINDS.iter().try_for_each(|(_, file)| {
        let rules = rules(&branch.origin, file);
        rules.iter().try_for_each(|(device, rule)| branch.top.set(file, format_args!("{device} {rule}")))
    })
}

/// Removes whatever rules the cgroup has.
pub fn clear(cgroup: &Cgroup) {
    for (device, _) in rules(cgroup, "io.max") {
        let _ = cgroup.write("io.max", format_args!("{device} rbps=max wbps=max riops=max wiops=max"));
    }
    for (_, file) in KINDS {
        for (device, _) in rules(cgroup, file) {
            let _ = cgroup.write(file, format_args!("{device} 0"));
        }
    }
}
