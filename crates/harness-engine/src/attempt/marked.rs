//! Results for the tests that breakpoints marked and that their runner did not name, as plain `go test` does not.

use std::collections::HashSet;
use std::path::Path;

use harness_core::points::Mark;
use harness_core::record::{TestId, TestResult, TestStatus};
use indexmap::IndexMap;

/// Each marked test, in order, with how its last run ended; but a failure stands.
pub fn read_marks(path: &Path) -> IndexMap<TestId, TestStatus> {
    let mut tests = IndexMap::new();
    let marks = std::fs::read(path).unwrap_or_default();
    for mark in marks.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"P")).filter_map(Mark::parse) {
        let (test, status) = match mark {
            Mark::Begin(test) => (test, TestStatus::Unfinished),
            Mark::End(test) => (test, TestStatus::Passed),
            Mark::Failed(test) => (test, TestStatus::Failed),
            Mark::Point(..) | Mark::ThreadName(_) => continue,
        };
        let known = tests.entry(test).or_insert(status);
        *known = if *known == TestStatus::Failed { *known } else { status };
    }
    tests
}

pub fn add_unnamed(tests: &mut Vec<TestResult>, mut marked: IndexMap<TestId, TestStatus>, skipped: &[TestId]) {
    // `go test` names a package only after its tests, so one that was killed names none.
    let names: HashSet<&str> =
        marked.keys().filter(|test| !test.file.is_empty()).map(|test| test.name.as_str()).collect();
    tests.retain(|test| {
        !(test.id.file.is_empty() && names.contains(test.id.name.split(" > ").next().unwrap_or_default()))
    });
    let named: HashSet<&TestId> = tests.iter().map(|test| &test.id).collect();
    marked.retain(|test, _| !named.contains(test));
    tests.extend(marked.into_iter().map(|(id, status)| {
        let status = if skipped.contains(&id) { TestStatus::Skipped } else { status };
        TestResult { id, status, started_ms: None, duration_ms: None, message: None }
    }));
}
