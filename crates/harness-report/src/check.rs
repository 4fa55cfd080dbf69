//! The results of `harnessctl check`, which replays saved flakes, as JUnit and Markdown.

use std::io::{Result, Write};

use harness_core::record::TestId;

use crate::export::junit_xml::{self, Case};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FlakeStatus {
    /// It failed again.
    Back,
    /// Its profile no longer fits the tests, so the replay proves nothing.
    Stale,
    Passed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CheckedFlake {
    /// The saved profile.
    pub path: String,
    pub test: TestId,
    pub status: FlakeStatus,
    pub reason: String,
    pub seconds: f64,
}

/// One case for each flake: a `failure` if it is back, and an `error` if it is stale.
pub fn junit(flakes: &[CheckedFlake], to: &mut impl Write) -> Result<()> {
    let cases = flakes.iter().map(|flake| {
        let element = match flake.status {
            FlakeStatus::Back => Some("failure"),
            FlakeStatus::Stale => Some("error"),
            FlakeStatus::Passed => None,
        };
        let body = format!("{}\n{}", flake.path, flake.reason);
        let remark = element.map(|element| (element, text::first_line(&flake.reason), body));
        Case { id: &flake.test, seconds: flake.seconds, remark }
    });
    junit_xml::write(cases, to)
}

/// A table with the flakes that are back first.
pub fn markdown(flakes: &[CheckedFlake], to: &mut impl Write) -> Result<()> {
    if flakes.is_empty() {
        return writeln!(to, "## harness: no saved flake was checked");
    }
    let word = |status| match status {
        FlakeStatus::Back => "back",
        FlakeStatus::Stale => "stale",
        FlakeStatus::Passed => "passed",
    };
    let mut sorted = Vec::from_iter(flakes);
    sorted.sort_by_key(|flake| flake.status);
    let alike = sorted.chunk_by(|a, b| a.status == b.status);
    let counts: Vec<_> = alike.map(|alike| format!("{} {}", alike.len(), word(alike[0].status))).collect();
    writeln!(to, "## harness: {}: {}\n", text::count(flakes.len(), "saved flake"), counts.join(", "))?;
    writeln!(to, "| result | test | profile | details |\n|---|---|---|---|")?;
    sorted.into_iter().try_for_each(|flake| {
        let cells = [&flake.test.to_string(), &flake.path, &flake.reason];
        let cells = cells.map(|cell| text::markdown(&text::line(&text::clip(cell, 1000))));
        writeln!(to, "| {} | {} |", word(flake.status), cells.join(" | "))
    })
}
