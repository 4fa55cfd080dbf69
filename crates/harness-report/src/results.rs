//! An attempt's test results at 16 bytes a test, the same in memory and on disk.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use harness_core::record::{Attempt, TestId, TestResult, TestStatus};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::text;

const LONGEST_MESSAGE: usize = 8000;
const TENTHS_PER_MS: f64 = 10.0;
/// A status is stored as its index here. Of two results for one test, the later status wins.
const STATUSES: [TestStatus; 5] =
    [TestStatus::Skipped, TestStatus::Passed, TestStatus::Unfinished, TestStatus::Retried, TestStatus::Failed];

/// Every test of a run. Elsewhere a test is its index here.
pub(crate) type Names = IndexSet<TestId>;

pub(crate) fn intern(names: &mut Names, id: &TestId) -> u32 {
    names.get_index_of(id).unwrap_or_else(|| names.insert_full(id.clone()).0) as u32
}

/// Tenths of a millisecond, plus one so that an absent time takes no room.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Tenths(NonZeroU32);

impl Tenths {
    fn from_ms(ms: f64) -> Self {
        Self(NonZeroU32::MIN.saturating_add((ms * TENTHS_PER_MS).round() as u32))
    }

    fn ms(self) -> f64 {
        f64::from(self.0.get() - 1) / TENTHS_PER_MS
    }
}

/// Test, status, start and duration.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cell(u32, u8, Option<Tenths>, Option<Tenths>);

impl Cell {
    pub fn test(self) -> u32 {
        self.0
    }

    pub fn status(self) -> TestStatus {
        STATUSES[usize::from(self.1)]
    }

    pub fn started_ms(self) -> Option<f64> {
        self.2.map(Tenths::ms)
    }

    pub fn duration_ms(self) -> Option<f64> {
        self.3.map(Tenths::ms)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Results {
    /// One for each test, in the order of their indices.
    cells: Vec<Cell>,
    messages: BTreeMap<u32, String>,
}

impl Results {
    /// Splits an attempt into its results and the rest.
    pub fn split(attempt: &Attempt, names: &mut Names) -> (Attempt, Self) {
        let rest = Attempt {
            conditions: attempt.conditions.clone(),
            unenforced: attempt.unenforced.clone(),
            timeline: attempt.timeline.clone(),
            delays: attempt.delays.clone(),
            tests: Vec::new(),
            evidence: attempt.evidence.clone(),
            notes: attempt.notes.clone(),
            ..*attempt
        };
        (rest, Self::new(&attempt.tests, names))
    }

    fn new(tests: &[TestResult], names: &mut Names) -> Self {
        let mut results = Self { cells: Vec::with_capacity(tests.len()), messages: BTreeMap::new() };
        let mut next = 0;
        for result in tests {
            // Runners mostly keep their order, and a comparison is cheaper than a hash.
            let in_order = names.get_index(next as usize) == Some(&result.id);
            let test = if in_order { next } else { intern(names, &result.id) };
            next = test + 1;
            let status = STATUSES.iter().position(|status| *status == result.status).expect("all are listed") as u8;
            let (started, duration) = (result.started_ms.map(Tenths::from_ms), result.duration_ms.map(Tenths::from_ms));
            results.cells.push(Cell(test, status, started, duration));
            if let Some(message) = result.message.as_ref().filter(|_| result.status != TestStatus::Skipped) {
                results.messages.entry(test).or_insert_with(|| text::clip(message, LONGEST_MESSAGE));
            }
        }
        results.sort();
        results
    }

    fn sort(&mut self) {
        self.cells.sort_unstable_by_key(|cell| (cell.0, std::cmp::Reverse(cell.1)));
        self.cells.dedup_by_key(|cell| cell.0);
    }

    /// Whether results read from a file fit a run of `tests` tests.
    pub fn is_sound(&self, tests: usize) -> bool {
        self.cells.is_sorted_by(|a, b| a.0 < b.0)
            && self.cells.iter().all(|cell| (cell.0 as usize) < tests && usize::from(cell.1) < STATUSES.len())
            && self.messages.keys().all(|test| (*test as usize) < tests)
    }

    pub fn shrink(&mut self) {
        self.cells.shrink_to_fit();
    }

    /// Gives test `i` the index `indices[i]`.
    pub fn renumber(&mut self, indices: &[u32]) {
        self.cells.iter_mut().for_each(|cell| cell.0 = indices[cell.0 as usize]);
        let messages = std::mem::take(&mut self.messages);
        self.messages = messages.into_iter().map(|(test, message)| (indices[test as usize], message)).collect();
        self.sort();
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        self.cells.iter().copied()
    }

    pub fn get(&self, test: u32) -> Option<Cell> {
        self.cells.binary_search_by_key(&test, |cell| cell.0).ok().map(|at| self.cells[at])
    }

    pub fn message(&self, test: u32) -> Option<&str> {
        self.messages.get(&test).map(String::as_str)
    }
}
