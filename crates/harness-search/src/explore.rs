//! Chooses the next hold for one test: the most promising thread that has been tried least.

use std::hash::{DefaultHasher, Hash, Hasher};

use harness_core::points::{ANY, Census, Hold, Point, PointKind, Relation, ThreadPoints};
use harness_core::record::TestId;

use crate::recipe::span;

/// A shorter sleep is a hand-over between threads, not a wait.
const REAL_WAIT_MS: f32 = 0.8;
/// Longer than the 5 ms after which CPython asks a thread to give up its lock.
const SHORTEST_HOLD_MS: f64 = 6.0;
/// How much holding every thread at once is worth, beside 1 for the test's own thread.
const WEIGHT_OF_ALL: f64 = 0.25;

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
    bound_ms: f64,
    seed: u64,
    shard: Shard,
}

pub fn is_real_wait(point: &Point) -> bool {
    point.waited_ms >= REAL_WAIT_MS && matches!(point.kind, PointKind::Timer | PointKind::Wake)
}

fn sleeps(thread: &ThreadPoints) -> bool {
    thread.points.iter().any(|point| point.kind == PointKind::Timer && is_real_wait(point))
}

/// Pool and garbage-collector threads only ever wake from a lock and go back to it.
fn is_helper(thread: &ThreadPoints, in_test: bool) -> bool {
    let born_here = in_test && thread.points.first().is_some_and(|point| point.kind == PointKind::Born);
    thread.relation != Relation::Own && !born_here && !sleeps(thread) && !thread.points.iter().any(|point| point.io)
}

fn weight(thread: &ThreadPoints, census: &Census) -> f64 {
    let in_test = census.test.is_some();
    let kin = census.threads.iter().filter(|other| other.process == thread.process);
    let own = if is_helper(thread, in_test) {
        0.3 / kin.filter(|other| is_helper(other, in_test)).count() as f64
    } else {
        1.0
    };
    // The workers of one pool do the same, so the first stands for them.
    let traits = |thread: &ThreadPoints| {
        (thread.relation, thread.thread.starts_with("new"), sleeps(thread), thread.points.iter().any(|point| point.io))
    };
    let earlier = census.threads.iter().take_while(|other| !std::ptr::eq(*other, thread));
    let own = own
        / (1 + earlier.filter(|other| other.process == thread.process && traits(other) == traits(thread)).count())
            as f64;

    match thread.relation {
        // Most races are lost by a peer that is late.
        Relation::Own => 0.95,
        Relation::Outside => own * 0.12,
        Relation::Family if in_test => own,
        // Without marks, shells and other plumbing are in the count too. They have one thread and set no timers.
        Relation::Family if sleeps(thread) => own * 1.5,
        Relation::Family if census.threads.iter().filter(|other| other.process == thread.process).count() > 1 => own,
        Relation::Family => own * (thread.points.len() as f64 / 100.0).min(1.0),
    }
}

impl Explorer {
    pub fn new(census: &Census, bound_ms: f64, seed: u64, shard: Shard) -> Self {
        let mut explorer = Self {
            scope: census.test.clone(),
            began_ms: 0.0,
            duration_ms: f64::MAX,
            threads: Vec::new(),
            thrifty: true,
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

    /// The next hold, and how much it is worth trying.
    pub fn propose(&self) -> Option<(f64, Hold)> {
        let promise = |thread: &Thread| thread.weight / f64::from(thread.tries + 1);
        let thread = self.threads.iter().rev().max_by(|a, b| promise(a).total_cmp(&promise(b)))?;
        let mut hasher = DefaultHasher::new();
        (&self.scope, &thread.seen.process, &thread.seen.thread).hash(&mut hasher);
        let (index, count) = self.shard;
        // Shards deal each thread's list of holds among them, starting at different shards.
        let turn = (hasher.finish() % u64::from(count)) as u32;
        let number = thread.tries * count + (index - 1 + turn) % count;
        (number, self.seed).hash(&mut hasher);
        Some((
            promise(thread),
            self.nth_hold(&thread.seen, number as usize, &mut fastrand::Rng::with_seed(hasher.finish())),
        ))
    }

    pub fn tried(&mut self, hold: &Hold) {
        if let Some(thread) = self.find(&hold.process, &hold.thread) {
            self.threads[thread].tries += 1;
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
        let of_kind = |seen: &ThreadPoints| {
            seen.points.iter().filter(|point| hold.at.is_none_or(|kind| kind == point.kind)).count()
        };
        let last = self.points_of(hold).map_or(u32::MAX, |seen| of_kind(seen) as u32).min(hold.to.unwrap_or(u32::MAX));
        (hold.delay.as_ms() * f64::from(last.saturating_sub(hold.from) + 1)).min(self.bound_ms)
    }

    /// First broad holds, then ever narrower and longer ones, then random ones.
    fn nth_hold(&self, thread: &ThreadPoints, number: usize, random: &mut fastrand::Rng) -> Hold {
        let points = &thread.points;
        // No sleep in the test is longer than the test, so this is enough to lose any race against one.
        let enough = (1.3 * self.duration_ms + 10.0).min(self.bound_ms);
        let hold = |at, from: usize, to: Option<usize>, ms: f64| Hold {
            test: self.scope.clone(),
            process: thread.process.clone(),
            thread: thread.thread.clone(),
            at,
            from: from as u32,
            to: to.map(|to| to as u32),
            delay: span(ms.max(SHORTEST_HOLD_MS).min(self.bound_ms)),
        };
        let share = |count: usize| self.bound_ms / count.max(1) as f64;

        // Where an attempt is over in moments, the whole bound would make each of the first tries many times dearer.
        let first_ms = if self.thrifty { 3.0 * (self.began_ms + self.duration_ms) + 30.0 } else { self.bound_ms };
        let thrifty = |count: usize| first_ms.min(self.bound_ms) / count as f64;
        let all_of = |kind| {
            let count = points.iter().filter(|point| point.kind == kind).count();
            (count > 0).then(|| hold(Some(kind), 1, None, thrifty(count)))
        };
        let [timers, spawns, wakes] = [PointKind::Timer, PointKind::Spawned, PointKind::Wake].map(all_of);
        let all_points = Some(hold(None, 1, None, thrifty(points.len())));
        let has_peers = self.threads.iter().any(|other| other.seen.relation == Relation::Family && other.weight >= 0.5);
        // A test with peers mostly sleeps to give them time, and a longer sleep only helps it.
        let (broad, late) = match thread.relation {
            Relation::Own if has_peers => ([spawns, wakes], [all_points, timers]),
            _ if sleeps(thread) => ([timers, all_points], [wakes, spawns]),
            _ => ([all_points, timers], [wakes, spawns]),
        };

        // The longest waits first: their ends are where the test expects something to have happened.
        let mut waits: Vec<usize> = (0..points.len()).filter(|at| is_real_wait(&points[*at])).collect();
        waits.sort_by(|a, b| points[*b].waited_ms.total_cmp(&points[*a].waited_ms));
        let singles = waits.into_iter().map(|at| {
            let kind = points[at].kind;
            let occurrence = points[..=at].iter().filter(|point| point.kind == kind).count();
            hold(Some(kind), occurrence, Some(occurrence), self.bound_ms)
        });
        let mut singles = late.into_iter().flatten().chain(singles);
        let widths =
            std::iter::successors(Some(points.len().div_ceil(4)), |width| (*width > 1).then(|| width.div_ceil(2)));
        let mut windows = widths.flat_map(|width| {
            let mut starts: Vec<usize> = (0..points.len()).step_by(width).collect();
            if self.scope.is_none() {
                // The early points are the command's start-up.
                starts.reverse();
            }
            starts.into_iter().map(move |start| hold(None, start + 1, Some(start + width), share(width).min(enough)))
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
