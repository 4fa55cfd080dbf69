//! The table of failing tests by attempts, grouped by verdict.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use harness_core::stats::{Tally, Z_95};
use serde::Serialize;

use super::Capacity;
use crate::analysis::{Analysis, Rates, TestOutcome, Verdict};
use crate::{Summary, text};

#[derive(Serialize)]
pub struct Table {
    /// Attempts under contention, then idle ones; a side with no attempt is left out.
    pub sides: Vec<Side>,
    pub groups: Vec<Group>,
    /// What did not fit.
    pub omitted: Vec<String>,
    /// Rates come with confidence intervals. A search chooses its attempts, so it has none.
    pub intervals: bool,
}

/// The attempts under contention, or the idle ones.
#[derive(Serialize)]
pub struct Side {
    pub title: &'static str,
    pub attempts: Vec<u32>,
}

#[derive(Serialize)]
pub struct Group {
    pub title: String,
    pub next_step: Option<&'static str>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub test: String,
    /// One for each side.
    pub sides: Vec<RowSide>,
}

#[derive(Serialize)]
pub struct RowSide {
    pub marks: Vec<TestOutcome>,
    /// `2 of 5, 40% (12–77%)`.
    pub rate: String,
}

impl Table {
    pub fn new(summary: &Summary, analysis: &Analysis, capacity: Capacity) -> Option<Self> {
        let failing = analysis.failing().count();
        if failing == 0 {
            return None;
        }
        let mut omitted = Vec::new();
        let mut sides: Vec<(bool, &str, Vec<usize>)> = Vec::new();
        for (idle, title) in [(false, "under contention"), (true, "without load")] {
            let on_this_side = |at: &usize| summary.is_idle(&summary.entries[*at].attempt) == idle;
            let mut entries: Vec<usize> = (0..summary.entries.len()).filter(on_this_side).collect();
            if entries.len() > capacity.columns {
                omitted.push(format!("marks show the last {} of {} attempts {title}", capacity.columns, entries.len()));
                entries.drain(..entries.len() - capacity.columns);
            }
            sides.extend((!entries.is_empty()).then_some((idle, title, entries)));
        }
        let row = |test: u32| {
            let rates = analysis.tests[test as usize].rates;
            let mark = |at: &usize| analysis.tests[test as usize].outcome(summary, test, *at);
            let sides = sides.iter().map(|(idle, _, entries)| RowSide {
                marks: entries.iter().map(mark).collect(),
                rate: rate(if *idle { rates.idle } else { rates.contended }, !summary.is_search()),
            });
            Row { test: text::line(&text::clip(&summary.name(test).to_string(), 500)), sides: sides.collect() }
        };
        let members = by_verdict(analysis, capacity.rows / 4);
        // Every verdict gets a row before any gets many.
        let (mut spare, mut shown) = (capacity.rows - members.len(), 0);
        let groups = members.into_iter().map(|(title, verdict, mut tests)| {
            tests.sort_by_key(|test| Reverse(analysis.tests[*test as usize].failures.len()));
            tests.truncate(1 + spare);
            spare -= tests.len() - 1;
            shown += tests.len();
            let rows = tests.into_iter().map(row).collect();
            Group { title: text::line(&title), next_step: verdict.and_then(Verdict::next_step), rows }
        });
        let groups = groups.collect();
        if shown < failing {
            omitted
                .push(format!("{} more failed; the JSON export has every test", text::count(failing - shown, "test")));
        }
        let sides = sides.iter().map(|(_, title, entries)| Side {
            title,
            attempts: entries.iter().map(|at| summary.entries[*at].attempt.number).collect(),
        });
        Some(Self { sides: sides.collect(), groups, omitted, intervals: !summary.is_search() })
    }
}

/// Each group's title, verdict and tests. Each rotating file is a group, so their number is capped.
fn by_verdict(analysis: &Analysis, most_rotations: usize) -> Vec<(String, Option<Verdict>, Vec<u32>)> {
    let rotations = analysis.rotations.iter().take(most_rotations).map(|rotation| {
        let (label, counts) = (Verdict::Rotates.label(), counts(rotation.rates));
        let title = format!("{label} in {} ({counts}: {})", rotation.group, rotation.verdict.label());
        (title, Some(Verdict::Rotates), rotation.members.clone())
    });
    let mut others = BTreeMap::<Option<Verdict>, Vec<u32>>::new();
    for (index, test) in analysis.failing().filter(|(_, test)| test.verdict != Some(Verdict::Rotates)) {
        others.entry(test.verdict).or_default().push(index);
    }
    let others = others.into_iter().map(|(verdict, tests)| {
        (verdict.map_or("failed in the search, and not confirmed", Verdict::label).to_owned(), verdict, tests)
    });
    rotations.chain(others).collect()
}

fn counts(rates: Rates) -> String {
    match rates {
        Rates { contended, idle } if contended.attempts > 0 && idle.attempts > 0 => {
            format!("{contended} attempts against {idle} idle")
        }
        _ => format!("{} attempts", rates.all()),
    }
}

fn rate(tally: Tally, with_interval: bool) -> String {
    let (low, high) = tally.interval(Z_95);
    match tally.attempts {
        0 => "not run".into(),
        _ if with_interval => {
            format!("{tally}, {:.0}% ({:.0}–{:.0}%)", tally.rate() * 100.0, low * 100.0, high * 100.0)
        }
        _ => tally.to_string(),
    }
}
