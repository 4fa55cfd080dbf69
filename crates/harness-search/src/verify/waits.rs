//! Tells a wait on a signal from a sleep, by how the test's own waits respond when the work beside it is held.
//!
//! The margin cannot tell: both fail once a delay is long enough. Nor can the test's total time, since a test may join
//! its worker after it has asserted. But a sleep ends when it always did, while a wait or a poll goes on until the work
//! is done or its own time limit is reached.

use std::collections::HashMap;

use harness_core::points::{Census, OWN, PointKind, Relation, ThreadPoints};
use harness_core::source::{Activity, ActivityKind, Frame, Lateness, SourceLine};

use crate::kinds::is_sleep;
use crate::observation::TestRun;

/// Longer than the interval of the usual polls.
const OVERSLEEPING_MS: f64 = 150.0;
/// More than the steps in which a timer wheel makes one long sleep.
const WAKES_OF_A_POLL: usize = 6;

/// What a test does while one piece of its work is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    /// It waits for the work, and then passes.
    Waits,
    /// It waits until the wait's own time limit.
    TimesOut,
    /// It does the work a second time.
    Repeats,
    /// It goes on to its assertion without the work, or the hold was not delivered.
    Ignores,
}

/// Without marks, the first process that sleeps or starts others is taken to be the test.
pub fn is_own(census: &Census, thread: &ThreadPoints) -> bool {
    let leads = |other: &&ThreadPoints| {
        other.thread == "main" && other.points.iter().any(|it| it.kind == PointKind::Spawned || is_sleep(it))
    };
    match census.test {
        Some(_) => thread.relation == Relation::Own,
        None => census.threads.iter().find(leads).is_some_and(|first| std::ptr::eq(first, thread)),
    }
}

fn end_of(hold: &Lateness) -> f64 {
    hold.start_ms + hold.length_ms
}

fn own_waits(run: &TestRun) -> impl Iterator<Item = &Activity> {
    run.activities.iter().filter(|it| it.lane == OWN && matches!(it.kind, ActivityKind::Sleep | ActivityKind::Wait))
}

fn overlap_ms(activity: &Activity, hold: &Lateness) -> f64 {
    activity.end_ms.unwrap_or(f64::MAX).min(end_of(hold)) - activity.start_ms.max(hold.start_ms)
}

/// For a run that passed. `assertion` is the old one's line, and the last line of its function.
pub fn reaction(undelayed: &TestRun, held: &TestRun, assertion: Option<(&SourceLine, u32)>) -> Reaction {
    let Some(hold) = held.lateness.first() else { return Reaction::Ignores };
    if does_work_again(undelayed, held, hold) {
        return Reaction::Repeats;
    }
    let ended_after = held.census.began_ms + held.census.duration_ms >= end_of(hold);
    let longest = own_waits(held)
        .filter(|wait| overlap_ms(wait, hold) > hold.length_ms / 4.0)
        .max_by(|a, b| overlap_ms(a, hold).total_cmp(&overlap_ms(b, hold)));
    let comes_too_late = longest.zip(assertion).is_some_and(|(wait, (line, function_end))| {
        // The assertion's own statement may go on for a few lines, and may itself be the wait.
        let is_in = |frame: &&Frame| frame.file == line.file && frame.line <= function_end;
        wait.stack.iter().filter(is_in).map(|frame| frame.line).min().is_some_and(|at| at > line.line)
    });
    if ended_after && !comes_too_late { Reaction::Waits } else { Reaction::Ignores }
}

/// For a run that passed: did it go on for long after the hold had ended? A wait on a signal does not.
pub fn oversleeps(undelayed: &TestRun, held: &TestRun) -> bool {
    let after_ms = |hold| held.census.began_ms + held.census.duration_ms - end_of(hold);
    held.lateness.first().is_some_and(|hold| after_ms(hold) > 1.5 * undelayed.census.duration_ms + OVERSLEEPING_MS)
}

/// Whether the test woke from a sleep again and again, where with no delay it does not.
pub fn polls(undelayed: &TestRun, held: &TestRun) -> bool {
    let sleeps = |run: &TestRun| {
        let own = run.census.threads.iter().filter(|thread| is_own(&run.census, thread));
        own.flat_map(|thread| &thread.points).filter(|point| is_sleep(point)).count()
    };
    sleeps(held) >= sleeps(undelayed) + WAKES_OF_A_POLL
}

/// Whether the line that was held, or the start of its thread, comes more often than with no delay.
fn does_work_again(undelayed: &TestRun, held: &TestRun, hold: &Lateness) -> bool {
    let is_held = |it: &&Activity| {
        let is_there =
            if hold.kind == PointKind::Connection { it.kind == ActivityKind::Network } else { it.lane != OWN };
        is_there && it.pid == hold.pid && it.end_ms.is_some() && overlap_ms(it, hold) > 0.9 * hold.length_ms
    };
    let work = held
        .activities
        .iter()
        .filter(is_held)
        .min_by(|a, b| (a.start_ms - hold.start_ms).abs().total_cmp(&(b.start_ms - hold.start_ms).abs()));
    // A loop of the worker's own goes round in the same lane, and more often if the test lasts longer.
    let starts = |run: &TestRun, work: &Activity| {
        let alike = run.activities.iter().filter(|it| it.stack == work.stack && it.kind == work.kind);
        let mut lanes: Vec<_> = alike
            .enumerate()
            .map(|(at, it)| (&it.lane, if work.kind == ActivityKind::Network { at } else { 0 }))
            .collect();
        lanes.sort();
        lanes.dedup();
        lanes.len()
    };
    let spawns = |run: &TestRun| {
        run.activities.iter().filter(|it| it.kind == ActivityKind::Spawn && it.lane == OWN).fold(
            HashMap::new(),
            |mut all, it| {
                *all.entry(it.stack.clone()).or_insert(0) += 1;
                all
            },
        )
    };
    let (before, after) = (spawns(undelayed), spawns(held));
    let is_first_spawn =
        |it: &&Activity| it.kind == ActivityKind::Spawn && it.lane == OWN && it.start_ms <= hold.start_ms;
    let spawns_again = held
        .activities
        .iter()
        .filter(is_first_spawn)
        .any(|it| before.get(&it.stack).is_some_and(|count| after[&it.stack] > *count));
    spawns_again || work.is_some_and(|work| (1..starts(held, work)).contains(&starts(undelayed, work)))
}

/// For a run that failed: did the test wait at least `least_ms` longer than with no delay, and give up before the
/// hold ended? A wait that ends after the hold comes after the failure, as a join in a teardown does.
pub fn gave_up_waiting(undelayed: &TestRun, held: &TestRun, least_ms: f64) -> bool {
    let Some(released_ms) = held.lateness.first().map(end_of) else { return false };
    let by_line = |run: &TestRun, until_ms: f64| {
        let mut waited: HashMap<Vec<Frame>, f64> = HashMap::new();
        for (wait, end_ms) in
            own_waits(run).filter_map(|wait| Some((wait, wait.end_ms.filter(|end| *end <= until_ms)?)))
        {
            *waited.entry(wait.stack.clone()).or_default() += end_ms - wait.start_ms;
        }
        waited
    };
    let before = by_line(undelayed, f64::MAX);
    let grew = by_line(held, released_ms).iter().any(|(line, ms)| ms - before.get(line).unwrap_or(&0.0) >= least_ms);

    // The same from the kernel's side, where no hook names the lines.
    grew || timed_out_ms(held, released_ms) - timed_out_ms(undelayed, f64::MAX) >= least_ms
}

/// The time that the test's own thread spent, until then, in waits that only a timer ended.
fn timed_out_ms(run: &TestRun, until_ms: f64) -> f64 {
    let own = run.census.threads.iter().filter(|thread| is_own(&run.census, thread)).flat_map(|thread| &thread.points);
    let ended = own.filter(|it| is_sleep(it) && run.census.began_ms + f64::from(it.at_ms) <= until_ms);
    ended.map(|it| f64::from(it.waited_ms)).sum()
}

/// The time that the test spends in sleeps that run to their end.
pub fn slept_ms(run: &TestRun) -> f64 {
    let length_ms =
        |it: &Activity| Some(it.end_ms? - it.start_ms).filter(|ms| it.limit_ms.is_none_or(|limit| *ms >= 0.9 * limit));
    let by_line: f64 = own_waits(run).filter(|it| it.kind == ActivityKind::Sleep).filter_map(length_ms).sum();
    by_line.max(timed_out_ms(run, f64::MAX))
}
