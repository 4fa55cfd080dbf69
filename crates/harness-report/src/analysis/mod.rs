//! What the attempts say about each test. Pure functions of a [`Summary`].

pub mod leaks;
pub mod messages;
mod rotation;
pub mod slowed;
mod verdict;

use std::cell::LazyCell;
use std::collections::HashSet;

use harness_core::record::{Outcome, TestId, TestStatus};
use harness_core::stats::Tally;
use serde::Serialize;

pub use rotation::Rotation;
pub use verdict::Verdict;

use crate::Summary;
use crate::results::Cell;
use crate::summary::Entry;

/// What became of one test in one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestOutcome {
    Passed,
    Failed,
    Retried,
    Hung,
    OutOfMemory,
    /// Skipped, not reached, or in an attempt that does not count.
    Absent,
}

impl TestOutcome {
    pub fn of(summary: &Summary, entry: &Entry, cell: Cell) -> Self {
        use TestStatus::{Failed, Passed, Retried, Skipped, Unfinished};
        match (cell.status(), entry.attempt.outcome) {
            (_, outcome) if !outcome.counts() => Self::Absent,
            (Passed, _) => Self::Passed,
            (Retried, _) => Self::Retried,
            (Failed | Unfinished, Outcome::OutOfMemory(_)) => Self::OutOfMemory,
            (Unfinished, Outcome::TimedOut) => Self::Hung,
            (Failed, Outcome::TimedOut) if *summary.name(cell.test()) == TestId::whole_command() => Self::Hung,
            (Failed, _) => Self::Failed,
            (Skipped | Unfinished, _) => Self::Absent,
        }
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Absent)
    }
}

/// Failures under contention, and without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Rates {
    pub contended: Tally,
    pub idle: Tally,
}

impl Rates {
    pub fn add(&mut self, idle: bool, failed: bool) {
        if idle { self.idle.add(failed) } else { self.contended.add(failed) }
    }

    pub fn all(self) -> Tally {
        let Self { contended, idle } = self;
        Tally { failures: contended.failures + idle.failures, attempts: contended.attempts + idle.attempts }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TestSummary {
    pub rates: Rates,
    /// The index of each entry that it failed in, and how.
    pub failures: Vec<(usize, TestOutcome)>,
    /// The entries that it is taken to have passed in, though they do not name it.
    silent_passes: Vec<u32>,
    /// `None` in a search, whose conclusion is the only verdict.
    pub verdict: Option<Verdict>,
}

impl TestSummary {
    /// What became of it, the test of this index, in the entry at `at`.
    pub fn outcome(&self, summary: &Summary, index: u32, at: usize) -> TestOutcome {
        let entry = &summary.entries[at];
        match entry.results.get(index) {
            Some(cell) => TestOutcome::of(summary, entry, cell),
            None if self.silent_passes.binary_search(&(at as u32)).is_ok() => TestOutcome::Passed,
            None => TestOutcome::Absent,
        }
    }

    pub fn failed_only_as(&self, outcome: TestOutcome) -> bool {
        !self.failures.is_empty() && self.failures.iter().all(|(_, how)| *how == outcome)
    }
}

pub struct Analysis {
    /// By test index.
    pub tests: Vec<TestSummary>,
    pub rotations: Vec<Rotation>,
}

impl Analysis {
    pub fn new(summary: &Summary) -> Self {
        let mut tests = tally(summary);
        if summary.is_search() {
            return Self { tests, rotations: Vec::new() };
        }
        credit_silent_passes(summary, &mut tests);
        for (index, test) in (0..).zip(&mut tests) {
            test.verdict = Some(Verdict::of(summary, index, test));
        }
        let rotations = rotation::find(summary, &tests);
        for member in rotations.iter().flat_map(|rotation| &rotation.members) {
            tests[*member as usize].verdict = Some(Verdict::Rotates);
        }
        Self { tests, rotations }
    }

    pub fn failing(&self) -> impl Iterator<Item = (u32, &TestSummary)> {
        (0..).zip(&self.tests).filter(|(_, test)| !test.failures.is_empty())
    }
}

fn tally(summary: &Summary) -> Vec<TestSummary> {
    let mut tests = vec![TestSummary::default(); summary.names.len()];
    for (at, entry) in summary.entries.iter().enumerate() {
        let idle = summary.is_idle(&entry.attempt);
        for cell in entry.results.cells() {
            let (test, outcome) = (&mut tests[cell.test() as usize], TestOutcome::of(summary, entry, cell));
            if outcome != TestOutcome::Absent {
                test.rates.add(idle, outcome.is_failure());
            }
            if outcome.is_failure() {
                test.failures.push((at, outcome));
            }
        }
    }
    tests
}

/// A hook, a file that does not load and the command itself are reported only when they fail, as is every test
/// under a quiet runner. Counted as they come, they would fail every time. So they pass wherever they are absent
/// and nothing suggests that they were not reached.
fn credit_silent_passes(summary: &Summary, tests: &mut [TestSummary]) {
    let whole = TestId::whole_command();
    let passed = |test: &TestSummary| test.rates.all().passes() > 0;
    let quiet_runner = !summary.names.iter().zip(&*tests).any(|(id, test)| passed(test) && *id != whole);
    let suspects = (0..)
        .zip(&*tests)
        .filter(|(index, test)| !test.failures.is_empty() && (!passed(test) || *summary.name(*index) == whole));
    let suspects: Vec<u32> = suspects.map(|(index, _)| index).collect();
    for (at, entry) in summary.entries.iter().enumerate().filter(|(_, entry)| entry.attempt.outcome.counts()) {
        // Where only the command failed, as in a build error, its tests never ran.
        let explained =
            summary.names.get_index_of(&whole).is_none_or(|whole| entry.results.get(whole as u32).is_none());
        let all_ran = match entry.attempt.outcome {
            Outcome::Exited(status) => status == 0 || (quiet_runner && explained),
            _ => false,
        };
        let clean_files = LazyCell::new(|| files_that_passed(summary, entry));
        for &index in suspects.iter().filter(|index| entry.results.get(**index).is_none()) {
            let (id, test) = (summary.name(index), &mut tests[index as usize]);
            if all_ran || *id == whole || clean_files.contains(id.file.as_str()) {
                test.rates.add(summary.is_idle(&entry.attempt), false);
                test.silent_passes.push(at as u32);
            }
        }
    }
}

fn files_that_passed<'a>(summary: &'a Summary, entry: &Entry) -> HashSet<&'a str> {
    let files = |wanted: fn(TestStatus) -> bool| {
        let cells = entry.results.cells().filter(|cell| wanted(cell.status()));
        let mut files: Vec<&str> = cells.map(|cell| summary.name(cell.test()).file.as_str()).collect();
        files.dedup();
        HashSet::<&str>::from_iter(files)
    };
    // An attempt that was killed may not have reached the end of any file.
    match entry.attempt.outcome {
        Outcome::Exited(_) => {
            let troubled = files(|status| matches!(status, TestStatus::Failed | TestStatus::Unfinished));
            &files(|status| status == TestStatus::Passed) - &troubled
        }
        _ => HashSet::new(),
    }
}
