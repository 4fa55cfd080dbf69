//! The hunt: every test explores, or is under investigation, or is settled, and each attempt serves as many as it can.

use std::collections::{BTreeMap, HashMap};

use harness_core::points::Hold;
use harness_core::profile::Profile;
use harness_core::record::{Limit, TestId};
use harness_core::stats::Tally;

use crate::baseline::Baseline;
use crate::errand::{Answer, Errand, Proof};
use crate::explore::{Explorer, Shard};
use crate::investigate::{Case, End, investigate, is_dependable};
use crate::loads::Schedule;
use crate::plan::Pace;
use crate::recipe::{Load, Recipe};
use crate::round::{Round, Scope};
use crate::seen::Seen;

/// Attempts shorter than this make stricter statistics cheap.
const QUICK_MS: f64 = 200.0;
/// A test whose cause is confirmed but not dependable goes back to exploring this often.
const MOST_PROOFS: u32 = 3;
/// Attempts that say nothing of a test, in a row, before its replay counts as a pass.
const MOST_VOID: u32 = 3;

/// What the hunt may use.
#[derive(Clone)]
pub struct Ground {
    /// With only the limits that this machine enforces.
    pub base: Profile,
    pub missing: Vec<Limit>,
    pub can_slow_services: bool,
    pub shard: Shard,
    pub seed: u64,
    /// Stop at the first confirmed failure.
    pub first: bool,
}

#[derive(Default)]
pub(crate) struct Test {
    /// Attempts in which nothing delayed it.
    pub idle: Tally,
    /// Failures under contention that did not lead to a proof.
    pub unconfirmed: u32,
    pub proof: Option<Proof>,
    pub proofs: u32,
    pub errand: Option<Errand<End>>,
    pub served_in: u32,
    void: u32,
}

impl Test {
    /// Failing this often by itself, it cannot show what a delay does.
    fn is_broken(&self) -> bool {
        self.idle.failures >= 2 && self.idle.rate() >= 0.25
    }

    fn is_settled(&self) -> bool {
        let proven = self.proof.as_ref().is_some_and(|proof| is_dependable(proof.with) || self.proofs >= MOST_PROOFS);
        self.errand.is_none() && (proven || self.is_broken())
    }

    pub fn is_exploring(&self) -> bool {
        self.errand.is_none() && !self.is_settled()
    }

    pub fn lead(&self) -> Option<Proof> {
        self.errand.as_ref().filter(|_| self.proof.is_none())?.lead()
    }

    pub fn is_under_investigation(&self) -> bool {
        self.errand.is_some()
    }
}

pub struct Search {
    pub(crate) ground: Ground,
    pub(crate) tests: BTreeMap<TestId, Test>,
    pub(crate) explorers: BTreeMap<Scope, Explorer>,
    pub(crate) untraced: Option<String>,
    /// Attempts that ran to their end, in all and by kind of contention.
    pub(crate) delayed: u32,
    pub(crate) covered: BTreeMap<&'static str, u32>,
    /// The test that runs just before, in the same file. What it leaves running can break the next.
    before: HashMap<TestId, TestId>,
    pub(crate) schedule: Schedule,
    pub(crate) pace: Pace,
    /// The tests are in several files, and their runner can leave some out.
    pub(crate) can_focus: bool,
    marked: bool,
    quick: bool,
}

impl Search {
    pub fn new(ground: Ground, baseline: Baseline) -> Self {
        let first = &baseline.attempts[0];
        let in_order: Vec<&TestId> = first.census.iter().filter_map(|census| census.test.as_ref()).collect();
        let siblings = in_order.windows(2).filter(|pair| pair[0].file == pair[1].file);
        let mut search = Self {
            schedule: Schedule::new(&ground, first, baseline.untraced.is_none()),
            before: siblings.map(|pair| (pair[1].clone(), pair[0].clone())).collect(),
            can_focus: in_order.windows(2).any(|pair| pair[0].file != pair[1].file),
            marked: !in_order.is_empty(),
            quick: first.duration_ms < QUICK_MS,
            untraced: baseline.untraced,
            ground,
            tests: BTreeMap::new(),
            explorers: BTreeMap::new(),
            delayed: 0,
            covered: BTreeMap::new(),
            pace: Pace::default(),
        };
        for seen in &baseline.attempts {
            search.observe(&Round::default(), seen, true);
        }
        let mut starts: Vec<f64> = search.explorers.values().map(|explorer| explorer.began_ms).collect();
        starts.sort_by(f64::total_cmp);
        let (before, bound_ms) = (|ms: f64| starts.partition_point(|start| *start <= ms), search.bound_ms());
        for explorer in search.explorers.values_mut() {
            explorer.crowd = before(explorer.began_ms + bound_ms) - before(explorer.began_ms - bound_ms);
        }
        search
    }

    pub(crate) fn bound_ms(&self) -> f64 {
        self.ground.base.realism_bound().as_ms()
    }

    pub fn is_finished(&self) -> bool {
        let found = self.tests.values().any(|test| test.proof.is_some());
        (self.ground.first && found) || self.tests.values().all(Test::is_settled)
    }

    /// Replays must run with no other attempt beside them.
    pub fn is_investigating(&self) -> bool {
        self.tests.values().any(Test::is_under_investigation)
    }

    /// The scopes whose holds can reach this test.
    pub(crate) fn reach(&self, test: &TestId) -> Vec<Scope> {
        match self.marked {
            true => [Some(test), self.before.get(test)].into_iter().flatten().cloned().map(Some).collect(),
            false => vec![None],
        }
    }

    /// Takes in an attempt. Unless it ran `alone`, it can raise a suspicion and nothing more.
    /// Returns whether what has been found has changed.
    pub fn observe(&mut self, round: &Round, seen: &Seen, alone: bool) -> bool {
        round.arm.into_iter().for_each(|arm| {
            self.schedule.charge(arm, seen.duration_ms - seen.stalled_ms - seen.held_ms.values().sum::<f64>())
        });
        self.pace.charge(round, seen.duration_ms);
        let delivered: Vec<&Hold> = seen.held_ms.keys().filter_map(|index| round.recipe.holds.get(*index)).collect();
        if seen.counts && !(round.recipe.loads.is_empty() && delivered.is_empty()) {
            self.delayed += 1;
            round.recipe.kinds().into_iter().for_each(|kind| *self.covered.entry(kind).or_default() += 1);
        }
        self.learn_points(round, seen);

        let mut held: HashMap<&Scope, Vec<Hold>> = HashMap::new();
        delivered.iter().for_each(|hold| held.entry(&hold.test).or_default().push((*hold).clone()));
        let mut news = false;
        for id in &round.serves {
            news |= self.answer(id, round, seen, alone);
        }
        let others = seen.tests.iter().filter(|(id, _)| seen.counts && round.runs(id) && !round.serves.contains(id));
        for (id, result) in others {
            let Some(failed) = result.failed else { continue };
            let near: Vec<Hold> =
                self.reach(id).iter().filter_map(|scope| held.get(scope)).flatten().cloned().collect();
            let test = self.tests.entry(id.clone()).or_default();
            if round.recipe.loads.is_empty() && (delivered.is_empty() || (near.is_empty() && !failed)) {
                if alone && !round.is_focused() {
                    test.idle.add(failed);
                }
            } else if failed && test.is_exploring() {
                // With no hold near it, those in its file may have reached it, or else any.
                let all = || delivered.iter().map(|hold| (*hold).clone());
                let in_file = all().filter(|hold| hold.test.as_ref().is_some_and(|other| other.file == id.file));
                let choices = [near, in_file.collect(), all().collect()];
                let holds = choices.into_iter().find(|holds| !holds.is_empty()).unwrap_or_default();
                self.suspect(id, Recipe { loads: round.recipe.loads.clone(), holds }, seen.marked);
            }
        }
        news
    }

    fn learn_points(&mut self, round: &Round, seen: &Seen) {
        if !seen.counts || !round.has_only_base_loads() {
            return;
        }
        let mut holds: HashMap<&Scope, Vec<usize>> = HashMap::new();
        round
            .recipe
            .holds
            .iter()
            .enumerate()
            .for_each(|(index, hold)| holds.entry(&hold.test).or_default().push(index));
        let (bound_ms, Ground { seed, shard, .. }) = (self.bound_ms(), &self.ground);
        for census in seen.census.iter().filter(|census| census.test.is_some() == self.marked) {
            match (self.explorers.get_mut(&census.test), holds.get(&census.test).map(Vec::as_slice)) {
                (None, _) => {
                    drop(self.explorers.insert(census.test.clone(), Explorer::new(census, bound_ms, *seed, *shard)))
                }
                (Some(explorer), None) if !round.is_focused() => explorer.recount(census),
                (Some(explorer), Some([index])) if *index >= round.first_try => {
                    let held_ms = seen.held_ms.get(index).copied().unwrap_or(0.0);
                    explorer.survived(&round.recipe.holds[*index], held_ms, census);
                }
                _ => {}
            }
        }
    }

    fn suspect(&mut self, id: &TestId, mut suspect: Recipe, marked: bool) {
        let (bound_ms, is_test) =
            (self.bound_ms(), self.explorers.contains_key(&Some(id.clone())) || self.untraced.is_some());
        let aim = (marked && is_test && *id != TestId::whole_command()).then(|| id.clone());
        for load in &mut suspect.loads {
            match (load, &aim) {
                (Load::Stalls { test, .. }, _) => test.clone_from(&aim),
                (Load::During(test), Some(aim)) => test.clone_from(aim),
                _ => {}
            }
        }
        let (quick, first, round) = (self.quick, self.ground.first, self.pace.rounds);
        let seed = self.ground.seed.wrapping_add(round.into());
        let test = self.tests.entry(id.clone()).or_default();
        let case = Case { suspect, idle: test.idle, bound_ms, quick, first, seed };
        (test.unconfirmed, test.served_in) = (test.unconfirmed + 1, round);
        test.errand.insert(Errand::new(|oracle| investigate(oracle, case))).advance(None);
    }

    fn answer(&mut self, id: &TestId, round: &Round, seen: &Seen, alone: bool) -> bool {
        let Some(test) = self.tests.get_mut(id).filter(|_| alone) else { return false };
        let Some((errand, request)) =
            test.errand.as_mut().and_then(|errand| errand.request().map(|request| (errand, request)))
        else {
            return false;
        };
        let (failed, focused) = (seen.failed(id), round.is_focused());
        if focused && seen.counts && seen.tests.get(id).is_none_or(|result| result.failed.is_none()) {
            errand.widen();
            return false;
        }
        test.void = if failed.is_some() { 0 } else { test.void + u32::from(seen.counts) };
        let Some(failed) = failed.or((test.void >= MOST_VOID).then_some(false)) else { return false };
        if request.control && !focused {
            test.idle.add(failed);
        }
        let points =
            request.recipe.holds.first().and_then(|hold| seen.census_of(hold.test.as_ref())?.thread_of(hold).cloned());
        let end = errand.advance(Some(Answer { failed, focused, points }));
        // A later investigation replaces an earlier proof only by a better one.
        let better = |proof: &Proof| {
            test.proofs == 0
                || test
                    .proof
                    .as_ref()
                    .is_none_or(|old| old.recipe == proof.recipe || proof.with.rate() >= old.with.rate())
        };
        let news = errand.news().filter(better);
        let changed = news.is_some();
        test.proof = news.or(test.proof.take());
        if let Some(end) = end {
            test.errand = None;
            test.proofs += u32::from(end == End::Proven);
            return (test.proofs == 0 && test.proof.take().is_some()) || changed;
        }
        changed
    }
}
