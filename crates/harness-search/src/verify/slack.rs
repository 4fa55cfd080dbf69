//! Tells a wait on a signal from a sleep.
//!
//! The margin cannot: both fail once a delay is long enough. But a test that
//! waits on a signal ends later as the delay grows, while a sleep absorbs the
//! delay, takes the same time as ever, and then fails.

use harness_core::points::{ANY, Hold, PointKind, Relation, ThreadPoints};
use harness_core::stats::median;
use harness_core::units::Span;

use crate::explore::Explorer;
use crate::weights::is_real_wait;

const MOST_PROBES: usize = 10;
const MOST_PEERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    OnSignal,
    Sleeping,
    Unclear,
}

/// From the longest delay that the test survived, and how much longer it then took.
pub fn classify(survived_ms: f64, growth_ms: f64) -> Waiting {
    match growth_ms / survived_ms {
        _ if survived_ms <= 0.0 => Waiting::Unclear,
        ..0.3 => Waiting::Sleeping,
        0.55.. => Waiting::OnSignal,
        _ => Waiting::Unclear,
    }
}

/// A test's durations without a hold, and under the longest hold that it survived.
pub struct Timings {
    pub idle: Vec<f64>,
    pub held: Vec<f64>,
}

impl Timings {
    /// A busy machine only ever adds time.
    fn shortest_held(&self) -> Option<f64> {
        self.held.iter().copied().reduce(f64::min)
    }

    pub fn growth_ms(&self) -> f64 {
        self.shortest_held().zip(median(self.idle.iter().copied())).map_or(0.0, |(held, idle)| held - idle)
    }

    /// It takes a signal only if the held attempts all ended well after all the others, and more than one says so.
    pub fn waiting(&self, survived_ms: f64) -> Waiting {
        let stands_out = |held| self.idle.iter().all(|idle| classify(survived_ms, held - idle) != Waiting::Sleeping);
        match classify(survived_ms, self.growth_ms()) {
            Waiting::OnSignal if self.held.len() < 2 || !self.shortest_held().is_some_and(stands_out) => {
                Waiting::Unclear
            }
            waiting => waiting,
        }
    }
}

/// Single points at which a sleep may be covering for a late thread: those
/// that the old failure held, then where each of the test's peers does its work.
pub fn probes(explorer: &Explorer, old: &[Hold]) -> Vec<Hold> {
    let single = |thread: &ThreadPoints, at| thread.hold_at(explorer.scope.as_ref(), at, Span::ms(1));
    let mut probes = Vec::new();
    for (hold, thread) in
        old.iter().filter(|hold| hold.thread != ANY).filter_map(|hold| Some((hold, explorer.points_of(hold)?)))
    {
        let held = hold.places(thread);
        probes.extend(held.iter().step_by(held.len().div_ceil(3).max(1)).map(|at| single(thread, *at)));
    }

    let is_peer = |thread: &&crate::explore::Thread| {
        thread.seen.relation != Relation::Own && thread.seen.thread != ANY && thread.weight >= 0.1
    };
    let mut peers: Vec<_> = explorer.threads.iter().filter(is_peer).collect();
    peers.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    for (rank, thread) in peers.into_iter().take(MOST_PEERS).map(|thread| &thread.seen).enumerate() {
        let waits = || (0..thread.points.len()).filter(|at| is_real_wait(&thread.points[*at]));
        let timer = waits().rfind(|at| thread.points[*at].kind == PointKind::Timer);
        let places = [timer, waits().next().or(Some(0)), waits().next_back(), Some(thread.points.len() - 1)];
        probes.extend(places.into_iter().flatten().take(4 - rank).map(|at| single(thread, at)));
    }
    let mut seen = std::collections::HashSet::new();
    probes.retain(|probe| seen.insert(probe.clone()));
    probes.truncate(MOST_PROBES);
    probes
}
