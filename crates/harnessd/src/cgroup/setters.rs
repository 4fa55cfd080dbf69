//! Limits that `cgroups-rs` writes, each read back from its file.
//!
//! Only its single setters are used, on controllers made from an explicit path. Its `Cgroup::new` enables controllers
//! in every ancestor, and its `apply` reports success after a failed write.

use std::error::Error as _;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use cgroups_rs::fs::MaxValue;
use cgroups_rs::fs::blkio::BlkIoController;
use cgroups_rs::fs::cpu::CpuController;
use cgroups_rs::fs::cpuset::CpuSetController;
use cgroups_rs::fs::error::Error;
use cgroups_rs::fs::hierarchies::{UNIFIED_MOUNTPOINT, V2};
use cgroups_rs::fs::memory::MemController;
use cgroups_rs::fs::pid::PidController;
use harness_core::protocol::Disk;

use super::Cgroup;

/// One of v1's four IO limits.
#[derive(Clone, Copy)]
pub struct Throttle {
    pub file: &'static str,
    set: fn(&BlkIoController, u64, u64, u64) -> Result<(), Error>,
}

/// In the order of `io.max`: bytes read and written, then requests to read and to write.
pub const THROTTLES: [Throttle; 4] = [
    Throttle { file: "blkio.throttle.read_bps_device", set: BlkIoController::throttle_read_bps_for_device },
    Throttle { file: "blkio.throttle.write_bps_device", set: BlkIoController::throttle_write_bps_for_device },
    Throttle { file: "blkio.throttle.read_iops_device", set: BlkIoController::throttle_read_iops_for_device },
    Throttle { file: "blkio.throttle.write_iops_device", set: BlkIoController::throttle_write_iops_for_device },
];

impl Cgroup {
    fn controller<T>(&self, new: fn(PathBuf, PathBuf, bool) -> T, v2: bool) -> T {
        new(self.0.clone(), PathBuf::new(), v2)
    }

    /// Gives the outcome of a write an error that names the file and the value.
    fn wrote(&self, file: &str, value: impl Display, outcome: Result<(), Error>) -> Result<()> {
        outcome.map_err(|error| {
            let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
            anyhow!("cannot write \"{value}\" to {self}/{file}: {cause}")
        })
    }

    fn confirm(&self, file: &str, value: impl Display, outcome: Result<(), Error>) -> Result<()> {
        self.wrote(file, &value, outcome).and_then(|()| self.read_back(file, value))
    }

    /// Allows `runtime` microseconds of CPU time in each `period`.
    pub(super) fn set_quota(&self, v2: bool, runtime: u64, period: u64) -> Result<()> {
        let cpu = self.controller(CpuController::new, v2);
        if v2 {
            let outcome = cpu.set_cfs_quota_and_period(Some(runtime as i64), Some(period));
            return self.confirm("cpu.max", format_args!("{runtime} {period}"), outcome);
        }
        if cpu.cfs_period().ok() != Some(period) {
            // The old quota over the new period could exceed a parent's.
            self.lift_quota(v2)?;
            self.confirm("cpu.cfs_period_us", period, cpu.set_cfs_period(period))?;
        }
        self.confirm("cpu.cfs_quota_us", runtime, cpu.set_cfs_quota(runtime as i64))
    }

    pub(super) fn lift_quota(&self, v2: bool) -> Result<()> {
        let (file, value) = if v2 { ("cpu.max", "max") } else { ("cpu.cfs_quota_us", "-1") };
        self.wrote(file, value, self.controller(CpuController::new, v2).set_cfs_quota(-1))
    }

    pub(super) fn set_weight(&self, v2: bool, weight: u64) -> Result<()> {
        let outcome = self.controller(CpuController::new, v2).set_shares(weight);
        self.confirm(if v2 { "cpu.weight" } else { "cpu.shares" }, weight, outcome)
    }

    /// These two are not read back, since the kernel rewrites a list as ranges.
    pub(super) fn set_cpus(&self, v2: bool, list: &str) -> Result<()> {
        self.wrote("cpuset.cpus", list, self.controller(CpuSetController::new, v2).set_cpus(list))
    }

    pub(super) fn set_memory_nodes(&self, v2: bool, list: &str) -> Result<()> {
        self.wrote("cpuset.mems", list, self.controller(CpuSetController::new, v2).set_mems(list))
    }

    /// `bytes` must be whole pages.
    pub(super) fn set_memory(&self, v2: bool, bytes: u64) -> Result<()> {
        let outcome = self.controller(MemController::new, v2).set_limit(bytes as i64);
        self.confirm(if v2 { "memory.max" } else { "memory.limit_in_bytes" }, bytes, outcome)
    }

    /// Keeps swap from adding to a memory limit of `bytes`. Returns false if the kernel has no way to.
    pub(super) fn forbid_swap(&self, v2: bool, bytes: u64) -> Result<bool> {
        let memory = self.controller(MemController::new, v2);
        let (file, value) = if v2 { ("memory.swap.max", 0) } else { ("memory.memsw.limit_in_bytes", bytes) };
        if self.has(file) {
            self.confirm(file, value, memory.set_memswap_limit(value as i64))?;
        } else if v2 {
            return Ok(false);
        } else {
            // In a v1 cgroup, unlike globally, 0 means never.
            self.confirm("memory.swappiness", 0, memory.set_swappiness(0))?;
        }
        Ok(true)
    }

    pub(super) fn set_pids(&self, most: u32) -> Result<()> {
        // The file is the same on both versions.
        let outcome = self.controller(PidController::new, false).set_pid_max(MaxValue::Value(most.into()));
        self.confirm("pids.max", most, outcome)
    }

    /// `None` lifts the limit.
    pub(super) fn set_throttle(&self, throttle: Throttle, disk: Disk, value: Option<u64>) -> Result<()> {
        let (blkio, number) = (self.controller(BlkIoController::new, false), value.unwrap_or(0));
        let outcome = (throttle.set)(&blkio, disk.major.into(), disk.minor.into(), number);
        let rule = format!("{}:{} {number}", disk.major, disk.minor);
        if value.is_some() {
            self.confirm(throttle.file, rule, outcome)
        } else {
            self.wrote(throttle.file, rule, outcome)
        }
    }

    /// Kills every process in it and beneath it, even those that are forking. Only v2 can, since Linux 5.14.
    pub(super) fn try_kill(&self) {
        if let Some(path) = self.0.strip_prefix(UNIFIED_MOUNTPOINT).ok().and_then(|path| path.to_str()) {
            let _ = cgroups_rs::fs::Cgroup::load(Box::new(V2::new()), path).kill();
        }
    }
}
