//! One attempt's worth of work for many tests, packed within the realism bound.

use std::collections::{BTreeMap, BTreeSet};

use harness_core::points::Hold;
use harness_core::record::TestId;

use crate::errand::Request;
use crate::explore::Explorer;
use crate::recipe::{Load, Recipe};

/// A test, or `None` for the command as a whole where tests are not marked.
pub type Scope = Option<TestId>;

#[derive(Clone, Debug, Default)]
pub struct Round {
    pub recipe: Recipe,
    /// Trace it even if it has no holds.
    pub traced: bool,
    /// The test files that must run; none means all.
    pub focus: Vec<String>,
    /// The tests whose investigation it answers.
    pub(crate) serves: Vec<TestId>,
    /// The index in `recipe.holds` from which holds are new tries and not replays.
    pub(crate) first_try: usize,
    pub(crate) arm: Option<usize>,
    /// It was chosen to confirm a cause.
    pub(crate) confirms: bool,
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

    pub(crate) fn focused(self, file: &str) -> Self {
        Self { focus: vec![file.to_owned()], ..self }
    }

    pub(crate) fn is_focused(&self) -> bool {
        !self.focus.is_empty()
    }

    pub(crate) fn has_only_base_loads(&self) -> bool {
        self.recipe.loads.iter().all(|load| matches!(load, Load::Base(_)))
    }

    pub(crate) fn runs(&self, test: &TestId) -> bool {
        !self.is_focused() || self.focus.contains(&test.file)
    }

    /// Takes on a test's replay, unless that clashes with what is planned.
    pub(crate) fn serve(
        &mut self,
        test: &TestId,
        request: &Request,
        reach: Vec<Scope>,
        explorers: &BTreeMap<Scope, Explorer>,
        bound_ms: f64,
    ) -> bool {
        let quiet: Vec<Scope> = request.recipe.holds.iter().map(|hold| hold.test.clone()).chain(reach).collect();
        let fits = request.loads() == self.recipe.loads && !(request.whole_suite && self.is_focused());
        if !fits || !self.admit(request.holds(), &quiet, explorers, bound_ms) {
            return false;
        }
        for other in quiet.iter().flatten().chain([test]) {
            if !self.runs(other) {
                self.focus.push(other.file.clone());
            }
        }
        self.traced |= !request.recipe.holds.is_empty();
        self.serves.push(test.clone());
        true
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
        // With files left out, tests that were far apart may follow each other.
        let began = |known: &Explorer| if self.is_focused() { 0 } else { known.began_ms as u64 };
        let costs: Vec<(u64, f64)> = holds
            .iter()
            .filter_map(|hold| explorers.get(&hold.test).map(|known| (began(known), known.cost_ms(hold))))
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
