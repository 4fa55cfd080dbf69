use harness_core::record::Margin;
use harness_search::{Crowding, Depth, HuntConfig, HuntOutcome};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::{Fault, POINTS, World, id};

const SOUND: Fault = Fault::Signal { timeout_ms: 5000.0 };

fn with_depth(depth: Depth) -> HuntConfig {
    HuntConfig { depth, ..HuntConfig::default() }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn shrinking_ends_at_the_faulty_place_and_near_its_margin(point in 1..=POINTS, ms in 5.0..600.0, seed: u64) {
        let world = World::new(&[Fault::Sleep { point, ms }], seed);
        let (conclusion, outcome) = world.hunt(100);
        let finding = &conclusion.findings[0];
        let [hold] = &finding.profile.holds[..] else { panic!("{finding:?}") };
        prop_assert_eq!((outcome, hold.place.clone(), finding.shrunk), (HuntOutcome::Confirmed, Some(format!("step {point}")), true));
        prop_assert!((ms..(1.4 * ms + 1.0).max(28.0)).contains(&finding.margin_ms.unwrap()), "{:?}", finding.margin_ms);
        prop_assert_eq!(world.fails(&finding.profile), [id(0)]);
        prop_assert!(world.tried.borrow().iter().flatten().all(|hold| hold.delay.as_ms() <= 700.0));
    }
}

#[test]
fn a_delay_that_was_not_shrunk_is_not_called_a_margin() {
    let (conclusion, _) =
        World::new(&[Fault::Sleep { point: 1, ms: 20.0 }], 0).hunt_with(with_depth(Depth::FirstFinding), 20);
    assert!(!conclusion.findings[0].shrunk && matches!(conclusion.margins[..], [(_, Margin::AtMost(_))]));
}

#[test]
fn a_test_that_fails_at_random_is_hardly_ever_blamed_on_a_delay() {
    let worlds = (0..400).map(|seed| World::new(&[Fault::Random([0.05, 0.2, 0.5, 0.8][seed as usize % 4])], seed));
    let outcomes: Vec<_> = worlds.map(|world| world.hunt(150).1).collect();
    let blamed = outcomes.iter().filter(|outcome| **outcome == HuntOutcome::Confirmed).count();
    assert!(blamed <= 8, "{blamed} of 400");
    assert!(outcomes.iter().filter(|outcome| **outcome == HuntOutcome::NothingFailed).count() <= 1);
}

#[test]
fn a_test_that_also_fails_by_itself_gets_the_delay_that_always_breaks_it() {
    let answered = (0..50).filter(|seed| {
        let world = World::new(&[Fault::Unsteady { point: 4, ms: 30.0, rate: 0.2 }], *seed);
        let (conclusion, _) = world.hunt_with(with_depth(Depth::FirstFinding), 120);
        conclusion.findings.first().is_some_and(|finding| (0..20).all(|_| world.fails(&finding.profile) == [id(0)]))
    });
    assert!(answered.count() >= 47);
}

#[test]
fn one_hunt_serves_a_whole_suite_and_ranks_by_margin() {
    let sleep = |ms| Fault::Sleep { point: 3, ms };
    let faults = [sleep(50.0), Fault::Solitary, Fault::Random(1.0), sleep(10.0), Fault::Slow { needs: 0.25 }, SOUND];
    let (conclusion, outcome) = World::new(&faults, 0).hunt(90);
    assert_eq!(Vec::from_iter(conclusion.findings.iter().map(|finding| finding.test.clone())), [id(3), id(0), id(4)]);
    assert_eq!((outcome, &conclusion.fail_idle[0].0), (HuntOutcome::Confirmed, &id(2)));
    assert!(conclusion.findings[0].sentence.starts_with("fails when `server` wakes "), "{:?}", conclusion.findings[0]);
    assert_eq!(conclusion.findings[2].sentence, "fails when it gets 20% of one core");
}

#[test]
fn tests_that_cannot_race_cost_no_attempt_and_a_failure_is_confirmed_in_its_own_file() {
    let mut faults = [Fault::Solitary; 200];
    faults[7] = Fault::Sleep { point: 1, ms: 10.0 };
    let world = World::new(&faults, 0);
    assert_eq!(world.hunt_with(with_depth(Depth::FirstRound), 100).0.findings[0].test, id(7));
    assert!(world.files_run.get() < faults.len() + 40, "{:?}", world.files_run);
}

#[test]
fn eight_suspects_are_confirmed_together() {
    let world = World::new(&[Fault::Sleep { point: 1, ms: 10.0 }; 8], 0);
    assert_eq!(world.hunt(50).0.findings.len(), 8);
}

#[test]
fn a_failure_that_needs_other_files_is_confirmed_with_them() {
    let world = World::new(&[SOUND, Fault::SleepAfterFirst(20.0), SOUND], 0);
    let (conclusion, _) = world.hunt(80);
    assert_eq!(world.fails(&conclusion.findings[0].profile), [id(1)]);
}

#[test]
fn a_test_that_fails_only_after_another_names_it() {
    let (conclusion, outcome) =
        World::new(&[Fault::Solitary, Fault::Solitary, Fault::Solitary, Fault::PollutedByFirst], 0).hunt(40);
    assert_eq!(outcome, HuntOutcome::Inconclusive);
    assert!(
        conclusion.details[0].contains("`test 3` fails with no delay when it runs after file000 > test 0"),
        "{conclusion:?}"
    );
}

#[test]
fn a_test_that_tracing_breaks_is_compared_untraced() {
    let (conclusion, outcome) = World::new(&[Fault::TooSlowTraced], 0).hunt(60);
    assert_eq!(outcome, HuntOutcome::NothingFailed, "{conclusion:?}");
    assert!(conclusion.details.iter().any(|line| line.contains("compared untraced")));
}

#[test]
fn a_hunt_passes_only_once_every_test_has_had_its_first_round() {
    let (conclusion, outcome) = World::new(&[SOUND, Fault::Careless], 0).hunt(2);
    assert_eq!((outcome, conclusion.unreached.len()), (HuntOutcome::Inconclusive, 2));
    assert!(matches!(conclusion.margins[..], [(_, Margin::Predicted(gap_ms))] if gap_ms == 24.0), "{conclusion:?}");

    let world = World::new(&[SOUND, Fault::Careless, Fault::Solitary], 0);
    let (conclusion, outcome) = world.hunt_with(with_depth(Depth::FirstRound), 100);
    assert!(outcome == HuntOutcome::NothingFailed && world.attempts.get() < 20, "{conclusion:?}");
    assert!(conclusion.details[0].starts_with("covered 2 tests"), "{}", conclusion.details[0]);
}

#[test]
fn a_failure_that_is_not_confirmed_yet_is_no_pass() {
    let (conclusion, outcome) = World::new(&[Fault::Sleep { point: 1, ms: 20.0 }], 0).hunt(4);
    assert!(outcome == HuntOutcome::Inconclusive && conclusion.headline.contains("not confirmed"), "{conclusion:?}");
}

#[test]
fn a_long_hunt_tries_every_kind_of_contention() {
    let (conclusion, _) = World::new(&[SOUND], 0).hunt(300);
    for kind in ["holds", "stalls", "a CPU quota", "CPU neighbours", "a slow disk", "memory pressure"] {
        assert!(conclusion.details[0].contains(kind), "{}", conclusion.details[0]);
    }
}

#[test]
fn shards_divide_the_files_or_else_the_delays() {
    for faults in [&[SOUND][..], &[SOUND; 4]] {
        let [first, second] = [1, 2].map(|index| {
            let world = World::new(faults, 0);
            world.hunt_with(HuntConfig { shard: Some((index, 2)), ..with_depth(Depth::FirstRound) }, 50);
            world.tried.into_inner()
        });
        assert!(!first.is_empty() && !second.is_empty() && first.is_disjoint(&second));
    }
}

#[test]
fn a_crowd_of_attempts_finds_a_flake_and_is_given_up_where_isolation_breaks_a_test() {
    let config = || HuntConfig { crowding: Crowding::Isolated { cores: 2 }, ..with_depth(Depth::FirstRound) };
    let world = World::new(&[Fault::Sleep { point: 2, ms: 20.0 }], 0);
    assert_eq!(world.fails(&world.hunt_with(config(), 100).0.findings[0].profile), [id(0)]);
    let (conclusion, outcome) = World::new(&[Fault::NeedsOutsideServer], 0).hunt_with(config(), 100);
    assert_eq!(outcome, HuntOutcome::NothingFailed, "{conclusion:?}");
}
