//! How long and how frequent one attempt's stalls are.

use std::time::Duration;

use harness_core::profile::Stalls;
use harness_core::record::TestId;
use harness_core::units::Span;
use harness_trace::SharedBudget;

const DEFAULT_SHORTEST: Span = Span::ms(10);
/// The range of the time that a test may run between two stalls.
const RUNS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(40));

pub struct Style {
    pub bound: Duration,
    pub test: Option<TestId>,
    /// What holds and tracing have spent of the bound too. A service has a bound to itself.
    pub shared_budget: Option<SharedBudget>,
    range: (Duration, Duration),
    every: Option<Duration>,
    typical_length: Duration,
    typical_run: Duration,
    random: fastrand::Rng,
}

/// Evenly on a logarithmic scale.
fn between((low, high): (Duration, Duration), fraction: f64) -> Duration {
    low.mul_f64(high.div_duration_f64(low).powf(fraction))
}

impl Style {
    pub fn new(stalls: &Stalls, bound: Span, seed: u64) -> Self {
        let longest = stalls.longest.unwrap_or(bound);
        let range = (stalls.shortest.unwrap_or(DEFAULT_SHORTEST).min(longest).0, longest.0);
        // Multiples of the golden ratio and of the root of two: a few seeds in a row cover the whole range.
        let spread = |step: u64| seed.wrapping_mul(step) as f64 / u64::MAX as f64;
        Self {
            bound: bound.0,
            test: stalls.test.clone(),
            shared_budget: None,
            range,
            every: stalls.every.map(|every| every.0),
            // Leaning long, since a stall that is too short breaks nothing.
            typical_length: between(range, spread(0x9E37_79B9_7F4A_7C15).powf(0.7)),
            typical_run: between(RUNS, spread(0x6A09_E667_F3BC_C909)),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn sharing(self, budget: SharedBudget) -> Self {
        Self { shared_budget: Some(budget), ..self }
    }

    pub fn length(&mut self) -> Duration {
        match self.every {
            Some(_) => between(self.range, self.random.f64()),
            None => self.typical_length.mul_f64(0.75 + self.random.f64() / 2.0).clamp(self.range.0, self.range.1),
        }
    }

    pub fn run_between(&mut self) -> Duration {
        self.typical_run.mul_f64(2.0 * self.random.f64())
    }

    /// The time until the next stall, if stalls are not aimed.
    pub fn blind_wait(&mut self) -> Option<Duration> {
        let (low, high) = self.range;
        let ratio = high.div_duration_f64(low);
        let mean_length = if ratio > 1.0 { (high - low).div_f64(ratio.ln()) } else { low };
        let mean_wait = self.every?.saturating_sub(mean_length).max(Duration::from_millis(1));
        Some(mean_wait.mul_f64(-(1.0 - self.random.f64()).ln()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn style(seed: u64) -> Style {
        Style::new(&Stalls::default(), Span::ms(700), seed)
    }

    #[test]
    fn any_eight_seeds_in_a_row_give_both_short_and_long_stalls() {
        for first in (0..5000).step_by(7) {
            let lengths: Vec<u128> = (first..first + 8).map(|seed| style(seed).typical_length.as_millis()).collect();
            assert!(lengths.iter().any(|ms| *ms < 50) && lengths.iter().any(|ms| *ms > 400), "{lengths:?}");
        }
    }

    #[test]
    fn no_stall_is_longer_than_the_bound() {
        assert!((0..2000).all(|seed| style(seed).length() <= Duration::from_millis(700)));
    }
}
