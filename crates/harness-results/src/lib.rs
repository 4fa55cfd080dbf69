//! Per-test results from the command's own test runner, with its configuration and console left as they are.

mod hooks;
mod journal;
mod ledger;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use harness_core::points::MARKS_ENV;
use harness_core::record::{TestId, TestResult};

use crate::hooks::Hooks;
use crate::journal::Journal;
use crate::ledger::Ledger;

/// How to start the command so that its runner reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Injection {
    pub argv: Vec<OsString>,
    /// To be set on top of the command's environment.
    pub env: Vec<(OsString, OsString)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results {
    /// Empty where no runner reported.
    pub tests: Vec<TestResult>,
    /// Reports that were missing, truncated or malformed.
    pub problems: Vec<String>,
}

/// Reads one output stream of the command.
pub struct Scanner {}

impl Scanner {
    pub fn feed(&mut self, _output: &[u8]) {}
}

/// Gathers the results of one attempt.
pub struct Collector {
    hooks: Hooks,
    marks: PathBuf,
    journal: Journal,
    ledger: Ledger,
}

impl Collector {
    /// Call it just before the attempt starts. `scratch` is an empty private folder that outlives the attempt.
    pub fn new(scratch: &Path, cwd: &Path, _junit_globs: &[String]) -> io::Result<Self> {
        let folder = scratch.canonicalize()?.join("hooks");
        let hooks = Hooks::install(&folder, &cwd.canonicalize()?)?;
        let marks = folder.join("marks");
        File::create_new(&marks)?;
        let journal = Journal::create(&folder.join("journal"))?;
        Ok(Self { hooks, marks, journal, ledger: Ledger::default() })
    }

    pub fn inject(&self, argv: &[OsString], env: &BTreeMap<OsString, OsString>) -> Injection {
        let mut variables = self.hooks.variables(env);
        variables.push((MARKS_ENV.into(), self.marks.clone().into()));
        Injection { argv: argv.to_vec(), env: variables }
    }

    /// The file of [`harness_core::points::Mark`]s.
    pub fn marks_path(&self) -> &Path {
        &self.marks
    }

    /// One for each output stream. Drop it before [`Self::finish`].
    pub fn scanner(&self) -> Scanner {
        Scanner {}
    }

    /// A test that has failed so far. Cheap enough to poll.
    pub fn first_failure(&mut self) -> Option<TestId> {
        self.journal.catch_up(&mut self.ledger);
        self.ledger.first_failure()
    }

    pub fn finish(mut self, started_unix_ms: f64) -> Results {
        let problems = self.journal.finish(&mut self.ledger).into_iter().collect();
        Results { tests: self.ledger.close(started_unix_ms), problems }
    }
}
