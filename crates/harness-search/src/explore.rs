//! Chooses the next hold for one test: the most promising thread that has been tried least.

use std::hash::{DefaultHasher, Hash, Hasher};

use harness_core::points::{ANY, Census, Hold, OWN, PointKind, Relation, ThreadPoints};
use harness_core::record::TestId;
use harness_core::units::Span;

use crate::recipe::span;
use crate::weights::{is_real_wait, sleeps, weight};

/// Longer than the 5 ms after which CPython asks a thread to give up its lock.
const SHORTEST_HOLD_MS: f64 = 6.0;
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
    bound_ms: f64,
    seed: u64,
    shard: Shard,
}

impl Explorer {
    pub fn new(census: &Census, bound_ms: f64, seed: u64, shard: Shard) -> Self {
        let mut explorer = Self {
            scope: census.test.clone(),
            began_ms: 0.0,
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

    /// Takes in a count made without delay.
    pub fn recount(&mut self, census: &Census) {
        self.began_ms = census.began_ms.into();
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

    /// The place of this shard's next try in a list of holds. Shards deal each list among them, starting at different shards.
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

    /// A test that is late gets its answers all at once, but a quick server makes up for that with its next one.
    /// So the test is held at some of its turns, the earlier half first, and the server is a little slow throughout.
    fn nth_pair(&self, [own, peer]: [&ThreadPoints; 2], number: usize, random: &mut fastrand::Rng) -> Vec<Hold> {
        let count =
            |thread: &ThreadPoints, kind| thread.points.iter().filter(|point| point.kind == kind).count() as u32;
        let kind = if count(own, PointKind::Poll) > 0 { PointKind::Poll } else { PointKind::Wake };
        let turns = count(own, kind);
        let from = if number == 0 { 1 } else { random.u32(1..=turns) };
        let to = if number == 0 { turns.div_ceil(2) } else { random.u32(from..=turns) };
        let hold = |thread: &ThreadPoints, kind, ms: f64| thread.hold(self.scope.as_ref(), Some(kind), self.within(ms));
        let late = hold(own, kind, 0.7 * self.first_ms() / f64::from(to - from + 1));
        let slow_ms = (0.3 * self.first_ms() / f64::from(count(peer, PointKind::Wake))).min(late.delay.as_ms() / 10.0);
        vec![Hold { from, to: Some(to), ..late }, hold(peer, PointKind::Wake, slow_ms)]
    }

    /// No sleep in the test is longer than the test, so this is enough to lose any race against one.
    fn enough_ms(&self) -> f64 {
        1.3 * self.duration_ms + 10.0
    }

    /// The delay for each of the first tries. The whole bound would make a short attempt many times dearer, and
    /// would leave nothing for the tests around this one.
    fn first_ms(&self) -> f64 {
        let share = (self.bound_ms / self.crowd as f64).max(2.0 * self.enough_ms());
        let thrifty = share.min(3.0 * (self.began_ms + self.duration_ms) + 30.0);
        if self.thrifty { thrifty.min(self.bound_ms) } else { self.bound_ms }
    }

    /// A test that never waits, and has no other thread, can hardly lose a race.
    pub fn is_concurrent(&self) -> bool {
        let matters = |thread: &Thread| match thread.seen.relation {
            Relation::Own => thread.seen.points.iter().any(is_real_wait),
            other => other == Relation::Family,
        };
        self.threads.iter().any(matters)
    }

    fn within(&self, ms: f64) -> Span {
        span(ms.max(SHORTEST_HOLD_MS).min(self.bound_ms))
    }

    pub fn tried(&mut self, holds: &[Hold]) {
        match holds {
            [hold] => self.find(&hold.process, &hold.thread).into_iter().for_each(|at| self.threads[at].tries += 1),
            _ => self.pair_tries += 1,
        }
    }

    /// Learns from a hold that the test survived. If the test did not wait for the
    /// held thread, it used up slack, and more of the same may break it.
    pub fn survived(&mut self, hold: &Hold, held_ms: f64, duration_ms: f64) {
        let Some(thread) = self.find(&hold.process, &hold.thread) else { return };
        let waited_for = (duration_ms - self.duration_ms) / held_ms.max(1.0);
        let thread = &mut self.threads[thread];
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

    /// First broad holds, then ever narrower and longer ones, then random ones.
    fn nth_hold(&self, thread: &ThreadPoints, number: usize, random: &mut fastrand::Rng) -> Hold {
        let points = &thread.points;
        let hold = |at, from: usize, to: Option<usize>, ms: f64| Hold {
            from: from as u32,
            to: to.map(|to| to as u32),
            ..thread.hold(self.scope.as_ref(), at, self.within(ms))
        };
        let share = |count: usize| self.bound_ms / count.max(1) as f64;

        let thrifty = |count: usize| self.first_ms() / count as f64;
        let all_of = |kind| {
            let count = points.iter().filter(|point| point.kind == kind).count();
            (count > 0).then(|| hold(Some(kind), 1, None, thrifty(count)))
        };
        let [timers, spawns, wakes, polls] =
            [PointKind::Timer, PointKind::Spawned, PointKind::Wake, PointKind::Poll].map(all_of);
        let all_points = Some(hold(None, 1, None, thrifty(points.len())));
        let has_peers = self.threads.iter().any(|other| other.seen.relation == Relation::Family && other.weight >= 0.5);
        // A test with peers mostly sleeps to give them time, and a longer sleep only helps it.
        let (broad, late) = match thread.relation {
            Relation::Own if has_peers => (vec![spawns, polls, wakes], vec![all_points, timers]),
            _ if sleeps(thread) => (vec![timers, all_points], vec![wakes, spawns, polls]),
            _ => (vec![all_points, timers], vec![wakes, spawns, polls]),
        };

        // The longest waits first: their ends are where the test expects something to have happened.
        let mut waits: Vec<usize> = (0..points.len()).filter(|at| is_real_wait(&points[*at])).collect();
        waits.sort_by(|a, b| points[*b].waited_ms.total_cmp(&points[*a].waited_ms));
        let singles = waits.into_iter().map(|at| thread.hold_at(self.scope.as_ref(), at, span(self.bound_ms)));
        let mut singles = late.into_iter().flatten().chain(singles);
        let widths =
            std::iter::successors(Some(points.len().div_ceil(4)), |width| (*width > 1).then(|| width.div_ceil(2)));
        let mut windows = widths.flat_map(|width| {
            let mut starts: Vec<usize> = (0..points.len()).step_by(width).collect();
            if self.scope.is_none() {
                // The early points are the command's start-up.
                starts.reverse();
            }
            starts
                .into_iter()
                .map(move |start| hold(None, start + 1, Some(start + width), share(width).min(self.enough_ms())))
        });
        let mut turn = 0;
        let narrow = std::iter::from_fn(|| {
            turn += 1;
            if turn % 2 == 0 {
                singles.next().or_else(|| windows.next())
            } else {
                windows.next().or_else(|| singles.next())
            }
        });

        let listed = broad.into_iter().flatten().chain(narrow).nth(number);
        listed.unwrap_or_else(|| {
            let from = random.usize(1..=points.len());
            let width = (points.len() as f64).powf(random.f64()) as usize;
            hold(
                None,
                from,
                Some(from + width - 1),
                SHORTEST_HOLD_MS * (share(width) / SHORTEST_HOLD_MS).powf(random.f64()),
            )
        })
    }
}
