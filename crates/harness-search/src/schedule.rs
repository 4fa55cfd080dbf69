//! Decides what the next attempt is for. Confirming comes first, since that is what the user waits for. Then come the
//! candidates with the best chance of a failure for their time, and shrinking.

use std::collections::{BTreeMap, BTreeSet};

use harness_core::record::TestId;
use harness_core::study::Tracing;

use crate::queue::{Entry, Queue};
use crate::recipe::Recipe;
use crate::replayer::{Extent, Request};
use crate::round::{Packing, Replay, Round, Scope, Try};
use crate::search::{Depth, Search, State};
use crate::trial::Trial;

/// While tests wait for their first round, shrinking gets at most this share of the time.
const SHARE_OF_SHRINKING: f64 = 0.1;
/// An attempt takes on files, or repeats in a warm runner, until they take this many times its overhead.
const FILES_PER_OVERHEAD: f64 = 6.0;
const REPEATS_PER_OVERHEAD: f64 = 2.0;
const MOST_REPEATS: u32 = 15;

fn only_holds(entry: &Entry) -> bool {
    entry.recipe.loads.is_empty()
}

impl Search {
    /// The next attempt to make; `None` if there is nothing to try.
    pub(crate) fn next_round(&mut self) -> Option<Round> {
        let (shrinking, confirming) =
            self.requests().into_iter().partition::<Vec<_>, _>(|(test, _)| self.is_shrinking(test));
        let may_shrink = self.shrinking_ms <= SHARE_OF_SHRINKING * self.spent_ms
            || self.open_queues().all(|(_, queue)| queue.is_covered());
        let round = match (confirming.is_empty(), shrinking.is_empty()) {
            (false, _) => self.replaying(confirming, shrinking),
            (true, false) if may_shrink => self.replaying(shrinking, Vec::new()),
            _ => self.exploring()?,
        };
        Some(self.complete(round))
    }

    /// Works out a round's profile, and how far it is traced.
    pub(crate) fn complete(&self, mut round: Round) -> Round {
        let mut tracing = Tracing::for_holds(&round.recipe.holds);
        for Replay { test, request, .. } in &round.replays {
            // A control is watched like its replay, so that tracing's own cost is in both.
            request
                .recipe
                .holds
                .iter()
                .for_each(|hold| tracing.get_or_insert_with(Tracing::nothing).study(hold.test.as_ref()));
            if request.activities && self.untraced.is_none() && !self.too_slow_traced.contains(test) {
                let tracing = tracing.get_or_insert_with(Tracing::nothing);
                tracing.study(self.suite.is_marked().then_some(test));
                tracing.activities = true;
            }
        }
        tracing
            .iter_mut()
            .for_each(|it| it.stop_at_failure = round.replays.is_empty() && round.trial.focus.repeats > 0);
        round.trial = Trial { profile: round.recipe.profile(&self.config.base), tracing, ..round.trial };
        round
    }

    /// The oldest investigation first.
    pub(crate) fn requests(&self) -> Vec<(TestId, Request)> {
        let request = |test: &TestId| match &self.tests[test].state {
            State::Investigating(investigation) => Some((test.clone(), investigation.request()?)),
            _ => None,
        };
        self.investigated.iter().filter_map(request).collect()
    }

    /// Serves the first request, and the others that fit beside it. Those of `riders` must add no file.
    pub(crate) fn replaying(&self, requests: Vec<(TestId, Request)>, riders: Vec<(TestId, Request)>) -> Round {
        let loads_of = |request: &Request| if request.control { Vec::new() } else { request.recipe.loads.clone() };
        let (leader, leading) = requests[0].clone();
        let mut round = Round::new(Recipe::under(loads_of(&leading)), leading.extent.clone());
        let (mut packing, mut scopes, mut files) =
            (Packing::new(self.machine.bound_ms), BTreeSet::new(), BTreeSet::new());
        let may_add_files = requests.iter().map(|it| (it, self.config.depth != Depth::FirstFinding));
        for ((test, request), may_add_file) in may_add_files.chain(riders.iter().map(|it| (it, false))) {
            let is_alike = loads_of(request) == round.recipe.loads
                && (request.extent == Extent::Suite) == (leading.extent == Extent::Suite)
                && request.series.len() == leading.series.len()
                && (may_add_file || files.contains(&test.file))
                && !(self.tests[test].needs_own_attempts || self.tests[&leader].needs_own_attempts)
                // Other tests of its file must not run unasked, where that is the very question.
                && request.recipe.is_empty() == leading.recipe.is_empty()
                && !(request.recipe.is_empty() && [request, &leading].iter().any(|it| matches!(it.extent, Extent::With(_))));
            let own: BTreeSet<Scope> =
                request.recipe.holds.iter().map(|hold| hold.test.clone()).chain([Some(test.clone())]).collect();
            let at_ms = if matches!(request.extent, Extent::With(_)) { 0.0 } else { self.suite.began_ms(test) };
            // Controls book their room too, so that whether a test is served does not depend on the coin.
            let cost_ms =
                self.queue_of(test).map_or(self.machine.bound_ms, |queue| queue.target.cost_ms(&request.recipe));
            // Each run of a series has the whole bound.
            let mut has_room = || !request.series.is_empty() || packing.admit(&test.file, at_ms, cost_ms);
            if (*test == leader || is_alike) && scopes.is_disjoint(&own) && has_room() {
                let from = round.recipe.holds.len();
                let runs = if request.series.is_empty() { &[!request.control][..] } else { &request.series };
                for (repeat, _) in (0..).zip(runs).filter(|(_, is_replay)| **is_replay) {
                    round.add_holds(&request.recipe.holds, repeat);
                }
                let holds = from..round.recipe.holds.len();
                round.replays.push(Replay { test: test.clone(), request: request.clone(), holds });
                scopes.extend(own);
                files.insert(&test.file);
            }
        }
        round.trial.focus = self.suite.focus(round.replays.iter().map(|replay| (&replay.test, &replay.request.extent)));
        round.trial.focus.repeats = leading.series.len().saturating_sub(1) as u32;
        round
    }

    pub(crate) fn open_queues(&self) -> impl Iterator<Item = (&Scope, &Queue)> {
        let is_open = |test: &TestId| self.tests.get(test).is_none_or(|test| matches!(test.state, State::Exploring));
        self.queues.iter().filter(move |(scope, _)| scope.as_ref().is_none_or(is_open))
    }

    fn exploring(&mut self) -> Option<Round> {
        // No test gets its second round while another waits for its first.
        let first_round = self.open_queues().any(|(_, queue)| queue.best(Entry::in_first_round).is_some());
        if !first_round && self.config.depth == Depth::FirstRound {
            return None;
        }
        let is_alone = self.queues.len() <= 2 && self.config.depth != Depth::FirstRound;
        let is_due = move |entry: &Entry| !first_round || is_alone || entry.in_first_round();
        let best = |is_load: bool| {
            let all = self.open_queues().filter_map(|(scope, queue)| {
                Some((scope.clone(), queue.best(|it| is_due(it) && only_holds(it) != is_load)?.rank()))
            });
            let mut all: Vec<(Scope, f64)> = all.collect();
            all.sort_by(|a, b| b.1.total_cmp(&a.1));
            all
        };
        let (held, loaded) = (best(false), best(true));
        // Holds in many tests share an attempt, and a load has it to itself.
        let best_load = loaded.first().filter(|(_, load)| held.first().is_none_or(|(_, hold)| load > hold));
        match (best_load, held.first()) {
            (Some((scope, _)), _) => self.single(scope.clone(), |entry| is_due(entry) && !only_holds(entry)),
            (None, Some((None, _))) => self.single(None, |entry| is_due(entry) && only_holds(entry)),
            (None, Some(_)) => {
                Some(self.batch(held.into_iter().filter_map(|(scope, _)| scope).collect(), !first_round, |entry| {
                    is_due(entry) && only_holds(entry)
                }))
            }
            (None, None) => None,
        }
    }

    fn single(&mut self, scope: Scope, is_wanted: impl Fn(&Entry) -> bool) -> Option<Round> {
        let entry = self.queues.get_mut(&scope)?.take(is_wanted)?;
        let extent = scope.as_ref().map_or(Extent::Suite, |test| self.suite.own_file(test));
        let mut round = Round::new(Recipe::under(entry.recipe.loads.clone()), extent);
        let tests: Vec<&TestId> = scope.as_ref().map_or_else(|| self.tests.keys().collect(), |test| vec![test]);
        round.trial.focus = self.suite.focus(tests.into_iter().map(|test| (test, &Extent::File)));
        let holds = round.add_holds(&entry.recipe.holds, 0);
        round.tries.push(Try { scope, entry, repeat: 0, holds });
        Some(round)
    }

    /// Holds for as many of these tests, best first, as a batch of files has room for.
    fn batch(&mut self, mut tests: Vec<TestId>, is_later_round: bool, is_wanted: impl Fn(&Entry) -> bool) -> Round {
        let mut worth: BTreeMap<String, f64> = BTreeMap::new();
        for test in &tests {
            *worth.entry(test.file.clone()).or_default() +=
                self.queue_of(test).and_then(|it| it.best(&is_wanted)).map_or(0.0, |it| it.chance);
        }
        let time_ms = |file: &String| self.suite.files[file].tests_ms + self.suite.overhead_ms / 2.0;
        let mut files: Vec<&String> = worth.keys().collect();
        files.sort_by(|a, b| (worth[*b] / time_ms(b)).total_cmp(&(worth[*a] / time_ms(a))));
        let mut room_ms = FILES_PER_OVERHEAD * self.suite.overhead_ms;
        let chosen = files.into_iter().take_while(|file| {
            let has_room = room_ms > 0.0;
            room_ms -= time_ms(file);
            has_room
        });
        let chosen: BTreeSet<&String> = chosen.collect();
        // A failure may need what another file leaves behind, so every other later round runs them all.
        let is_whole = chosen.len() == self.suite.files.len()
            || (is_later_round && self.last_batch_was_partial && self.config.selected.is_none());
        tests.retain(|test| is_whole || chosen.contains(&test.file));

        let repeats =
            if is_whole && chosen.len() < self.suite.files.len() { 0 } else { self.repeats_for(&tests, &is_wanted) };
        let extent = match (repeats, is_whole) {
            (1.., _) => Extent::With(Vec::new()),
            (0, true) => Extent::Suite,
            (0, false) => Extent::File,
        };
        let (mut round, mut packing) = (Round::new(Recipe::default(), extent), Packing::new(self.machine.bound_ms));
        for test in &tests {
            let (scope, at_ms) = (Some(test.clone()), self.suite.began_ms(test));
            let Some(queue) = self.queues.get_mut(&scope) else { continue };
            for repeat in 0..=repeats {
                // Repeats are cheap, so they go on past the first round.
                let Some(entry) = queue.take(&is_wanted).or_else(|| queue.take(only_holds)) else { break };
                if repeats == 0 && !packing.admit(&test.file, at_ms, entry.cost_ms) {
                    queue.put_back(entry);
                    break;
                }
                let holds = round.add_holds(&entry.recipe.holds, repeat);
                round.tries.push(Try { scope: scope.clone(), entry, repeat, holds });
            }
        }
        round.trial.focus =
            self.suite.focus(round.tries.iter().flat_map(|it| &it.scope).map(|test| (test, &round.extent)));
        round.trial.focus.repeats = repeats;
        self.last_batch_was_partial = round.extent < self.suite.own_file(&tests[0]) || (is_later_round && !is_whole);
        round
    }

    /// How often to repeat these tests in their warm runner, each time with other holds.
    fn repeats_for(&self, tests: &[TestId], is_wanted: impl Fn(&Entry) -> bool) -> u32 {
        // What one test leaves running can break the next, and only a run of the whole file shows that.
        let has_siblings = tests.iter().any(|test| self.suite.files[&test.file].tests.len() > 1);
        if !self.can_repeat
            || (has_siblings && self.last_batch_was_partial)
            || tests.iter().any(|test| self.tests[test].fails_warm)
        {
            return 0;
        }
        let times_ms =
            |test: &TestId| self.queue_of(test).map(|queue| queue.next_times_ms(&is_wanted, MOST_REPEATS + 1));
        let times_ms: Vec<Vec<f64>> = tests.iter().filter_map(times_ms).collect();
        let mut room_ms = REPEATS_PER_OVERHEAD * self.suite.overhead_ms;
        let fits = |turn: &usize| {
            room_ms -= times_ms.iter().filter_map(|times| times.get(*turn).or(times.last())).sum::<f64>();
            room_ms >= 0.0
        };
        ((0..=MOST_REPEATS as usize).take_while(fits).count() as u32).saturating_sub(1)
    }
}
