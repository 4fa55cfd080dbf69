//! One word for a test's failures, and what to do about it.

use serde::Serialize;

use super::{Rates, TestOutcome, TestSummary, messages};
use crate::Summary;

/// The most that chance may explain of a difference that a verdict rests on.
const SIGNIFICANCE: f64 = 0.05;

/// In the order that reports list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Rotates,
    OnlyUnderContention,
    /// It failed only under contention, but too seldom to rule out chance.
    PerhapsContention,
    OutOfMemory,
    Hung,
    CopiesCollide,
    AmongCopies,
    FlakyWithoutLoad,
    BrokenWithoutLoad,
    NotCompared,
    Passed,
    NotRun,
}

impl Verdict {
    pub(super) fn of(summary: &Summary, index: u32, test: &TestSummary) -> Self {
        let failed_in = || test.failures.iter().map(|(at, _)| &summary.entries[*at]);
        if test.rates.all().attempts == 0 {
            Self::NotRun
        } else if test.failures.is_empty() {
            Self::Passed
        } else if test.failed_only_as(TestOutcome::OutOfMemory) {
            Self::OutOfMemory
        } else if test.failed_only_as(TestOutcome::Hung) {
            Self::Hung
        } else if failed_in().all(|entry| entry.attempt.copy.is_some()) {
            let collided = failed_in().filter_map(|entry| entry.results.message(index)).any(messages::is_collision);
            if collided { Self::CopiesCollide } else { Self::AmongCopies }
        } else {
            match Self::comparing(test.rates) {
                Self::BrokenWithoutLoad if test.failures.iter().any(|(_, how)| *how == TestOutcome::Retried) => {
                    Self::FlakyWithoutLoad
                }
                verdict => verdict,
            }
        }
    }

    /// What the counts alone allow, for something that has failed.
    pub(super) fn comparing(rates: Rates) -> Self {
        match rates.idle {
            idle if idle.attempts == 0 => Self::NotCompared,
            _ if rates.all().passes() == 0 => Self::BrokenWithoutLoad,
            idle if idle.failures > 0 => Self::FlakyWithoutLoad,
            // Rounding must not lift a p of exactly 0.05, as 3 of 3 against 0 of 3 has, over the threshold.
            idle if rates.contended.p_exceeds(idle) <= SIGNIFICANCE + 1e-9 => Self::OnlyUnderContention,
            _ => Self::PerhapsContention,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Rotates => "rotates between siblings",
            Self::OnlyUnderContention => "fails only under contention",
            Self::PerhapsContention => "passed without load, but that could be chance",
            Self::OutOfMemory => "killed for memory",
            Self::Hung => "hung",
            Self::CopiesCollide => "copies collide",
            Self::AmongCopies => "failed among copies; load or shared state may be why",
            Self::FlakyWithoutLoad => "flaky without load too",
            Self::BrokenWithoutLoad => "broken without load too",
            Self::NotCompared => "failed, with no idle attempt to compare",
            Self::Passed => "passed",
            Self::NotRun => "did not run",
        }
    }

    pub fn next_step(self) -> Option<&'static str> {
        Some(match self {
            Self::Rotates => {
                "treat the file, not the unlucky test: look at the setup, timeout and state that they share"
            }
            Self::OnlyUnderContention => "`harnessctl hunt` finds the smallest delay that breaks it",
            Self::PerhapsContention => "raise --repeat, or let `harnessctl hunt` confirm it with replays",
            Self::OutOfMemory => "use fewer workers or less memory, or raise memory.max if CI has more",
            Self::Hung => "see what its processes waited on; if they were still working, raise --timeout",
            Self::CopiesCollide => "give each copy its own port, file or database; load is not the cause",
            Self::AmongCopies => "repeat without --copies: if it passes under load then, the copies share state",
            Self::FlakyWithoutLoad => "look for a race, test order, randomness or an outside service",
            Self::BrokenWithoutLoad => "fix it as an ordinary failure; contention is not needed",
            Self::NotCompared => "run again with `--idle 5` to see whether it fails without load too",
            Self::Passed | Self::NotRun => return None,
        })
    }
}
