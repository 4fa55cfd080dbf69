//! A run as JUnit: one test case for each test, whatever the number of attempts.

use std::collections::HashMap;
use std::io::{Result, Write};

use harness_core::record::RunKind;

use super::junit_xml::{self, Case};
use crate::Summary;
use crate::analysis::{Analysis, TestOutcome, TestSummary};
use crate::document::{FindingText, Tone, proof_tone};

pub fn junit(summary: &Summary, to: &mut impl Write) -> Result<()> {
    let is_proof = summary.header.kind == RunKind::Verify && !summary.header.profile.found.is_empty();
    junit_xml::write(if is_proof { proof_cases(summary) } else { cases(summary) }, to)
}

/// The verdict, for each saved failure. Attempts cannot give it: some ran the old code, and a hidden flake passes.
fn proof_cases(summary: &Summary) -> Vec<Case<'_>> {
    let element = match proof_tone(summary) {
        Tone::Good => None,
        Tone::Bad => Some("failure"),
        Tone::Unsure | Tone::Plain => Some("error"),
    };
    let words = summary.conclusion().map(|conclusion| (conclusion.headline.clone(), conclusion.details.join("\n")));
    let (headline, details) = words.unwrap_or_else(|| ("the proof did not finish".into(), String::new()));
    let remark = element.map(|element| (element, headline, details));
    let seconds = summary.attempts().map(|attempt| attempt.duration_ms).sum::<f64>() / 1e3;
    summary.header.profile.found.iter().map(|saved| Case { id: &saved.test, seconds, remark: remark.clone() }).collect()
}

fn cases(summary: &Summary) -> Vec<Case<'_>> {
    let analysis = Analysis::new(summary);
    let mut times = vec![(0.0, 0.0_f64); summary.names.len()];
    for cell in summary.entries.iter().flat_map(|entry| entry.results.cells()) {
        if let Some(ms) = cell.duration_ms() {
            let (sum, count) = &mut times[cell.test() as usize];
            (*sum, *count) = (*sum + ms, *count + 1.0);
        }
    }
    let mut concluded = HashMap::new();
    if let Some(conclusion) = summary.conclusion() {
        let idle = |tally| (format!("failed {tally} without contention"), String::new());
        concluded.extend(conclusion.fail_idle.iter().map(|(id, tally)| (id, idle(tally))));
        for finding in &conclusion.findings {
            let words = FindingText::new(summary, finding, &mut Vec::new());
            let explanation = [words.listing(), words.advice].concat().join("\n");
            concluded.insert(&finding.test, (words.cause, explanation));
        }
    }
    let cases = (0..).zip(&analysis.tests).zip(times).map(|((index, test), (sum, count))| {
        let id = summary.name(index);
        Case { id, seconds: sum / count.max(1.0) / 1e3, remark: remark(summary, index, test, concluded.remove(id)) }
    });
    cases.collect()
}

fn remark(
    summary: &Summary,
    index: u32,
    test: &TestSummary,
    concluded: Option<(String, String)>,
) -> Option<(&'static str, String, String)> {
    let example = test.failures.iter().find_map(|(at, _)| summary.entries[*at].results.message(index));
    let example = example.unwrap_or_default().to_owned();
    if let Some((cause, explanation)) = concluded {
        return Some(("failure", cause, format!("{explanation}\n\n{example}")));
    }
    let tally = test.rates.all();
    if tally.failures == 0 {
        return (tally.attempts == 0).then(|| ("skipped", "no attempt gave a result".into(), example));
    }
    let unconfirmed = summary.header.kind == RunKind::Hunt;
    let element = if unconfirmed || test.failed_only_as(TestOutcome::Retried) { "flakyFailure" } else { "failure" };
    let verdict = test.verdict.map_or_else(String::new, |verdict| format!(": {}", verdict.label()));
    Some((element, format!("failed {tally} attempts{verdict}"), example))
}
