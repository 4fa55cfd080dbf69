//! Folds what any runner says about its tests into one result for each.

use std::collections::HashMap;

use harness_core::record::{TestId, TestResult, TestStatus};
use serde::Deserialize;

use crate::runners::Runners;

/// The most of a failure's text that is kept, in bytes.
pub(crate) const MESSAGE_LIMIT: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Step {
    Began,
    /// A try failed, and the runner will try again.
    Retrying,
    /// It has failed, and waits before its teardown.
    Kept,
    /// That wait is over.
    Released,
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub id: TestId,
    pub step: Step,
    pub at_unix_ms: Option<f64>,
    /// Without it, the time since the test began.
    pub duration_ms: Option<f64>,
    pub message: Option<String>,
}

impl Event {
    pub fn new(id: TestId, step: Step) -> Self {
        Self { id, step, at_unix_ms: None, duration_ms: None, message: None }
    }

    pub fn with_message(self, message: String) -> Self {
        Self { message: Some(message), ..self }
    }
}

struct Entry {
    /// Its start is in Unix time until the ledger is closed.
    result: TestResult,
    has_failed: bool,
    /// The time for which it was kept, which is no part of its duration.
    kept_ms: f64,
    kept_since: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Ledger {
    entries: Vec<Entry>,
    index: HashMap<TestId, usize>,
    first_failure: Option<usize>,
    first_kept: Option<usize>,
    pub runners: Runners,
}

impl Ledger {
    pub fn record(&mut self, event: Event) {
        let at = *self.index.entry(event.id).or_insert_with_key(|id| {
            let status = TestStatus::Unfinished;
            let result = TestResult { id: id.clone(), status, started_ms: None, duration_ms: None, message: None };
            self.entries.push(Entry { result, has_failed: false, kept_ms: 0.0, kept_since: None });
            self.entries.len() - 1
        });
        let Entry { result, has_failed, kept_ms, kept_since } = &mut self.entries[at];
        if matches!(event.step, Step::Retrying | Step::Kept | Step::Failed) {
            *has_failed = true;
            self.first_failure.get_or_insert(at);
        }
        if event.step == Step::Kept {
            self.first_kept.get_or_insert(at);
            *kept_since = event.at_unix_ms;
        } else if event.step == Step::Released {
            *kept_ms += event.at_unix_ms.zip(kept_since.take()).map_or(0.0, |(now, since)| now - since);
        }
        result.status = match (result.status, event.step) {
            // Nothing that follows, not even a second run in a chained script, hides a failure.
            (TestStatus::Failed, _) | (_, Step::Failed) => TestStatus::Failed,
            (status, Step::Kept | Step::Released) => status,
            (_, Step::Began | Step::Retrying) => TestStatus::Unfinished,
            _ if *has_failed => TestStatus::Retried,
            (TestStatus::Passed, _) | (_, Step::Passed) => TestStatus::Passed,
            (_, Step::Skipped) => TestStatus::Skipped,
        };
        if result.message.is_none() {
            result.message = event.message.as_deref().and_then(tidy);
        }
        if event.step == Step::Began {
            result.started_ms = result.started_ms.or(event.at_unix_ms);
        } else {
            let elapsed = event.at_unix_ms.zip(result.started_ms).map(|(now, start)| now - start - *kept_ms);
            let duration = event.duration_ms.or(elapsed).filter(|ms| ms.is_finite() && *ms >= 0.0);
            result.duration_ms = duration.or(result.duration_ms);
        }
    }

    pub fn first_failure(&self) -> Option<TestId> {
        self.first_failure.map(|at| self.entries[at].result.id.clone())
    }

    pub fn first_kept(&self) -> Option<TestId> {
        self.first_kept.map(|at| self.entries[at].result.id.clone())
    }

    pub fn close(self, started_unix_ms: f64) -> Vec<TestResult> {
        let since_start = |unix_ms: f64| (unix_ms - started_unix_ms).max(0.0);
        let close = |Entry { result, .. }| TestResult { started_ms: result.started_ms.map(since_start), ..result };
        self.entries.into_iter().map(close).collect()
    }
}

fn tidy(message: &str) -> Option<String> {
    let text = ::console::strip_ansi_codes(message);
    let mut kept = clip(text.trim(), MESSAGE_LIMIT);
    // A message this long was cut, here or by its reader. The stump of a secret would not be recognised and masked.
    if message.len() + char::MAX.len_utf8() > MESSAGE_LIMIT {
        kept = kept.rsplit_once(char::is_whitespace).map_or(kept, |(whole_words, _)| whole_words);
    }
    Some(kept.to_owned()).filter(|text| !text.is_empty())
}

/// The first `limit` bytes at most, in whole characters.
pub(crate) fn clip(text: &str, limit: usize) -> &str {
    &text[..(0..=limit.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0)]
}

/// Adds a line to a failure's text, while there is room.
pub(crate) fn add_line(message: &mut String, line: &str) {
    if message.len() < MESSAGE_LIMIT {
        message.extend([clip(line, MESSAGE_LIMIT), "\n"]);
    }
}

/// Tells same-named tests apart: the second is `name #2`.
#[derive(Default)]
pub(crate) struct Numbering(HashMap<TestId, u32>);

impl Numbering {
    pub fn unique(&mut self, mut id: TestId) -> TestId {
        loop {
            let uses = self.0.entry(id.clone()).or_default();
            *uses += 1;
            if *uses == 1 {
                return id;
            }
            id.name = format!("{} #{uses}", id.name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_for_which_a_test_is_kept_is_no_part_of_its_duration() {
        let mut ledger = Ledger::default();
        for (step, at) in [(Step::Began, 0.0), (Step::Kept, 10.0), (Step::Released, 510.0), (Step::Failed, 515.0)] {
            ledger.record(Event { at_unix_ms: Some(at), ..Event::new(TestId::default(), step) });
        }
        assert_eq!(ledger.close(0.0)[0].duration_ms, Some(15.0));
    }

    #[test]
    fn a_long_message_is_cut_between_words() {
        let words = "word ".repeat(MESSAGE_LIMIT / 5 - 1);
        assert_eq!(tidy(&format!("{words}a-secret-token")).as_deref(), Some(words.trim_end()));
    }
}
