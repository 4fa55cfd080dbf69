//! Decides what the next attempt is for: new tries, replays, or replays in only the files that need them.

use harness_core::points::Hold;
use harness_core::record::TestId;

use crate::errand::Request;
use crate::explore::Explorer;
use crate::recipe::{Load, aim_of};
use crate::round::{Round, Scope};
use crate::search::{Search, Test};

/// Among many tests, this many replays in a row may keep the loads waiting that have not had their turn.
const MOST_REPLAYS_IN_A_ROW: u32 = 8;
/// The time that replays in a few files may take, for each unit spent on the whole suite. Shrinking, and varying
/// a rare failure, get little, since their replays also ride along with the whole suite.
const TO_CONFIRM: f64 = 1.5;
const TO_SHRINK: f64 = 0.2;
/// Where tests compete for the realism bound, that of a try in one that is not concurrent.
const WORTH_OF_SOLITARY: f64 = 0.25;

/// Where the hunt's time has gone.
#[derive(Default)]
pub struct Pace {
    pub rounds: u32,
    replayed_in_a_row: u32,
    whole_ms: f64,
    confirming_ms: f64,
    shrinking_ms: f64,
}

impl Pace {
    pub fn charge(&mut self, round: &Round, duration_ms: f64) {
        *match round.is_focused() && round.arm.is_none() {
            false => &mut self.whole_ms,
            true if round.confirms => &mut self.confirming_ms,
            true => &mut self.shrinking_ms,
        } += duration_ms;
    }

    fn affords(&self, asking: &Asking) -> bool {
        match asking.request.confirming {
            true => self.confirming_ms <= TO_CONFIRM * self.whole_ms,
            false => self.shrinking_ms <= TO_SHRINK * self.whole_ms,
        }
    }
}

/// A test that waits for a replay.
struct Asking {
    id: TestId,
    request: Request,
    /// In rounds. One with a proof counts as having come later.
    waited: u32,
}

/// The one whose loads the most tests have waited longest for.
fn leader<'a>(asking: &[&'a Asking]) -> Option<&'a Asking> {
    let demand = |one: &Asking| -> u32 {
        asking.iter().filter(|other| other.request.loads() == one.request.loads()).map(|other| other.waited).sum()
    };
    asking.iter().rev().copied().max_by_key(|one| demand(one))
}

impl Search {
    /// The next attempt to make; `None` if there is nothing to try.
    pub fn next_round(&mut self) -> Option<Round> {
        self.pace.rounds += 1;
        let asking = self.asking();
        let exploring = self.tests.values().filter(|test| test.is_exploring()).count();
        let (whole, partial): (Vec<_>, Vec<_>) = asking.iter().partition(|one| one.request.whole_suite);
        let partial: Vec<_> = partial.into_iter().filter(|one| exploring == 0 || self.pace.affords(one)).collect();
        let is_overdue = exploring >= 3 && self.pace.replayed_in_a_row >= MOST_REPLAYS_IN_A_ROW;

        let (mut round, with_holds) = match (leader(&partial), leader(&whole).filter(|_| !is_overdue)) {
            (Some(one), _) => {
                let (mut round, with_holds) = self.replaying(one);
                round.confirms = one.request.confirming;
                (round.focused(&one.id.file), with_holds)
            }
            (None, Some(one)) => {
                self.pace.replayed_in_a_row += 1;
                self.replaying(one)
            }
            (None, None) => {
                self.pace.replayed_in_a_row = 0;
                self.exploring()?
            }
        };
        let rides_along = |one: &&Asking| one.request.whole_suite || !one.request.confirming;
        let served = if round.is_focused() { partial } else { asking.iter().filter(rides_along).collect() };
        for Asking { id, request, .. } in served {
            if round.serve(id, request, self.reach(id), &self.explorers, self.bound_ms()) {
                self.tests.entry(id.clone()).or_default().served_in = self.pace.rounds;
            }
        }
        round.first_try = round.recipe.holds.len();
        if with_holds {
            self.add_tries(&mut round);
        }
        round.traced |= !round.recipe.holds.is_empty();
        Some(round)
    }

    /// Those who have waited longest first.
    fn asking(&self) -> Vec<Asking> {
        let ask = |(id, test): (&TestId, &Test)| {
            let mut request = test.errand.as_ref()?.request()?;
            request.whole_suite |= !self.can_focus || id.file.is_empty();
            let waited = self.pace.rounds.saturating_sub(test.served_in + 4 * u32::from(test.proof.is_some())).max(1);
            Some(Asking { id: id.clone(), request, waited })
        };
        let mut asking: Vec<Asking> = self.tests.iter().filter_map(ask).collect();
        asking.sort_by_key(|one| (std::cmp::Reverse(one.waited), !one.request.confirming));
        asking
    }

    /// Also says whether other tests can be held meanwhile.
    fn replaying(&self, one: &Asking) -> (Round, bool) {
        let loads = one.request.loads();
        let leaves_room = loads.iter().all(|load| matches!(load, Load::Base(_)) && !load.spends_bound());
        (Round::under(loads.to_vec()), self.untraced.is_none() && leaves_room)
    }

    fn exploring(&mut self) -> Option<(Round, bool)> {
        let holds_left = self.explorers.values().any(|explorer| !explorer.threads.is_empty());
        let choice = self.schedule.next(holds_left, |id| self.tests.get(id).is_none_or(Test::is_exploring))?;
        let focus = aim_of(&choice.loads).filter(|_| self.can_focus).map(|test| test.file.clone());
        let mut round = Round::under(choice.loads);
        (round.arm, round.focus) = (Some(choice.arm), Vec::from_iter(focus));
        Some((round, choice.with_holds))
    }

    fn add_tries(&mut self, round: &mut Round) {
        let is_open = |scope: &Scope| {
            scope.as_ref().is_none_or(|id| round.runs(id) && self.tests.get(id).is_none_or(Test::is_exploring))
        };
        let propose = |explorer: &Explorer| {
            let (worth, holds) = explorer.propose()?;
            Some((worth * if explorer.is_concurrent() { 1.0 } else { WORTH_OF_SOLITARY }, holds))
        };
        let open = self.explorers.iter().filter(|(scope, _)| is_open(scope));
        let mut proposals: Vec<(f64, Vec<Hold>)> = open.filter_map(|(_, explorer)| propose(explorer)).collect();
        proposals.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, holds) in proposals {
            // Load can hide what a hold does, so a hold that is tried under load keeps its turn.
            if round.admit(&holds, &[], &self.explorers, self.bound_ms()) && round.has_only_base_loads() {
                self.explorers.entry(holds[0].test.clone()).and_modify(|explorer| explorer.tried(&holds));
            }
        }
    }
}
