//! The whole machine's size and load.

use std::fs::{self, read_to_string};
use std::path::PathBuf;
use std::time::Instant;

use harness_core::protocol::Disk;
use harness_host::{cores, machine, pressure_usec};

use super::counters::{growth, numbers, ticks_to_usec};
use crate::format::{DiskLoad, Load, Machine};

pub fn size() -> Machine {
    Machine { cores: machine::cores(), memory_bytes: machine::memory_bytes() }
}

pub struct Meter {
    cores: Vec<usize>,
    /// The statistics file of each disk.
    disks: Vec<PathBuf>,
    read_at: Instant,
    cpu: Option<[u64; 3]>,
    pressures: [Option<[u64; 1]>; 3],
    traffic: Option<[u64; 4]>,
}

impl Meter {
    /// Without `disks`, every real disk counts.
    pub fn start(disks: &[Disk]) -> Self {
        let mut disks: Vec<PathBuf> =
            disks.iter().map(|disk| format!("/sys/dev/block/{}:{}/stat", disk.major, disk.minor).into()).collect();
        if disks.is_empty() {
            let all = fs::read_dir("/sys/block").into_iter().flatten().flatten().map(|entry| entry.path());
            disks = all.filter(|disk| disk.join("device").exists()).map(|disk| disk.join("stat")).collect();
        }
        let (cores, read_at) = (cores::allowed().unwrap_or_default(), Instant::now());
        let mut meter = Self { cores, disks, read_at, cpu: None, pressures: [None; 3], traffic: None };
        meter.read();
        meter
    }

    /// The load since the last reading.
    pub fn read(&mut self) -> Load {
        let last = std::mem::replace(&mut self.read_at, Instant::now());
        let stat = read_to_string("/proc/stat").unwrap_or_default();
        let cpu = growth(&mut self.cpu, cpu_ticks(&stat, &self.cores));
        let traffic = growth(&mut self.traffic, traffic(&self.disks));
        let mut pressure = |at: usize, name: &str| growth(&mut self.pressures[at], pressure(name)).map(|[usec]| usec);
        let length_usec = (self.read_at - last).as_micros() as u64;
        Load {
            length_usec,
            busy_usec: cpu.map(|ticks| busy_usec(ticks, self.cores.len() as u64, length_usec)),
            steal_usec: cpu.map(|[_, _, stolen]| ticks_to_usec(stolen)),
            runnable_per_core: runnable_per_core(&stat),
            cpu_pressure_usec: pressure(0, "cpu"),
            io_pressure_usec: pressure(1, "io"),
            memory_pressure_usec: pressure(2, "memory"),
            disk: traffic.map(|[requests, latency_ms, busy_ms, sectors]| DiskLoad {
                requests,
                latency_usec: latency_ms * 1000,
                busy_usec: busy_ms * 1000,
                written_bytes: sectors * 512,
            }),
        }
    }
}

/// Each core's number and the rest of its line.
fn core_lines(stat: &str) -> impl Iterator<Item = (usize, &str)> {
    let named = stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split_once(' '));
    named.filter_map(|(core, rest)| Some((core.parse().ok()?, rest)))
}

/// Busy time is counted in ticks, and a virtual machine on a crowded host misses some. Idle time is read from a clock.
fn busy_usec([busy, idle, stolen]: [u64; 3], cores: u64, length_usec: u64) -> u64 {
    let not_idle = (cores * length_usec).saturating_sub(ticks_to_usec(idle + stolen + cores));
    if busy == 0 { 0 } else { ticks_to_usec(busy).max(not_idle) }
}

/// Busy, idle and stolen.
fn cpu_ticks(stat: &str, cores: &[usize]) -> Option<[u64; 3]> {
    let ours = core_lines(stat).filter(|(core, _)| cores.binary_search(core).is_ok());
    let ticks = ours.filter_map(|(_, rest)| match numbers(rest)[..] {
        [user, nice, system, idle, iowait, irq, softirq, steal, ..] => {
            Some([user + nice + system + irq + softirq, idle + iowait, steal])
        }
        _ => None,
    });
    ticks.reduce(add)
}

fn runnable_per_core(stat: &str) -> Option<f32> {
    let runnable: f32 = stat.lines().find_map(|line| line.strip_prefix("procs_running "))?.parse().ok()?;
    // The reader is one of them.
    Some((runnable - 1.0).max(0.0) / core_lines(stat).count().max(1) as f32)
}

fn pressure(resource: &str) -> Option<[u64; 1]> {
    Some([pressure_usec(&read_to_string(format!("/proc/pressure/{resource}")).ok()?)?])
}

fn traffic(disks: &[PathBuf]) -> Option<[u64; 4]> {
    let of = |path: &PathBuf| match numbers(&read_to_string(path).ok()?)[..] {
        [reads, _, _, read_ms, writes, _, sectors, write_ms, _, busy_ms, ..] => {
            Some([reads + writes, read_ms + write_ms, busy_ms, sectors])
        }
        _ => None,
    };
    disks.iter().filter_map(of).reduce(add)
}

fn add<const N: usize>(one: [u64; N], other: [u64; N]) -> [u64; N] {
    std::array::from_fn(|at| one[at] + other[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_jobs_cores_count_even_with_one_offline() {
        let stat = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 1 1 1 1 1 1 1 1 0 0\ncpu2 10 1 5 99 99 2 3 7 0 0\nprocs_running 6\n";
        assert_eq!(cpu_ticks(stat, &[2]), Some([21, 198, 7]));
        assert_eq!(cpu_ticks(stat, &[1]), None);
        assert_eq!(runnable_per_core(stat), Some(2.5));
    }

    #[test]
    fn a_core_that_missed_its_ticks_and_was_never_idle_is_busy() {
        let second = ticks_to_usec(100);
        assert_eq!(busy_usec([60, 0, 0], 1, second), ticks_to_usec(99));
        assert_eq!(busy_usec([60, 40, 0], 1, second), ticks_to_usec(60));
    }
}
