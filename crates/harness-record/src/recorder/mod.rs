//! Measures what its own process meets, so start it in the job's cgroup and on its cores. It needs no privilege.

mod counters;
mod gaps;
mod job;
mod machine;
mod speed;
mod throttling;

use std::io;
use std::time::Duration;

use harness_core::protocol::Disk;
use harness_host::clock::thread_time;
use harness_host::process::Tree;

use crate::format::{Machine, Sample, VERSION};
use gaps::Sleeper;
pub use machine::{Meter, size};
pub use speed::speed;

const INTERVAL: Duration = Duration::from_secs(1);
/// A job with thousands of threads is sampled less often, so that sampling takes one part in this many of a core.
const INTERVAL_PER_COST: u32 = 400;

pub struct Recorder {
    id: u32,
    machine: Machine,
    sleeper: Sleeper,
    load: Meter,
    job: job::Meter,
    throttling: Option<throttling::Meter>,
    cost: Duration,
}

impl Recorder {
    /// `disks` are the job's; with none, every disk counts.
    pub fn start(disks: &[Disk], job: &Tree) -> io::Result<Self> {
        Ok(Self {
            id: fastrand::u32(..),
            machine: size(),
            load: Meter::start(disks),
            job: job::Meter::start(job),
            throttling: throttling::Meter::start(),
            sleeper: Sleeper::start()?,
            cost: Duration::ZERO,
        })
    }

    /// How long to wait before the next sample.
    pub fn interval(&self) -> Duration {
        INTERVAL.max(self.cost * INTERVAL_PER_COST)
    }

    /// All that happened since the last sample. `job` lists the job's processes, or `None` once they are gone.
    pub fn sample(&mut self, job: impl FnOnce() -> Option<Tree>) -> Sample {
        let before = thread_time();
        let sample = Sample {
            harness_recording: VERSION,
            id: self.id,
            machine: self.machine,
            gaps: self.sleeper.take(),
            load: self.load.read(),
            throttling: self.throttling.as_mut().and_then(throttling::Meter::read),
            job: job().map(|tree| self.job.read(&tree)),
            speed: speed(),
        };
        self.cost = thread_time() - before;
        sample
    }
}
