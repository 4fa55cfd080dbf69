//! Keeps the record and the saved profiles up to date, so that nothing found is lost however the hunt ends.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use harness_ci::{Checkout, Severity};
use harness_core::profile::{Fingerprint, Profile};
use harness_core::record::{Conclusion, Finding, TestId};
use harness_core::secrets::Secrets;
use harness_core::text::count;
use harness_explain::{Case, Cause, Replay};
use harness_search::{Answer, HuntOutcome, Search, TestRun};

use super::Args;
use super::selection::Selection;
use crate::flake::{Workplace, fingerprint};
use crate::old_code::{OldCode, replay_on};
use crate::progress;
use crate::saved::Saved;
use crate::trials::Trials;

const GITLAB_REPORT: &str = "gl-code-quality-report.json";
const REPLAYS_ON_BASE: u32 = 2;

pub struct Publisher<'a, 's> {
    trials: &'a Trials<'a, 's>,
    args: &'a Args,
    selection: &'a Selection,
    saved: Option<Saved>,
    workplace: Workplace,
    fingerprint: OnceLock<Option<Fingerprint>>,
    announced: BTreeSet<TestId>,
    /// Further lines for the report.
    pub notes: BTreeSet<String>,
}

fn replay_of(run: &TestRun) -> Replay {
    let (begin_ms, end_ms) = (run.census.began_ms, run.census.began_ms + run.census.duration_ms);
    Replay { activities: run.activities.clone(), lateness: run.lateness.clone(), begin_ms, end_ms }
}

fn cause_of(profile: &Profile) -> Cause {
    match (profile.holds.is_empty(), profile.stalls.is_some()) {
        (false, _) if profile.neighbours.is_empty() && profile.cpu.quota.is_none() => Cause::Holds,
        (true, true) => Cause::Stalls,
        _ => Cause::SteadyLoad,
    }
}

impl<'a, 's> Publisher<'a, 's> {
    pub fn new(
        trials: &'a Trials<'a, 's>,
        args: &'a Args,
        selection: &'a Selection,
        saved: Option<Saved>,
    ) -> Result<Self> {
        let (fingerprint, announced, notes) = Default::default();
        Ok(Self { trials, args, selection, saved, workplace: Workplace::current()?, fingerprint, announced, notes })
    }

    pub fn nothing_to_hunt(&self) -> i32 {
        let (headline, details) = ("no test was added or edited".to_owned(), self.notes.iter().cloned().collect());
        self.trials.session.conclude(Conclusion { headline, details, ..Conclusion::default() });
        0
    }

    fn explain(&self, Answer { mut finding, failing, passing, earlier_test }: Answer) -> Finding {
        let Workplace { root, cwd } = &self.workplace;
        let explanation = harness_explain::explain(&Case {
            root,
            cwd,
            test: &finding.test,
            message: (!failing.hung).then(|| failing.message.as_deref().unwrap_or_default()),
            failing: &replay_of(failing),
            passing: passing.map(replay_of).as_ref(),
            earlier_test,
            cause: cause_of(&finding.profile),
        });
        let (failure, source) =
            (self.workplace.failure(&explanation, failing.hung), self.fingerprint.get_or_init(|| fingerprint(root)));
        self.workplace.store(&mut finding.profile, &self.args.options.command, failure, source.clone());
        Finding { explanation: Some(explanation), ..finding }
    }

    pub fn publish(&mut self, search: &Search) -> Result<(Conclusion, HuntOutcome)> {
        let answers = search.answers();
        let compared = answers.iter().filter_map(|Answer { finding, failing, .. }| {
            let sameness = self.selection.sameness(&finding.test, failing.message.as_deref().unwrap_or_default())?;
            Some(format!("{sameness} for {}", finding.test))
        });
        let mut lines: Vec<String> = compared.collect();
        let (mut conclusion, outcome) = search.conclusion(answers.into_iter().map(|it| self.explain(it)).collect());
        for finding in conclusion.findings.iter().filter(|finding| self.announced.insert(finding.test.clone())) {
            let (test, with, without) = (&finding.test, finding.with_delay, finding.without_delay);
            self.trials.progress.news(&format!("reproduced {test}: {with} failed with the delay, {without} without"));
        }
        let paths = self.saved.as_ref().map(|saved| saved.write(&conclusion.findings)).transpose();
        let saved = conclusion.findings.iter().zip(paths.iter().flatten().flatten());
        lines.extend(saved.map(|(finding, path)| format!("saved {} for {}", path.display(), finding.test)));
        conclusion.details.splice(..0, lines.into_iter().chain(self.notes.iter().cloned()));
        self.trials.session.conclude(conclusion.clone());
        paths.map(|_| (conclusion, outcome))
    }

    /// Returns the exit status.
    pub fn finish(&mut self, search: &Search) -> Result<i32> {
        let (mut conclusion, mut outcome) = self.publish(search)?;
        let excuses = self.excuses(&conclusion.findings)?;
        let excused = conclusion.findings.iter().zip(&excuses);
        let lines: Vec<_> = excused
            .filter_map(|(finding, why)| {
                Some(format!("{}, so it does not fail the gate for {}", why.as_ref()?, finding.test))
            })
            .collect();
        if !lines.is_empty() && lines.len() == conclusion.findings.len() {
            // Whatever else kept the hunt from being conclusive still does.
            let (rest, rest_outcome) = search.conclusion(Vec::new());
            let tolerated = format!("{} that the gate tolerates", count(lines.len(), "flaky test"));
            outcome = rest_outcome;
            conclusion.headline = match outcome {
                HuntOutcome::NothingFailed => format!("reproduced only {tolerated}"),
                _ => format!("{}; reproduced {tolerated}", rest.headline),
            };
        }
        conclusion.details.splice(..0, lines);
        if self.args.annotate {
            let severities =
                excuses.iter().map(|excuse| if excuse.is_some() { Severity::Warning } else { Severity::Error });
            annotate(&Secrets::current().mask_all(&conclusion.findings)?, severities)?;
        }
        self.trials.session.conclude(conclusion);
        Ok(match outcome {
            HuntOutcome::NothingFailed => 0,
            HuntOutcome::Confirmed => 1,
            HuntOutcome::Inconclusive => crate::status::INCONCLUSIVE,
        })
    }

    /// For each finding, the reason why it does not fail the gate, if there is one.
    fn excuses(&self, findings: &[Finding]) -> Result<Vec<Option<String>>> {
        let base = match self.selection {
            Selection::Changed(changes) if !findings.is_empty() => {
                Some(self.trials.in_checkout(Checkout::new(&self.workplace.cwd, changes.base())?))
            }
            _ => None,
        };
        let excuse = |finding: &Finding| {
            let margin_ms = finding.margin_ms.filter(|_| finding.shrunk);
            if let Some(least) = self.args.min_margin.filter(|least| margin_ms.is_some_and(|ms| ms >= least.as_ms())) {
                return Ok(Some(format!("its margin is at least {least}")));
            }
            let on_base = base
                .as_ref()
                .map(|base| replay_on(base, &finding.profile, &self.workplace, REPLAYS_ON_BASE))
                .transpose()?;
            Ok(matches!(on_base, Some(OldCode::Replayed(tally)) if tally.passes() == 0)
                .then(|| "the base has this flake too".to_owned()))
        };
        findings.iter().map(excuse).collect()
    }
}

fn annotate(findings: &[Finding], severities: impl Iterator<Item = Severity>) -> Result<()> {
    let all = findings.iter().zip(severities);
    match std::env::var_os("GITLAB_CI") {
        Some(_) => std::fs::write(GITLAB_REPORT, harness_ci::gitlab_code_quality(all))
            .context(format!("cannot write {GITLAB_REPORT}")),
        None => Ok(progress::print(&harness_ci::github_annotations(all))?),
    }
}
