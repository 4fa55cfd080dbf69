//! The hunt: every test explores, or is under investigation, or is settled, and each attempt serves as many as it can.

use std::collections::{BTreeMap, HashMap};

use harness_core::points::Hold;
use harness_core::profile::Profile;
use harness_core::record::{Limit, TestId};
use harness_core::stats::Tally;

use crate::baseline::Baseline;
use crate::errand::{Answer, Errand, Proof, Request};
use crate::explore::{Explorer, Shard};
use crate::investigate::{Case, End, investigate, is_dependable};
use crate::loads::Schedule;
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
    errand: Option<Errand<End>>,
    served_in: u32,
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
    schedule: Schedule,
    marked: bool,
    quick: bool,
    rounds: u32,
    /// Rounds in a row that only replayed.
    replayed: u32,
}

impl Search {
    pub fn new(ground: Ground, baseline: Baseline) -> Self {
        let first = &baseline.attempts[0];
        let in_order: Vec<&TestId> = first.census.iter().filter_map(|census| census.test.as_ref()).collect();
        let siblings = in_order.windows(2).filter(|pair| pair[0].file == pair[1].file);
        let mut search = Self {
            schedule: Schedule::new(&ground, first, baseline.untraced.is_none()),
            before: siblings.map(|pair| (pair[1].clone(), pair[0].clone())).collect(),
            marked: !in_order.is_empty(),
            quick: first.duration_ms < QUICK_MS,
            untraced: baseline.untraced,
            ground,
            tests: BTreeMap::new(),
            explorers: BTreeMap::new(),
            delayed: 0,
            covered: BTreeMap::new(),
            rounds: 0,
            replayed: 0,
        };
        for seen in &baseline.attempts {
            search.observe(&Round::default(), seen, true);
        }
        search
    }

    fn bound_ms(&self) -> f64 {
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
    fn reach(&self, test: &TestId) -> Vec<Scope> {
        match self.marked {
            true => [Some(test), self.before.get(test)].into_iter().flatten().cloned().map(Some).collect(),
            false => vec![None],
        }
    }

    /// The next attempt to make; `None` if there is nothing to try.
    pub fn next_round(&mut self) -> Option<Round> {
        self.rounds += 1;
        let asking = self.tests.iter().filter_map(|(id, test)| Some((test, id, test.errand.as_ref()?.request()?)));
        // Those with no proof yet first, then those who have waited longest.
        let mut asking: Vec<_> = asking
            .map(|(test, id, request)| ((test.served_in + 4 * u32::from(test.proof.is_some()), id.clone()), request))
            .collect();
        asking.sort_by(|a, b| a.0.cmp(&b.0));
        let loads_of = |request: &Request| if request.control { Vec::new() } else { request.recipe.loads.clone() };

        // The loads that the most tests have waited longest for.
        let demand = |request: &Request| -> u32 {
            let alike = asking.iter().filter(|(_, other)| loads_of(other) == loads_of(request));
            alike.map(|((served_in, _), _)| self.rounds.saturating_sub(*served_in).max(1)).sum()
        };
        // Among many tests, replays must not crowd out the loads that have not had their turn.
        let exploring = self.tests.values().filter(|test| test.errand.is_none() && !test.is_settled()).count();
        let (mut round, with_holds) = match asking
            .iter()
            .rev()
            .max_by_key(|(_, request)| demand(request))
            .filter(|_| exploring < 3 || self.replayed < 8)
        {
            Some((_, request)) => {
                self.replayed += 1;
                let loads = loads_of(request);
                let with_holds = self.untraced.is_none()
                    && loads.iter().all(|load| matches!(load, Load::Base(_)) && !load.spends_bound());
                (Round::under(loads), with_holds)
            }
            None => {
                self.replayed = 0;
                let choice =
                    self.schedule.next(self.explorers.values().any(|explorer| !explorer.threads.is_empty()))?;
                let mut round = Round::under(choice.loads);
                round.arm = Some(choice.arm);
                (round, choice.with_holds)
            }
        };

        for ((_, id), request) in asking {
            let held = request.recipe.holds.iter().map(|hold| hold.test.clone());
            let quiet: Vec<Scope> = held.chain(self.reach(&id)).collect();
            let holds = if request.control { &[][..] } else { &request.recipe.holds };
            if loads_of(&request) == round.recipe.loads && round.admit(holds, &quiet, &self.explorers, self.bound_ms())
            {
                round.traced |= !request.recipe.holds.is_empty();
                self.tests.entry(id.clone()).or_default().served_in = self.rounds;
                round.serves.push(id);
            }
        }
        round.first_try = round.recipe.holds.len();
        if with_holds {
            self.add_tries(&mut round);
        }
        round.traced |= !round.recipe.holds.is_empty();
        Some(round)
    }

    fn add_tries(&mut self, round: &mut Round) {
        let is_open = |scope: &Scope| {
            scope
                .as_ref()
                .and_then(|id| self.tests.get(id))
                .is_none_or(|test| test.errand.is_none() && !test.is_settled())
        };
        let open = self.explorers.iter().filter(|(scope, _)| is_open(scope));
        let mut proposals: Vec<(f64, Hold)> = open.filter_map(|(_, explorer)| explorer.propose()).collect();
        proposals.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, hold) in proposals {
            if round.admit(std::slice::from_ref(&hold), &[], &self.explorers, self.bound_ms()) {
                self.explorers.entry(hold.test.clone()).and_modify(|explorer| explorer.tried(&hold));
            }
        }
    }

    /// Takes in an attempt. Unless it ran `alone`, it can raise a suspicion and nothing more.
    /// Returns whether what has been found has changed.
    pub fn observe(&mut self, round: &Round, seen: &Seen, alone: bool) -> bool {
        round.arm.into_iter().for_each(|arm| {
            self.schedule.charge(arm, seen.duration_ms - seen.stalled_ms - seen.held_ms.values().sum::<f64>())
        });
        let delivered: Vec<&Hold> = seen.held_ms.keys().filter_map(|index| round.recipe.holds.get(*index)).collect();
        if seen.counts && !(round.recipe.loads.is_empty() && delivered.is_empty()) {
            self.delayed += 1;
            round.recipe.kinds().into_iter().for_each(|kind| *self.covered.entry(kind).or_default() += 1);
        }
        self.learn_points(round, seen);

        let held: HashMap<&Scope, &Hold> = delivered.iter().map(|hold| (&hold.test, *hold)).collect();
        let mut news = false;
        for id in &round.serves {
            news |= self.answer(id, seen, alone);
        }
        for (id, result) in seen.tests.iter().filter(|(id, _)| seen.counts && !round.serves.contains(id)) {
            let Some(failed) = result.failed else { continue };
            let near: Vec<Hold> =
                self.reach(id).iter().filter_map(|scope| held.get(scope)).map(|hold| (*hold).clone()).collect();
            let test = self.tests.entry(id.clone()).or_default();
            if round.recipe.loads.is_empty() && (delivered.is_empty() || (near.is_empty() && !failed)) {
                if alone {
                    test.idle.add(failed);
                }
            } else if failed && test.errand.is_none() && !test.is_settled() {
                // With no hold near it, any of them may have reached it.
                let holds = if near.is_empty() { delivered.iter().map(|hold| (*hold).clone()).collect() } else { near };
                self.suspect(id, Recipe { loads: round.recipe.loads.clone(), holds }, seen.marked);
            }
        }
        news
    }

    fn learn_points(&mut self, round: &Round, seen: &Seen) {
        if !seen.counts || !round.recipe.loads.iter().all(|load| matches!(load, Load::Base(_))) {
            return;
        }
        let holds: HashMap<&Scope, usize> =
            round.recipe.holds.iter().enumerate().map(|(index, hold)| (&hold.test, index)).collect();
        let (bound_ms, Ground { seed, shard, .. }) = (self.bound_ms(), &self.ground);
        for census in seen.census.iter().filter(|census| census.test.is_some() == self.marked) {
            match (self.explorers.get_mut(&census.test), holds.get(&census.test)) {
                (None, _) => {
                    drop(self.explorers.insert(census.test.clone(), Explorer::new(census, bound_ms, *seed, *shard)))
                }
                (Some(explorer), None) => explorer.recount(census),
                (Some(explorer), Some(index)) if *index >= round.first_try => {
                    let held_ms = seen.held_ms.get(index).copied().unwrap_or(0.0);
                    explorer.survived(&round.recipe.holds[*index], held_ms, census.duration_ms.into());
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
        let (quick, first, seed) = (self.quick, self.ground.first, self.ground.seed.wrapping_add(self.rounds.into()));
        let test = self.tests.entry(id.clone()).or_default();
        let case = Case { suspect, idle: test.idle, bound_ms, quick, first, seed };
        (test.unconfirmed, test.served_in) = (test.unconfirmed + 1, self.rounds);
        test.errand.insert(Errand::new(|oracle| investigate(oracle, case))).advance(None);
    }

    fn answer(&mut self, id: &TestId, seen: &Seen, alone: bool) -> bool {
        let Some(test) = self.tests.get_mut(id).filter(|_| alone) else { return false };
        let Some((errand, request)) =
            test.errand.as_mut().and_then(|errand| errand.request().map(|request| (errand, request)))
        else {
            return false;
        };
        let failed = seen.failed(id);
        test.void = if failed.is_some() { 0 } else { test.void + u32::from(seen.counts) };
        let Some(failed) = failed.or((test.void >= MOST_VOID).then_some(false)) else { return false };
        if request.control {
            test.idle.add(failed);
        }
        let points = request.recipe.holds.first().and_then(|hold| {
            let threads = &seen.census_of(hold.test.as_ref())?.threads;
            threads.iter().find(|thread| thread.process == hold.process && thread.thread == hold.thread).cloned()
        });
        let end = errand.advance(Some(Answer { failed, points }));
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
