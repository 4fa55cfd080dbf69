//! Which known runners an attempt started, and so whether a lack of results means that no test ran.

use std::collections::BTreeMap;

use harness_core::record::{Outcome, TestResult, TestStatus};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RunnerState {
    #[default]
    Started,
    /// Every test that it runs is reported, so it ran none if none is.
    Reporting,
}

#[derive(Default)]
struct Runner {
    version: Option<String>,
    state: RunnerState,
}

#[derive(Default)]
pub(crate) struct Runners(BTreeMap<String, Runner>);

impl Runners {
    /// A runner's processes may each tell a part; the first version and the furthest state stand.
    pub fn note(&mut self, name: &str, version: Option<&str>, state: RunnerState) {
        let runner = self.0.entry(name.to_owned()).or_default();
        runner.version = runner.version.take().or(version.filter(|version| !version.is_empty()).map(str::to_owned));
        runner.state = runner.state.max(state);
    }

    fn silent(&self) -> impl Iterator<Item = (&String, &Runner)> {
        self.0.iter().filter(|(_, runner)| runner.state == RunnerState::Started)
    }

    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.silent().map(|(name, runner)| {
            let version = runner.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
            format!(
                "{name}{version} ran and gave no results, so its tests cannot be told apart; docs/test-runners.md \
                 lists the versions and modes that are hooked, and --junit reads a report of any other"
            )
        })
    }

    /// The outcome of a command that succeeded without running a test, if that is known to be so.
    pub fn nothing_ran(&self, tests: &[TestResult]) -> Option<Outcome> {
        if self.silent().next().is_some() {
            None
        } else if tests.is_empty() {
            (!self.0.is_empty()).then_some(Outcome::NoTestRan)
        } else {
            tests.iter().all(|test| test.status == TestStatus::Skipped).then_some(Outcome::AllSkipped)
        }
    }
}
