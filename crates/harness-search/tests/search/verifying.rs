use harness_search::{Assertion, CodeChange, SourceFacts, Verdict, verify};

use crate::world::{Fault, World};

const FLAKY: Fault = Fault::Sleep { point: 5, ms: 20.0 };
const SIGNAL: Fault = Fault::Signal { timeout_ms: 1000.0 };

fn verdict(before: &[Fault], after: &[Fault], facts: SourceFacts) -> (Verdict, String) {
    let profile = World::new(before, 0).hunt(100).0.findings.remove(0).profile;
    let Ok((verdict, conclusion)) = verify(&World::new(after, 0), &profile, &profile.found[0], &facts);
    (verdict, conclusion.headline)
}

fn after(fix: Fault) -> (Verdict, String) {
    verdict(&[FLAKY], &[fix], SourceFacts::default())
}

#[test]
fn a_wait_on_a_signal_is_a_fix_even_if_the_longest_hold_meets_its_time_limit() {
    assert_eq!(after(SIGNAL).0, Verdict::Fixed);
    let (verdict, headline) = after(Fault::Signal { timeout_ms: 5000.0 });
    assert_eq!(verdict, Verdict::Fixed, "{headline}");
}

#[test]
fn a_longer_sleep_only_hides_the_failure_even_past_the_bound() {
    for ms in [500.0, 2000.0] {
        let (verdict, headline) = after(Fault::Sleep { point: 5, ms });
        assert!(verdict == Verdict::NotFixed && headline.starts_with("only hidden"), "{headline}");
    }
}

#[test]
fn a_second_sleep_that_comes_only_when_the_work_is_late_only_hides_the_failure() {
    let (verdict, headline) = after(Fault::SleepsAgain(1000.0));
    assert!(verdict == Verdict::NotFixed && headline.contains("sleeps some more"), "{headline}");
}

#[test]
fn an_unchanged_moved_or_skipped_test_and_a_short_timeout_are_no_fix() {
    for fix in [FLAKY, Fault::Sleep { point: 1, ms: 20.0 }, Fault::Skipped, Fault::Signal { timeout_ms: 300.0 }] {
        assert_eq!(after(fix).0, Verdict::NotFixed);
    }
}

#[test]
fn a_test_that_passes_without_waiting_for_the_late_work_proves_nothing() {
    for fix in [Fault::Careless, Fault::Solitary] {
        assert_eq!(after(fix).0, Verdict::Inconclusive);
    }
}

#[test]
fn passing_is_no_fix_unless_the_code_has_changed_and_still_asserts() {
    let with =
        |change, assertion| verdict(&[FLAKY], &[SIGNAL], SourceFacts { change, assertion, other_command: false }).0;
    assert_eq!(with(CodeChange::None, Assertion::Unknown), Verdict::Inconclusive);
    assert_eq!(with(CodeChange::OnlyNumbers, Assertion::Unknown), Verdict::NotFixed);
    assert_eq!(with(CodeChange::Code, Assertion::Removed), Verdict::NotFixed);
    assert_eq!(with(CodeChange::Code, Assertion::Replaced), Verdict::Inconclusive);
}

#[test]
fn a_proof_keeps_the_other_files_if_the_failure_needed_them() {
    let suite = |ms| [Fault::Careless, Fault::SleepAfterFirst(ms)];
    assert_eq!(verdict(&suite(20.0), &suite(500.0), SourceFacts::default()).0, Verdict::NotFixed);
}
