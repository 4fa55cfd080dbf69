//! What the search needs to know of an attempt.

use std::collections::BTreeMap;

use harness_core::points::Census;
use harness_core::record::{Attempt, Counters, Outcome, Sample, TestId, TestResult, TestStatus};
use harness_core::source::{Activity, Lateness};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestObservation {
    /// `None` if it was skipped or did not finish.
    pub failed: Option<bool>,
    pub hung: bool,
    pub message: Option<String>,
    pub started_ms: Option<f64>,
    pub duration_ms: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// It ran to its end under the conditions asked for.
    pub counts: bool,
    pub passed: bool,
    /// The runner marked its tests.
    pub marked: bool,
    /// A known runner ran no test, or skipped them all.
    pub ran_no_test: bool,
    /// It was connected to a server that it did not start.
    pub uses_outside_server: bool,
    pub duration_ms: f64,
    pub tests: BTreeMap<TestId, TestObservation>,
    /// The delays delivered by each of the profile's holds that was reached.
    pub holds: BTreeMap<usize, Vec<Lateness>>,
    pub stalled_ms: f64,
    /// In the order in which the tests ended.
    pub census: Vec<Census>,
    pub activities: Vec<Activity>,
    pub totals: Counters,
    pub timeline: Vec<Sample>,
}

/// One test's part of an attempt.
#[derive(Clone, Debug, Default)]
pub struct TestRun {
    pub message: Option<String>,
    pub hung: bool,
    pub census: Census,
    pub lateness: Vec<Lateness>,
    pub activities: Vec<Activity>,
}

impl Observation {
    /// Unless `timeout_is_failure`, an attempt that timed out was only slow, and its unfinished tests say nothing.
    pub fn of(attempt: &Attempt, timeout_is_failure: bool) -> Self {
        let timed_out = attempt.outcome == Outcome::TimedOut;
        let only_slow = timed_out && !timeout_is_failure;
        let observe = |test: &TestResult| TestObservation {
            failed: match test.status {
                _ if only_slow && test.id == TestId::whole_command() => None,
                TestStatus::Passed => Some(false),
                TestStatus::Failed | TestStatus::Retried => Some(true),
                TestStatus::Unfinished if attempt.outcome.failed() && !only_slow => Some(true),
                TestStatus::Unfinished | TestStatus::Skipped => None,
            },
            hung: timed_out && (test.status == TestStatus::Unfinished || test.id == TestId::whole_command()),
            message: test.message.clone(),
            started_ms: test.started_ms,
            duration_ms: test.duration_ms,
        };
        Self {
            // A test that the kernel killed for memory is not flaky.
            counts: attempt.outcome.counts() && !matches!(attempt.outcome, Outcome::OutOfMemory(_)),
            passed: attempt.outcome == Outcome::Exited(0),
            ran_no_test: attempt.ran_no_test(),
            uses_outside_server: !attempt.evidence.outside.is_empty(),
            duration_ms: attempt.duration_ms,
            tests: attempt.tests.iter().map(|test| (test.id.clone(), observe(test))).collect(),
            stalled_ms: attempt.delays.iter().filter(|delay| delay.hold.is_none()).map(|delay| delay.length_ms).sum(),
            totals: attempt.totals,
            timeline: attempt.timeline.clone(),
            ..Self::default()
        }
    }

    /// Folds each subtest into the marked test that it belongs to, since only that can be aimed at.
    pub fn fold_subtests(&mut self, is_marked: impl Fn(&TestId) -> bool) {
        let parent_of =
            |test: &TestId| Some(TestId { file: test.file.clone(), name: test.name.split_once(" > ")?.0.to_owned() });
        let is_subtest = |(test, _): &(TestId, _)| !is_marked(test) && parent_of(test).is_some_and(|it| is_marked(&it));
        let subtests: BTreeMap<_, _>;
        (subtests, self.tests) = std::mem::take(&mut self.tests).into_iter().partition(is_subtest);
        for (test, result) in subtests.into_iter().filter(|(_, result)| result.failed == Some(true)) {
            if let Some(parent) = parent_of(&test).and_then(|parent| self.tests.get_mut(&parent)) {
                parent.message = parent.message.take().or(result.message);
            }
        }
    }

    /// `None` if the attempt says nothing about this test.
    pub fn failed(&self, test: &TestId) -> Option<bool> {
        match self.tests.get(test) {
            _ if !self.counts => None,
            Some(seen) => seen.failed,
            // Some runners name only the tests that fail, and so does a file that fails to load.
            None => (self.passed || !self.marked || *test == TestId::whole_command()).then_some(false),
        }
    }

    /// It passed, and no test was named.
    pub fn names_only_failures(&self) -> bool {
        self.passed && self.tests.keys().eq([&TestId::whole_command()])
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(|(_, seen)| self.counts && seen.failed == Some(true)).map(|(test, _)| test)
    }

    /// The test's first run, or else the whole command's.
    pub fn census_of(&self, test: &TestId) -> Option<&Census> {
        let of = |scope: Option<&TestId>| self.census.iter().find(|census| census.test.as_ref() == scope);
        of(Some(test)).or_else(|| of(None).filter(|_| !self.marked))
    }

    /// `scope` is the test in which the holds with these indices were placed.
    pub fn run_of(&self, test: &TestId, scope: &TestId, holds: impl Iterator<Item = usize>) -> TestRun {
        let census = self.census_of(scope).cloned().unwrap_or_default();
        let end = self.census_of(test).map_or(f64::MAX, |own| own.began_ms + own.duration_ms);
        let belongs = |activity: &&Activity| match &activity.test {
            Some(other) => other == test || other == scope,
            None => activity.start_ms <= end && activity.end_ms.is_none_or(|ended| ended >= census.began_ms),
        };
        let result = self.tests.get(test);
        TestRun {
            message: result.and_then(|result| result.message.clone()),
            hung: result.is_some_and(|result| result.hung),
            lateness: holds.filter_map(|index| self.holds.get(&index)).flatten().cloned().collect(),
            activities: self.activities.iter().filter(belongs).cloned().collect(),
            census,
        }
    }

    /// The CPUs' worth of time that the command used during this test.
    pub fn cpus_during(&self, test: &TestObservation) -> Option<f64> {
        let (from, length) = (test.started_ms?, test.duration_ms?);
        let used_by = |time: f64| {
            let sample = self.timeline.iter().find(|sample| sample.at_ms >= time).or(self.timeline.last())?;
            Some((sample.at_ms, sample.counters.cpu_usec? as f64 / 1e3))
        };
        let (first, last) = (used_by(from)?, used_by(from + length)?);
        (last.0 > first.0).then(|| (last.1 - first.1) / (last.0 - first.0))
    }
}
