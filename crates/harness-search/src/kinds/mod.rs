//! The kinds of delay. Each proposes candidates from a test's undelayed run, and words the ones that are its own.
//! Applying a candidate, making it milder and costing it are the same for all; see [`Recipe`] and [`Target::cost_ms`].
//!
//! To add a kind, write one file here and name it in [`KINDS`].

mod clocks;
mod connections;
mod contention;
mod files;
mod near_misses;
mod places;
mod servers;
mod threads;

use harness_core::points::{ANY, Census, Hold, OWN, Point, PointKind, Relation, ThreadPoints};
use harness_core::source::Lateness;
use harness_core::units::{Span, short_ms};

pub use contention::{Machine, Usage};
pub use near_misses::near_misses;
pub use places::random_recipe;

use crate::load::Load;
use crate::priors;
use crate::recipe::{Recipe, span};

trait DelayKind {
    fn propose(&self, target: &Target) -> Vec<Candidate>;

    /// Completes "it fails when", if the hold is of this kind.
    fn describe(&self, _held: &Held) -> Option<String> {
        None
    }
}

/// The first to describe a hold is heard, so the general ones come last.
const KINDS: [&dyn DelayKind; 8] = [
    &near_misses::NearMisses,
    &servers::Servers,
    &connections::Connections,
    &files::Files,
    &clocks::Clocks,
    &places::SinglePlaces,
    &threads::Threads,
    &contention::Contention,
];

#[derive(Clone, Debug)]
pub struct Candidate {
    pub recipe: Recipe,
    /// See [`priors`].
    pub chance: f64,
}

impl Candidate {
    fn new(recipe: impl Into<Recipe>, chance: f64) -> Self {
        Self { recipe: recipe.into(), chance }
    }
}

/// A test, or the command as a whole, as it ran with no delay.
#[derive(Clone)]
pub struct Target {
    pub census: Census,
    pub usage: Usage,
    pub machine: std::rc::Rc<Machine>,
    /// This test's share of what an attempt costs before any test runs.
    pub overhead_ms: f64,
}

/// A hold with what is known of its delivery.
struct Held<'a> {
    hold: &'a Hold,
    /// Its delay, as in `48 ms`.
    late: String,
    /// Who is held, as in `the test's own thread`.
    who: String,
    first: Option<&'a Lateness>,
    is_single: bool,
}

/// A shorter sleep is a hand-over between threads, not a wait.
const REAL_WAIT_MS: f32 = 0.8;
const PASSES_IN_CENSUS: u32 = 3;
/// Less than this is lost in the time that waking a thread takes.
const SHORTEST_HOLD_MS: f64 = 2.0;

pub fn is_sleep(point: &Point) -> bool {
    point.kind == PointKind::Timer && point.waited_ms >= REAL_WAIT_MS
}

impl Target {
    pub fn propose(&self) -> Vec<Candidate> {
        let mut all: Vec<Candidate> = KINDS.iter().flat_map(|kind| kind.propose(self)).collect();
        // A time limit in the test may be far longer than the test itself.
        let longest = |candidate: &Candidate| {
            let factor = self.machine.bound_ms / self.cost_ms(&candidate.recipe);
            let delay = candidate.recipe.delay().filter(|_| factor >= 1.5 && candidate.recipe.loads.is_empty())?;
            Some(Candidate::new(
                candidate.recipe.with_delay(span((delay.as_ms() * factor).floor())),
                candidate.chance * priors::LONGEST,
            ))
        };
        all.extend(Vec::from_iter(all.iter().filter_map(longest)));
        all
    }

    /// The delay that a recipe's holds are expected to add.
    pub fn cost_ms(&self, recipe: &Recipe) -> f64 {
        let cost = |hold: &Hold| {
            let count = self.census.held_by(hold).len().max(1) as u32;
            // A census has only the first few passes of a source line, and there may be any number more.
            let is_cut_off = hold.source_place().is_some() && count >= PASSES_IN_CENSUS;
            let count = if is_cut_off { hold.to.map_or(4 * count, |to| to - hold.from + 1) } else { count };
            hold.delay.as_ms() * f64::from(count)
        };
        recipe.holds.iter().map(cost).sum::<f64>().min(self.machine.bound_ms)
    }

    /// No sleep in the test is longer than the test, so this is enough to lose any race against one. Where an attempt
    /// is dear anyway, more costs little.
    fn ample_ms(&self) -> f64 {
        (1.5 * self.census.duration_ms + 20.0).max(self.overhead_ms / 8.0).min(self.machine.bound_ms)
    }

    fn within_bound(&self, ms: f64) -> Span {
        span(ms.max(SHORTEST_HOLD_MS).min(self.machine.bound_ms))
    }

    fn hold_on(&self, process: &str, thread: &str) -> Hold {
        Hold::new(self.census.test.as_ref(), process, thread, span(self.ample_ms()))
    }

    fn hold_at(&self, thread: &ThreadPoints, point: &Point) -> Hold {
        self.census.hold_at(thread, point, span(self.ample_ms()))
    }

    /// Shares twice the ample delay among the points that the holds reach. `None` if they reach none.
    fn spread_over(&self, mut holds: Vec<Hold>) -> Option<Recipe> {
        holds.retain(|hold| !self.census.held_by(hold).is_empty());
        let count: usize = holds.iter().map(|hold| self.census.held_by(hold).len()).sum();
        let total_ms = (2.0 * self.ample_ms()).min(self.machine.bound_ms);
        holds.iter_mut().for_each(|hold| hold.delay = self.within_bound((total_ms / count as f64).floor()));
        (count > 0).then_some(Recipe { loads: Vec::new(), holds })
    }

    fn spread(&self, hold: Hold) -> Option<Hold> {
        self.spread_over(vec![hold])?.holds.pop()
    }

    /// Each thread that has points, with a factor for how likely it is to matter.
    pub fn weighed_threads(&self) -> Vec<(&ThreadPoints, f64)> {
        let does_work = |point: &Point| match point.kind {
            PointKind::Born => self.census.test.is_some(),
            PointKind::Wake | PointKind::Notify => !point.place.starts_with("futex"),
            PointKind::Call => !point.place.ends_with("eventfd"),
            _ => true,
        };
        // The workers of a pool, whether threads or processes, do the same, so the first stands for them.
        let habits = |thread: &'_ ThreadPoints| {
            let program = thread.process.split(" #").next().map(str::to_owned);
            // Which of a pool's threads gets which file operation is chance.
            let places =
                thread.points.iter().filter(|point| !point.is_file_operation()).map(|point| point.place.clone());
            let places = std::collections::BTreeSet::from_iter(places);
            (program, thread.relation, places)
        };
        // A test that does nothing but sleep at its own lines has no rival in sight.
        let mut all = self.census.threads.iter().flat_map(|thread| &thread.points);
        let only_sleeps = all.all(|point| point.kind == PointKind::Timer && point.is_source_line());
        let mut earlier = Vec::new();
        let weigh = |thread| {
            earlier.push(habits(thread));
            let alike = earlier.iter().filter(|other| Some(*other) == earlier.last()).count();
            let is_involved = (thread.relation == Relation::Own && !only_sleeps)
                || (thread.relation == Relation::Family && thread.points.iter().any(does_work));
            (thread, if is_involved { 1.0 } else { priors::BYSTANDER } / alike as f64)
        };
        self.census.threads.iter().filter(|thread| !thread.points.is_empty()).map(weigh).collect()
    }

    /// A test with no thread, peer, timer or clock reading cannot lose a race.
    pub fn can_race(&self) -> bool {
        let is_concurrent = |point: &Point| match point.kind {
            PointKind::Timer | PointKind::Wake => point.waited_ms >= REAL_WAIT_MS,
            PointKind::Notify | PointKind::File | PointKind::Fsync | PointKind::Call => false,
            _ => true,
        };
        let matters = |(thread, weight): &(&ThreadPoints, f64)| match thread.relation {
            Relation::Own => thread.points.iter().any(is_concurrent),
            _ => *weight > priors::BYSTANDER,
        };
        self.census.test.is_none() || self.weighed_threads().iter().any(matters)
    }
}

pub fn thread_name(hold: &Hold, census: &Census) -> String {
    let process = if hold.process == OWN { "the test's process".to_owned() } else { format!("`{}`", hold.process) };
    let thread = census.threads.iter().find(|thread| thread.process == hold.process && thread.thread == hold.thread);
    // Unless a thread is given a name, it has its program's.
    let is_given = |name: &&str| {
        !name.is_empty()
            && !hold.process.starts_with(name)
            && !["node", "python", "pytest"].iter().any(|it| name.starts_with(it))
    };
    match (hold.thread.as_str(), thread.map(|thread| thread.name.as_str()).filter(is_given)) {
        (ANY, _) if hold.process == ANY => "every thread".to_owned(),
        (OWN, _) => "the test's own thread".to_owned(),
        ("main", _) => process,
        (ANY | harness_core::points::OTHERS, _) => format!("a thread of {process}"),
        (_, Some(name)) if hold.process == OWN => format!("the thread `{name}`"),
        (_, Some(name)) => format!("the thread `{name}` of {process}"),
        (thread, None) => format!("{} of {process}", thread.replace("new ", "new thread ")),
    }
}

/// Completes "it fails when". `census` and `lateness` are those of a failing run.
pub fn describe(recipe: &Recipe, census: &Census, lateness: &[Lateness]) -> String {
    let clause = |hold: &Hold| {
        let first = lateness.iter().find(|late| hold.counts(late.kind, &late.place));
        let is_single = recipe.holds.len() == 1
            && (lateness.len() == 1 || hold.to == Some(hold.from) && hold.place.as_deref() != Some(ANY));
        let held = Held { hold, late: short_ms(hold.delay.as_ms()), who: thread_name(hold, census), first, is_single };
        KINDS.iter().find_map(|kind| kind.describe(&held))
    };
    let mut clauses: Vec<String> = recipe.holds.iter().filter_map(clause).collect();
    clauses.dedup();
    if clauses.len() > 2 {
        clauses = vec![format!("{}, and likewise at {} more places", clauses[0], clauses.len() - 1)];
    }
    clauses.extend(recipe.loads.iter().filter_map(Load::clause));
    clauses.join(" and ")
}
