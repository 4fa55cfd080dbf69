//! One attempt's worth of work for many tests, packed within the realism bound.

use std::collections::{BTreeMap, BTreeSet};

use harness_core::points::Hold;
use harness_core::record::TestId;

use crate::explore::Explorer;
use crate::recipe::{Load, Recipe};

/// A test, or `None` for the command as a whole where tests are not marked.
pub type Scope = Option<TestId>;

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub recipe: Recipe,
    /// Trace it even if it has no holds.
    pub traced: bool,
    /// The tests whose investigation it answers.
    pub(crate) serves: Vec<TestId>,
    /// The index in `recipe.holds` from which holds are new tries and not replays.
    pub(crate) first_try: usize,
    pub(crate) arm: Option<usize>,
    /// The scopes that have their hold, or must have none.
    taken: BTreeSet<Scope>,
    /// The delay planned, by the time at which its test begins.
    planned: BTreeMap<u64, f64>,
}

impl Round {
    pub(crate) fn under(loads: Vec<Load>) -> Self {
        Self { recipe: Recipe { loads, holds: Vec::new() }, ..Self::default() }
    }

    pub fn label(&self) -> String {
        match self.recipe.kinds().join(" and ") {
            kinds if kinds.is_empty() => "no contention".to_owned(),
            kinds => kinds,
        }
    }

    /// Adds the holds and keeps others out of `quiet`, unless that clashes with what is planned.
    pub(crate) fn admit(
        &mut self,
        holds: &[Hold],
        quiet: &[Scope],
        explorers: &BTreeMap<Scope, Explorer>,
        bound_ms: f64,
    ) -> bool {
        let scopes = || holds.iter().map(|hold| &hold.test).chain(quiet);
        let costs: Vec<(u64, f64)> = holds
            .iter()
            .filter_map(|hold| explorers.get(&hold.test).map(|known| (known.began_ms as u64, known.cost_ms(hold))))
            .collect();
        // Delays share a window of the bound unless that much undelayed time lies between them.
        let reach = bound_ms as u64;
        let fits = |&(at, cost): &(u64, f64)| {
            self.planned.range(at.saturating_sub(reach)..=at + reach).map(|(_, other)| other).sum::<f64>() + cost
                <= bound_ms
        };
        if scopes().any(|scope| self.taken.contains(scope)) || !costs.iter().all(fits) {
            return false;
        }
        self.taken.extend(scopes().cloned());
        costs.into_iter().for_each(|(at, cost)| *self.planned.entry(at).or_default() += cost);
        self.recipe.holds.extend_from_slice(holds);
        true
    }
}
