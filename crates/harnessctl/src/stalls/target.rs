//! Looks at the command from outside: is a test running, is every thread asleep, and until when?

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use harness_core::points::Mark;
use harness_core::record::TestId;
use harness_trace::{Alarm, alarm_of};
use nix::time::ClockId;
use nix::unistd::Pid;

use crate::procs;
use crate::signals::Stopwatch;

/// A command that has marked no test by now is taken to be testing.
const LONGEST_START_UP: Duration = Duration::from_secs(3);

#[derive(PartialEq, Eq)]
pub enum Phase {
    /// It may be starting up, or it may have no marks.
    Unknown,
    Testing,
    Between,
}

pub enum Activity {
    Busy,
    /// `due` is when the first timer ends, on the target's clock.
    Asleep {
        due: Option<Duration>,
    },
}

pub struct Target {
    root: i32,
    pub clock: Stopwatch,
    marks: Option<BufReader<File>>,
    line: Vec<u8>,
    marked: bool,
    begun: bool,
    running: Vec<TestId>,
    /// The thread that was awake last time, which most likely still is.
    awake: Option<(i32, i32)>,
    processes: Vec<i32>,
    /// Each sleeper's scheduler statistics, which change when it runs, and when we first saw them.
    asleep_since: HashMap<i32, (String, Duration)>,
}

impl Target {
    /// The target is the descendants of `root`.
    pub fn new(root: i32, marks: Option<&Path>, clock: Stopwatch) -> Self {
        Self {
            root,
            clock,
            marks: marks.and_then(|path| File::open(path).ok()).map(BufReader::new),
            line: Vec::new(),
            marked: false,
            begun: false,
            running: Vec::new(),
            awake: None,
            processes: Vec::new(),
            asleep_since: HashMap::new(),
        }
    }

    pub fn expecting_marks(self, expected: bool) -> Self {
        Self { marked: self.marked || expected, ..self }
    }

    /// For a server, which has no start-up to spare.
    pub fn always_testing(self) -> Self {
        Self { running: vec![TestId::whole_command()], ..self }
    }

    /// Polled, because closing an inotify descriptor would cost each attempt milliseconds.
    fn read_marks(&mut self) {
        while let Some(marks) = &mut self.marks
            && marks.read_until(b'\n', &mut self.line).is_ok()
            && self.line.ends_with(b"\n")
        {
            self.marked = true;
            match Mark::parse(&std::mem::take(&mut self.line)) {
                Some(Mark::Begin(test)) => self.running.push(test),
                Some(Mark::End(test)) => self.running.retain(|running| *running != test),
                None => {}
            }
        }
    }

    pub fn is_running(&mut self, test: &TestId) -> bool {
        self.read_marks();
        self.running.contains(test) || (!self.running.is_empty() && *test == TestId::any())
    }

    /// With `only`, other tests count as time between tests.
    pub fn phase(&mut self, only: Option<&TestId>) -> Phase {
        if self.is_running(only.unwrap_or(&TestId::any())) {
            Phase::Testing
        } else if self.marked || only.is_some() {
            Phase::Between
        } else if self.clock.elapsed() > LONGEST_START_UP {
            Phase::Testing
        } else {
            Phase::Unknown
        }
    }

    pub fn activity(&mut self) -> Activity {
        let is_awake = |&(pid, tid): &(i32, i32)| matches!(procs::state(pid, tid), Some('R' | 'D'));
        if self.awake.as_ref().is_some_and(is_awake) {
            return Activity::Busy;
        }
        let tree = procs::tree(self.root);
        let threads: Vec<(i32, i32)> =
            tree.iter().flat_map(|(pid, tids)| tids.iter().map(|tid| (*pid, *tid))).collect();
        self.processes = tree.iter().map(|(pid, _)| *pid).collect();
        if !self.has_begun() {
            return Activity::Busy;
        }
        self.awake = threads.iter().copied().find(is_awake);
        // A command that has just exited is not awake either.
        let sleeps = |&(pid, tid): &(i32, i32)| matches!(procs::state(pid, tid), Some('S' | 't'));
        if self.awake.is_some() || !threads.iter().any(sleeps) {
            return Activity::Busy;
        }

        let now = self.clock.elapsed();
        let known = std::mem::take(&mut self.asleep_since);
        let mut due_of = |(pid, tid): (i32, i32)| match alarm_of(pid, tid)? {
            Alarm::In(left) => Some(now + left),
            Alarm::After(length) => {
                let statistics = std::fs::read_to_string(format!("/proc/{pid}/task/{tid}/schedstat")).ok()?;
                let since =
                    known.get(&tid).filter(|(before, _)| *before == statistics).map_or(now, |(_, since)| *since);
                self.asleep_since.insert(tid, (statistics, since));
                Some(since + length)
            }
        };
        Activity::Asleep { due: threads.into_iter().filter_map(&mut due_of).min() }
    }

    /// Until its exec, the command is a copy of its keeper that sleeps waiting to be let go.
    fn has_begun(&mut self) -> bool {
        let line = |pid: &i32| std::fs::read(format!("/proc/{pid}/cmdline")).ok();
        self.begun = self.begun || self.processes.first().and_then(line) != line(&self.root);
        self.begun
    }

    /// The CPU time of the processes that [`Self::activity`] last saw. It changes when any of them runs.
    pub fn cpu_used(&self) -> Duration {
        let used = |pid: &i32| Some(Duration::from(ClockId::pid_cpu_clock_id(Pid::from_raw(*pid)).ok()?.now().ok()?));
        self.processes.iter().filter_map(used).sum()
    }
}
