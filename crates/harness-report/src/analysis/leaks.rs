//! Probes whose value grows from attempt to attempt.

use indexmap::IndexMap;
use serde::Serialize;

use crate::Summary;

#[derive(Debug, Serialize)]
pub struct Trend<'a> {
    pub name: &'a str,
    /// Its value before the first attempt, then after each.
    pub values: Vec<f64>,
    pub leaks: bool,
}

pub fn trends(summary: &Summary) -> Vec<Trend<'_>> {
    let mut probes = IndexMap::<&str, Vec<f64>>::new();
    // Copies that ran together read the same thing at the same time.
    let attempts = summary.attempts().filter(|attempt| attempt.copy.is_none_or(|copy| copy == 0));
    for probe in attempts.flat_map(|attempt| &attempt.evidence.probes) {
        probes.entry(&probe.name).or_insert_with(|| Vec::from_iter(probe.before)).extend(probe.after);
    }
    probes.retain(|_, values| !values.is_empty());
    probes.into_iter().map(|(name, values)| Trend { name, leaks: keeps_growing(&values), values }).collect()
}

/// It rose more than once, hardly ever fell, and was still rising in the second half: a pool that fills is no leak.
fn keeps_growing(values: &[f64]) -> bool {
    let rises = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
    let falls = values.windows(2).filter(|pair| pair[1] < pair[0]).count();
    let last = values[values.len() - 1];
    rises >= 2 && falls * 4 <= rises && values[..values.len().div_ceil(2)].iter().all(|early| last > *early)
}
