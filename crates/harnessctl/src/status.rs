//! Exit statuses.

use harness_core::record::Outcome;

/// An error of the harness itself, bad usage included.
pub const HARNESS_ERROR: i32 = 125;
/// There is evidence neither of a pass nor of a failure.
pub const INCONCLUSIVE: i32 = 3;

/// Of a run whose attempts ended so.
pub fn exit_status(outcomes: &[Outcome], interrupted: Option<i32>) -> i32 {
    let counted = || outcomes.iter().filter(|outcome| outcome.counts());
    let first_failure = counted().find(|outcome| outcome.failed());
    let cached = outcomes.iter().find(|outcome| **outcome == Outcome::Cached);
    match (interrupted, first_failure.or(counted().next()).or(cached).or(outcomes.last())) {
        (Some(signal), _) => 128 + signal,
        (None, outcome) => outcome.unwrap_or(&Outcome::CutShort).status(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_is_the_first_failures() {
        assert_eq!(exit_status(&[Outcome::Exited(0), Outcome::Exited(7), Outcome::Exited(1)], None), 7);
    }

    #[test]
    fn an_attempt_cut_short_is_no_failure_and_no_pass() {
        assert_eq!(exit_status(&[Outcome::Exited(0), Outcome::CutShort], None), 0);
        assert_eq!(exit_status(&[Outcome::CutShort], None), 124);
    }
}
