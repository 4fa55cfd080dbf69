//! The job's own CPU time, run-queue wait and writes, from `/proc`.

use std::collections::HashMap;

use harness_host::process::{self, Tree};
use procfs::FromRead;
use procfs::process::Io;

use super::counters::ticks_to_usec;
use crate::format::Job;

#[derive(Default)]
pub struct Meter {
    /// Nanoseconds that each thread has run and waited.
    threads: HashMap<i32, (u64, u64)>,
    cpu_usec: u64,
    written_bytes: u64,
}

impl Meter {
    pub fn start(tree: &Tree) -> Self {
        let mut meter = Self::default();
        meter.read(tree);
        meter
    }

    pub fn read(&mut self, tree: &Tree) -> Job {
        let times = |(pid, tid)| process::schedule(pid, tid).map(|it| (tid, (it.sum_exec_runtime, it.run_delay)));
        let threads = process::all_threads(tree).filter_map(times);
        let before = std::mem::replace(&mut self.threads, threads.collect());
        let (mut ran_in_all, mut waited_in_all, mut served) = (0.0, 0, 0.0);
        for (tid, (ran, waited)) in &self.threads {
            let (had_run, had_waited) = before.get(tid).copied().unwrap_or_default();
            let (ran, waited) = (ran.saturating_sub(had_run) as f64, waited.saturating_sub(had_waited));
            ran_in_all += ran;
            waited_in_all += waited;
            served += ran * ran / (ran + waited as f64).max(1.0);
        }

        // Both totals include reaped children, and so processes too brief to be seen.
        let cpu = |pid: &i32| {
            let stat = process::stat(*pid)?;
            Some(ticks_to_usec((stat.utime + stat.stime).saturating_add_signed(stat.cutime + stat.cstime)))
        };
        let written = |pid: &i32| Some(Io::from_file(format!("/proc/{pid}/io")).ok()?.write_bytes);
        let pids = || tree.iter().map(|(pid, _)| pid);
        let grown = |total: &mut u64, now: u64| now.saturating_sub(std::mem::replace(total, now));
        Job {
            cpu_usec: grown(&mut self.cpu_usec, pids().filter_map(cpu).sum()),
            written_bytes: grown(&mut self.written_bytes, pids().filter_map(written).sum()),
            run_delay_usec: (!self.threads.is_empty()).then_some(waited_in_all / 1000),
            served: (ran_in_all > 0.0).then(|| (served / ran_in_all) as f32),
        }
    }
}
