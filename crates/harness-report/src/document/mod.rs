//! A report in words, before any layout. Every string in it is one printable line.

pub mod attempt;
mod evidence;
pub mod finding;
mod search;
mod table;

use harness_core::record::TestId;
use harness_core::stats::{Tally, Z_95};
use harness_core::units::short_ms;
use serde::Serialize;

pub use finding::FindingText;
pub use search::{margin_ms, proof_tone};
pub use table::{Group, Table};

use crate::analysis::slowed::{self, Baseline};
use crate::analysis::{Analysis, TestOutcome, messages};
use crate::summary::Entry;
use crate::{Summary, text};

/// How much one kind of report shows.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// Tests in the table.
    pub rows: usize,
    /// Attempts in the table, on each side of the comparison.
    pub columns: usize,
    /// Items in a section.
    pub items: usize,
    /// Lines of a quoted message.
    pub message_lines: usize,
    /// Lines of other quoted output.
    pub lines: usize,
    /// Tests in a hunt's ranking, and among those that it did not reach.
    pub ranked: usize,
    /// Whether to show the failures that a hunt saw and did not confirm.
    pub unconfirmed: bool,
}

/// The colour of a headline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tone {
    Good,
    Bad,
    Unsure,
    /// The words alone say whether it is good.
    Plain,
}

/// One entry of a list.
#[derive(Serialize)]
pub struct Item {
    pub text: String,
    /// Output to show as it is.
    pub quote: Vec<String>,
}

impl Item {
    fn new(words: impl AsRef<str>) -> Self {
        Self { text: text::line(&text::clip(words.as_ref(), 1000)), quote: Vec::new() }
    }

    fn quoting(self, output: &str, most: usize) -> Self {
        let lines = text::lines(output);
        let mut quote: Vec<String> = lines.iter().take(most).map(|line| text::clip(line, 400)).collect();
        if lines.len() > most && most > 1 {
            quote.push(format!("… {} more", text::count(lines.len() - most, "line")));
        }
        Self { quote, ..self }
    }
}

/// A titled list.
#[derive(Serialize)]
pub struct Section {
    pub title: String,
    pub items: Vec<Item>,
    /// Its items are padded into columns, and need a fixed-width font.
    pub aligned: bool,
}

impl Section {
    fn new(title: impl Into<String>, most: usize, items: impl IntoIterator<Item = Item>) -> Self {
        let mut rest = items.into_iter();
        let mut items: Vec<Item> = rest.by_ref().take(most).collect();
        match rest.count() {
            0 => {}
            more => items.push(Item::new(format!("and {more} more"))),
        }
        Self { title: title.into(), items, aligned: false }
    }
}

#[derive(Serialize)]
pub struct Document {
    pub headline: String,
    pub tone: Tone,
    /// `fails 10 of 10 before, 0 of 10 after`.
    pub before_and_after: Option<String>,
    /// One for each of the conclusion's, in its order. Every report leads with them.
    pub findings: Vec<FindingText>,
    /// What else a search concluded.
    pub conclusions: Vec<Section>,
    pub facts: Vec<String>,
    pub table: Option<Table>,
    pub sections: Vec<Section>,
}

impl Document {
    pub fn new(summary: &Summary, capacity: Capacity) -> Self {
        let analysis = Analysis::new(summary);
        let mut document = match summary.entries.as_slice() {
            _ if summary.is_search() => search::document(summary, analysis, capacity),
            [entry] => Self::of_one(summary, entry, capacity),
            _ => Self::of_many(summary, &analysis, capacity),
        };
        // A run concludes only where its attempts' passes prove nothing.
        if let Some(doubt) = summary.conclusion().filter(|_| !summary.is_search()) {
            (document.headline, document.tone) = (doubt.headline.clone(), Tone::Unsure);
        }
        document.sections.extend(evidence::sections(summary, capacity));
        document.sections.retain(|section| !section.items.is_empty());
        document.conclusions.retain(|section| !section.items.is_empty());
        document.facts.retain(|fact| !fact.is_empty());
        for words in document.facts.iter_mut().chain([&mut document.headline]) {
            *words = text::line(words);
        }
        document
    }

    fn headed(headline: String, tone: Tone) -> Self {
        let (before_and_after, findings, conclusions, facts, table, sections) = Default::default();
        Self { headline, tone, before_and_after, findings, conclusions, facts, table, sections }
    }

    fn of_one(summary: &Summary, entry: &Entry, capacity: Capacity) -> Self {
        let attempt = &entry.attempt;
        let named = entry.results.cells().filter(|cell| !attempt::is_whole_command(summary, *cell));
        let failed = named.filter_map(|cell| {
            let how = attempt::trouble(TestOutcome::of(summary, entry, cell), cell.status())?;
            let message = entry.results.message(cell.test()).unwrap_or_default();
            Some(Item::new(format!("{}{how}", summary.name(cell.test()))).quoting(message, capacity.message_lines))
        });
        let failed = Section::new("Failed tests", capacity.rows, failed);
        let tone = match attempt::tone(attempt.outcome) {
            Tone::Good if !failed.items.is_empty() => Tone::Unsure,
            tone => tone,
        };
        Self {
            facts: vec![attempt::extent(summary, entry), attempt::contention(&[attempt])],
            sections: vec![failed],
            ..Self::headed(attempt::ending(attempt.outcome, &attempt::conditions(summary)), tone)
        }
    }

    fn of_many(summary: &Summary, analysis: &Analysis, capacity: Capacity) -> Self {
        let (counted, uncounted): (Vec<_>, Vec<_>) = summary.attempts().partition(|attempt| attempt.outcome.counts());
        let (idle, main): (Vec<_>, Vec<_>) = counted.into_iter().partition(|attempt| attempt.idle);
        let [main_tally, idle_tally] = [&main, &idle].map(|side| Tally {
            failures: side.iter().filter(|attempt| attempt.outcome.failed()).count() as u32,
            attempts: side.len() as u32,
        });
        let (conditions, failing) = (attempt::conditions(summary), analysis.failing().count());
        let (mut headline, tone) = match main_tally {
            Tally { attempts: 0, .. } => {
                (format!("{} {conditions}", attempt::nothing_counted(&uncounted)), Tone::Unsure)
            }
            Tally { failures: 0, attempts } => {
                let tone = if failing == 0 { Tone::Good } else { Tone::Unsure };
                (format!("passed {attempts} of {} {conditions}", text::count(main.len(), "attempt")), tone)
            }
            Tally { failures, .. } => {
                (format!("failed {failures} of {} {conditions}", text::count(main.len(), "attempt")), Tone::Bad)
            }
        };
        if !idle.is_empty() {
            headline += &format!("; failed {idle_tally} without load");
        }
        let mut facts = vec![format!("seed {}", summary.header.seed), attempt::contention(&main)];
        if tone == Tone::Good {
            let (_, high) = main_tally.interval(Z_95);
            facts[0] += &format!("; a failure rate of up to {:.0}% is not ruled out", (high * 100.0).ceil());
        }
        facts.extend(attempt::not_counted(&uncounted));
        let sections = vec![failure_section(summary, analysis, capacity), slowed_section(summary, analysis, capacity)];
        Self { facts, table: Table::new(summary, analysis, capacity), sections, ..Self::headed(headline, tone) }
    }
}

fn failure_section(summary: &Summary, analysis: &Analysis, capacity: Capacity) -> Section {
    let items = messages::group(summary, analysis).into_iter().map(|group| {
        let tests = match group.tests.first() {
            Some(only) if group.tests.len() == 1 => summary.name(*only).name.clone(),
            _ => text::count(group.tests.len(), "test"),
        };
        let attempts = text::attempts(&Vec::from_iter(group.attempts));
        let place = group.place.map_or_else(String::new, |place| format!(" at {place}"));
        Item::new(format!("{}× {tests}{place}, in {attempts}", group.failures))
            .quoting(group.example, capacity.message_lines)
    });
    Section::new("Failures, grouped", capacity.items, items)
}

fn slowed_section(summary: &Summary, analysis: &Analysis, capacity: Capacity) -> Section {
    let mut slowed = slowed::find(summary, analysis, capacity.items.min(10));
    slowed.retain(|slowed| *slowed.test != TestId::whole_command());
    let title = match slowed.first().map(|first| first.baseline) {
        Some(Baseline::Idle) => "Passed, but slowed the most (median without load, then under contention)",
        _ => "Passed, but varied the most (fastest attempt, then slowest)",
    };
    let items = slowed
        .iter()
        .map(|one| Item::new(format!("{} → {}: {}", short_ms(one.from_ms), short_ms(one.to_ms), one.test)));
    Section::new(title, capacity.items, items)
}
