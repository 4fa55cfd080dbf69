//! Work that ends shortly before a timer of the test's does. Unless something orders the two, that is a race, and the
//! gap is its margin.

use harness_core::points::{Point, PointKind, Relation, ThreadPoints};

use super::{Candidate, DelayKind, Target, is_sleep};
use crate::priors;

pub struct NearMisses;

pub struct NearMiss<'a> {
    pub thread: &'a ThreadPoints,
    /// Where the work begins. A hold there makes all of it late.
    pub point: &'a Point,
    /// From its end to the timer's.
    pub gap_ms: f64,
    /// From its beginning to the timer's end.
    lead_ms: f64,
    weight: f64,
}

/// The narrowest first.
pub fn near_misses(target: &Target) -> Vec<NearMiss<'_>> {
    let threads = target.weighed_threads();
    // Without marks, any thread that sleeps may be the test's.
    let sleepers = threads.iter().filter(|(thread, _)| match target.census.test {
        Some(_) => thread.relation == Relation::Own,
        None => thread.thread == "main",
    });
    let mut misses = Vec::new();
    for (sleeper, _) in sleepers {
        let mut since = 0.0;
        for timer in sleeper.points.iter().filter(|point| is_sleep(point)) {
            for &(thread, weight) in &threads {
                let is_beside = |point: &&Point| !std::ptr::eq(thread, *sleeper) || point.kind == PointKind::Connection;
                let mut work =
                    thread.points.iter().filter(|point| (since..timer.at_ms).contains(&point.at_ms)).filter(is_beside);
                // A thread's birth may be awaited by the call that starts it, so its first step of its own is better.
                let Some(point) = work
                    .clone()
                    .find(|point| is_sleep(point) || point.is_file_operation() || point.is_source_line())
                    .or(work.clone().next())
                else {
                    continue;
                };
                let last = work.next_back().unwrap_or(point);
                let (gap_ms, lead_ms) = (f64::from(timer.at_ms - last.at_ms), f64::from(timer.at_ms - point.at_ms));
                misses.push(NearMiss { thread, point, gap_ms, lead_ms, weight });
            }
            since = timer.at_ms;
        }
    }
    misses.sort_by(|a, b| b.weight.total_cmp(&a.weight).then(a.gap_ms.total_cmp(&b.gap_ms)));
    misses
}

impl NearMiss<'_> {
    pub fn is_likely(&self) -> bool {
        self.weight > priors::BYSTANDER
    }
}

impl DelayKind for NearMisses {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        let propose = |(rank, miss): (usize, NearMiss)| {
            let delay = target.within_bound((2.0 * miss.lead_ms + 20.0).max(target.overhead_ms / 8.0));
            Candidate::new(
                target.census.hold_at(miss.thread, miss.point, delay),
                priors::NEAR_MISS * miss.weight / (rank + 1) as f64,
            )
        };
        near_misses(target).into_iter().enumerate().map(propose).collect()
    }
}
