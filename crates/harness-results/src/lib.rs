//! Per-test results from the command's own test runner, with its configuration and console left as they are.

mod caches;
mod console;
mod focus;
mod hooks;
mod journal;
mod junit;
mod jvm;
mod ledger;
mod notices;
mod reports;
mod runners;
mod study;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use harness_core::points::MARKS_ENV;
use harness_core::record::{Outcome, TestId, TestResult};
use harness_core::source::Activity;
use harness_core::study::{Focus, Study};

use crate::console::{Seen, Shared};
use crate::hooks::Hooks;
use crate::journal::Journal;
use crate::notices::Notices;
use crate::reports::Reports;
pub use crate::reports::{JUNIT_SIZE_LIMIT, patterns_of_copy, read_junit};

/// While this file is in the hooks' folder, a failed test waits.
const KEEP: &str = "keep";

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
    /// Empty unless a [`Study`] asked for them.
    pub activities: Vec<Activity>,
    /// The outcome that takes the place of a status of 0, where that status would prove nothing.
    pub not_a_pass: Option<Outcome>,
}

impl Results {
    /// How the attempt ended, given how its command did.
    pub fn outcome(&self, command: Outcome) -> Outcome {
        self.not_a_pass.filter(|_| command == Outcome::Exited(0)).unwrap_or(command)
    }
}

/// Reads one output stream of the command.
pub struct Scanner {
    results: console::Scanner,
    notices: notices::Reader,
}

impl Scanner {
    pub fn feed(&mut self, output: &[u8]) {
        self.results.feed(output);
        self.notices.feed(output);
    }
}

/// Gathers the results of one attempt.
pub struct Collector {
    hooks: Hooks,
    folder: PathBuf,
    root: PathBuf,
    focus: Focus,
    marks: PathBuf,
    journal: Journal,
    reports: Reports,
    seen: Shared,
    notices: Notices,
    /// Without the hooks, no runner is expected to report.
    injected: AtomicBool,
}

impl Collector {
    /// Call it just before the attempt starts. `scratch` is an empty private folder that outlives the attempt.
    pub fn new(scratch: &Path, cwd: &Path, junit_globs: &[String]) -> io::Result<Self> {
        let (folder, cwd) = (scratch.canonicalize()?.join("hooks"), cwd.canonicalize()?);
        let hooks = Hooks::install(&folder, &cwd)?;
        let marks = folder.join("marks");
        File::create_new(&marks)?;
        let journal = Journal::create(&folder.join("journal"))?;
        Ok(Self {
            hooks,
            folder,
            marks,
            journal,
            reports: Reports::before_attempt(&cwd, junit_globs)?,
            root: cwd,
            focus: Focus::default(),
            seen: Shared::default(),
            notices: Notices::default(),
            injected: AtomicBool::new(false),
        })
    }

    /// Lets the runner leave out the other tests. It runs none that the command's own filters leave out.
    pub fn focus(&mut self, focus: &Focus) -> io::Result<()> {
        self.focus = focus::install(&self.folder, &self.root, focus)?;
        Ok(())
    }

    /// Asks the hooks for source lines. Only for an attempt that is traced, and before [`Self::inject`].
    pub fn study(&self, study: &Study) -> io::Result<()> {
        study::install(&self.folder, study)
    }

    pub fn inject(&self, argv: &[OsString], env: &BTreeMap<OsString, OsString>) -> Injection {
        self.seen.lock().cargo.expect_exact_names(argv);
        let mut variables = if console::is_runner(argv) { Hooks::silence() } else { self.hooks.variables(argv, env) };
        variables.extend(jvm::variables(&self.folder, argv, env));
        variables.push((MARKS_ENV.into(), self.marks.clone().into()));
        variables.extend(console::go::variables(&self.folder, env));
        variables.extend(caches::variables(&self.folder, env));
        self.hooks.restore_when_missing(&variables, env);
        self.injected.store(true, Relaxed);
        Injection { argv: console::go::uncached(argv, env), env: variables }
    }

    /// The file of [`harness_core::points::Mark`]s.
    pub fn marks_path(&self) -> &Path {
        &self.marks
    }

    /// One for each output stream. Drop it before [`Self::finish`].
    pub fn scanner(&self) -> Scanner {
        Scanner { results: console::Scanner::new(self.seen.clone()), notices: self.notices.reader() }
    }

    /// A test that has failed so far. Cheap enough to poll.
    pub fn first_failure(&mut self) -> Option<TestId> {
        let mut seen = self.seen.lock();
        self.journal.catch_up(&mut seen.ledger);
        seen.ledger.first_failure().or_else(|| seen.cargo.first_failure())
    }

    /// Has each test that fails wait before its teardown, until [`Self::let_go`]. The wait counts neither against the
    /// test's timeout nor in its duration. Call it before the attempt starts.
    pub fn keep_failed_tests(&self) -> io::Result<()> {
        File::create(self.folder.join(KEEP)).map(drop)
    }

    /// The first test that has failed and waits before its teardown. Cheap enough to poll.
    ///
    /// A test is kept no later than it is a [`Self::first_failure`]. One that fails and is not kept by then never will
    /// be: it failed in its teardown, or its runner has no hook.
    pub fn kept(&mut self) -> Option<TestId> {
        let mut seen = self.seen.lock();
        self.journal.catch_up(&mut seen.ledger);
        seen.ledger.first_kept().filter(|_| self.folder.join(KEEP).exists())
    }

    /// Lets every kept test go on, and keeps no more in this attempt.
    pub fn let_go(&self) {
        // It is gone if nothing was to be kept, or with the whole folder.
        _ = fs::remove_file(self.folder.join(KEEP));
    }

    pub fn finish(self, started_unix_ms: f64) -> Results {
        let Seen { mut ledger, cargo, go_cached, .. } = std::mem::take(&mut *self.seen.lock());
        cargo.events().for_each(|event| ledger.record(event));
        let mut problems = Vec::from_iter(self.journal.finish(&mut ledger));
        problems.extend(self.reports.read_new(&mut ledger));
        if go_cached {
            problems.push("go test replayed a cached result and ran nothing for it; add -count=1".into());
        }
        let mut runners = std::mem::take(&mut ledger.runners);
        let mut tests = ledger.close(started_unix_ms);
        tests.retain(|test| !focus::left_out(&self.focus, test));

        let mut not_a_pass = go_cached.then_some(Outcome::Cached);
        if self.injected.into_inner() {
            if let Some(tool) = self.notices.apply(&mut runners, !tests.is_empty()) {
                problems.push(format!("{tool} replayed a cached result and ran nothing for it; turn its cache off"));
                not_a_pass = Some(Outcome::Cached);
            }
            // Under a focus, a runner may rightly have nothing to run.
            if self.focus.files.is_empty() {
                not_a_pass = not_a_pass.or(runners.nothing_ran(&tests));
                problems.extend(runners.problems().filter(|_| !self.reports.are_expected()));
            }
        }
        Results { tests, not_a_pass, problems, activities: study::activities(&self.folder) }
    }
}
