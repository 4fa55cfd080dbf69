//! What a hunt has found so far, in words.

use harness_core::profile::{Found, Profile};
use harness_core::record::{Conclusion, Finding, Margin, TestId};
use harness_core::text::count;
use harness_core::units::short_ms;

use crate::kinds::{describe, near_misses};
use crate::observation::TestRun;
use crate::recipe::span;
use crate::replayer::{Cause, Extent};
use crate::search::{Search, State, Test};

const MOST_NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HuntOutcome {
    /// Every selected test that can race got its first round of delays, and none failed.
    NothingFailed,
    Confirmed,
    Inconclusive,
}

/// A finding, with the runs that its explanation is made from.
pub struct Answer<'a> {
    pub finding: Finding,
    pub failing: &'a TestRun,
    pub passing: Option<&'a TestRun>,
    /// The test in which the delay lies, if that is another.
    pub earlier_test: Option<&'a TestId>,
}

pub fn subject(test: &TestId) -> String {
    if *test == TestId::whole_command() { "the command".to_owned() } else { format!("`{}`", test.name) }
}

impl Search {
    fn answer<'a>(&self, test: &TestId, cause: &'a Cause) -> Answer<'a> {
        let earlier_test = cause.recipe.holds.iter().flat_map(|hold| &hold.test).find(|other| *other != test);
        let during = earlier_test.map(|other| format!(" during `{}`", other.name)).unwrap_or_default();
        let (run, verb) = (&cause.mildest_run, if cause.mildest_run.hung { "hangs" } else { "fails" });
        let sentence = format!("{verb} when {}{during}", describe(&cause.mildest, &run.census, &run.lateness));
        let margin = cause.mildest.delay();
        let found = Found {
            test: test.clone(),
            cause: sentence.clone(),
            margin,
            replays: cause.with,
            alone: cause.extent != Extent::Suite || self.config.focus.files.len() == 1,
            shrunk: cause.shrunk,
            after: match &cause.extent {
                Extent::With(others) => others.clone(),
                _ => self.suite.before_in_file(test).to_vec(),
            },
            duration: self.queue_of(test).map(|queue| span(queue.target.census.duration_ms)),
            ..Found::default()
        };
        let description = Some(format!("reproduces the failure of {}", subject(test)));
        let finding = Finding {
            test: test.clone(),
            sentence,
            margin_ms: margin.map(|margin| margin.as_ms()),
            shrunk: cause.shrunk,
            explanation: None,
            with_delay: cause.with,
            without_delay: cause.without,
            profile: Profile { description, found: vec![found], ..cause.recipe.profile(&self.config.base) },
        };
        Answer {
            finding,
            failing: cause.failing.as_ref().unwrap_or(run),
            passing: cause.passing.as_ref(),
            earlier_test,
        }
    }

    /// The dependable ones first, and among them the smallest margin.
    pub fn answers(&self) -> Vec<Answer<'_>> {
        let mut answers =
            Vec::from_iter(self.tests.iter().filter_map(|(id, test)| Some(self.answer(id, test.cause.as_ref()?))));
        let key = |answer: &Answer| {
            (answer.finding.with_delay.rate() < 0.9, answer.finding.margin_ms.map_or(u64::MAX, |ms| ms as u64))
        };
        answers.sort_by_key(key);
        answers
    }

    /// `findings` are those of [`Self::answers`], explained.
    pub fn conclusion(&self, findings: Vec<Finding>) -> (Conclusion, HuntOutcome) {
        let unanswered = || self.tests.iter().filter(|(_, test)| test.cause.is_none());
        let fail_idle =
            unanswered().filter(|(_, test)| test.idle.failures > 0).map(|(id, test)| (id.clone(), test.idle));
        let fail_idle: Vec<_> = fail_idle.collect();
        let unconfirmed: Vec<_> = unanswered().filter(|(_, test)| test.idle.failures == 0 && test.leads > 0).collect();
        let unreached = self.unreached();

        let after = |(id, test): (&TestId, &Test)| {
            Some(format!(
                "{} fails with no delay when it runs after {}, and passes without that test",
                subject(id),
                test.fails_after.as_ref()?
            ))
        };
        let mut details: Vec<String> = self.tests.iter().filter_map(after).collect();
        details.extend(unconfirmed.iter().take(MOST_NAMED).map(|(id, test)| self.unconfirmed(id, test)));
        details.extend(self.coverage(&findings));

        let tests = |number| count(number, "test");
        let doubt = match () {
            _ if self.ran_no_test => Some("no test ran".to_owned()),
            _ if !self.undelayed_counts => Some("no attempt finished; give the hunt a longer --budget".to_owned()),
            _ if !fail_idle.is_empty() => Some(format!("{} failed without contention", tests(fail_idle.len()))),
            _ if !unconfirmed.is_empty() => {
                Some(format!("{} failed under a delay, and that is not confirmed", tests(unconfirmed.len())))
            }
            _ if !unreached.is_empty() => Some(format!(
                "{} did not get a first round of delays; give the hunt a longer --budget",
                tests(unreached.len())
            )),
            _ => None,
        };
        let (headline, outcome) = match doubt {
            _ if !findings.is_empty() => {
                (format!("reproduced {}", count(findings.len(), "flaky test")), HuntOutcome::Confirmed)
            }
            Some(doubt) => (format!("inconclusive: {doubt}"), HuntOutcome::Inconclusive),
            None => ("not reproduced".to_owned(), HuntOutcome::NothingFailed),
        };
        let margins = self.margins(&findings);
        (Conclusion { headline, findings, fail_idle, margins, unreached, details, before_and_after: None }, outcome)
    }

    fn unconfirmed(&self, id: &TestId, test: &Test) -> String {
        let census = self.queue_of(id).map(|queue| queue.target.census.clone()).unwrap_or_default();
        let when = test.suspect.as_ref().map(|recipe| describe(recipe, &census, &[])).unwrap_or_default();
        match test.state {
            State::Investigating(_) => format!(
                "{} failed when {when}, and the hunt ended before that was confirmed; give it a longer --budget",
                subject(id)
            ),
            _ => format!("{} failed when {when}, but replays did not confirm it", subject(id)),
        }
    }

    /// The tests that can race, have not failed, and have not had their first round.
    fn unreached(&self) -> Vec<TestId> {
        let is_waiting = |test: &TestId| match self.queue_of(test) {
            Some(queue) => !queue.is_covered() || queue.delivered == 0,
            None => false,
        };
        let open = self.tests.iter().filter(|(_, test)| matches!(test.state, State::Exploring) && test.cause.is_none());
        open.map(|(id, _)| id).filter(|test| is_waiting(test)).cloned().collect()
    }

    fn margins(&self, findings: &[Finding]) -> Vec<(TestId, Margin)> {
        let measured = findings.iter().filter_map(|finding| {
            Some((
                finding.test.clone(),
                finding.margin_ms.map(if finding.shrunk { Margin::Measured } else { Margin::AtMost })?,
            ))
        });
        // A test that has survived its first round waits for whatever seemed to come close.
        let untried = self.unreached().into_iter().filter_map(|test| {
            let misses = near_misses(&self.queue_of(&test)?.target);
            let gap_ms = misses.iter().filter(|miss| miss.is_likely()).map(|miss| miss.gap_ms).reduce(f64::min)?;
            Some((test, Margin::Predicted(gap_ms)))
        });
        let mut margins: Vec<_> = measured.chain(untried).collect();
        let ms = |(Margin::Measured(ms) | Margin::AtMost(ms) | Margin::Predicted(ms)): Margin| ms;
        margins.sort_by(|a, b| ms(a.1).total_cmp(&ms(b.1)));
        margins
    }

    fn coverage(&self, findings: &[Finding]) -> Vec<String> {
        let bound = short_ms(self.machine.bound_ms);
        let kinds: Vec<String> = self
            .delayed
            .iter()
            .map(|(kind, attempts)| format!("{kind} in {}", count(*attempts as usize, "attempt")))
            .collect();
        let delayed =
            self.tests.keys().filter(|test| self.queue_of(test).is_some_and(|queue| queue.delivered > 0)).count();
        let solitary = self.tests.keys().filter(|test| self.suite.knows(test) && self.queue_of(test).is_none()).count();
        let mut lines = Vec::new();
        if !kinds.is_empty() {
            lines.push(format!("covered {} with {}; no delay over {bound}", count(delayed, "test"), kinds.join(", ")));
        }
        if solitary > 0 {
            lines.push(format!("{} had no thread, peer, timer or clock reading to delay", count(solitary, "test")));
        }
        lines.extend(self.untraced.iter().map(|reason| format!("went on without holds: {reason}")));
        let slowed = self.too_slow_traced.iter().take(MOST_NAMED);
        lines.extend(slowed.map(|test| {
            format!("{} fails when it is traced, so it met no holds and was compared untraced", subject(test))
        }));
        if !self.config.missing.is_empty() {
            let limits: Vec<String> = self.config.missing.iter().map(ToString::to_string).collect();
            lines.push(format!(
                "went on without {}, which this machine cannot give; see `harnessctl doctor`",
                limits.join(", ")
            ));
        }
        if self.config.base.bound.is_some() && findings.iter().any(|finding| finding.margin_ms.is_some()) {
            lines.push(format!(
                "every margin above lies within the {bound} that the profile gives as its machine's longest stall"
            ));
        }
        lines
    }
}
