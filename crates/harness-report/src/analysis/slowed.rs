//! Passing tests that contention slowed the most: the next to time out.

use harness_core::record::{TestId, TestStatus};
use harness_core::stats::median;
use serde::Serialize;

use super::Analysis;
use crate::Summary;

/// Smaller changes are everyday noise.
const LEAST_FACTOR: f64 = 1.5;
const LEAST_ADDED_MS: f64 = 20.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Baseline {
    /// The median without load, against the median under contention.
    Idle,
    /// With nothing to compare: the fastest attempt against the slowest.
    Fastest,
}

#[derive(Debug, Serialize)]
pub struct Slowed<'a> {
    pub test: &'a TestId,
    pub baseline: Baseline,
    pub from_ms: f64,
    pub to_ms: f64,
}

/// Most time added first.
pub fn find<'a>(summary: &'a Summary, analysis: &Analysis, most: usize) -> Vec<Slowed<'a>> {
    let (idle, contended) = (durations(summary, analysis, true), durations(summary, analysis, false));
    let compared = [&idle, &contended].iter().all(|side| side.iter().any(|times| !times.is_empty()));
    let middle = |times: &[f32]| median(times.iter().copied().map(f64::from));
    let slowed = summary.names.iter().zip(idle.iter().zip(&contended)).filter_map(|(test, (idle, contended))| {
        let all = || idle.iter().chain(contended).copied().map(f64::from);
        let (baseline, from_ms, to_ms) = match compared {
            true => (Baseline::Idle, middle(idle)?, middle(contended)?),
            false => (Baseline::Fastest, all().reduce(f64::min)?, all().reduce(f64::max)?),
        };
        let marked = to_ms >= from_ms * LEAST_FACTOR && to_ms - from_ms >= LEAST_ADDED_MS;
        marked.then_some(Slowed { test, baseline, from_ms, to_ms })
    });
    let mut slowed: Vec<_> = slowed.collect();
    slowed.sort_by(|a, b| (b.to_ms - b.from_ms).total_cmp(&(a.to_ms - a.from_ms)));
    slowed.truncate(most);
    slowed
}

/// By test index; empty for a test that ever failed.
fn durations(summary: &Summary, analysis: &Analysis, idle: bool) -> Vec<Vec<f32>> {
    let mut durations = vec![Vec::new(); summary.names.len()];
    let entries = summary.entries.iter().filter(|entry| entry.attempt.outcome.counts());
    for cell in entries.filter(|entry| summary.is_idle(&entry.attempt) == idle).flat_map(|entry| entry.results.cells())
    {
        let test = cell.test() as usize;
        if cell.status() == TestStatus::Passed && analysis.tests[test].failures.is_empty() {
            durations[test].extend(cell.duration_ms().map(|ms| ms as f32));
        }
    }
    durations
}
