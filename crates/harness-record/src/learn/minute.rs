//! The samples of about one minute, summed up, and what they say about the machine.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use crate::format::{Machine, Sample, Speed};

/// A job that uses less of a core says too little about how fast it could compute.
const LEAST_ACTIVE: f64 = 0.1;

/// A mean whose terms have weights.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mean {
    sum: f64,
    pub weight: f64,
}

impl Mean {
    fn add(&mut self, value: f64, weight: f64) {
        if value.is_finite() {
            self.sum += value * weight;
            self.weight += weight;
        }
    }

    pub fn or(self, default: f64) -> f64 {
        if self.weight > 0.0 { self.sum / self.weight } else { default }
    }
}

impl AddAssign for Mean {
    fn add_assign(&mut self, other: Self) {
        self.sum += other.sum;
        self.weight += other.weight;
    }
}

/// What is averaged. Each indexes [`Minute`].
#[derive(Clone, Copy)]
pub enum Measure {
    /// The share of a core that a busy thread of the job got. Waits for a quota or for the job's other threads do not
    /// lower it.
    CoreShare,
    /// The same for a job that hardly computed, estimated from the machine's run queue.
    EstimatedCoreShare,
    /// The cores that the job wanted when it computed.
    Parallelism,
    RunnablePerCore,
    /// The part of the CPU time asked for that the hypervisor kept.
    Steal,
    /// CPUs' worth of time that the job could get under its quota, and that quota's period in seconds.
    Quota,
    Period,
    IoPressure,
    MemoryPressure,
    /// Seconds a request, weighted by requests.
    DiskLatency,
    /// Requests a second while the disk was busy.
    DiskRate,
    DiskBusy,
}

#[derive(Clone, Debug, Default)]
pub struct Minute {
    pub machine: Machine,
    pub seconds: f64,
    pub gaps: BTreeMap<u32, f64>,
    pub speeds: Vec<Speed>,
    /// Bytes.
    written: f64,
    written_by_job: f64,
    means: [Mean; Measure::DiskBusy as usize + 1],
}

impl std::ops::Index<Measure> for Minute {
    type Output = Mean;
    fn index(&self, measure: Measure) -> &Mean {
        &self.means[measure as usize]
    }
}

fn seconds(usec: u64) -> f64 {
    usec as f64 / 1e6
}

impl Minute {
    pub fn add(&mut self, sample: &Sample) {
        let (load, length) = (&sample.load, seconds(sample.load.length_usec));
        self.machine = Machine { cores: sample.machine.cores.clamp(1, 1024), ..sample.machine };
        self.seconds += length;
        self.speeds.push(sample.speed);
        for &(ms, count) in sample.gaps.iter().filter(|(_, count)| *count > 0) {
            *self.gaps.entry(ms).or_default() += f64::from(count);
        }
        self.add_cpu(sample, length);
        self.add_quota(sample, length);

        let pressures =
            [(Measure::IoPressure, load.io_pressure_usec), (Measure::MemoryPressure, load.memory_pressure_usec)];
        for (measure, usec) in pressures {
            usec.into_iter().for_each(|usec| self.note(measure, seconds(usec) / length, length));
        }
        if let Some(disk) = load.disk {
            let (requests, busy) = (disk.requests as f64, seconds(disk.busy_usec));
            self.note(Measure::DiskLatency, seconds(disk.latency_usec) / requests, requests);
            self.note(Measure::DiskRate, requests / busy, busy);
            self.note(Measure::DiskBusy, (busy / length).min(1.0), length);
            self.written += disk.written_bytes as f64;
            self.written_by_job += sample.job.map_or(0.0, |job| job.written_bytes as f64);
        }
    }

    fn note(&mut self, measure: Measure, value: f64, weight: f64) {
        self.means[measure as usize].add(value, weight);
    }

    fn add_cpu(&mut self, sample: &Sample, length: f64) {
        let (load, capacity) = (&sample.load, f64::from(self.machine.cores) * length);
        if let (Some(busy), Some(steal)) = (load.busy_usec.map(seconds), load.steal_usec.map(seconds)) {
            self.note(Measure::Steal, steal / (busy + steal), busy + steal);
        }
        let runnable = load.runnable_per_core.map(|runnable| f64::from(runnable).max(0.0));
        runnable.into_iter().for_each(|runnable| self.note(Measure::RunnablePerCore, runnable, length));
        let Some(job) = sample.job else { return };
        let used = seconds(job.cpu_usec);
        let by_others = load.busy_usec.map_or(capacity, |busy| (seconds(busy) - used).max(0.0));

        match job.served.filter(|_| used >= LEAST_ACTIVE * length) {
            Some(served) => {
                // More threads than cores wait for each other, which a replay brings along by itself.
                let wanted = (used / f64::from(served).clamp(0.01, 1.0)).min(capacity);
                let throttled = sample.throttling.map_or(0.0, |throttling| seconds(throttling.throttled_usec));
                let lost = (wanted - used - throttled).clamp(0.0, by_others);
                self.note(Measure::CoreShare, used / (used + lost), used + lost);
                self.note(Measure::Parallelism, wanted / length, wanted);
            }
            None => {
                // One more thread would have shared the cores with those that were there, if those filled them.
                let threads_per_core = runnable.unwrap_or(0.0) + 1.0 / f64::from(self.machine.cores);
                let filled = by_others > 0.8 * capacity;
                self.note(
                    Measure::EstimatedCoreShare,
                    if filled { 1.0 / threads_per_core.max(1.0) } else { 1.0 },
                    length,
                );
            }
        }
    }

    fn add_quota(&mut self, sample: &Sample, length: f64) {
        let (Some(throttling), Some(job)) = (sample.throttling, sample.job) else { return };
        let period = seconds(throttling.period_usec);
        let quota = seconds(throttling.quota_usec) / period;
        let used = seconds(job.cpu_usec) / length;
        // Under a quota that others exhaust too, the job has only what is left to it.
        let exhausted = throttling.throttled_periods as f64 * period >= 0.8 * length;
        let starved = job.served.is_some_and(|served| served < 0.9);
        let shared = exhausted && starved && (LEAST_ACTIVE..0.8 * quota).contains(&used);
        self.note(Measure::Quota, if shared { used } else { quota }, length);
        self.note(Measure::Period, period, length);
    }

    pub fn merge(&mut self, other: &Self) {
        self.seconds += other.seconds;
        self.written += other.written;
        self.written_by_job += other.written_by_job;
        self.speeds.extend(&other.speeds);
        other.gaps.iter().for_each(|(ms, count)| *self.gaps.entry(*ms).or_default() += count);
        self.means.iter_mut().zip(other.means).for_each(|(ours, theirs)| *ours += theirs);
    }

    /// How many times longer computing took because of other processes and other virtual machines.
    pub fn slowdown(&self) -> f64 {
        // The job's own waits are better evidence than the run queue, unless it hardly ever computed.
        let measured = self[Measure::CoreShare].weight >= self[Measure::EstimatedCoreShare].weight / 10.0;
        let share = self[if measured { Measure::CoreShare } else { Measure::EstimatedCoreShare }].or(1.0);
        1.0 / (share * (1.0 - self[Measure::Steal].or(0.0))).clamp(0.01, 1.0)
    }

    /// The part of the time in which the disk was busy with the writes of others.
    pub fn disk_taken(&self) -> f64 {
        let theirs = 1.0 - self.written_by_job / self.written.max(1.0);
        if self.written > 0.0 { self[Measure::DiskBusy].or(0.0) * theirs.max(0.0) } else { 0.0 }
    }

    pub fn longest_gap_ms(&self) -> u32 {
        self.gaps.last_key_value().map_or(0, |(ms, _)| *ms)
    }

    pub fn gap_percentile_ms(&self, fraction: f64) -> u32 {
        let mut above = self.gaps.values().sum::<f64>() * (1.0 - fraction);
        let reached = self.gaps.iter().rev().find(|(_, count)| {
            above -= **count;
            above < 0.0
        });
        reached.map_or(0, |(ms, _)| *ms)
    }

    /// Ranks minutes: about how many times longer a job took, and more for a long gap, which breaks tests by itself.
    pub fn severity(&self) -> f64 {
        let asleep_ms: f64 = self.gaps.iter().map(|(ms, count)| f64::from(*ms) * count).sum();
        let stalled = (asleep_ms / 1e3 / self.seconds).min(0.99);
        let waits = self[Measure::IoPressure].or(0.0) + self[Measure::MemoryPressure].or(0.0);
        self.slowdown().max(1.0 / (1.0 - stalled)) + waits + f64::from(self.longest_gap_ms()) / 500.0
    }
}
