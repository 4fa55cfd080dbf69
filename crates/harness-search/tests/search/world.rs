//! A made-up suite with one test in each file. Each test has a server that passes a few points.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::convert::Infallible;

use harness_core::points::{Census, Hold, Point, PointKind, Relation, ThreadPoints};
use harness_core::profile::Profile;
use harness_core::record::{Conclusion, TestId};
use harness_core::source::Lateness;
use harness_search::{Attempts, HuntConfig, HuntOutcome, Observation, Search, TestObservation, Trial, baseline};

pub const POINTS: u32 = 6;
const START_UP_MS: f64 = 500.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// It has no server, thread or timer.
    Solitary,
    /// It sleeps this long while the server passes this point.
    Sleep {
        point: u32,
        ms: f64,
    },
    /// The same, and it also fails this often by itself.
    Unsteady {
        point: u32,
        ms: f64,
        rate: f64,
    },
    /// It waits for the server, for at most this long.
    Signal {
        timeout_ms: f64,
    },
    /// If the server is late, it sleeps this much more.
    SleepsAgain(f64),
    /// It sleeps, and checks nothing.
    Careless,
    /// It computes, and needs this share of a core.
    Slow {
        needs: f64,
    },
    /// It fails this often whatever happens.
    Random(f64),
    Skipped,
    /// It fails whenever the first file has run.
    PollutedByFirst,
    /// It sleeps this long while the server is late, and only after the first file has run.
    SleepAfterFirst(f64),
    /// It fails whenever it is traced.
    TooSlowTraced,
    /// It fails in isolation.
    NeedsOutsideServer,
}

pub struct World {
    faults: Vec<Fault>,
    random: RefCell<fastrand::Rng>,
    pub attempts: Cell<u32>,
    pub files_run: Cell<usize>,
    pub tried: RefCell<HashSet<Vec<Hold>>>,
    most_attempts: Cell<u32>,
}

pub fn id(index: usize) -> TestId {
    TestId { file: format!("file{index:03}"), name: format!("test {index}") }
}

fn census(index: usize, fault: Fault, own: Point) -> Census {
    let step = |at: u32| Point { kind: PointKind::Wake, place: format!("step {at}"), at_ms: at as f32, waited_ms: 1.0 };
    let thread = |process: &str, thread: &str, relation, points| ThreadPoints {
        process: process.into(),
        thread: thread.into(),
        name: String::new(),
        relation,
        points,
    };
    let duration_ms = f64::from(own.at_ms) + 1.0;
    let threads = match fault {
        Fault::Solitary | Fault::Slow { .. } => Vec::new(),
        _ => vec![
            thread("test", "test", Relation::Own, vec![own]),
            thread("server", "main", Relation::Family, (1..=POINTS).map(step).collect()),
        ],
    };
    Census { test: Some(id(index)), began_ms: 10_000.0 * index as f64, duration_ms, threads, ..Census::default() }
}

/// The test's own wait, which ends at this time.
fn wait(kind: PointKind, ms: f64) -> Point {
    Point { kind, place: "futex".into(), at_ms: ms as f32, waited_ms: ms as f32 }
}

impl World {
    pub fn new(faults: &[Fault], seed: u64) -> Self {
        let (attempts, files_run, tried) = Default::default();
        let random = RefCell::new(fastrand::Rng::with_seed(seed));
        Self { faults: faults.to_vec(), random, attempts, files_run, tried, most_attempts: Cell::new(u32::MAX) }
    }

    pub fn fails(&self, profile: &Profile) -> Vec<TestId> {
        self.run(&Trial { profile: profile.clone(), ..Trial::default() }).failures().cloned().collect()
    }

    fn run(&self, Trial { profile, focus, tracing, isolated }: &Trial) -> Observation {
        let runs = |index: usize| focus.files.is_empty() || focus.files.contains(&id(index).file);
        let mut seen = Observation { counts: true, marked: true, duration_ms: START_UP_MS, ..Observation::default() };
        seen.totals.cpu_usec = Some(0);
        for (index, fault) in self.faults.iter().copied().enumerate().filter(|(index, _)| runs(*index)) {
            let plan = census(index, fault, wait(PointKind::Timer, 10.0));
            let mut late_ms = [0.0; POINTS as usize + 1];
            for (at, hold) in
                profile.holds.iter().enumerate().filter(|(_, hold)| hold.test == plan.test && hold.repeat == 0)
            {
                for (thread, point) in plan.held_by(hold) {
                    let (own, length_ms) = (thread.relation == Relation::Own, hold.delay.as_ms());
                    late_ms[if own { 0 } else { point.at_ms as usize }] = length_ms;
                    let (kind, place, start_ms) =
                        (point.kind, point.place.clone(), plan.began_ms + f64::from(point.at_ms));
                    let lateness = Lateness {
                        pid: 1,
                        tid: 1,
                        own,
                        kind,
                        place,
                        touches: None,
                        start_ms,
                        length_ms,
                        stack: Vec::new(),
                    };
                    seen.holds.entry(at).or_default().push(lateness);
                }
            }
            let (server_ms, by_chance) =
                (late_ms[1..].iter().sum::<f64>(), |rate| self.random.borrow_mut().f64() < rate);
            let sleep = |ms: f64| wait(PointKind::Timer, 10.0 + ms);
            let (failed, own) = match fault {
                Fault::Solitary | Fault::Skipped | Fault::Careless => (false, sleep(20.0)),
                Fault::Sleep { point, ms } => (late_ms[point as usize] >= ms, sleep(ms)),
                Fault::Unsteady { point, ms, rate } => (late_ms[point as usize] >= ms || by_chance(rate), sleep(ms)),
                Fault::Signal { timeout_ms } if server_ms >= timeout_ms => (true, wait(PointKind::Timer, timeout_ms)),
                Fault::Signal { .. } => (false, wait(PointKind::Wake, 10.0 + server_ms)),
                Fault::SleepsAgain(ms) => (server_ms >= ms, sleep(if server_ms > 0.0 { ms } else { 20.0 })),
                Fault::Slow { needs } => (profile.cpu.quota.is_some_and(|quota| quota < needs), sleep(1500.0)),
                Fault::Random(rate) => (by_chance(rate), sleep(20.0)),
                Fault::NeedsOutsideServer => (*isolated, sleep(20.0)),
                Fault::PollutedByFirst => (runs(0), sleep(20.0)),
                Fault::SleepAfterFirst(ms) => (runs(0) && late_ms[1] >= ms, sleep(ms)),
                Fault::TooSlowTraced => (
                    tracing.as_ref().is_some_and(|it| it.tests.as_ref().is_none_or(|it| it.contains(&id(index)))),
                    sleep(20.0),
                ),
            };
            let census = Census { failed, ..census(index, fault, own) };
            let failed = (fault != Fault::Skipped).then_some(failed);
            seen.tests.insert(id(index), TestObservation { failed, ..TestObservation::default() });
            seen.duration_ms += census.duration_ms;
            if matches!(fault, Fault::Slow { .. }) {
                seen.totals.cpu_usec = Some(1e3 as u64 * (census.duration_ms + START_UP_MS) as u64);
            }
            seen.census.extend(tracing.is_some().then_some(census));
        }
        seen.passed = seen.failures().count() == 0;
        seen
    }

    pub fn hunt_with(&self, config: HuntConfig, most_attempts: u32) -> (Conclusion, HuntOutcome) {
        self.most_attempts.set(most_attempts);
        let Ok(baseline) = baseline(self, &config.base, config.focus.clone(), false);
        let mut search = Search::new(HuntConfig { seed: self.random.borrow_mut().u64(..), ..config }, baseline);
        while let Some(crowd) = (!search.is_finished() && !self.is_over()).then(|| search.next_crowd()).flatten() {
            let observations: Vec<_> =
                crowd.rounds.iter().flat_map(|round| self.make(&round.trial, "")).flatten().collect();
            search.observe(crowd, &observations);
        }
        search.conclusion(search.answers().into_iter().map(|answer| answer.finding).collect())
    }

    pub fn hunt(&self, most_attempts: u32) -> (Conclusion, HuntOutcome) {
        self.hunt_with(HuntConfig::default(), most_attempts)
    }
}

impl Attempts for World {
    type Error = Infallible;

    fn make(&self, trial: &Trial, _: &str) -> Result<Result<Observation, String>, Infallible> {
        let seen = self.run(trial);
        self.attempts.set(self.attempts.get() + 1);
        self.files_run.set(self.files_run.get() + seen.tests.len());
        let holds = trial.profile.holds.iter().filter(|hold| hold.repeat == 0).cloned().collect::<Vec<_>>();
        self.tried.borrow_mut().extend((!holds.is_empty()).then_some(holds));
        Ok(Ok(seen))
    }

    fn is_over(&self) -> bool {
        self.attempts.get() >= self.most_attempts.get()
    }
}
