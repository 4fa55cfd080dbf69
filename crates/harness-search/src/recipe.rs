//! The conditions that the search varies, and the profile that they amount to.

use harness_core::points::Hold;
use harness_core::profile::Profile;
use harness_core::record::TestId;
use harness_core::units::Span;

use crate::load::Load;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub loads: Vec<Load>,
    pub holds: Vec<Hold>,
}

impl From<Hold> for Recipe {
    fn from(hold: Hold) -> Self {
        Self { loads: Vec::new(), holds: vec![hold] }
    }
}

impl Recipe {
    pub fn under(loads: Vec<Load>) -> Self {
        Self { loads, holds: Vec::new() }
    }

    /// Keeps stalls, the quota and the neighbours to the time in which this test runs.
    pub fn aimed_at(mut self, aim: &TestId) -> Self {
        for load in &mut self.loads {
            match load {
                Load::Stalls { test, .. } => *test = Some(aim.clone()),
                Load::During(test) => test.clone_from(aim),
                _ => {}
            }
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.loads.iter().all(|load| matches!(load, Load::During(_))) && self.holds.is_empty()
    }

    /// Its holds come first among the profile's.
    pub fn profile(&self, base: &Profile) -> Profile {
        let mut profile = Profile { bound: base.bound, ..base.without_contention() };
        self.loads.iter().for_each(|load| load.apply(base, &mut profile));
        profile.holds.splice(..0, self.holds.iter().cloned());
        profile
    }

    /// The length of its stalls or holds.
    pub fn delay(&self) -> Option<Span> {
        let stalls = self.loads.iter().filter_map(|load| match load {
            Load::Stalls { length, .. } | Load::ServiceStalls { length, .. } => Some(*length),
            _ => None,
        });
        self.holds.iter().map(|hold| hold.delay).chain(stalls).max()
    }

    /// Holds keep their proportions.
    pub fn with_delay(&self, delay: Span) -> Self {
        let (mut recipe, longest) = (self.clone(), self.delay().unwrap_or(delay));
        recipe
            .holds
            .iter_mut()
            .for_each(|hold| hold.delay = span(delay.as_ms() * hold.delay.as_ms() / longest.as_ms()));
        for load in &mut recipe.loads {
            if let Load::Stalls { length, .. } | Load::ServiceStalls { length, .. } = load {
                *length = delay;
            }
        }
        recipe
    }

    pub fn kinds(&self) -> Vec<&'static str> {
        let mut kinds: Vec<_> =
            self.loads.iter().filter_map(Load::kind).chain((!self.holds.is_empty()).then_some("holds")).collect();
        kinds.dedup();
        kinds
    }
}

/// Whole milliseconds, which read well in a profile.
pub fn span(ms: f64) -> Span {
    Span::ms(ms.round().max(1.0) as u64)
}
