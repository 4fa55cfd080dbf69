//! The whole run, for scripts.

use std::io::{Result, Write};

use harness_core::record::{Attempt, Conclusion, RunHeader, TestId};
use harness_core::stats::Z_95;
use serde::Serialize;
use serde_json::Value;

use crate::Summary;
use crate::analysis::leaks::{self, Trend};
use crate::analysis::messages::{self, MessageGroup};
use crate::analysis::slowed::{self, Slowed};
use crate::analysis::{Analysis, Rates, Rotation, TestOutcome, Verdict};

/// Keys may be added within a version.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Export<'a> {
    version: u32,
    id: Option<&'a str>,
    header: &'a RunHeader,
    attempts: Vec<&'a Attempt>,
    tests: Vec<Test<'a>>,
    rotations: &'a [Rotation],
    messages: Vec<MessageGroup<'a>>,
    slowed: Vec<Slowed<'a>>,
    probes: Vec<Trend<'a>>,
    conclusion: Option<Value>,
    notes: &'a [String],
}

#[derive(Serialize)]
struct Test<'a> {
    #[serde(flatten)]
    id: &'a TestId,
    #[serde(flatten)]
    rates: Rates,
    /// Of the failure rate under contention, at 95%.
    interval: (f64, f64),
    verdict: Option<Verdict>,
    next_step: Option<&'static str>,
    failures: Vec<Failure<'a>>,
}

#[derive(Serialize)]
struct Failure<'a> {
    attempt: u32,
    how: TestOutcome,
    message: Option<&'a str>,
}

pub fn json(summary: &Summary, to: &mut impl Write) -> Result<()> {
    let analysis = Analysis::new(summary);
    let tests = (0..).zip(&analysis.tests).map(|(index, test)| {
        let failures = test.failures.iter().map(|&(at, how)| {
            let entry = &summary.entries[at];
            Failure { attempt: entry.attempt.number, how, message: entry.results.message(index) }
        });
        Test {
            id: summary.name(index),
            rates: test.rates,
            interval: test.rates.contended.interval(Z_95),
            verdict: test.verdict,
            next_step: test.verdict.and_then(Verdict::next_step),
            failures: failures.collect(),
        }
    });
    let export = Export {
        version: VERSION,
        id: summary.id(),
        header: &summary.header,
        attempts: summary.attempts().collect(),
        tests: tests.collect(),
        rotations: &analysis.rotations,
        messages: messages::group(summary, &analysis),
        slowed: slowed::find(summary, &analysis, 100),
        probes: leaks::trends(summary),
        conclusion: summary.conclusion().map(without_comparisons).transpose()?,
        notes: &summary.notes,
    };
    serde_json::to_writer(&mut *to, &export)?;
    writeln!(to)
}

/// A comparison is the data of a drawing, and can be larger than all the rest.
fn without_comparisons(conclusion: &Conclusion) -> Result<Value> {
    let mut conclusion = serde_json::to_value(conclusion)?;
    for finding in conclusion["findings"].as_array_mut().into_iter().flatten() {
        if let Some(Value::Object(explanation)) = finding.get_mut("explanation") {
            explanation.remove("comparison");
        }
    }
    Ok(conclusion)
}
