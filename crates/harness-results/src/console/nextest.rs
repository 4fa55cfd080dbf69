//! `cargo nextest run`.

use std::collections::BTreeSet;

use harness_core::record::TestId;

use super::panic::PanicText;
use super::{Seen, milliseconds};
use crate::ledger::{Event, Ledger, Step};

pub(super) const CUES: &[&str] = &[" across ", "Nextest run"];
const STATUS_WIDTH: usize = 12;

#[derive(Default)]
pub(super) struct Reader {
    active: bool,
    /// The terminal's, where a progress bar is drawn.
    width: Option<usize>,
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
    pub fn read(&mut self, text: &str, seen: &mut Seen) -> bool {
        // The rule above the heading is padded to one row.
        if let Some((rule, _)) = text.split_once(" Nextest run ID ") {
            self.width = Some(rule.chars().count()).filter(|&width| width > STATUS_WIDTH);
        }
        match self.width {
            Some(width) => unpad(text, width).iter().fold(false, |ours, line| self.read_line(line, seen) | ours),
            None => self.read_line(text, seen),
        }
    }

    fn read_line(&mut self, line: &str, seen: &mut Seen) -> bool {
        if line.starts_with("    Starting ") && line.contains(" across ") && line.contains(" binar") {
            (self.active, seen.under_nextest) = (true, true);
        }
        if !self.active {
            return false;
        }
        let Some((status, rest)) = split_status(line) else {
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
            (self.active, self.width, seen.under_nextest) = (false, None, false);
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

/// A status is right-aligned in its columns, which the indented output of a test seldom is.
fn split_status(line: &str) -> Option<(&str, &str)> {
    let (status, rest) = line.split_at_checked(STATUS_WIDTH)?;
    Some((status, rest.strip_prefix(" [")?))
}

/// Above a progress bar, lines do not end: they are padded until the terminal wraps them.
fn unpad(text: &str, width: usize) -> Vec<&str> {
    let (mut lines, mut start, mut column) = (Vec::new(), 0, 0);
    for (at, letter) in text.char_indices() {
        let (line, rest) = (&text[start..at], &text[at..]);
        if column >= width {
            column = 0;
            if line.ends_with("  ") || rest.starts_with("  ") || split_status(rest).is_some() {
                lines.push(line);
                start = at;
            }
        }
        column += if letter.is_ascii() { 1 } else { ::console::measure_text_width(&rest[..letter.len_utf8()]) };
    }
    lines.push(&text[start..]);
    lines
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
