//! Files whose failure lands on a different test each time.

use std::collections::{BTreeMap, BTreeSet};

use harness_core::record::TestId;
use serde::Serialize;

use super::{Rates, TestOutcome, TestSummary, Verdict};
use crate::Summary;

#[derive(Debug, Serialize)]
pub struct Rotation {
    /// The file, or the suite where the runner names no file.
    pub group: String,
    #[serde(skip)]
    pub members: Vec<u32>,
    /// Attempts in which any member failed.
    #[serde(flatten)]
    pub rates: Rates,
    /// The verdict on the members taken as one test.
    pub verdict: Verdict,
}

fn group_of(id: &TestId) -> Option<&str> {
    match id.file.as_str() {
        "" => id.name.rsplit_once(" > ").or_else(|| id.name.rsplit_once("::")).map(|(suite, _)| suite),
        file => Some(file),
    }
}

/// Most failures first.
pub fn find(summary: &Summary, tests: &[TestSummary]) -> Vec<Rotation> {
    use Verdict::{FlakyWithoutLoad, NotCompared, OnlyUnderContention, PerhapsContention};
    let mut groups = BTreeMap::<&str, Vec<u32>>::new();
    for (index, test) in (0..).zip(tests) {
        // Only tests that pass at times can take turns. One that hung, say, keeps that verdict.
        let intermittent = match test.verdict {
            Some(PerhapsContention | NotCompared | OnlyUnderContention) => test.rates.contended.passes() > 0,
            Some(FlakyWithoutLoad) => test.rates.all().passes() > 0,
            _ => false,
        };
        if intermittent && let Some(group) = group_of(summary.name(index)) {
            groups.entry(group).or_default().push(index);
        }
    }
    let mut rotations: Vec<_> =
        groups.into_iter().filter_map(|(group, members)| rotation(summary, tests, group, members)).collect();
    rotations.sort_by_key(|rotation| std::cmp::Reverse(rotation.rates.all().failures));
    rotations
}

fn rotation(summary: &Summary, tests: &[TestSummary], group: &str, members: Vec<u32>) -> Option<Rotation> {
    let failures = || members.iter().map(|member| &tests[*member as usize].failures);
    let failed_in: BTreeSet<usize> = failures().flatten().map(|(at, _)| *at).collect();
    if failures().any(|own| own.len() == failed_in.len()) {
        return None;
    }
    let mut rates = Rates::default();
    for (at, entry) in summary.entries.iter().enumerate() {
        if members.iter().any(|member| tests[*member as usize].outcome(summary, *member, at) != TestOutcome::Absent) {
            rates.add(summary.is_idle(&entry.attempt), failed_in.contains(&at));
        }
    }
    Some(Rotation { group: group.to_owned(), members, rates, verdict: Verdict::comparing(rates) })
}
