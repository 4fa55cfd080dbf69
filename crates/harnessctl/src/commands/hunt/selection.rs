//! Which tests a hunt is for: all, those that match a pattern, those that failed in a log, or those that changed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use harness_ci::{Changes, Failure, Log, Sameness};
use harness_core::record::TestId;
use harness_core::study::Focus;
use harness_search::{Baseline, HuntConfig, Observation, baseline};

use super::Args;
use crate::flake::Workplace;
use crate::trials::Trials;

const MOST_NAMED: usize = 10;

pub enum Selection {
    All,
    Matching(String),
    /// With the working directory.
    FromLog(Log, PathBuf),
    Changed(Changes),
}

impl Selection {
    pub fn of(args: &Args) -> Result<Self> {
        let cwd = Workplace::current()?.cwd;
        Ok(match (&args.test, &args.from, &args.changed) {
            (Some(pattern), ..) => Self::Matching(pattern.clone()),
            (_, Some(path), _) => Self::FromLog(harness_ci::read_log(path)?, cwd),
            (.., Some(reference)) => Self::Changed(Changes::since(&cwd, reference)?),
            _ => Self::All,
        })
    }

    /// Makes the undelayed attempts, in as few files as can be told beforehand, and chooses among their tests.
    /// `None` if no test has changed.
    pub fn begin(
        &self,
        trials: &Trials,
        config: &mut HuntConfig,
        notes: &mut BTreeSet<String>,
    ) -> Result<Option<Baseline>> {
        config.focus.files = match self {
            Self::FromLog(log, cwd) => harness_ci::candidate_files(&log.failures, cwd),
            Self::Changed(changes) if changes.files().is_empty() => return Ok(None),
            Self::Changed(changes) => changes.focus(),
            Self::All | Self::Matching(_) => Vec::new(),
        };
        let mut undelayed = baseline(trials, &config.base, config.focus.clone(), false)?;
        let is_missed = |log: &Log| log.failures.iter().all(|it| it.matches(undelayed.first.tests.keys()).is_empty());
        if matches!(self, Self::FromLog(log, _) if is_missed(log)) && !config.focus.files.is_empty() {
            config.focus = Focus::default();
            undelayed = baseline(trials, &config.base, Focus::default(), false)?;
        }
        if !undelayed.first.counts {
            return Ok(Some(undelayed));
        }
        let tests = || undelayed.first.tests.keys();
        let selected: Vec<TestId> = match self {
            Self::All => return Ok(Some(undelayed)),
            Self::Matching(pattern) => harness_ci::select(pattern, tests())?,
            Self::FromLog(log, _) => {
                let (here, absent): (Vec<_>, Vec<_>) =
                    log.failures.iter().partition(|it| !it.matches(tests()).is_empty());
                if here.is_empty() {
                    bail!(
                        "the command runs none of the log's failed tests, such as {}; give the command that CI ran",
                        absent[0].test
                    );
                }
                notes.extend(
                    absent
                        .iter()
                        .take(MOST_NAMED)
                        .map(|it| format!("{} failed in the log, and this command does not run it", it.test)),
                );
                notes.extend(log.notes.iter().cloned());
                here.iter().flat_map(|failure| failure.matches(tests())).collect()
            }
            Self::Changed(changes) => {
                let not_run = changes.files_not_run(tests()).into_iter().take(MOST_NAMED);
                notes.extend(not_run.map(|file| format!("{file} has changed, and this command does not run it")));
                // A command that names no tests can only be hunted as a whole.
                let is_unnamed =
                    |test: &&TestId| **test == TestId::whole_command() && undelayed.first.failed(test).is_some();
                let unnamed =
                    tests().filter(is_unnamed).filter(|_| config.focus.files.is_empty() || !undelayed.first.passed);
                changes.select(tests()).into_iter().chain(unnamed.cloned()).collect()
            }
        };
        config.selected = Some(selected.into_iter().collect());
        Ok((config.selected != Some(BTreeSet::new())).then_some(undelayed))
    }

    /// How a failure here compares with the log's failures of that test; the closest counts.
    pub fn sameness(&self, test: &TestId, message: &str) -> Option<Sameness> {
        let Self::FromLog(log, cwd) = self else { return None };
        let of_test = log.failures.iter().filter(|failure: &&Failure| !failure.matches([test]).is_empty());
        of_test
            .map(|failure| failure.compare(message, cwd))
            .min_by_key(|it| (*it != Sameness::Same, *it != Sameness::Unknown))
    }

    /// A failure that is not the log's must not end the search for the one that is.
    pub fn ignore_other_failures(&self, observation: &mut Observation, notes: &mut BTreeSet<String>) {
        for (test, result) in observation.tests.iter_mut().filter(|(_, result)| result.failed == Some(true)) {
            let sameness = self.sameness(test, result.message.as_deref().unwrap_or_default());
            if let Some(other @ (Sameness::OtherPlace { .. } | Sameness::OtherMessage { .. })) = sameness {
                result.failed = Some(false);
                notes
                    .insert(format!("`{}` also failed in another way ({other}), which was not followed up", test.name));
            }
        }
    }
}
