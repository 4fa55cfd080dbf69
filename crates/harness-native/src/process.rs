//! A test binary that is running: its tests, its breakpoints and what they report.

use harness_core::points::Mark;
use harness_core::record::TestId;
use harness_core::source::Activity;
use harness_core::study::{Places, Study};
use libc::pid_t;

use crate::activities::Journal;
use crate::breakpoints::Breakpoints;
use crate::runtime::{Runtime, Step};
use crate::tracee::Thread;
use crate::watch::{Hit, Watch};

/// What outlasts the process.
#[derive(Default)]
pub struct Gathered {
    pub activities: Vec<Activity>,
    pub skipped: Vec<TestId>,
}

pub struct TestProcess {
    runtime: Box<dyn Runtime>,
    /// The tests under study that have begun and not ended, oldest first.
    studied: Vec<TestId>,
    /// Made when the first of them begins, since finding the sites is the only slow step.
    watch: Option<Watch>,
    pub journal: Journal,
}

impl TestProcess {
    pub fn new(pid: pid_t, runtime: Box<dyn Runtime>) -> Self {
        Self { runtime, studied: Vec::new(), watch: None, journal: Journal::new(pid) }
    }

    /// The thread has come to the breakpoint at `address`.
    pub fn hit(
        &mut self,
        address: u64,
        thread: &Thread,
        breakpoints: &mut Breakpoints,
        study: &Study,
        gathered: &mut Gathered,
    ) -> Hit {
        if let Some(steps) = self.runtime.steps(address, thread) {
            let mark = |(test, step)| self.mark(test, step, thread, breakpoints, study, gathered);
            return Hit { marks: steps.into_iter().map(mark).collect(), ..Hit::default() };
        }
        match &mut self.watch {
            Some(watch) if self.studied.is_empty() => watch.lift(address, breakpoints, thread),
            Some(watch) => return watch.hit(address, thread, &*self.runtime, breakpoints, &mut self.journal),
            None => {}
        }
        Hit::default()
    }

    fn mark(
        &mut self,
        test: TestId,
        step: Step,
        thread: &Thread,
        breakpoints: &mut Breakpoints,
        study: &Study,
        gathered: &mut Gathered,
    ) -> Mark {
        if step != Step::Began {
            self.studied.retain(|studied| *studied != test);
        } else if study.covers(&test) {
            self.studied.push(test.clone());
            if study.activities || !matches!(&study.places, Places::Only(it) if it.is_empty()) {
                let watch = || Watch::new(self.runtime.sites(thread), study, &*self.runtime);
                self.watch.get_or_insert_with(watch).rearm(breakpoints, thread);
            }
        }
        self.journal.test = self.studied.last().cloned();
        if let Some(watch) = self.watch.as_mut().filter(|_| self.studied.is_empty()) {
            watch.rest();
            gathered.activities.extend(self.journal.take());
        }
        match step {
            Step::Began => Mark::Begin(test),
            Step::Passed => Mark::End(test),
            Step::Failed => Mark::Failed(test),
            Step::Skipped => {
                gathered.skipped.push(test.clone());
                Mark::End(test)
            }
        }
    }
}
