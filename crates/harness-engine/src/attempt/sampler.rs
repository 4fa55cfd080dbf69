//! The timeline of an attempt.

use std::collections::HashMap;

use anyhow::Result;
use harness_core::record::{Counters, Sample};
use harness_host::process::{self, Tree};

use crate::sandbox::Leased;

/// Beyond this, every other sample is dropped, so that a long attempt takes no more room.
const MOST_SAMPLES: usize = 1000;

#[derive(Default)]
pub struct Sampler {
    pub timeline: Vec<Sample>,
    /// Samples taken, and the power of two of those that one is kept in.
    taken: u64,
    thinning: u32,
    /// Each live thread's wait for a core so far, in nanoseconds. No cgroup file has this.
    waited: HashMap<i32, u64>,
    waited_in_all: Option<u64>,
}

impl Sampler {
    pub fn sample(&mut self, leased: &Leased, tree: &Tree, at_ms: f64) -> Result<Counters> {
        let threads =
            process::all_threads(tree).filter_map(|(pid, tid)| Some((tid, process::schedule(pid, tid)?.run_delay)));
        let before = std::mem::replace(&mut self.waited, threads.collect());
        for (tid, waited) in &self.waited {
            *self.waited_in_all.get_or_insert(0) += waited.saturating_sub(before.get(tid).copied().unwrap_or(0));
        }
        let run_delay_usec = self.waited_in_all.map(|nanoseconds| nanoseconds / 1000);
        let counters = Counters { run_delay_usec, ..leased.daemon.sample(leased.sandbox.id)? };

        if self.taken.is_multiple_of(1 << self.thinning) || tree.is_empty() {
            self.timeline.push(Sample { at_ms, counters });
        }
        self.taken += 1;
        if self.timeline.len() > MOST_SAMPLES {
            self.timeline = self.timeline.iter().step_by(2).copied().collect();
            self.thinning += 1;
        }
        Ok(counters)
    }
}
