//! Looks at the command from outside: is a test running, is every thread asleep, and until when?

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use harness_core::points::Mark;
use harness_core::record::TestId;
use harness_host::process;
use harness_trace::{Alarm, alarm_of};
use nix::time::ClockId;
use nix::unistd::Pid;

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
    /// How often each sleeper has run, and when we first saw that count.
    asleep_since: HashMap<i32, (u64, Duration)>,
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
            match Mark::parse(&std::mem::take(&mut self.line)) {
                Some(Mark::Begin(test)) => {
                    self.marked = true;
                    self.running.push(test);
                }
                Some(Mark::End(test) | Mark::Failed(test)) => self.running.retain(|running| *running != test),
                _ => {}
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
        let is_awake = |state| matches!(state, Some('R' | 'D'));
        if self.awake.is_some_and(|(pid, tid)| is_awake(process::state(pid, tid))) {
            return Activity::Busy;
        }
        let tree = process::tree(self.root);
        self.processes = tree.iter().map(|(pid, _)| *pid).collect();
        if !self.has_begun() {
            return Activity::Busy;
        }
        let mut sleepers = Vec::new();
        self.awake = process::all_threads(&tree).find(|&(pid, tid)| {
            let state = process::state(pid, tid);
            sleepers.extend(matches!(state, Some('S' | 't')).then_some((pid, tid)));
            is_awake(state)
        });
        // A command that has just exited is not awake either.
        if self.awake.is_some() || sleepers.is_empty() {
            return Activity::Busy;
        }

        let now = self.clock.elapsed();
        let known = std::mem::take(&mut self.asleep_since);
        let mut due_of = |(pid, tid): (i32, i32)| match alarm_of(pid, tid)? {
            Alarm::In(left) => Some(now + left),
            Alarm::After(length) => {
                let runs = process::schedule(pid, tid)?.pcount;
                let since = known.get(&tid).filter(|(before, _)| *before == runs).map_or(now, |(_, since)| *since);
                self.asleep_since.insert(tid, (runs, since));
                Some(since + length)
            }
        };
        Activity::Asleep { due: sleepers.into_iter().filter_map(&mut due_of).min() }
    }

    /// Until its exec, the command is a copy of its keeper that sleeps waiting to be let go.
    fn has_begun(&mut self) -> bool {
        let is_copy = |pid: &i32| process::arguments(*pid) == process::arguments(self.root);
        self.begun = self.begun || !self.processes.first().is_some_and(is_copy);
        self.begun
    }

    /// The CPU time of the processes that [`Self::activity`] last saw. It changes when any of them runs.
    pub fn cpu_used(&self) -> Duration {
        let used = |pid: &i32| Some(Duration::from(ClockId::pid_cpu_clock_id(Pid::from_raw(*pid)).ok()?.now().ok()?));
        self.processes.iter().filter_map(used).sum()
    }
}
