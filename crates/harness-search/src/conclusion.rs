//! What a hunt has found so far, in words.

use harness_core::profile::{Found, Profile};
use harness_core::record::{Conclusion, Finding, TestId};
use harness_core::text::count;
use harness_core::units::short_ms;

use crate::errand::Proof;
use crate::recipe::span;
use crate::search::Search;
use crate::sentence::{sentence, subject};

const MOST_NAMED: usize = 10;

impl Search {
    fn finding(&self, test: &TestId, proof: &Proof) -> Finding {
        let sentence = sentence(test, &proof.mildest, proof.points.as_ref());
        let margin_ms = proof.margin_ms.or(proof.mildest.delay().map(|delay| delay.as_ms()));
        let (cause, margin) = (sentence.clone(), margin_ms.map(span));
        let found = Found { test: test.clone(), cause, margin, replays: proof.with, alone: proof.alone };
        let description = Some(format!("reproduces the failure of {}", subject(test)));
        let profile = Profile { description, found: vec![found], ..proof.recipe.profile(&self.ground.base) };
        Finding {
            test: test.clone(),
            sentence,
            margin_ms,
            shrunk: proof.margin_ms.is_some(),
            explanation: None,
            with_delay: proof.with,
            without_delay: proof.without,
            profile,
        }
    }

    /// Causes whose confirmation was under way. They are worth saving, but are no findings.
    pub fn leads(&self) -> Vec<Finding> {
        self.tests.iter().filter_map(|(id, test)| Some(self.finding(id, &test.lead()?))).collect()
    }

    /// Also the exit status.
    pub fn conclusion(&self) -> (Conclusion, i32) {
        let proofs = self.tests.iter().filter_map(|(id, test)| Some((id, test.proof.as_ref()?)));
        let mut findings: Vec<Finding> = proofs.map(|(id, proof)| self.finding(id, proof)).collect();
        findings.sort_by(|a, b| a.margin_ms.unwrap_or(f64::MAX).total_cmp(&b.margin_ms.unwrap_or(f64::MAX)));
        let unproven = || self.tests.iter().filter(|(_, test)| test.proof.is_none());
        let fail_idle: Vec<_> =
            unproven().filter(|(_, test)| test.idle.failures > 0).map(|(id, test)| (id.clone(), test.idle)).collect();

        let mut details = Vec::new();
        for (id, test) in
            unproven().filter(|(_, test)| test.idle.failures == 0 && test.unconfirmed > 0).take(MOST_NAMED)
        {
            details.push(match test.is_under_investigation() {
                true => format!(
                    "{} failed under a delay, and the hunt ended before that was confirmed; give it a longer --budget",
                    subject(id)
                ),
                false => format!(
                    "{} failed under a delay in {}, but replays did not confirm it",
                    subject(id),
                    count(test.unconfirmed as usize, "attempt")
                ),
            });
        }
        if !self.ground.first && self.tests.values().any(|test| test.proof.is_some() && test.proofs == 0) {
            details.push("the hunt ended before shrinking did, so a margin may be smaller than shown".to_owned());
        }
        details.extend(self.coverage(&findings));

        let attempts = count(self.delayed as usize, "attempt");
        let (headline, status) = match (findings.len(), fail_idle.len()) {
            (0, 0) if self.delayed == 0 => {
                ("no delayed attempt finished; give the hunt a longer --budget".to_owned(), 3)
            }
            (0, 0) if !self.leads().is_empty() => {
                (format!("a test failed under a delay, but {attempts} could not confirm that as the cause"), 0)
            }
            (0, 0) => (format!("not reproduced in {attempts}"), 0),
            (0, broken) => {
                (format!("not reproduced in {attempts}; {} failed without contention", count(broken, "test")), 3)
            }
            (found, _) => (format!("reproduced {} in {attempts}", count(found, "flaky test")), 1),
        };
        (Conclusion { headline, findings, fail_idle, details, ..Conclusion::default() }, status)
    }

    fn coverage(&self, findings: &[Finding]) -> Vec<String> {
        let bound = short_ms(self.ground.base.realism_bound().as_ms());
        let kinds: Vec<String> = self.covered.iter().map(|(kind, attempts)| format!("{kind} ({attempts})")).collect();
        let (tried, threads) = self.explorers.values().fold((0, 0), |(tried, all), explorer| {
            (tried + explorer.threads.iter().filter(|thread| thread.was_tried()).count(), all + explorer.threads.len())
        });
        let mut lines = Vec::new();
        if !kinds.is_empty() {
            let held =
                if threads > 0 { format!("; held {tried} of {}", count(threads, "thread")) } else { String::new() };
            lines.push(format!(
                "covered {}: {}{held}; no delay over {bound}",
                count(self.tests.len(), "test"),
                kinds.join(", ")
            ));
        }
        lines.extend(self.untraced.iter().map(|reason| format!("went on without holds: {reason}")));
        if !self.ground.missing.is_empty() {
            let limits: Vec<String> = self.ground.missing.iter().map(ToString::to_string).collect();
            lines.push(format!(
                "went on without {}, which this machine cannot give; see `harnessctl doctor`",
                limits.join(", ")
            ));
        }
        if self.ground.base.bound.is_some() && findings.iter().any(|finding| finding.margin_ms.is_some()) {
            lines.push(format!(
                "every margin above lies within the {bound} that the profile gives as its machine's longest stall"
            ));
        }
        lines
    }
}
