//! The undelayed start of a hunt, which also finds out whether tracing changes any result.

use std::collections::{BTreeMap, BTreeSet};

use harness_core::profile::Profile;
use harness_core::record::TestId;
use harness_core::stats::Tally;
use harness_core::study::{Focus, Places, Tracing};

use crate::observation::Observation;
use crate::trial::{Attempts, Trial};

/// Pairs of attempts in which a test must fail only when traced, before tracing takes the blame.
const PAIRS_TO_BLAME_TRACING: usize = 3;

#[derive(Default)]
pub struct Baseline {
    /// Traced, unless `untraced` says why not.
    pub first: Observation,
    /// The tests that failed in it or in the attempts that followed, and how often.
    pub failing: BTreeMap<TestId, Tally>,
    pub untraced: Option<String>,
    /// Tests that fail when they are watched and pass when they are not. They are only ever compared untraced.
    pub too_slow_traced: BTreeSet<TestId>,
}

impl Baseline {
    fn count(&mut self, observation: &Observation, chosen: impl Fn(&TestId) -> bool) {
        observation.failures().for_each(|test| _ = self.failing.entry(test.clone()).or_default());
        for (test, tally) in self.failing.iter_mut().filter(|(test, _)| chosen(test)) {
            observation.failed(test).into_iter().for_each(|failed| tally.add(failed));
        }
    }

    fn untraced<A: Attempts>(attempts: &A, trial: &Trial, reason: String) -> Result<Self, A::Error> {
        let first = attempts.make(&Trial { tracing: None, ..trial.clone() }, LABEL)?.unwrap_or_default();
        let mut baseline = Self { untraced: Some(reason), ..Self::default() };
        baseline.count(&first, |_| true);
        Ok(Self { first, ..baseline })
    }
}

const LABEL: &str = "no contention";

/// `activities` also records source lines.
pub fn baseline<A: Attempts>(
    attempts: &A,
    base: &Profile,
    focus: Focus,
    activities: bool,
) -> Result<Baseline, A::Error> {
    let mut tracing = Tracing { activities, ..Tracing::everything() };
    let mut trial =
        Trial { profile: base.without_contention(), focus, tracing: Some(tracing.clone()), isolated: false };
    let mut first = match attempts.make(&trial, LABEL)? {
        Ok(first) => first,
        Err(reason) => return Baseline::untraced(attempts, &trial, reason),
    };
    if first.counts && !first.marked && !first.ran_no_test {
        // Watching a runner's start-up would be wasted, so it is watched only now that no mark has come.
        tracing.from_start = true;
        trial.tracing = Some(tracing);
        first = attempts.make(&trial, LABEL)?.unwrap_or_default();
    }

    let mut baseline = Baseline::default();
    baseline.count(&first, |_| true);
    let mut suspects: BTreeSet<TestId> = first.failures().cloned().collect();
    let mut again = trial.clone();
    if first.marked && suspects.iter().all(|test| !test.file.is_empty()) {
        again.focus.files = BTreeSet::from_iter(suspects.iter().map(|test| test.file.clone())).into_iter().collect();
    }
    let is_narrowed =
        !again.focus.files.is_empty() && first.tests.keys().any(|test| !again.focus.files.contains(&test.file));
    // Reporting every source line costs time that no replay pays, so the traced attempts here go without.
    let watched = trial.tracing.clone().map(|it| Tracing { places: Places::Only(Vec::new()), activities: false, ..it });
    for is_traced in [true, false].into_iter().cycle().take(2 * PAIRS_TO_BLAME_TRACING) {
        if suspects.is_empty() {
            break;
        }
        again.tracing = watched.clone().filter(|_| is_traced);
        let observation = attempts.make(&again, LABEL)?.unwrap_or_default();
        // A pass among fewer files says nothing of a test that another file breaks.
        baseline.count(&observation, |test| !is_narrowed || observation.failed(test) == Some(true));
        suspects.retain(|test| observation.failed(test) == Some(is_traced));
    }
    if suspects.iter().any(|test| !first.marked || first.census_of(test).is_none()) {
        let reason =
            "the command fails when it is traced and passes when it is not, as with LeakSanitizer, a debugger or sudo";
        return Baseline::untraced(attempts, &trial, reason.to_owned());
    }
    baseline.failing.retain(|test, _| !suspects.contains(test));
    Ok(Baseline { first, too_slow_traced: suspects, ..baseline })
}
