//! What the search needs to know of an attempt.

use std::collections::BTreeMap;

use harness_core::points::Census;
use harness_core::record::{Attempt, Counters, Outcome, Sample, TestId, TestStatus};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TestSeen {
    /// `None` if it was skipped or did not finish.
    pub failed: Option<bool>,
    pub started_ms: Option<f64>,
    pub duration_ms: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// It ran to its end under the conditions asked for.
    pub counts: bool,
    pub passed: bool,
    /// The runner marked its tests.
    pub marked: bool,
    pub duration_ms: f64,
    pub tests: BTreeMap<TestId, TestSeen>,
    /// The delay delivered by each of the profile's holds that was reached.
    pub held_ms: BTreeMap<usize, f64>,
    pub stalled_ms: f64,
    pub census: Vec<Census>,
    pub totals: Counters,
    pub timeline: Vec<Sample>,
}

impl Seen {
    /// Unless `timeout_is_failure`, an attempt that timed out was only slow, and its unfinished tests say nothing.
    pub fn of(attempt: &Attempt, census: Vec<Census>, marked: bool, timeout_is_failure: bool) -> Self {
        let only_slow = attempt.outcome == Outcome::TimedOut && !timeout_is_failure;
        // A test that the kernel killed for memory is not flaky.
        let counts = attempt.outcome.counts() && !matches!(attempt.outcome, Outcome::OutOfMemory(_));
        let seen = |test: &harness_core::record::TestResult| TestSeen {
            failed: match test.status {
                _ if only_slow && test.id == TestId::whole_command() => None,
                TestStatus::Passed => Some(false),
                TestStatus::Failed | TestStatus::Retried => Some(true),
                TestStatus::Unfinished if attempt.outcome.failed() && !only_slow => Some(true),
                TestStatus::Unfinished | TestStatus::Skipped => None,
            },
            started_ms: test.started_ms,
            duration_ms: test.duration_ms,
        };
        let (mut held_ms, mut stalled_ms) = (BTreeMap::new(), 0.0);
        for delay in &attempt.delays {
            *delay.hold.map_or(&mut stalled_ms, |hold| held_ms.entry(hold).or_default()) += delay.length_ms;
        }
        Self {
            counts,
            passed: attempt.outcome == Outcome::Exited(0),
            marked,
            duration_ms: attempt.duration_ms,
            tests: attempt.tests.iter().map(|test| (test.id.clone(), seen(test))).collect(),
            held_ms,
            stalled_ms,
            census,
            totals: attempt.totals,
            timeline: attempt.timeline.clone(),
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

    pub fn census_of(&self, scope: Option<&TestId>) -> Option<&Census> {
        self.census.iter().find(|census| census.test.as_ref() == scope)
    }

    /// The CPUs' worth of time that the command used during this test.
    pub fn cpus_during(&self, test: &TestSeen) -> Option<f64> {
        let (from, length) = (test.started_ms?, test.duration_ms?);
        let used_by = |time: f64| {
            let sample = self.timeline.iter().find(|sample| sample.at_ms >= time).or(self.timeline.last())?;
            Some((sample.at_ms, sample.counters.cpu_usec? as f64 / 1e3))
        };
        let (first, last) = (used_by(from)?, used_by(from + length)?);
        (last.0 > first.0).then(|| (last.1 - first.1) / (last.0 - first.0))
    }
}
