//! What one attempt asks of the runner's hooks, beyond results.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::points::{Hold, PointKind};
use crate::record::TestId;

/// The part of the suite that must run. A runner may run more than this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Focus {
    /// Named as in the results. None means all.
    pub files: Vec<String>,
    /// Among the tests of those files. None means all.
    pub tests: Vec<TestId>,
    /// How many more times each of `tests` runs in the same process, each time between marks of its own.
    pub repeats: u32,
}

/// Which source lines and clock readings report to the tracer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Places {
    /// Each that could matter to a race, the first few times that a thread passes it.
    All,
    /// These, every time.
    Only(Vec<String>),
}

/// The tests that are under study in a traced attempt. Outside them a hook does nothing but mark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Study {
    /// The repository's root, which places and frames are named from.
    pub root: PathBuf,
    /// `None` means every test, and the command as a whole if it marks none.
    pub tests: Option<Vec<TestId>>,
    pub places: Places,
    /// Report each [`crate::source::Activity`]. It is slow, so only a replay that explains a failure asks for it.
    pub activities: bool,
}

impl Study {
    pub fn covers(&self, test: &TestId) -> bool {
        self.tests.as_ref().is_none_or(|tests| tests.contains(test))
    }
}

/// How far an attempt is traced.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracing {
    /// The tests under study; `None` means all.
    pub tests: Option<Vec<TestId>>,
    pub places: Places,
    /// Count points from the command's start, for a command that marks no tests.
    pub from_start: bool,
    /// Record source lines, to explain a failure.
    pub activities: bool,
    /// Deliver no more holds in a test's repeats once one of them has failed.
    pub stop_at_failure: bool,
}

impl Tracing {
    /// Counts every point of every test.
    pub fn everything() -> Self {
        Self { tests: None, places: Places::All, from_start: false, activities: false, stop_at_failure: false }
    }

    pub fn nothing() -> Self {
        Self {
            tests: Some(Vec::new()),
            places: Places::Only(Vec::new()),
            from_start: false,
            activities: false,
            stop_at_failure: false,
        }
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
