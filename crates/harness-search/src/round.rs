//! One attempt's worth of work for many tests, packed within the realism bound.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use harness_core::points::Hold;
use harness_core::record::TestId;

use crate::queue::Entry;
use crate::recipe::Recipe;
use crate::replayer::{Extent, Request};
use crate::trial::Trial;

/// A test, or `None` for the command as a whole.
pub type Scope = Option<TestId>;

/// A candidate that is tried for the first time.
pub(crate) struct Try {
    pub scope: Scope,
    pub entry: Entry,
    pub repeat: u32,
    /// Its holds among the round's.
    pub holds: Range<usize>,
}

/// A replay or a control for an investigation.
pub(crate) struct Replay {
    pub test: TestId,
    pub request: Request,
    pub holds: Range<usize>,
}

pub struct Round {
    pub trial: Trial,
    pub(crate) recipe: Recipe,
    pub(crate) tries: Vec<Try>,
    pub(crate) replays: Vec<Replay>,
    /// How much of the suite runs beside each test that is tried.
    pub(crate) extent: Extent,
}

impl Round {
    pub(crate) fn new(recipe: Recipe, extent: Extent) -> Self {
        Self { trial: Trial::default(), recipe, tries: Vec::new(), replays: Vec::new(), extent }
    }

    pub fn label(&self) -> String {
        match self.recipe.kinds().join(" and ") {
            kinds if kinds.is_empty() => "no contention".to_owned(),
            kinds => kinds,
        }
    }

    /// Returns their indices.
    pub(crate) fn add_holds(&mut self, holds: &[Hold], repeat: u32) -> Range<usize> {
        let from = self.recipe.holds.len();
        self.recipe.holds.extend(holds.iter().map(|hold| Hold { repeat, ..hold.clone() }));
        from..self.recipe.holds.len()
    }
}

/// The delay that is planned in each file, by the undelayed time at which its test begins.
pub struct Packing<'a> {
    bound_ms: f64,
    planned: HashMap<&'a str, BTreeMap<u64, f64>>,
}

impl<'a> Packing<'a> {
    pub fn new(bound_ms: f64) -> Self {
        Self { bound_ms, planned: HashMap::new() }
    }

    /// Books the delay if it fits. The bound is kept if no stretch of undelayed time as long as the bound holds more
    /// delay than the bound.
    pub fn admit(&mut self, file: &'a str, at_ms: f64, cost_ms: f64) -> bool {
        let (planned, at, reach) = (self.planned.entry(file).or_default(), at_ms as u64, self.bound_ms as u64);
        let starts = planned.range(at.saturating_sub(reach)..at).map(|(start, _)| *start).chain([at]);
        let fullest =
            starts.map(|start| planned.range(start..=start + reach).map(|(_, ms)| ms).sum()).fold(0.0, f64::max);
        let fits = fullest + cost_ms <= self.bound_ms;
        if fits {
            *planned.entry(at).or_default() += cost_ms;
        }
        fits
    }
}
