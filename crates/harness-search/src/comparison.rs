//! Decides whether a delay causes a failure, by a test that stays valid however often it is looked at.
//!
//! A coin decides whether each attempt is a replay, with the delay, or a control, without. If the delay does nothing,
//! the outcome says nothing about the coin. So we bet on the coin from the outcome, at fair odds: on "replay" after a
//! failure and on "control" after a pass, as heavily as the attempts so far suggest. With a useless delay our wealth is
//! a martingale, and by Ville's inequality it ever reaches `1 / alpha` with a chance of at most `alpha`.

use harness_core::stats::Tally;

/// A little over half, since only replays show how dependable the profile is.
const CHANCE_OF_REPLAY: f64 = 0.6;
/// The chance that a hunt of a whole suite in which no delay matters reports any finding.
const FALSE_FINDINGS: f64 = 0.05;

pub struct Comparison {
    pub with: Tally,
    pub without: Tally,
    wealth: f64,
    needed: f64,
}

impl Comparison {
    /// `place` counts from 1 among the comparisons since the hunt's last finding. Their `alpha`s add up to
    /// [`FALSE_FINDINGS`]. The tallies are what is known already; they guide the bets and earn nothing.
    pub fn new(place: u32, with: Tally) -> Self {
        let needed = f64::from(place) * f64::from(place + 1) / FALSE_FINDINGS;
        Self { with, without: Tally::default(), wealth: 1.0, needed }
    }

    pub fn next_is_replay(&self, random: &mut fastrand::Rng) -> bool {
        random.f64() < CHANCE_OF_REPLAY
    }

    pub fn add(&mut self, is_replay: bool, failed: bool) {
        // We start out expecting that the delay always breaks the test and that nothing else does.
        let likelihood = |tally: Tally, expected_failures: f64| {
            let rate = (f64::from(tally.failures) + expected_failures) / (f64::from(tally.attempts) + 2.1);
            if failed { rate } else { 1.0 - rate }
        };
        let (if_replay, if_control) = (likelihood(self.with, 2.0), likelihood(self.without, 0.1));
        let overall = CHANCE_OF_REPLAY * if_replay + (1.0 - CHANCE_OF_REPLAY) * if_control;
        self.wealth *= if is_replay { if_replay } else { if_control } / overall;
        self.count(is_replay, failed);
    }

    /// For an attempt that no coin chose, and so no bet was made on.
    pub fn count(&mut self, is_replay: bool, failed: bool) {
        if is_replay { &mut self.with } else { &mut self.without }.add(failed);
    }

    pub fn is_significant(&self) -> bool {
        self.wealth >= self.needed
    }

    /// About two more attempts will settle it.
    pub fn is_close(&self) -> bool {
        self.wealth >= self.needed / 6.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The attempts that it takes to become significant, if 200 are enough.
    fn attempts_needed(seed: u64, with: f64, without: f64) -> Option<u32> {
        let (mut comparison, mut random) = (Comparison::new(1, Tally::default()), fastrand::Rng::with_seed(seed));
        (1..=200).find(|_| {
            let is_replay = comparison.next_is_replay(&mut random);
            comparison.add(is_replay, random.f64() < if is_replay { with } else { without });
            comparison.is_significant()
        })
    }

    #[test]
    fn a_useless_delay_is_rarely_blamed_however_often_we_look() {
        for rate in [0.05, 0.3, 0.5, 0.9] {
            let blamed = (0..2000).filter_map(|seed| attempts_needed(seed, rate, rate)).count();
            assert!(blamed <= 60, "{blamed} of 2000 at a rate of {rate}");
        }
    }

    #[test]
    fn a_sure_cause_takes_at_most_nine_attempts() {
        assert!((0..500).all(|seed| attempts_needed(seed, 1.0, 0.0).is_some_and(|attempts| attempts <= 9)));
    }

    #[test]
    fn a_sure_cause_is_found_in_a_test_that_also_fails_by_itself() {
        assert!((0..500).all(|seed| attempts_needed(seed, 1.0, 0.3).is_some()));
    }
}
