//! A run in memory.

use std::path::{Path, PathBuf};

use harness_core::record::{Attempt, Conclusion, RunHeader, RunKind, TestId};

use crate::results::{Names, Results};

/// An attempt's log in a run's folder.
pub(crate) fn log_path(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("attempt-{number}.log"))
}

/// One attempt of a run.
#[derive(Debug)]
pub(crate) struct Entry {
    /// Without its tests, which are in `results`.
    pub attempt: Attempt,
    pub results: Results,
    pub log: Option<PathBuf>,
}

/// Everything that reports are made from.
#[derive(Debug)]
pub struct Summary {
    pub(crate) header: RunHeader,
    pub(crate) names: Names,
    /// In the order of their numbers.
    pub(crate) entries: Vec<Entry>,
    pub(crate) conclusion: Option<Conclusion>,
    /// Where its record and logs are.
    pub(crate) folder: Option<PathBuf>,
    /// About the record itself: damage, or what was merged.
    pub(crate) notes: Vec<String>,
}

impl Summary {
    pub fn new(header: RunHeader) -> Self {
        Self { header, names: Names::new(), entries: Vec::new(), conclusion: None, folder: None, notes: Vec::new() }
    }

    /// Attempts may come in any order.
    pub fn add(&mut self, attempt: &Attempt) {
        let (attempt, results) = Results::split(attempt, &mut self.names);
        self.insert(attempt, results);
    }

    /// Replaces any earlier conclusion.
    pub fn conclude(&mut self, conclusion: Conclusion) {
        self.conclusion = Some(conclusion);
    }

    pub fn header(&self) -> &RunHeader {
        &self.header
    }

    pub fn conclusion(&self) -> Option<&Conclusion> {
        self.conclusion.as_ref()
    }

    /// In the order of their numbers, and without their tests.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.entries.iter().map(|entry| &entry.attempt)
    }

    pub(crate) fn insert(&mut self, attempt: Attempt, results: Results) {
        let at = self.entries.partition_point(|entry| entry.attempt.number <= attempt.number);
        let log = self.folder.as_ref().map(|folder| log_path(folder, attempt.number));
        self.entries.insert(at, Entry { attempt, results, log });
    }

    pub(crate) fn id(&self) -> Option<&str> {
        self.folder.as_deref().and_then(Path::file_name)?.to_str()
    }

    pub(crate) fn name(&self, test: u32) -> &TestId {
        &self.names[test as usize]
    }

    /// A search chooses each attempt's conditions, so its failure rates prove nothing.
    pub(crate) fn is_search(&self) -> bool {
        matches!(self.header.kind, RunKind::Hunt | RunKind::Verify)
    }

    /// Whether nothing competed with the attempt: it was the comparison, or the profile itself is calm.
    pub(crate) fn is_idle(&self, attempt: &Attempt) -> bool {
        let calm = self.header.kind == RunKind::Run && !self.header.profile.contends();
        attempt.idle || (calm && attempt.copy.is_none())
    }
}
