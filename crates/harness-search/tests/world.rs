//! The search, the shrinker and the proof, against made-up suites whose faults are known.

use std::collections::HashSet;
use std::convert::Infallible;

use harness_core::points::{ANY, Census, Hold, Point, PointKind, Relation, ThreadPoints};
use harness_core::profile::Profile;
use harness_core::record::{Conclusion, TestId};
use harness_search::{Ground, Lab, Search, Seen, TestSeen, Verdict, baseline, verify};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const POINTS: u32 = 12;

#[derive(Clone, Copy)]
enum Fault {
    None,
    /// It sleeps this long while the server passes this point.
    Sleep {
        point: u32,
        ms: f64,
    },
    /// It waits for the server, for at most this long.
    Signal {
        timeout_ms: f64,
    },
    /// It computes, and needs this share of a core.
    Slow {
        needs: f64,
    },
    /// It fails this often whatever happens.
    Random(f64),
    Skipped,
    /// It fails unless the first file has run.
    Dependent,
    /// It sleeps this long while the server is late, and only after the first file has run.
    SleepAfterFirst(f64),
}

struct World {
    faults: Vec<Fault>,
    random: fastrand::Rng,
    /// The longest that the machine itself adds to a test's duration, in every other attempt.
    noise_ms: f64,
    attempts: u32,
    files_run: usize,
    tried: HashSet<Vec<Hold>>,
}

fn id(index: usize) -> TestId {
    TestId { file: format!("file{index}"), name: format!("test {index}") }
}

fn thread(process: &str, thread: &str, relation: Relation) -> ThreadPoints {
    let points =
        (0..POINTS).map(|at| Point { kind: PointKind::Wake, at_ms: at as f32, waited_ms: 2.0, io: true }).collect();
    ThreadPoints {
        process: process.into(),
        thread: thread.into(),
        comm: String::new(),
        relation,
        points,
        total: POINTS,
    }
}

impl World {
    fn new(faults: &[Fault], seed: u64) -> Self {
        Self {
            faults: faults.to_vec(),
            random: fastrand::Rng::with_seed(seed),
            noise_ms: 0.0,
            attempts: 0,
            files_run: 0,
            tried: HashSet::new(),
        }
    }

    fn run(&mut self, profile: &Profile) -> Seen {
        self.run_only(profile, &[])
    }

    fn run_only(&mut self, profile: &Profile, focus: &[String]) -> Seen {
        let runs = |index: usize| focus.is_empty() || focus.contains(&id(index).file);
        let files = (0..self.faults.len()).filter(|index| runs(*index)).count();
        self.attempts += 1;
        self.files_run += files;
        self.tried.extend(Some(profile.holds.clone()).filter(|holds| !holds.is_empty()));
        let mut seen = Seen { counts: true, marked: true, duration_ms: 1000.0 * files as f64, ..Seen::default() };
        seen.held_ms = profile.holds.iter().map(|hold| hold.delay.as_ms()).enumerate().collect();
        for (index, fault) in self.faults.iter().enumerate().filter(|(index, _)| runs(*index)) {
            let late_at = |point: u32| {
                let covers = |hold: &&Hold| (hold.from..=hold.to.unwrap_or(POINTS)).contains(&point);
                let on_server =
                    |hold: &&Hold| hold.test == Some(id(index)) && ["server", ANY].contains(&hold.process.as_str());
                profile.holds.iter().filter(on_server).find(covers).map_or(0.0, |hold| hold.delay.as_ms())
            };
            let (failed, duration_ms) = match *fault {
                Fault::None | Fault::Skipped => (false, 30.0),
                Fault::Sleep { point, ms } => (late_at(point) >= ms, 30.0 + ms),
                Fault::Signal { timeout_ms } => {
                    let late: f64 = (1..=POINTS).map(late_at).fold(0.0, f64::max);
                    (late >= timeout_ms, 30.0 + late.min(timeout_ms))
                }
                Fault::Slow { needs } => (profile.cpu.quota.is_some_and(|quota| quota < needs), 1500.0),
                Fault::Dependent => (!runs(0) || late_at(1) >= 20.0, 30.0),
                Fault::SleepAfterFirst(ms) => (runs(0) && late_at(1) >= ms, 30.0 + ms),
                Fault::Random(rate) => (self.random.f64() < rate, 30.0),
            };
            let is_disturbed = self.noise_ms > 0.0 && self.random.bool();
            let duration_ms = duration_ms + if is_disturbed { self.noise_ms * self.random.f64() } else { 0.0 };
            let failed = (!matches!(fault, Fault::Skipped)).then_some(failed);
            seen.tests.insert(id(index), TestSeen { failed, started_ms: None, duration_ms: Some(duration_ms) });
            let threads = vec![thread("test", "test", Relation::Own), thread("server", "main", Relation::Family)];
            seen.census.push(Census {
                test: Some(id(index)),
                began_ms: 1000.0 * index as f32,
                duration_ms: duration_ms as f32,
                threads,
            });
        }
        seen.passed = seen.failures().count() == 0;
        seen
    }

    fn baseline(&mut self) -> harness_search::Baseline {
        let Ok(baseline) = baseline::<Infallible>(|_| Ok(Ok(self.run(&Profile::default()))));
        baseline
    }

    fn hunt_shard(&mut self, most_attempts: u32, shard: (u32, u32)) -> (Conclusion, i32) {
        let ground = Ground {
            base: Profile::default(),
            missing: Vec::new(),
            can_slow_services: true,
            shard,
            seed: 1,
            first: false,
        };
        let mut search = Search::new(ground, self.baseline());
        while !search.is_finished() && self.attempts < most_attempts {
            let round = search.next_round().unwrap();
            let seen = self.run_only(&round.recipe.profile(&Profile::default()), &round.focus);
            search.observe(&round, &seen, true);
        }
        search.conclusion()
    }

    fn hunt(&mut self, most_attempts: u32) -> (Conclusion, i32) {
        self.hunt_shard(most_attempts, (1, 1))
    }
}

impl Lab for World {
    type Error = Infallible;

    fn attempt(&mut self, profile: Profile, _: &str, _: bool, focus: &[String]) -> Result<Option<Seen>, Infallible> {
        Ok(Some(self.run_only(&profile, focus)))
    }
}

fn verdict_after(fix: Fault) -> (Verdict, String) {
    let (found, _) = World::new(&[Fault::Sleep { point: 5, ms: 20.0 }], 0).hunt(200);
    let mut world = World::new(&[fix], 0);
    let baseline = world.baseline();
    let Ok((verdict, conclusion)) = verify(&mut world, &found.findings[0].profile, &baseline, 0);
    (verdict, conclusion.headline)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn shrinking_ends_at_the_faulty_point_and_near_its_margin(point in 1..=POINTS, ms in 5.0..600.0) {
        let mut world = World::new(&[Fault::Sleep { point, ms }], 0);
        let (conclusion, status) = world.hunt(300);
        let finding = &conclusion.findings[0];
        let [hold] = &finding.profile.holds[..] else { panic!("{finding:?}") };
        prop_assert_eq!((status, hold.from, hold.to), (1, point, Some(point)));
        prop_assert!((ms..(1.4 * ms + 1.0).max(28.0)).contains(&finding.margin_ms.unwrap()), "{:?}", finding.margin_ms);
        prop_assert!(finding.profile.neighbours.is_empty() && world.run(&finding.profile).failures().count() == 1);
        prop_assert!(world.tried.iter().flatten().all(|hold| hold.delay.as_ms() <= 700.0));
    }
}

#[test]
fn a_test_that_fails_at_random_is_hardly_ever_blamed_on_a_delay() {
    let worlds = (0..400).map(|seed| World::new(&[Fault::Random([0.05, 0.2, 0.5, 0.8][seed as usize % 4])], seed));
    let blamed = worlds.filter_map(|mut world| world.hunt(150).0.findings.pop()).count();
    assert!(blamed <= 1, "{blamed} of 400");
}

#[test]
fn one_hunt_serves_a_whole_suite_and_ranks_by_margin() {
    let sleep = |ms| Fault::Sleep { point: 3, ms };
    let faults = [
        sleep(50.0),
        Fault::None,
        Fault::Random(1.0),
        sleep(10.0),
        Fault::Slow { needs: 0.25 },
        Fault::Signal { timeout_ms: 1000.0 },
    ];
    let (conclusion, status) = World::new(&faults, 0).hunt(60);
    assert_eq!(
        conclusion.findings.iter().map(|finding| finding.test.clone()).collect::<Vec<_>>(),
        [id(3), id(0), id(4)]
    );
    assert_eq!((status, &conclusion.fail_idle[0].0), (1, &id(2)));
    assert!(
        conclusion.findings[0].sentence.starts_with("`test 3` fails when `server` wakes "),
        "{}",
        conclusion.findings[0].sentence
    );
    assert_eq!(conclusion.findings[2].sentence, "`test 4` fails when it gets 20% of one core");
}

#[test]
fn a_failure_is_confirmed_in_its_own_file() {
    let mut faults = [Fault::None; 40];
    faults[7] = Fault::Sleep { point: 3, ms: 10.0 };
    let mut world = World::new(&faults, 0);
    assert_eq!(world.hunt(10).0.findings[0].test, id(7));
    assert!(world.files_run < 4 * faults.len(), "{}", world.files_run);
}

#[test]
fn a_failure_that_needs_other_files_is_confirmed_with_them() {
    for fault in [Fault::Dependent, Fault::SleepAfterFirst(20.0)] {
        let mut world = World::new(&[Fault::None, fault, Fault::None], 0);
        let (conclusion, _) = world.hunt(80);
        assert!(conclusion.fail_idle.is_empty() && conclusion.findings[0].without_delay.failures == 0);
        assert_eq!(Vec::from_iter(world.run(&conclusion.findings[0].profile).failures()), [&id(1)]);
    }
}

#[test]
fn finding_nothing_names_what_was_covered() {
    let (conclusion, status) = World::new(&[Fault::None], 0).hunt(200);
    assert!(
        status == 0 && conclusion.headline.starts_with("not reproduced in 199 attempts"),
        "{}",
        conclusion.headline
    );
    for kind in ["holds", "stalls", "a CPU quota", "CPU neighbours", "a slow disk", "memory pressure"] {
        assert!(conclusion.details[0].contains(kind), "{}", conclusion.details[0]);
    }
}

#[test]
fn shards_try_different_holds() {
    let [first, second] = [1, 2].map(|index| {
        let mut world = World::new(&[Fault::None], 0);
        world.hunt_shard(20, (index, 2));
        world.tried
    });
    assert!(first.len() > 8 && first.is_disjoint(&second));
}

#[test]
fn a_proof_leaves_out_the_other_files_only_if_the_failure_did_not_need_them() {
    let verdict = |before, after| {
        let (found, _) = World::new(&[Fault::None, before, Fault::None], 0).hunt(200);
        let mut world = World::new(&[Fault::None, after, Fault::None], 0);
        let baseline = world.baseline();
        let Ok((verdict, _)) = verify(&mut world, &found.findings[0].profile, &baseline, 0);
        (verdict, world.files_run < 3 * world.attempts as usize)
    };
    let signal = Fault::Signal { timeout_ms: 1000.0 };
    assert_eq!(verdict(Fault::Sleep { point: 5, ms: 20.0 }, signal), (Verdict::Fixed, true));
    assert_eq!(verdict(Fault::SleepAfterFirst(20.0), Fault::SleepAfterFirst(500.0)), (Verdict::NotFixed, false));
}

#[test]
fn a_wait_on_a_signal_is_a_fix() {
    assert_eq!(verdict_after(Fault::Signal { timeout_ms: 1000.0 }).0, Verdict::Fixed);
    assert_eq!(verdict_after(Fault::None).0, Verdict::Fixed);
}

#[test]
fn a_longer_sleep_only_hides_the_failure_even_past_the_bound() {
    for ms in [500.0, 2000.0] {
        let (verdict, headline) = verdict_after(Fault::Sleep { point: 5, ms });
        assert!(verdict == Verdict::NotFixed && headline.starts_with("only hidden"), "{headline}");
    }
}

#[test]
fn a_busy_machine_neither_passes_a_longer_sleep_nor_fails_a_signal() {
    let (found, _) = World::new(&[Fault::Sleep { point: 5, ms: 20.0 }], 0).hunt(200);
    let verdicts = |fix| {
        Vec::from_iter((0..300).map(|seed| {
            let mut world = World { noise_ms: 700.0, ..World::new(&[fix], seed) };
            let baseline = world.baseline();
            let Ok((verdict, _)) = verify(&mut world, &found.findings[0].profile, &baseline, 0);
            verdict
        }))
    };
    assert!(!verdicts(Fault::Sleep { point: 5, ms: 800.0 }).contains(&Verdict::Fixed));
    let signal = verdicts(Fault::Signal { timeout_ms: 1500.0 });
    assert!(!signal.contains(&Verdict::NotFixed));
    assert!(signal.iter().filter(|verdict| **verdict == Verdict::Fixed).count() > 270);
}

#[test]
fn an_unchanged_moved_or_skipped_test_and_a_short_timeout_are_no_fix() {
    for fix in [
        Fault::Sleep { point: 5, ms: 20.0 },
        Fault::Sleep { point: 8, ms: 20.0 },
        Fault::Skipped,
        Fault::Signal { timeout_ms: 300.0 },
    ] {
        assert_eq!(verdict_after(fix).0, Verdict::NotFixed);
    }
}
