//! Several attempts at once. They only give leads and comparisons; an answer ends with replays that run alone.

use crate::observation::Observation;
use crate::recipe::Recipe;
use crate::replayer::{Extent, Reply, Request};
use crate::round::{Replay, Round, Try};
use crate::search::Search;
use harness_core::record::TestId;
use harness_core::study::Tracing;

const LARGEST_CROWD: f64 = 8.0;
/// Starting an isolated attempt costs a few milliseconds, and a shorter one has few to gain.
const SHORTEST_ATTEMPT_MS: f64 = 300.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Crowding {
    #[default]
    Never,
    /// As many as keep this many cores busy, each with a view of the machine that is its own.
    Isolated { cores: u32 },
    /// So many, in the user's own folder.
    Shared(u32),
}

impl Crowding {
    /// `cpus` is how many cores one undelayed attempt keeps busy.
    pub(crate) fn size(self, attempt_ms: f64, cpus: f64) -> usize {
        match self {
            Self::Isolated { cores } if attempt_ms >= SHORTEST_ATTEMPT_MS => {
                (f64::from(cores) / cpus.max(0.01) + 0.2).clamp(1.0, LARGEST_CROWD) as usize
            }
            Self::Shared(count) => count as usize,
            _ => 1,
        }
    }
}

/// Attempts to make together.
pub struct Crowd {
    pub rounds: Vec<Round>,
    /// No more than this many may run at a time.
    pub at_once: usize,
    purpose: Purpose,
}

enum Purpose {
    /// Each round stands for itself.
    Rounds,
    /// The same, but the last is undelayed, and shows whether the command passes in isolation.
    Checking,
    /// They are the runs of this test's series.
    Series(TestId),
}

impl Search {
    /// What to do next; `None` if there is nothing to try.
    pub fn next_crowd(&mut self) -> Option<Crowd> {
        let is_isolated = matches!(self.config.crowding, Crowding::Isolated { .. });
        let (mut rounds, purpose) = match self.requests().into_iter().find(|(_, request)| request.crowded) {
            Some((test, request)) => (self.series(&test, &request), Purpose::Series(test)),
            None => {
                let mut rounds = self.exploring_together()?;
                let needs_check = is_isolated && rounds.len() > 1 && !self.passes_isolated;
                if needs_check {
                    let mut control = Round::new(Recipe::default(), Extent::Suite);
                    control.trial.profile = self.config.base.without_contention();
                    (control.trial.focus, control.trial.tracing) =
                        (rounds[0].trial.focus.clone(), Some(Tracing::nothing()));
                    control.trial.focus.repeats = 0;
                    rounds.push(control);
                }
                (rounds, if needs_check { Purpose::Checking } else { Purpose::Rounds })
            }
        };
        let is_crowd = rounds.len() > 1;
        rounds.iter_mut().for_each(|round| round.trial.isolated = is_isolated && is_crowd);
        let at_once = if matches!(purpose, Purpose::Series(_)) { self.crowd_size } else { rounds.len() };
        Some(Crowd { rounds, at_once, purpose })
    }

    /// Replays run alone, and so does a load, which would weigh on the others too.
    fn exploring_together(&mut self) -> Option<Vec<Round>> {
        let can_share = |round: &Round| round.replays.is_empty() && round.recipe.loads.is_empty();
        let mut rounds = vec![self.next_round()?];
        while can_share(&rounds[0]) && rounds.len() < self.crowd_size {
            match self.next_round() {
                Some(round) if can_share(&round) => rounds.push(round),
                other => {
                    other.into_iter().for_each(|round| self.put_back(round));
                    break;
                }
            }
        }
        Some(rounds)
    }

    fn series(&self, test: &TestId, request: &Request) -> Vec<Round> {
        let run =
            |is_replay: &bool| Request { control: !is_replay, series: Vec::new(), crowded: false, ..request.clone() };
        request
            .series
            .iter()
            .map(|is_replay| self.complete(self.replaying(vec![(test.clone(), run(is_replay))], Vec::new())))
            .collect()
    }

    pub(crate) fn put_back(&mut self, round: Round) {
        for Try { scope, entry, .. } in round.tries {
            self.queues.entry(scope).and_modify(|queue| queue.put_back(entry));
        }
    }

    /// Takes in an observation of each of the crowd's rounds. Returns whether the findings have changed.
    pub fn observe(&mut self, Crowd { mut rounds, purpose, .. }: Crowd, observations: &[Observation]) -> bool {
        match purpose {
            Purpose::Series(test) => {
                let failed = |(round, seen): (&Round, &Observation)| {
                    let Replay { holds, .. } = round.replays.first()?;
                    Some(seen.failed(&test)? && (holds.is_empty() || !seen.holds.is_empty()))
                };
                let series = rounds.iter().zip(observations).map_while(failed).collect();
                return self.pass_on(&test, Reply { series, ..Reply::default() });
            }
            Purpose::Checking => {
                rounds.pop();
                let is_known = |test| self.tests.get(test).is_some_and(|test| test.idle.failures > 0);
                self.passes_isolated =
                    observations.last().is_some_and(|seen| seen.counts && seen.failures().all(is_known));
                if !self.passes_isolated {
                    // It needs a server outside, say.
                    self.crowd_size = 1;
                    rounds.into_iter().for_each(|round| self.put_back(round));
                    return false;
                }
            }
            Purpose::Rounds => {}
        }
        let is_alone = observations.len() == 1;
        let news = rounds
            .into_iter()
            .zip(observations)
            .filter_map(|(round, seen)| self.observe_round(round, seen, is_alone).then_some(()));
        news.count() > 0
    }
}
