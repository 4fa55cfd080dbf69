//! The part of a replay that concerns one test.

use harness_core::points::OWN;
use harness_core::record::TestId;
use harness_core::source::{Activity, ActivityKind, Frame, Lateness};

use crate::Replay;

/// How far two readings of the same moment may differ: the tracer takes one, and the program the other.
pub(crate) const SLACK_MS: f64 = 1.0;

pub(crate) struct Timeline<'a> {
    /// In order of their starts, as are the holds.
    pub activities: Vec<&'a Activity>,
    pub holds: Vec<&'a Lateness>,
    pub begin_ms: f64,
    pub end_ms: f64,
}

impl<'a> Timeline<'a> {
    pub fn new(replay: &'a Replay, earlier_test: Option<&TestId>) -> Self {
        let mut holds: Vec<_> = replay.lateness.iter().filter(|hold| hold.start_ms <= replay.end_ms).collect();
        holds.sort_by(|one, other| one.start_ms.total_cmp(&other.start_ms));
        let from_ms = holds.iter().map(|hold| hold.start_ms).fold(replay.begin_ms, f64::min);
        let matters = |activity: &&Activity| {
            let is_earlier = earlier_test.is_some() && activity.test.as_ref() == earlier_test;
            !activity.stack.is_empty() && activity.start_ms <= replay.end_ms && (is_earlier || end(activity) >= from_ms)
        };
        let mut activities: Vec<_> = replay.activities.iter().filter(matters).collect();
        activities.sort_by(|one, other| one.start_ms.total_cmp(&other.start_ms));
        Self { activities, holds, begin_ms: replay.begin_ms, end_ms: replay.end_ms }
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &'a Activity> + Clone + '_ {
        self.activities.iter().copied()
    }

    /// Those of the test's own thread.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = &'a Activity> + Clone + '_ {
        self.all().filter(|activity| is_own(activity) && activity.start_ms >= self.begin_ms - SLACK_MS)
    }

    /// Its length up to the test's end.
    pub fn length_ms(&self, activity: &Activity) -> f64 {
        end(activity).min(self.end_ms) - activity.start_ms
    }
}

pub(crate) fn is_own(activity: &Activity) -> bool {
    activity.lane == OWN
}

/// Infinite if it was not seen to end.
pub(crate) fn end(activity: &Activity) -> f64 {
    activity.end_ms.unwrap_or(f64::INFINITY)
}

pub(crate) fn release(hold: &Lateness) -> f64 {
    hold.start_ms + hold.length_ms
}

/// Whether it ended, and not before its limit. Node's timers fire up to a millisecond early.
pub(crate) fn ran_out(activity: &Activity) -> bool {
    let (Some(limit_ms), Some(end_ms)) = (activity.limit_ms, activity.end_ms) else { return false };
    end_ms - activity.start_ms >= limit_ms - SLACK_MS.min(limit_ms / 2.0)
}

/// What an activity has in common with its like in another run.
pub(crate) type Site<'a> = (ActivityKind, &'a [Frame]);

pub(crate) fn site(activity: &Activity) -> Site<'_> {
    (activity.kind, &activity.stack)
}

pub(crate) fn least_by<T>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> f64) -> Option<T> {
    items.min_by(|one, other| key(one).total_cmp(&key(other)))
}
