//! The tests and files of a suite, as the undelayed attempt showed them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use harness_core::record::TestId;
use harness_core::study::Focus;

use crate::observation::Observation;
use crate::replayer::Extent;

/// Leaving tests out is worth a check that the failure stays the same, if it saves this share of an attempt.
const WORTH_NARROWING: f64 = 0.25;

#[derive(Default)]
pub struct File {
    /// In the order in which they ran.
    pub tests: Vec<TestId>,
    pub tests_ms: f64,
}

pub struct Suite {
    /// Empty if the runner marks no tests.
    pub files: BTreeMap<String, File>,
    /// Each test's place in its file, and its beginning since that of the file's first.
    places: HashMap<TestId, (usize, f64)>,
    in_order: Vec<TestId>,
    /// What running one file costs beside its tests.
    pub overhead_ms: f64,
    /// The part of the suite that the user chose.
    selection: Focus,
}

impl Suite {
    pub fn new(undelayed: &Observation, selection: Focus) -> Self {
        let (mut files, mut places, mut in_order) = (BTreeMap::<_, File>::new(), HashMap::new(), Vec::new());
        let mut starts = HashMap::new();
        let mut runs: Vec<_> =
            undelayed.census.iter().filter_map(|census| Some((census.test.as_ref()?, census))).collect();
        runs.sort_by(|a, b| a.1.began_ms.total_cmp(&b.1.began_ms));
        for (test, census) in runs.into_iter().filter(|(_, census)| census.repeat == 0) {
            let (file, start) =
                (files.entry(test.file.clone()).or_default(), starts.entry(&test.file).or_insert(census.began_ms));
            places.insert(test.clone(), (file.tests.len(), census.began_ms - *start));
            file.tests.push(test.clone());
            file.tests_ms += census.duration_ms;
            in_order.push(test.clone());
        }
        let (attempt_ms, count) = (undelayed.duration_ms.max(1.0), files.len().max(1) as f64);
        let outside_tests_ms =
            (attempt_ms - files.values().map(|file| file.tests_ms).sum::<f64>()).max(attempt_ms / 10.0);
        // Part of that is paid once an attempt and part once a file, and one attempt cannot tell which.
        Self { files, places, in_order, overhead_ms: outside_tests_ms / count.sqrt(), selection }
    }

    pub fn is_marked(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn knows(&self, test: &TestId) -> bool {
        self.places.contains_key(test)
    }

    pub fn began_ms(&self, test: &TestId) -> f64 {
        self.places.get(test).map_or(0.0, |(_, ms)| *ms)
    }

    /// The tests of its file that run before it.
    pub fn before_in_file(&self, test: &TestId) -> &[TestId] {
        self.places.get(test).map_or(&[], |(place, _)| &self.files[&test.file].tests[..*place])
    }

    pub fn before_in_suite(&self, test: &TestId) -> &[TestId] {
        self.in_order.iter().position(|other| other == test).map_or(&[], |place| &self.in_order[..place])
    }

    /// The least that stands for the user's own command: the test's file, or all if that is no less.
    pub fn own_file(&self, test: &TestId) -> Extent {
        if self.files.len() > 1 && self.knows(test) { Extent::File } else { Extent::Suite }
    }

    /// The least that is worth running to replay a test, which takes `test_ms`, with holds in `others`.
    pub fn narrowest(&self, test: &TestId, test_ms: f64, others: Vec<TestId>) -> Extent {
        let saves = |file: &File| file.tests_ms - test_ms > WORTH_NARROWING * (self.overhead_ms + file.tests_ms);
        match self.files.get(&test.file).filter(|_| self.knows(test)) {
            _ if others.iter().any(|other| other.file != test.file) => Extent::Suite,
            Some(file) if saves(file) => Extent::With(others),
            _ => self.own_file(test),
        }
    }

    /// What must run so that each of these tests has its extent.
    pub fn focus<'a>(&self, wanted: impl Iterator<Item = (&'a TestId, &'a Extent)>) -> Focus {
        let (mut whole_files, mut tests) = (BTreeSet::new(), BTreeSet::new());
        for (test, extent) in wanted {
            match extent {
                Extent::With(others) if self.knows(test) => tests.extend(others.iter().chain([test])),
                Extent::File if self.knows(test) => _ = whole_files.insert(&test.file),
                _ => return self.selection.clone(),
            }
        }
        if !tests.is_empty() || !self.selection.tests.is_empty() {
            tests.extend(whole_files.iter().flat_map(|file| &self.files[*file].tests));
        }
        whole_files.extend(tests.iter().map(|test| &test.file));
        if whole_files.len() == self.files.len() && tests.is_empty() {
            return self.selection.clone();
        }
        Focus {
            files: whole_files.into_iter().cloned().collect(),
            tests: tests.into_iter().cloned().collect(),
            repeats: 0,
        }
    }
}
