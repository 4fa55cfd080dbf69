//! Reads the kernel's counters for a sandbox.

use std::collections::BTreeMap;

use harness_core::protocol::Role;
use harness_core::record::Counters;
use procfs::FromRead;

use super::tree::{Branch, Tree};
use super::{Controller, io};

/// Bytes read and written.
type Traffic = [u64; 2];

/// Samples one sandbox, and remembers what the kernel does not.
#[derive(Debug, Default)]
pub struct Sampler {
    /// On v1 the neighbours share the command's IO cgroup, so their own traffic is subtracted.
    neighbours: BTreeMap<i32, Traffic>,
    traffic: Traffic,
    memory_peak: Option<u64>,
}

impl Sampler {
    pub fn add_neighbour(&mut self, pid: i32) {
        self.neighbours.insert(pid, [0; 2]);
    }

    pub fn neighbours(&self) -> usize {
        self.neighbours.len()
    }

    pub fn sample(&mut self, tree: &Tree) -> Counters {
        let command = |controller| tree.with(controller).map(|branch| (branch.group(Role::Command), branch.v2));
        let pressure = |file| harness_host::pressure_usec(&tree.unified()?.group(Role::Command).read(file)?);
        let memory =
            |v1, v2| command(Controller::Memory).and_then(|(it, is_v2)| it.number(if is_v2 { v2 } else { v1 }));
        let memory_bytes = memory("memory.usage_in_bytes", "memory.current");
        // memory.peak came with Linux 5.19.
        self.memory_peak = self.memory_peak.max(memory("memory.max_usage_in_bytes", "memory.peak")).max(memory_bytes);
        let traffic = tree.with(Controller::Io).and_then(|branch| self.traffic(tree, branch));
        Counters {
            cpu_usec: cpu_usec(tree, Role::Command),
            throttled_usec: tree.with(Controller::Cpu).and_then(throttled_usec),
            run_delay_usec: None,
            cpu_pressure_usec: pressure("cpu.pressure"),
            io_pressure_usec: pressure("io.pressure"),
            memory_pressure_usec: pressure("memory.pressure"),
            disk_read_bytes: traffic.map(|[read, _]| read),
            disk_write_bytes: traffic.map(|[_, written]| written),
            memory_bytes,
            memory_peak_bytes: self.memory_peak,
            oom_kills: command(Controller::Memory)
                .and_then(|(it, v2)| it.field(if v2 { "memory.events" } else { "memory.oom_control" }, "oom_kill")),
            forks_refused: command(Controller::Pids).and_then(|(it, _)| it.field("pids.events", "max")),
            neighbour_cpu_usec: cpu_usec(tree, Role::Neighbour),
        }
    }

    fn traffic(&mut self, tree: &Tree, branch: &Branch) -> Option<Traffic> {
        let (file, keys) = match branch.v2 {
            true => ("io.stat", ["rbytes=", "wbytes="]),
            false => ("blkio.throttle.io_service_bytes_recursive", ["Read ", "Write "]),
        };
        let text = branch.group(Role::Command).read(file)?;
        let devices: Vec<_> = tree.disks.iter().map(|&disk| io::device(disk)).collect();
        let mut traffic = keys.map(|key| sum(&text, &devices, key));
        if !branch.v2 {
            for (pid, theirs) in &mut self.neighbours {
                if let Ok(now) = procfs::process::Io::from_file(format!("/proc/{pid}/io")) {
                    *theirs = [now.read_bytes, now.write_bytes];
                }
                traffic = [0, 1].map(|way| traffic[way].saturating_sub(theirs[way]));
            }
        }
        // A neighbour's writes count for it before they reach the disk, so the difference can dip.
        self.traffic = [0, 1].map(|way| self.traffic[way].max(traffic[way]));
        Some(self.traffic)
    }
}

/// Adds up the numbers after `key` on the lines of these devices.
fn sum(text: &str, devices: &[String], key: &str) -> u64 {
    let lines = text.lines().filter_map(|line| line.split_once(' '));
    let ours = lines.filter(|(device, _)| devices.iter().any(|ours| ours == device));
    ours.filter_map(|(_, rest)| rest.split_once(key)?.1.split(' ').next()?.parse::<u64>().ok()).sum()
}

pub fn cpu_usec(tree: &Tree, role: Role) -> Option<u64> {
    match tree.unified() {
        Some(branch) => branch.group(role).field("cpu.stat", "usage_usec"),
        None => Some(tree.with(Controller::Cpuacct)?.group(role).number("cpuacct.usage")? / 1000),
    }
}

fn throttled_usec(branch: &Branch) -> Option<u64> {
    let (key, per_usec) = if branch.v2 { ("throttled_usec", 1) } else { ("throttled_time", 1000) };
    Some((branch.work().field("cpu.stat", key)? + branch.stall().field("cpu.stat", key)?) / per_usec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_commands_disks_count() {
        let devices = ["8:0".to_owned(), "8:16".to_owned()];
        let v2 = "253:0 rbytes=1 wbytes=500 dbytes=9\n8:0 rbytes=2 wbytes=30 dbytes=9\n8:16 rbytes=0 wbytes=4";
        assert_eq!(sum(v2, &devices, "wbytes="), 34);
        assert_eq!(sum("8:0 Read 7\n8:0 Write 5\n8:0 Total 12\n7:0 Write 1\nTotal 13", &devices, "Write "), 5);
    }
}
