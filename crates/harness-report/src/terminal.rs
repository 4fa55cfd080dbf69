//! The report that ends a run, and the list of past runs.

use console::Style;
use harness_core::record::RunKind;
use harness_core::text::without_ci_commands;

use crate::analysis::TestOutcome;
use crate::document::{Capacity, Document, FindingText, Group, Section, Table, Tone};
use crate::store::Overview;
use crate::{Summary, text};

const CAPACITY: Capacity =
    Capacity { rows: 25, columns: 30, items: 8, message_lines: 1, lines: 24, ranked: 8, unconfirmed: false };
const LEGEND: [(TestOutcome, &str); 6] = [
    (TestOutcome::Passed, "passed"),
    (TestOutcome::Failed, "failed"),
    (TestOutcome::Retried, "passed on retry"),
    (TestOutcome::Hung, "hung"),
    (TestOutcome::OutOfMemory, "out of memory"),
    (TestOutcome::Absent, "no result"),
];

pub(crate) fn symbol(mark: TestOutcome) -> char {
    match mark {
        TestOutcome::Passed => '.',
        TestOutcome::Failed => 'F',
        TestOutcome::Retried => 'R',
        TestOutcome::Hung => 'H',
        TestOutcome::OutOfMemory => 'M',
        TestOutcome::Absent => '-',
    }
}

/// Explains the marks that a table uses.
pub(crate) fn legend(table: &Table) -> String {
    let sides = || table.groups.iter().flat_map(|group| &group.rows).flat_map(|row| &row.sides);
    let used = LEGEND.iter().filter(|(mark, _)| sides().any(|side| side.marks.contains(mark)));
    let marks: Vec<String> = used.map(|(mark, meaning)| format!("{} {meaning}", symbol(*mark))).collect();
    let ranges = if table.intervals { "; ranges are 95% confidence intervals" } else { "" };
    format!("one mark for each attempt: {}{ranges}", marks.join(", "))
}

/// Whole lines, each ending in a newline.
pub fn render(summary: &Summary, colour: bool) -> String {
    let document = Document::new(summary, CAPACITY);
    let mut screen = Screen { text: String::new(), plain: Style::new().force_styling(colour) };
    let headline = match document.tone {
        Tone::Good => screen.style().green(),
        Tone::Bad => screen.style().red(),
        Tone::Unsure => screen.style().yellow(),
        Tone::Plain => screen.style(),
    };
    screen.line(0, format!("harness: {}", headline.bold().apply_to(&document.headline)));
    let spaced = summary.entries.len() > 1;
    document.before_and_after.iter().for_each(|counts| screen.line(2, screen.style().bold().apply_to(counts)));
    if document.findings.is_empty() {
        document.facts.iter().for_each(|fact| screen.line(2, fact));
    }
    document.findings.iter().for_each(|finding| screen.finding(finding));
    document.conclusions.iter().for_each(|section| screen.section(section, true));
    if !document.findings.is_empty() {
        screen.gap(true);
        document.facts.iter().for_each(|fact| screen.line(2, fact));
    }
    if let Some(table) = &document.table {
        screen.table(table);
    }
    document.sections.iter().for_each(|section| screen.section(section, spaced));
    if let Some(folder) = summary.folder.as_ref().filter(|_| document.tone != Tone::Good) {
        screen.gap(spaced);
        let folder = text::line(&text::command(&[folder.to_string_lossy().into_owned()]));
        screen.line(
            2,
            screen.style().dim().apply_to(format!("logs and timelines: harnessctl report --html report.html {folder}")),
        );
    }
    screen.text
}

/// What a past run ran, and where and when.
pub fn title(summary: &Summary) -> String {
    let header = &summary.header;
    text::line(&format!(
        "{} in {}, {}",
        text::command(&header.command),
        header.directory,
        text::date(header.started_unix_ms)
    ))
}

/// One line for a past run.
pub fn overview(id: &str, run: &Overview) -> String {
    let kind = match run.header.kind {
        RunKind::Run => "run",
        RunKind::Hunt => "hunt",
        RunKind::Verify => "verify",
        RunKind::Job => "job",
    };
    let result = match (&run.headline, run.tally) {
        (Some(headline), _) => text::clip(headline, 40),
        (None, tally) if tally.attempts == 0 || matches!(run.header.kind, RunKind::Hunt | RunKind::Verify) => {
            "no result".into()
        }
        (None, tally) if tally.failures == 0 => format!("passed {0} of {0}", tally.attempts),
        (None, tally) => format!("failed {tally}"),
    };
    let command = text::clip(&text::command(&run.header.command), 80);
    text::line(&format!("{id}  {kind:6}  {:14}  {result:16}  {command}", run.header.profile_name))
}

struct Screen {
    text: String,
    plain: Style,
}

impl Screen {
    fn style(&self) -> Style {
        self.plain.clone()
    }

    fn line(&mut self, indent: usize, words: impl std::fmt::Display) {
        // CI runners obey `::` at the start of a line, however far indented.
        let words = without_ci_commands(&words.to_string());
        let guard = if words.trim_start().starts_with("::") { "\\" } else { "" };
        self.text += format!("{:indent$}{guard}{words}", "").trim_end();
        self.text.push('\n');
    }

    fn gap(&mut self, wanted: bool) {
        self.text.extend(wanted.then_some('\n'));
    }

    fn finding(&mut self, finding: &FindingText) {
        self.gap(true);
        self.line(2, self.style().bold().apply_to(&finding.test));
        self.line(4, format!("{} ({})", finding.cause, finding.replays));
        for (role, rest) in finding.aligned() {
            self.line(4, format!("{:5}  {rest}", self.style().yellow().apply_to(role)));
        }
        finding.advice.iter().for_each(|advice| self.line(4, self.style().cyan().apply_to(advice)));
        finding.notes.iter().for_each(|note| self.line(4, self.style().dim().apply_to(note)));
    }

    fn section(&mut self, section: &Section, spaced: bool) {
        self.gap(spaced);
        self.line(2, self.style().bold().apply_to(&section.title));
        for item in &section.items {
            self.line(4, &item.text);
            item.quote.iter().for_each(|line| self.line(6, line));
        }
    }

    fn table(&mut self, table: &Table) {
        let rows = || table.groups.iter().flat_map(|group| &group.rows);
        let widths: Vec<usize> = (table.sides.iter().enumerate())
            .map(|(at, side)| {
                let rate = rows().map(|row| row.sides[at].rate.chars().count()).max().unwrap_or(0);
                side.title.len().max(side.attempts.len() + 1 + rate)
            })
            .collect();
        let titles = table.sides.iter().zip(&widths).map(|(side, width)| format!("{:width$}   ", side.title));
        let titles = titles.collect::<String>() + "test";
        self.gap(true);
        self.line(4, self.style().dim().apply_to(titles));
        table.groups.iter().for_each(|group| self.group(group, &widths));
        for line in [&legend(table)].into_iter().chain(&table.omitted) {
            self.line(2, self.style().dim().apply_to(line));
        }
    }

    fn group(&mut self, group: &Group, widths: &[usize]) {
        self.line(2, self.style().bold().apply_to(&group.title));
        for row in &group.rows {
            let mut line = String::new();
            for (side, width) in row.sides.iter().zip(widths) {
                for mark in &side.marks {
                    let style = if mark.is_failure() { self.style().red() } else { self.style() };
                    line += &style.apply_to(symbol(*mark)).to_string();
                }
                line += &format!(" {:1$}   ", side.rate, width - side.marks.len() - 1);
            }
            self.line(4, line + &row.test);
        }
        if let Some(step) = group.next_step {
            self.line(4, self.style().cyan().apply_to(format!("next: {step}")));
        }
    }
}
