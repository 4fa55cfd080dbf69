//! An attempt that the search asks for.

use harness_core::points::{Hold, PointKind};
use harness_core::profile::Profile;
use harness_core::record::TestId;
use harness_core::study::{Focus, Places};

#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub profile: Profile,
    pub focus: Focus,
    /// `None` runs it untraced.
    pub tracing: Option<Tracing>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tracing {
    /// The tests under study; `None` means all.
    pub tests: Option<Vec<TestId>>,
    pub places: Places,
    /// Count points from the command's start, for a command that marks no tests.
    pub from_start: bool,
    /// Record source lines, to explain a failure.
    pub activities: bool,
}

impl Tracing {
    /// Counts every point of every test.
    pub fn everything() -> Self {
        Self { tests: None, places: Places::All, from_start: false, activities: false }
    }

    pub fn nothing() -> Self {
        Self { tests: Some(Vec::new()), places: Places::Only(Vec::new()), from_start: false, activities: false }
    }

    /// Puts this test under study too, or the whole command.
    pub fn study(&mut self, test: Option<&TestId>) {
        match (test, &mut self.tests) {
            (Some(test), Some(tests)) => tests.extend((!tests.contains(test)).then(|| test.clone())),
            (Some(_), None) => {}
            (None, _) => (self.tests, self.from_start) = (None, true),
        }
    }

    /// No more than these holds need. `None` if there are none.
    pub fn for_holds(holds: &[Hold]) -> Option<Self> {
        let is_at_any_line =
            |hold: &Hold| matches!(hold.at, Some(PointKind::Line | PointKind::Clock)) && hold.source_place().is_none();
        let lines = holds.iter().filter(|hold| hold.source_place().is_some()).filter_map(|hold| hold.place.clone());
        let places = if holds.iter().any(is_at_any_line) { Places::All } else { Places::Only(lines.collect()) };
        let mut tracing = Self { places, ..Self::nothing() };
        holds.iter().for_each(|hold| tracing.study(hold.test.as_ref()));
        (!holds.is_empty()).then_some(tracing)
    }
}

/// Makes attempts.
pub trait Attempts {
    type Error;
    /// The inner error says why the command cannot be traced here. Once time is up, no observation counts.
    fn make(&self, trial: &Trial, label: &str) -> Result<Result<crate::Observation, String>, Self::Error>;
    fn is_over(&self) -> bool;
}
