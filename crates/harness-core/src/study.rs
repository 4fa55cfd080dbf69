//! What one attempt asks of the runner's hooks, beyond results.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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
