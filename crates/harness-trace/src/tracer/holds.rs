//! Keeps a thread waiting at a point, as far as the realism bound has room.

use std::time::Duration;

use harness_core::points::{OWN, PointKind};
use harness_core::record::Delay;
use harness_core::source::Lateness;
use harness_host::clock::monotonic;

use super::{Answer, Event, Tracer};
use crate::scopes::{Identity, STOP_COST, Task, ms};

/// The cost of stops is booked against the bound in lots of this size.
const BOOKING: Duration = Duration::from_millis(10);

/// A thread passes a point.
pub struct Passage {
    pub kind: PointKind,
    pub place: String,
    /// The path or the address, in full.
    pub touches: Option<String>,
    pub waited: Duration,
}

impl Passage {
    pub fn new(kind: PointKind, place: impl Into<String>) -> Self {
        Self { kind, place: place.into(), touches: None, waited: Duration::ZERO }
    }
}

impl Tracer {
    pub(super) fn at_point(&mut self, who: Identity, passage: Passage) -> Answer {
        match self.delay_at(who, passage) {
            Some(until) => self.keep_until(who, until),
            None => Answer::Resume,
        }
    }

    pub(super) fn keep_until(&mut self, who: Identity, until: Duration) -> Answer {
        self.held.insert((until, who.tid));
        Answer::Keep
    }

    /// Counts the point. If a hold applies and the bound has room, books and reports it, and returns when it ends.
    pub(super) fn delay_at(&mut self, who: Identity, passage: Passage) -> Option<Duration> {
        let (Passage { kind, place, touches, waited }, now) = (passage, monotonic());
        let is_plumbing = touches.is_none() && !place.contains(':') && !place.ends_with(" socket");
        let task = match self.native.multiplexes(who.pid) {
            false => Task::Thread,
            true if is_plumbing && ![PointKind::Connection, PointKind::Fsync].contains(&kind) => Task::Scheduler,
            true if self.native.lane(who.pid, who.tid).is_some_and(|lane| lane == OWN) => Task::TestGoroutine,
            true => Task::Goroutine,
        };
        let due = self.scopes.pass(who, task, kind, &place, waited, now)?;
        let Some(length) = self.budgets.take(due.runner, now, due.wanted) else {
            tracing::debug!(who.tid, place, "the realism bound has no room for a hold");
            return None;
        };
        tracing::debug!(who.tid, ?kind, place, ?length, "hold");
        let stack = if self.plan.study.activities { self.native.stack(who.pid, who.tid) } else { Vec::new() };
        let own = due.own || task == Task::TestGoroutine;
        let (Identity { pid, tid, .. }, length_ms) = (who, ms(length));
        self.events.push_back(Event::Held(
            Delay {
                at_ms: ms(now.saturating_sub(self.start)),
                length_ms,
                target: Some(due.name),
                hold: Some(due.hold),
            },
            Lateness { pid, tid, own, kind, place, touches, start_ms: ms(now), length_ms, stack },
        ));
        Some(now + length)
    }

    /// Releases the threads that are due, and returns when the next one is.
    pub(super) fn release(&mut self, now: Duration) -> Option<Duration> {
        while let Some(&(until, tid)) = self.held.first() {
            if until > now {
                return Some(until);
            }
            self.held.pop_first();
            self.last_activity = now;
            if self.send_must_wait(tid) {
                self.held.insert((now + Duration::from_millis(1), tid));
            } else {
                self.resume(tid, 0);
            }
        }
        None
    }

    pub(super) fn charge_stop(&mut self, who: Identity) {
        let now = monotonic();
        let Some(runner) = self.scopes.charge_stop(who, now) else { return };
        self.last_activity = now;
        self.unbooked += STOP_COST;
        if self.unbooked >= BOOKING {
            self.budgets.charge(runner, now, std::mem::take(&mut self.unbooked));
        }
    }
}
