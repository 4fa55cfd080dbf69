//! Turns the passes of one process's sites into activities.

use std::collections::HashMap;

use harness_core::record::TestId;
use harness_core::source::{Activity, ActivityKind};
use libc::pid_t;

use crate::runtime::Story;
use crate::sites::{Operation, Site};
use crate::tracee::Thread;

pub struct Journal {
    pid: pid_t,
    pub test: Option<TestId>,
    closed: Vec<Activity>,
    /// By task and site.
    open: HashMap<(u64, u64), Activity>,
    /// The timer that each task has armed and not yet waited for: its line, and its length in milliseconds.
    timers: HashMap<u64, (Option<u32>, f64)>,
}

impl Journal {
    pub fn new(pid: pid_t) -> Self {
        Self { pid, test: None, closed: Vec::new(), open: HashMap::new(), timers: HashMap::new() }
    }

    /// Returns whether an activity is now open, which [`Self::leave`] will close.
    pub fn enter(&mut self, task: u64, site: &Site, story: &dyn Story, thread: &Thread) -> bool {
        let length_ms = || story.duration(site, thread).map(|length| length.as_secs_f64() * 1e3);
        let line = site.frame.as_ref().map(|frame| frame.line);
        let (kind, limit_ms) = match site.operation {
            Operation::Start | Operation::Touch | Operation::Release => return false,
            Operation::Timer => {
                self.timers.extend(length_ms().map(|ms| (task, (line, ms))));
                return false;
            }
            Operation::Select => (ActivityKind::Wait, self.timers.remove(&task).map(|(_, ms)| ms)),
            Operation::Receive => match self.timers.get(&task) {
                // `<-time.After(d)` is a sleep.
                Some(&(armed_at, ms)) if armed_at == line => {
                    self.timers.remove(&task);
                    (ActivityKind::Sleep, Some(ms))
                }
                _ => (ActivityKind::Wait, None),
            },
            Operation::Send | Operation::Lock | Operation::Park => (ActivityKind::Wait, None),
            Operation::Sleep | Operation::Schedule => (ActivityKind::Sleep, length_ms()),
            Operation::Spawn => (ActivityKind::Spawn, None),
            Operation::Clock => (ActivityKind::Clock, None),
        };
        let activity = Activity {
            test: self.test.clone(),
            pid: self.pid,
            tid: thread.tid,
            lane: story.lane(thread),
            kind,
            start_ms: now_ms(),
            end_ms: None,
            limit_ms,
            detail: None,
            stack: story.stack(site, thread),
        };
        if site.operation == Operation::Schedule {
            let end_ms = limit_ms.map(|ms| activity.start_ms + ms);
            self.closed.push(Activity { lane: "timer".into(), end_ms, ..activity });
            return false;
        }
        self.closed.extend(self.open.insert((task, site.at), activity));
        true
    }

    pub fn leave(&mut self, task: u64, site: &Site) {
        let ended = self.open.remove(&(task, site.at));
        self.closed.extend(ended.map(|activity| Activity { end_ms: Some(now_ms()), ..activity }));
    }

    /// Those that are still open, and timers that are not due yet, come without an end.
    pub fn take(&mut self) -> Vec<Activity> {
        let now = now_ms();
        self.timers.clear();
        let all = self.closed.drain(..).chain(self.open.drain().map(|(_, activity)| activity));
        all.map(|activity| Activity { end_ms: activity.end_ms.filter(|end| *end <= now), ..activity }).collect()
    }
}

fn now_ms() -> f64 {
    harness_host::clock::monotonic().as_secs_f64() * 1e3
}
