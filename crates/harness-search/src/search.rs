//! The state of a hunt: each test is being explored, or is under investigation, or is settled.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use harness_core::points::Census;
use harness_core::profile::Profile;
use harness_core::record::{Limit, TestId};
use harness_core::stats::Tally;
use harness_core::study::Focus;
use harness_core::units::Bytes;

use crate::baseline::Baseline;
use crate::crowd::Crowding;
use crate::investigate::{Lead, investigate};
use crate::kinds::{Machine, Target, Usage};
use crate::observation::{Observation, TestObservation};
use crate::order::investigate_undelayed;
use crate::priors;
use crate::queue::{Queue, Shard};
use crate::recipe::Recipe;
use crate::replayer::{Cause, End, Investigation, Reply};
use crate::round::{Replay, Round, Scope, Try};
use crate::suite::Suite;

/// A test whose cause is confirmed but not dependable goes back to exploring this often.
const MOST_CONFIRMATIONS: u32 = 3;
/// Attempts that say nothing of a test, in a row, before its replay counts as a pass.
const MOST_VOID: u32 = 2;
/// A test that uses more of a core than this is computing.
const BUSY: f64 = 0.7;

/// When a hunt is finished, if time does not run out first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Depth {
    /// At the first dependable finding, which is not shrunk.
    FirstFinding,
    /// When every test has had its first round of delays.
    FirstRound,
    /// When every test that can race is settled.
    #[default]
    Exhaustive,
}

#[derive(Clone, Default)]
pub struct HuntConfig {
    /// With only the limits that this machine enforces.
    pub base: Profile,
    pub missing: Vec<Limit>,
    pub can_slow_services: bool,
    /// `None` is the whole search.
    pub shard: Option<Shard>,
    pub seed: u64,
    pub depth: Depth,
    pub crowding: Crowding,
    /// The part of the suite that the undelayed attempt ran.
    pub focus: Focus,
    /// The tests to hunt; `None` means all. The others only run beside them.
    pub selected: Option<BTreeSet<TestId>>,
}

#[derive(Default)]
pub(crate) enum State {
    #[default]
    Exploring,
    Investigating(Investigation),
    Settled,
}

#[derive(Default)]
pub(crate) struct Test {
    pub state: State,
    /// Attempts in which nothing at all was delayed.
    pub idle: Tally,
    /// Its failures under a delay that started an investigation, and the last such delay.
    pub leads: u32,
    pub suspect: Option<Recipe>,
    lead_was_warm: bool,
    pub cause: Option<Cause>,
    confirmations: u32,
    pub fails_after: Option<TestId>,
    /// It fails when it is repeated in a warm runner, and not in a fresh one.
    pub fails_warm: bool,
    /// Its holds found no room in the bound beside those of other tests.
    pub needs_own_attempts: bool,
    void: u32,
}

pub struct Search {
    pub(crate) config: HuntConfig,
    pub(crate) machine: Rc<Machine>,
    pub(crate) suite: Suite,
    pub(crate) tests: BTreeMap<TestId, Test>,
    /// Only for what has something to try. In a marked suite, `None` has the loads that act on all tests.
    pub(crate) queues: BTreeMap<Scope, Queue>,
    /// The tests under investigation, the oldest first.
    pub(crate) investigated: Vec<TestId>,
    pub(crate) untraced: Option<String>,
    pub(crate) too_slow_traced: BTreeSet<TestId>,
    pub(crate) undelayed_counts: bool,
    pub(crate) ran_no_test: bool,
    /// Delayed attempts that ran to their end, by kind of contention.
    pub(crate) delayed: BTreeMap<&'static str, u32>,
    pub(crate) spent_ms: f64,
    pub(crate) shrinking_ms: f64,
    pub(crate) can_repeat: bool,
    /// How many attempts may run at once, and whether the command has been seen to pass among them.
    pub(crate) crowd_size: usize,
    pub(crate) passes_isolated: bool,
    /// It left tests out, so the next should not.
    pub(crate) last_batch_was_partial: bool,
    comparisons: Rc<Cell<u32>>,
    random: fastrand::Rng,
}

impl Search {
    pub fn new(config: HuntConfig, baseline: Baseline) -> Self {
        let Baseline { first, failing, untraced, too_slow_traced } = baseline;
        let cpus = first.totals.cpu_usec.unwrap_or(0) as f64 / 1e3 / first.duration_ms.max(1.0);
        let machine = Machine {
            base: config.base.clone(),
            bound_ms: config.base.realism_bound().as_ms(),
            missing: config.missing.clone(),
            can_slow_services: config.can_slow_services,
            cores: (cpus as u32).clamp(1, config.base.cpu.cores.unwrap_or(u32::MAX)),
        };
        let mut search = Self {
            machine: Rc::new(machine),
            suite: Suite::new(&first, config.focus.clone()),
            tests: BTreeMap::new(),
            queues: BTreeMap::new(),
            investigated: Vec::new(),
            untraced,
            too_slow_traced,
            undelayed_counts: first.counts,
            ran_no_test: first.ran_no_test,
            delayed: BTreeMap::new(),
            spent_ms: first.duration_ms,
            shrinking_ms: 0.0,
            can_repeat: true,
            crowd_size: match config.crowding {
                Crowding::Isolated { .. } if first.uses_outside_server => 1,
                crowding => crowding.size(first.duration_ms, cpus),
            },
            passes_isolated: false,
            last_batch_was_partial: true,
            comparisons: Rc::default(),
            random: fastrand::Rng::with_seed(config.seed),
            config,
        };
        if first.counts && !first.ran_no_test {
            search.read_undelayed(&first, cpus, &failing);
        }
        search
    }

    /// Shards divide the files if there are enough, and otherwise each test's candidates.
    fn shard_of_candidates(&self) -> Shard {
        self.config.shard.filter(|(_, count)| self.suite.files.len() < *count as usize).unwrap_or((1, 1))
    }

    fn read_undelayed(&mut self, first: &Observation, cpus: f64, failing: &BTreeMap<TestId, Tally>) {
        let (index, count) = self.config.shard.filter(|_| self.shard_of_candidates() == (1, 1)).unwrap_or((1, 1));
        let mut files: Vec<_> = self.suite.files.iter().collect();
        // By a measure that is the same on every machine.
        files.sort_by_key(|(_, file)| std::cmp::Reverse(file.tests.len()));
        let ours = BTreeSet::from_iter(
            files.iter().skip(index as usize - 1).step_by(count as usize).map(|(name, _)| (*name).clone()),
        );
        let is_hunted =
            |test: &TestId| self.is_selected(test) && (ours.contains(&test.file) || !self.suite.knows(test));
        let hunted: Vec<&TestId> = first
            .tests
            .iter()
            .filter(|(test, it)| it.failed.is_some() && is_hunted(test))
            .map(|(test, _)| test)
            .collect();
        for test in hunted {
            let idle = failing.get(test).copied().unwrap_or(Tally { failures: 0, attempts: 1 });
            self.tests.insert(test.clone(), Test { idle, ..Test::default() });
            if idle.passes() == 0 {
                let (own_file, earlier) = (self.suite.own_file(test), self.suite.before_in_suite(test).to_vec());
                self.begin(
                    test,
                    Investigation::start(|replayer| investigate_undelayed(replayer, idle, own_file, earlier)),
                );
            }
        }

        let censuses = first.census.iter().filter(|census| census.repeat == 0);
        let censuses = censuses
            .filter_map(|census| Some((census.test.as_ref().filter(|test| self.tests.contains_key(test))?, census)));
        let targets = censuses.map(|(test, census)| {
            let is_untraced = self.too_slow_traced.contains(test);
            let is_busy = first.cpus_during(&first.tests[test]).unwrap_or(cpus) > BUSY;
            let census = if is_untraced { Census { threads: Vec::new(), ..census.clone() } } else { census.clone() };
            Target {
                census,
                usage: Usage { is_busy, is_untraced, ..Usage::default() },
                machine: self.machine.clone(),
                overhead_ms: 0.0,
            }
        });
        let mut targets: Vec<Target> = targets.collect();
        let mut racing: HashMap<String, f64> = HashMap::new();
        let file_of = |target: &Target| target.census.test.as_ref().map(|test| test.file.clone()).unwrap_or_default();
        targets
            .iter()
            .filter(|target| target.can_race())
            .for_each(|target| *racing.entry(file_of(target)).or_default() += 1.0);
        targets
            .iter_mut()
            .for_each(|it| it.overhead_ms = self.suite.overhead_ms / racing.get(&file_of(it)).unwrap_or(&1.0));

        let whole = first.census_of(&TestId::whole_command()).filter(|census| census.test.is_none());
        let usage = Usage {
            is_busy: cpus > BUSY && !self.suite.is_marked(),
            writes_to_disk: first.totals.disk_write_bytes > Some(1 << 20),
            memory_peak: first.totals.memory_peak_bytes.map(Bytes),
            suite_is_marked: Some(first.marked),
            is_untraced: self.untraced.is_some(),
        };
        let census = whole.cloned().unwrap_or(Census { duration_ms: first.duration_ms, ..Census::default() });
        targets.push(Target { census, usage, machine: self.machine.clone(), overhead_ms: 0.0 });
        for target in targets {
            let is_whole = target.census.test.is_none() && self.suite.is_marked();
            let shard = self.config.shard.filter(|_| is_whole).unwrap_or(self.shard_of_candidates());
            let queue = Queue::new(target, self.random.u64(..), shard);
            if queue.best(|_| true).is_some() {
                self.queues.insert(queue.target.census.test.clone(), queue);
            }
        }
        self.last_batch_was_partial = self.suite.files.values().any(|file| file.tests.len() > 1);
    }

    fn is_selected(&self, test: &TestId) -> bool {
        self.config.selected.as_ref().is_none_or(|selected| selected.contains(test))
    }

    /// That of the test itself, or of the whole command if it marks no tests.
    pub(crate) fn queue_of(&self, test: &TestId) -> Option<&Queue> {
        self.queues.get(&self.suite.is_marked().then(|| test.clone()))
    }

    pub(crate) fn is_shrinking(&self, test: &TestId) -> bool {
        self.tests[test]
            .cause
            .as_ref()
            .is_some_and(|cause| cause.failing.is_some() && cause.passing.is_some() && cause.is_dependable())
    }

    pub fn is_finished(&self) -> bool {
        let is_settled = |test: &Test| matches!(test.state, State::Settled);
        let is_answered = |test: &Test| is_settled(test) && test.cause.is_some();
        (self.config.depth == Depth::FirstFinding && self.tests.values().any(is_answered))
            || self.tests.values().all(is_settled)
    }

    fn begin(&mut self, test: &TestId, investigation: Investigation) {
        self.tests.entry(test.clone()).or_default().state = State::Investigating(investigation);
        self.investigated.push(test.clone());
    }

    /// Takes in an attempt. Unless it ran `alone`, it can only give leads. Returns whether the findings have changed.
    pub(crate) fn observe_round(&mut self, round: Round, seen: &Observation, alone: bool) -> bool {
        self.spent_ms += seen.duration_ms;
        if !round.replays.is_empty() && round.replays.iter().all(|replay| self.is_shrinking(&replay.test)) {
            self.shrinking_ms += seen.duration_ms;
        }
        if seen.counts && !(round.recipe.loads.is_empty() && seen.holds.is_empty()) {
            round.recipe.kinds().into_iter().for_each(|kind| *self.delayed.entry(kind).or_default() += 1);
        }
        if round.recipe.is_empty() && alone && seen.counts {
            // A test may fail just because the others were left out, so that does not count against it.
            let is_whole = round.trial.focus == self.config.focus;
            for (id, result) in &seen.tests {
                if let Some((test, failed)) =
                    self.tests.get_mut(id).zip(result.failed.filter(|failed| is_whole || !failed))
                {
                    test.idle.add(failed);
                }
            }
        }
        if round.trial.focus.repeats > 0 && !seen.census.is_empty() && seen.census.iter().all(|run| run.repeat == 0) {
            self.can_repeat &= seen.tests.values().any(|test| test.hung);
        }
        let failures: Vec<&TestId> =
            seen.failures().filter(|test| round.replays.iter().all(|it| it.test != **test)).collect();
        // A failure that comes after its run's end mark, or in a hook, cannot be put down to one of the repeats.
        let is_placed = |test: &&TestId| {
            seen.tests[*test].hung || seen.census.iter().any(|run| run.failed && run.test.as_ref() == Some(*test))
        };
        if round.trial.focus.repeats > 0 && round.replays.is_empty() && !failures.iter().all(is_placed) {
            for test in round.tries.iter().flat_map(|it| &it.scope) {
                self.tests.entry(test.clone()).or_default().fails_warm = true;
            }
            self.put_back(round);
            return false;
        }
        for test in failures.into_iter().filter(|_| round.trial.focus.repeats == 0 || round.replays.is_empty()) {
            self.suspect(test, &round, seen, alone);
        }
        let mut news = false;
        for replay in round.replays.iter().filter(|_| alone && seen.counts) {
            news |= self.reply(replay, &round, seen);
        }
        self.return_tries(round, seen);
        news
    }

    fn return_tries(&mut self, round: Round, seen: &Observation) {
        let runs = HashMap::<_, _>::from_iter(seen.census.iter().map(|census| ((&census.test, census.repeat), census)));
        let failed_at = |scope: &Scope| {
            (0..=round.trial.focus.repeats).find(|repeat| runs.get(&(scope, *repeat)).is_some_and(|run| run.failed))
        };
        for Try { scope, entry, repeat, mut holds } in round.tries {
            let Some(queue) = self.queues.get_mut(&scope) else { continue };
            let is_delivered = holds.is_empty() || holds.any(|index| seen.holds.contains_key(&index));
            // What follows a failure in a warm runner says nothing.
            let is_spoilt = failed_at(&scope).is_some_and(|failed| failed < repeat);
            let is_cut_off = !runs.contains_key(&(&scope, repeat)) && (repeat > 0 || !seen.passed);
            match () {
                _ if !seen.counts || is_spoilt => queue.put_back(entry),
                _ if is_delivered => queue.tried(entry),
                _ if is_cut_off && repeat > 0 => queue.put_back(entry),
                _ => queue.missed(entry),
            }
        }
    }

    /// The holds that may have broken this test: its own, or else those of the test before it, whose leftovers it
    /// meets, or else those of its file, or else any.
    fn holds_behind(&self, test: &TestId, round: &Round, seen: &Observation, repeat: u32) -> Vec<usize> {
        let among = |is_chosen: &dyn Fn(&Scope) -> bool| -> Vec<usize> {
            let holds = &round.recipe.holds;
            seen.holds
                .keys()
                .copied()
                .filter(|index| holds[*index].repeat == repeat && is_chosen(&holds[*index].test))
                .collect()
        };
        let before = self.suite.before_in_file(test).last();
        let own = among(&|scope| scope.as_ref().is_none_or(|other| other == test));
        let previous = among(&|scope| scope.is_some() && scope.as_ref() == before);
        let in_file = among(&|scope| scope.as_ref().is_some_and(|other| other.file == test.file));
        let choices =
            if round.trial.focus.repeats > 0 { vec![own] } else { vec![own, previous, in_file, among(&|_| true)] };
        choices.into_iter().find(|holds| !holds.is_empty()).unwrap_or_default()
    }

    fn suspect(&mut self, id: &TestId, round: &Round, seen: &Observation, alone: bool) {
        let is_hunted = self
            .tests
            .get(id)
            .map_or(self.is_selected(id) && !self.suite.knows(id), |test| matches!(test.state, State::Exploring));
        if !is_hunted || round.recipe.is_empty() {
            return;
        }
        let runs = || seen.census.iter().filter(|census| census.test.as_ref() == Some(id));
        let is_warm = round.trial.focus.repeats > 0;
        // A run that hung or crashed has no mark of failure, and is the last.
        let failed_run = runs().find(|census| census.failed).or(runs().next_back()).filter(|_| is_warm);
        let repeat = failed_run.map_or(0, |census| census.repeat);
        let indices = self.holds_behind(id, round, seen, repeat);
        let holds =
            indices.iter().map(|index| harness_core::points::Hold { repeat: 0, ..round.recipe.holds[*index].clone() });
        let mut recipe = Recipe { loads: round.recipe.loads.clone(), holds: holds.collect() };
        if recipe.is_empty() {
            self.tests.entry(id.clone()).or_default().fails_warm |= is_warm;
            return;
        }
        if self.suite.knows(id) {
            recipe = recipe.aimed_at(id);
        }
        let others =
            BTreeSet::from_iter(recipe.holds.iter().filter_map(|hold| hold.test.clone()).filter(|other| other != id));
        let mut run = seen.run_of(id, others.first().unwrap_or(id), indices.into_iter());
        run.census = failed_run.cloned().unwrap_or(run.census);
        let test_ms = self.queue_of(id).map_or(0.0, |queue| queue.target.census.duration_ms);
        let narrowest = self.suite.narrowest(id, test_ms, others.into_iter().collect());
        let faithful = self.suite.own_file(id).max(narrowest.clone());
        // Only some of its file's tests ran in a warm runner, unless it has no others.
        let extent = if self.suite.before_in_file(id).is_empty() || !self.suite.knows(id) {
            round.extent.clone().max(faithful.clone())
        } else {
            round.extent.clone()
        };
        let test = self.tests.entry(id.clone()).or_default();
        (test.leads, test.suspect, test.lead_was_warm) = (test.leads + 1, Some(recipe.clone()), repeat > 0);
        let is_self_contained =
            recipe.loads.is_empty() && recipe.holds.iter().all(|hold| hold.test.as_ref() == Some(id));
        let can_repeat = self.can_repeat && !test.fails_warm && is_self_contained && !run.hung;
        let lead = Lead {
            // Many suspects do better to share their attempts.
            can_crowd: self.crowd_size >= 3 && recipe.loads.is_empty() && self.investigated.len() < 2,
            overhead_ms: can_repeat.then_some(self.suite.overhead_ms),
            recipe,
            run,
            extent,
            is_doubtful: repeat > 0 || !alone || test.idle.failures > 0,
            narrowest,
            faithful,
            attempt_ms: self.suite.overhead_ms + test_ms,
            patience: test.leads.div_ceil(2),
            first: self.config.depth == Depth::FirstFinding,
            bound_ms: self.machine.bound_ms,
            seed: self.random.u64(..),
            comparisons: self.comparisons.clone(),
        };
        self.begin(id, Investigation::start(|replayer| investigate(replayer, lead)));
    }

    /// Returns whether the findings have changed.
    fn reply(&mut self, replay: &Replay, round: &Round, seen: &Observation) -> bool {
        let Replay { test: id, request, holds } = replay;
        let Some(test) = self.tests.get_mut(id) else { return false };
        let is_delivered = holds.is_empty() || holds.clone().any(|index| seen.holds.contains_key(&index));
        // A test that was left out did not pass.
        let ran = seen.tests.get(id).map(|TestObservation { failed, .. }| *failed);
        let failed = if self.suite.knows(id) { ran.flatten() } else { seen.failed(id) };
        if round.replays.len() > 1 && !(is_delivered && failed.is_some()) {
            test.needs_own_attempts = true;
            return false;
        }
        test.void = if failed.is_some() { 0 } else { test.void + 1 };
        if (1..MOST_VOID).contains(&test.void) {
            return false;
        }
        let scope = request.recipe.holds.first().and_then(|hold| hold.test.as_ref()).unwrap_or(id);
        let run = seen.run_of(id, scope, holds.clone());
        let runs = seen.census.iter().filter(|census| census.test.as_ref() == Some(id)).zip(&request.series);
        let was_held =
            |repeat| holds.clone().any(|at| round.recipe.holds[at].repeat == repeat && seen.holds.contains_key(&at));
        let series = runs.map(|(run, is_replay)| run.failed && (!is_replay || was_held(run.repeat))).collect();
        let failed = is_delivered && failed == Some(true);
        self.pass_on(id, Reply { failed, series, attempt_ms: seen.duration_ms, run })
    }

    /// Hands a reply to the test's investigation. Returns whether the findings have changed.
    pub(crate) fn pass_on(&mut self, id: &TestId, reply: Reply) -> bool {
        let Some(test) = self.tests.get_mut(id) else { return false };
        let State::Investigating(investigation) = &mut test.state else { return false };
        let end = investigation.reply(reply);

        // A later investigation replaces an earlier cause only by a better one.
        let is_better = |new: &Cause| {
            test.cause.as_ref().is_none_or(|old| old.recipe == new.recipe || new.with.rate() >= old.with.rate())
        };
        let news = investigation.news().filter(is_better);
        let has_changed = news.is_some();
        test.cause = news.or(test.cause.take());
        if let Some(end) = end {
            self.finish(id, end);
        }
        has_changed
    }

    fn finish(&mut self, id: &TestId, end: End) {
        self.investigated.retain(|other| other != id);
        let scope = self.suite.is_marked().then(|| id.clone());
        let Some(test) = self.tests.get_mut(id) else { return };
        test.confirmations += u32::from(end == End::Confirmed);
        let is_dependable = test.cause.as_ref().is_some_and(Cause::is_dependable);
        let mut rate_of_suspect = None;
        test.state = match end {
            End::Confirmed if is_dependable || test.confirmations >= MOST_CONFIRMATIONS => State::Settled,
            End::Confirmed => {
                rate_of_suspect = test.cause.as_ref().map(|cause| cause.with.rate());
                State::Exploring
            }
            End::Unconfirmed(with) => {
                rate_of_suspect = Some(with.rate());
                // The failure may have come from the repeating itself, and then it was none under a delay.
                test.fails_warm |= test.lead_was_warm && with.failures == 0;
                test.leads -= u32::from(test.lead_was_warm && with.failures == 0);
                State::Exploring
            }
            End::SometimesFails => State::Exploring,
            End::AlwaysFails => State::Settled,
            End::FailsAfter(other) => {
                test.fails_after = Some(other);
                State::Settled
            }
        };
        if let (Some(rate), Some(suspect), Some(queue)) = (rate_of_suspect, &test.suspect, self.queues.get_mut(&scope))
        {
            queue.vary(suspect, priors::BROAD * (rate + 0.2) / f64::from(test.leads.max(1)));
        }
    }
}
