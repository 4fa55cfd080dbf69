//! Where, and for how long, a thread is held in each of its tries.

use harness_core::points::{Hold, PointKind, Relation, ThreadPoints};
use harness_core::units::Span;

use crate::explore::Explorer;
use crate::recipe::span;
use crate::weights::{is_real_wait, sleeps};

/// Longer than the 5 ms after which CPython asks a thread to give up its lock.
const SHORTEST_HOLD_MS: f64 = 6.0;

impl Explorer {
    /// First broad holds, then ever narrower and longer ones, then random ones.
    pub fn nth_hold(&self, thread: &ThreadPoints, number: usize, random: &mut fastrand::Rng) -> Hold {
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

    /// A test that is late gets its answers all at once, but a quick server makes up for that with its next one.
    /// So the test is held at some of its turns, the earliest first, and the server is a little slow throughout.
    pub fn nth_pair(&self, [own, peer]: [&ThreadPoints; 2], number: usize, random: &mut fastrand::Rng) -> Vec<Hold> {
        let count =
            |thread: &ThreadPoints, kind| thread.points.iter().filter(|point| point.kind == kind).count() as u32;
        let kind = if count(own, PointKind::Poll) > 0 { PointKind::Poll } else { PointKind::Wake };
        let turns = count(own, kind);
        let from = if number == 0 { 1 } else { random.u32(1..=turns) };
        let to = if number == 0 { (turns / 3).max(2).min(turns) } else { random.u32(from..=turns) };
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

    fn within(&self, ms: f64) -> Span {
        span(ms.max(SHORTEST_HOLD_MS).min(self.bound_ms))
    }
}
