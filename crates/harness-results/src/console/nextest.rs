//! `cargo nextest run`.

use std::collections::BTreeSet;

use harness_core::record::TestId;

use super::panic::PanicText;
use super::{Seen, milliseconds};
use crate::ledger::{Event, Ledger, Step};

pub(super) const CUES: &[&str] = &[" across "];

#[derive(Default)]
pub(super) struct Reader {
    active: bool,
    /// The latest failure, and the output that follows it.
    failure: Option<(Event, PanicText)>,
    /// A failed try does not say whether it was the last.
    retrying: BTreeSet<TestId>,
}

impl Reader {
    pub fn is_active(&self) -> bool {
        self.active
    }

    /// Returns whether the line was this runner's.
    pub fn read(&mut self, line: &str, seen: &mut Seen) -> bool {
        if line.starts_with("    Starting ") && line.contains(" across ") && line.contains(" binar") {
            (self.active, seen.under_nextest) = (true, true);
        }
        if !self.active {
            return false;
        }
        // A status is right-aligned in twelve columns, which the indented output of a test cannot be.
        let status = line.split_at_checked(12).and_then(|(status, rest)| Some((status, rest.strip_prefix(" [")?)));
        let Some((status, rest)) = status else {
            if let Some((_, text)) = &mut self.failure {
                text.push(line);
            }
            return true;
        };
        let status = status.trim();
        if status == "Summary" {
            self.flush(&mut seen.ledger);
            std::mem::take(&mut self.retrying)
                .into_iter()
                .for_each(|id| seen.ledger.record(Event::new(id, Step::Failed)));
            (self.active, seen.under_nextest) = (false, false);
        } else if let Some(event) = event(status, rest) {
            self.flush(&mut seen.ledger);
            match event.step {
                Step::Retrying => _ = self.retrying.insert(event.id.clone()),
                Step::Passed => _ = self.retrying.remove(&event.id),
                _ => {}
            }
            if matches!(event.step, Step::Retrying | Step::Failed) {
                self.failure = Some((event.clone(), PanicText::default()));
            }
            seen.ledger.record(event);
        }
        true
    }

    pub fn flush(&mut self, ledger: &mut Ledger) {
        if let Some((event, text)) = self.failure.take() {
            ledger.record(event.with_message(text.finish()));
        }
    }
}

/// Reads `TRY 1 FAIL` and `  0.004s] (1/3) binary module::test`.
fn event(status: &str, rest: &str) -> Option<Event> {
    let (time, test) = rest.split_once("] ")?;
    let test = test.strip_prefix('(').and_then(|rest| rest.split_once(") ")).map_or(test, |(_, test)| test);
    let (binary, name) = test.trim().split_once(' ')?;
    let tried = status.strip_prefix("TRY ").and_then(|rest| rest.split_once(' '));
    let step = match tried.map_or(status, |(_, status)| status) {
        "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" | "SLOW+TMPASS" => Step::Passed,
        "SKIP" => Step::Skipped,
        "START" | "SLOW" | "TERMINATING" | "TRMNTG" => Step::Began,
        _ if tried.is_some() => Step::Retrying,
        "TIMEOUT" | "FAIL + LEAK" | "LEAK-FAIL" | "FAIL" | "XFAIL" => Step::Failed,
        signal if signal.starts_with("SIG") || signal.starts_with("ABORT") => Step::Failed,
        _ => return None,
    };
    let id = TestId { file: binary.into(), name: name.trim_start().replace("::", " > ") };
    Some(Event { duration_ms: milliseconds(time), ..Event::new(id, step) })
}
