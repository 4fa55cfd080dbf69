//! Chooses whom to hold next in one test: the most promising thread that has been tried least.

use std::hash::{DefaultHasher, Hash, Hasher};

use harness_core::points::{ANY, Census, Hold, OWN, PointKind, Relation, ThreadPoints};
use harness_core::record::TestId;

use crate::weights::{is_real_wait, weight};

/// How much holding every thread at once is worth, beside 1 for the test's own thread.
const WEIGHT_OF_ALL: f64 = 0.25;
/// The same for holding the test and its server together.
const WEIGHT_OF_PAIR: f64 = 0.97;

/// Index from 1, and count.
pub type Shard = (u32, u32);

pub struct Thread {
    pub seen: ThreadPoints,
    pub weight: f64,
    tries: u32,
}

impl Thread {
    pub fn was_tried(&self) -> bool {
        self.tries > 0
    }
}

pub struct Explorer {
    pub scope: Option<TestId>,
    pub began_ms: f64,
    pub duration_ms: f64,
    pub threads: Vec<Thread>,
    /// Try short delays first.
    pub thrifty: bool,
    /// The tests, this one included, that begin so close together that they share the realism bound.
    pub crowd: usize,
    pair_tries: u32,
    pub bound_ms: f64,
    seed: u64,
    shard: Shard,
}

impl Explorer {
    pub fn new(census: &Census, bound_ms: f64, seed: u64, shard: Shard) -> Self {
        let mut explorer = Self {
            scope: census.test.clone(),
            began_ms: census.began_ms.into(),
            duration_ms: f64::MAX,
            threads: Vec::new(),
            thrifty: true,
            crowd: 1,
            pair_tries: 0,
            bound_ms,
            seed,
            shard,
        };
        explorer.recount(census);
        explorer
    }

    /// Takes in a count made without delay in this test. Holds in earlier ones may have moved its beginning.
    pub fn recount(&mut self, census: &Census) {
        self.duration_ms = self.duration_ms.min(census.duration_ms.into());
        for seen in census.threads.iter().filter(|seen| !seen.points.is_empty()) {
            match self.find(&seen.process, &seen.thread) {
                Some(known) => self.threads[known].seen = seen.clone(),
                None => self.threads.push(Thread { seen: seen.clone(), weight: weight(seen, census), tries: 0 }),
            }
        }
        let busy: Vec<_> = self.threads.iter().filter(|thread| thread.weight >= 0.25).collect();
        if busy.len() > 1 && self.find(ANY, ANY).is_none() {
            let longest = busy.iter().map(|thread| &thread.seen).max_by_key(|seen| seen.total).expect("there are some");
            let seen = ThreadPoints { process: ANY.into(), thread: ANY.into(), ..longest.clone() };
            self.threads.push(Thread { seen, weight: WEIGHT_OF_ALL, tries: 0 });
        }
    }

    fn find(&self, process: &str, thread: &str) -> Option<usize> {
        self.threads.iter().position(|known| known.seen.process == process && known.seen.thread == thread)
    }

    pub fn points_of(&self, hold: &Hold) -> Option<&ThreadPoints> {
        Some(&self.threads[self.find(&hold.process, &hold.thread)?].seen)
    }

    /// The next holds to try together, and how much that is worth.
    pub fn propose(&self) -> Option<(f64, Vec<Hold>)> {
        let promise = |thread: &Thread| thread.weight / f64::from(thread.tries + 1);
        let thread = self.threads.iter().rev().max_by(|a, b| promise(a).total_cmp(&promise(b)))?;
        let pairs_promise = WEIGHT_OF_PAIR / f64::from(self.pair_tries + 1).powi(2);
        if let Some(pair) = self.pair().filter(|_| pairs_promise > promise(thread)) {
            let (number, mut random) = self.deal(None, self.pair_tries);
            return Some((pairs_promise, self.nth_pair(pair, number, &mut random)));
        }
        let (number, mut random) = self.deal(Some(&thread.seen), thread.tries);
        Some((promise(thread), vec![self.nth_hold(&thread.seen, number, &mut random)]))
    }

    /// The place of this shard's next try in a list of holds. Each list is dealt starting at another shard.
    fn deal(&self, list: Option<&ThreadPoints>, tries: u32) -> (usize, fastrand::Rng) {
        let mut hasher = DefaultHasher::new();
        (&self.scope, list.map(|thread| (&thread.process, &thread.thread))).hash(&mut hasher);
        let (index, count) = self.shard;
        let turn = (hasher.finish() % u64::from(count)) as u32;
        let number = tries * count + (index - 1 + turn) % count;
        (number, self.seed).hash(&mut hasher);
        (number as usize, fastrand::Rng::with_seed(hasher.finish()))
    }

    /// The test's own thread, and the likeliest thread of another process that it started.
    fn pair(&self) -> Option<[&ThreadPoints; 2]> {
        let wakes = |thread: &&Thread| thread.seen.points.iter().any(|point| point.kind == PointKind::Wake);
        let own = self.threads.iter().filter(wakes).find(|thread| thread.seen.relation == Relation::Own)?;
        let is_peer = |thread: &&Thread| {
            thread.seen.relation == Relation::Family && ![OWN, ANY].contains(&thread.seen.process.as_str())
        };
        let peer = self.threads.iter().filter(wakes).filter(is_peer).max_by(|a, b| a.weight.total_cmp(&b.weight))?;
        Some([&own.seen, &peer.seen])
    }

    /// A test that never waits, and has no other thread, can hardly lose a race.
    pub fn is_concurrent(&self) -> bool {
        let matters = |thread: &Thread| match thread.seen.relation {
            Relation::Own => thread.seen.points.iter().any(is_real_wait),
            other => other == Relation::Family,
        };
        self.threads.iter().any(matters)
    }

    pub fn tried(&mut self, holds: &[Hold]) {
        match holds {
            [hold] => self.find(&hold.process, &hold.thread).into_iter().for_each(|at| self.threads[at].tries += 1),
            _ => self.pair_tries += 1,
        }
    }

    /// Learns from a hold that the test survived. If the test did not wait for the
    /// held thread, it used up slack, and more of the same may break it.
    pub fn survived(&mut self, hold: &Hold, held_ms: f64, census: &Census) {
        let Some(thread) = self.find(&hold.process, &hold.thread) else { return };
        let waited_for = (f64::from(census.duration_ms) - self.duration_ms) / held_ms.max(1.0);
        let thread = &mut self.threads[thread];
        if held_ms == 0.0 && census.thread_of(hold).is_some_and(|seen| !hold.places(seen).is_empty()) {
            // Other tests' holds had used up the bound, so it keeps its turn.
            thread.tries = thread.tries.saturating_sub(1);
        }
        thread.weight *= match waited_for {
            _ if held_ms == 0.0 => 0.8,
            // It has nothing to do with the test.
            ..0.02 => 0.85,
            ..0.8 => 1.1,
            _ => 0.97,
        };
    }

    /// The delay that a hold is expected to add.
    pub fn cost_ms(&self, hold: &Hold) -> f64 {
        let held = self.points_of(hold).map(|seen| hold.places(seen).len() as u32);
        let held = held.or(hold.to.map(|to| to - hold.from + 1)).unwrap_or(u32::MAX);
        (hold.delay.as_ms() * f64::from(held.max(1))).min(self.bound_ms)
    }
}
