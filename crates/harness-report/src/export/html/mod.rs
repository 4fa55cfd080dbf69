//! One page that needs no script and no other file.

mod comparison;
mod plot;
mod timeline;

use std::fs::File;
use std::io::{Error, Read, Result, Seek, SeekFrom, Write};
use std::path::Path;

use harness_core::secrets::Secrets;
use harness_core::units::{Bytes, short_ms};
use minijinja::{Environment, context};
use serde::Serialize;

use crate::analysis::{TestOutcome, leaks};
use crate::document::{Capacity, Document, Tone, attempt};
use crate::summary::Entry;
use crate::{Summary, text};
use comparison::Drawing;
use plot::Plot;
use timeline::Timeline;

const CAPACITY: Capacity =
    Capacity { rows: 200, columns: 100, items: 40, message_lines: 30, lines: 200, ranked: 200, unconfirmed: true };
const MOST_ATTEMPTS: usize = 60;
const LOG_TAIL_BYTES: u64 = 16 << 10;

#[derive(Serialize)]
struct Panel {
    number: u32,
    tone: Tone,
    ending: String,
    duration: String,
    conditions: String,
    facts: [String; 2],
    timeline: Option<Timeline>,
    output: Vec<String>,
}

pub fn html(summary: &Summary, to: &mut impl Write) -> Result<()> {
    let (header, document, panels) = (&summary.header, Document::new(summary, CAPACITY), panels(summary));
    let trends = leaks::trends(summary);
    let probes: Vec<Plot> = trends.iter().filter(|trend| trend.values.len() > 2).map(Plot::across_attempts).collect();
    let (cores, memory) = (text::count(header.machine.cores as usize, "core"), Bytes(header.machine.memory_bytes));
    let machine = format!("{cores}, {}, Linux {}", memory.rounded(), header.machine.kernel);
    let project = header.directory.rsplit('/').next().unwrap_or_default();
    let findings = summary.conclusion().into_iter().flat_map(|conclusion| &conclusion.findings);
    let drawings: Vec<_> = findings.map(|finding| Drawing::new(finding.explanation.as_ref()?)).collect();
    // A search's findings say more than any one of its attempts.
    let opened =
        panels.iter().find(|panel| panel.tone == Tone::Bad).or(panels.first()).filter(|_| !summary.is_search());
    let page = context! {
        command => text::line(&text::command(&header.command)),
        setting => [project, &text::date(header.started_unix_ms), &machine].map(text::line),
        profile => text::lines(&header.profile.to_toml()),
        opened => opened.map(|panel| panel.number),
        shown => panels.iter().map(|panel| panel.number).collect::<Vec<_>>(),
        left_out => summary.entries.len() - panels.len(),
        search => summary.is_search(),
        document,
        drawings,
        panels,
        probes,
    };
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_template("style.css", include_str!("style.css")).map_err(Error::other)?;
    templates.add_template("finding.html", include_str!("finding.html")).map_err(Error::other)?;
    // The name's ending turns on escaping.
    let page = templates.render_named_str("page.html", include_str!("page.html"), page).map_err(Error::other)?;
    writeln!(to, "{page}")
}

/// A panel for each attempt. Where not all fit, most go to the latest failures and a quarter to passes.
fn panels(summary: &Summary) -> Vec<Panel> {
    let went_wrong = |entry: &&Entry| {
        entry.attempt.outcome.failed()
            || entry.results.cells().any(|cell| TestOutcome::of(summary, entry, cell).is_failure())
    };
    let (mut chosen, passed): (Vec<_>, Vec<_>) = summary.entries.iter().rev().partition(went_wrong);
    chosen.truncate(MOST_ATTEMPTS - passed.len().min(MOST_ATTEMPTS / 4));
    chosen.extend(passed.into_iter().take(MOST_ATTEMPTS - chosen.len()));
    chosen.sort_by_key(|entry| entry.attempt.number);
    let panels = chosen.into_iter().map(|entry| {
        let attempt = &entry.attempt;
        let copy = attempt.copy.map_or_else(String::new, |copy| format!(", copy {copy}"));
        Panel {
            number: attempt.number,
            tone: attempt::tone(attempt.outcome),
            ending: attempt::ending(attempt.outcome, ""),
            duration: short_ms(attempt.duration_ms),
            conditions: text::line(&format!("{}{copy}", attempt.conditions)),
            facts: [attempt::extent(summary, entry), attempt::contention(&[attempt])],
            timeline: Timeline::new(summary, entry),
            output: entry
                .log
                .as_deref()
                .filter(|_| went_wrong(&entry))
                .and_then(|log| tail(log).ok())
                .unwrap_or_default(),
        }
    });
    panels.collect()
}

fn tail(log: &Path) -> Result<Vec<String>> {
    // A record may come from another machine, and must not draw some other file into the page.
    if !log.symlink_metadata()?.is_file() {
        return Ok(Vec::new());
    }
    let mut file = File::open(log)?;
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(LOG_TAIL_BYTES).read_to_end(&mut bytes)?;
    let mut lines = text::lines(&String::from_utf8_lossy(&Secrets::current().mask_bytes(&bytes)));
    if start > 0 && lines.len() > 1 {
        lines[0] = "…".into();
    }
    Ok(lines)
}
