//! Failure rates, and what may be concluded from them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The normal quantile of a two-sided 95% interval.
pub const Z_95: f64 = 1.959_964;

/// Failures among attempts that ran to their end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tally {
    pub failures: u32,
    pub attempts: u32,
}

impl Tally {
    pub fn add(&mut self, failed: bool) {
        self.attempts += 1;
        self.failures += u32::from(failed);
    }

    pub fn plus(self, other: Self) -> Self {
        Self { failures: self.failures + other.failures, attempts: self.attempts + other.attempts }
    }

    pub fn passes(self) -> u32 {
        self.attempts.saturating_sub(self.failures)
    }

    pub fn rate(self) -> f64 {
        f64::from(self.failures) / f64::from(self.attempts.max(1))
    }

    /// Wilson's score interval of the failure rate.
    pub fn interval(self, z: f64) -> (f64, f64) {
        if self.attempts == 0 {
            return (0.0, 1.0);
        }
        let (n, p) = (f64::from(self.attempts), self.rate());
        let centre = p + z * z / (2.0 * n);
        let spread = z * (p * (1.0 - p) / n + z * z / (4.0 * n * n)).sqrt();
        let scale = 1.0 + z * z / n;
        (((centre - spread) / scale).max(0.0), ((centre + spread) / scale).min(1.0))
    }

    /// Fisher's one-sided exact test: the chance of this many of the failures
    /// or more falling here, were the rate the same as in `other`.
    pub fn p_exceeds(self, other: Tally) -> f64 {
        let failures = self.failures + other.failures;
        let all = ln_choose(self.attempts + other.attempts, failures);
        (self.failures..=failures.min(self.attempts))
            .map(|here| (ln_choose(self.attempts, here) + ln_choose(other.attempts, failures - here) - all).exp())
            .sum::<f64>()
            .min(1.0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {}", self.failures, self.attempts)
    }
}

fn ln_choose(n: u32, k: u32) -> f64 {
    (0..k.min(n - k)).map(|i| (f64::from(n - i) / f64::from(i + 1)).ln()).sum()
}

/// Passes in a row that a test still failing at `rate` would manage once in a hundred tries.
pub fn passes_to_prove(rate: f64) -> u32 {
    (0.01_f64.ln() / (1.0 - rate.clamp(1e-6, 0.999)).ln()).ceil() as u32
}

/// The middle value, or the upper of the two in the middle.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(failures: u32, attempts: u32) -> Tally {
        Tally { failures, attempts }
    }

    #[test]
    fn the_interval_matches_wilsons_table() {
        let (low, high) = tally(5, 10).interval(Z_95);
        assert!((low - 0.2366).abs() < 1e-3 && (high - 0.7634).abs() < 1e-3);
    }

    #[test]
    fn four_of_four_against_none_of_four_is_one_in_seventy() {
        assert!((tally(4, 4).p_exceeds(tally(0, 4)) - 1.0 / 70.0).abs() < 1e-9);
        assert!(tally(2, 4).p_exceeds(tally(2, 4)) > 0.5);
    }

    #[test]
    fn a_rarer_failure_needs_more_passes() {
        assert_eq!(passes_to_prove(0.5), 7);
        assert_eq!(passes_to_prove(0.1), 44);
    }
}
