//! A report for a pull request or a job summary.

use std::io::{Result, Write};

use harness_core::record::RunKind;

use crate::document::{Capacity, Document, FindingText, Section, Table};
use crate::text::markdown as escape;
use crate::{Summary, terminal, text};

const CAPACITY: Capacity =
    Capacity { rows: 50, columns: 30, items: 12, message_lines: 12, lines: 40, ranked: 25, unconfirmed: true };
/// GitHub refuses a comment of more than 65,536 characters.
const MOST_FINDINGS: usize = 50;

pub fn markdown(summary: &Summary, to: &mut impl Write) -> Result<()> {
    let document = Document::new(summary, CAPACITY);
    writeln!(to, "## harness: {}\n", prose(&document.headline))?;
    document.before_and_after.iter().try_for_each(|counts| writeln!(to, "The test **{counts}**.\n"))?;
    writeln!(to, "    {}", text::line(&text::command(&summary.header.command)))?;
    document.findings.iter().take(MOST_FINDINGS).try_for_each(|one| finding(one, to))?;
    if let Some(more @ 1..) = document.findings.len().checked_sub(MOST_FINDINGS) {
        writeln!(to, "\n_{more} more are in the HTML and JSON reports_")?;
    }
    document.conclusions.iter().try_for_each(|one| section(one, prose, to))?;
    let stands_alone = document.findings.is_empty() && document.conclusions.is_empty();
    let title = if summary.header.kind == RunKind::Verify { "Evidence" } else { "The search" };
    if stands_alone { writeln!(to) } else { writeln!(to, "\n### {title}\n") }?;
    document.facts.iter().try_for_each(|fact| writeln!(to, "- {}", prose(fact)))?;
    document.table.iter().try_for_each(|one| table(one, to))?;
    document.sections.iter().try_for_each(|one| section(one, escape, to))
}

fn finding(finding: &FindingText, to: &mut impl Write) -> Result<()> {
    writeln!(to, "\n### {}\n\n{} ({})", escape(&finding.test), prose(&finding.cause), finding.replays)?;
    if !finding.lines.is_empty() {
        writeln!(to, "\n    {}", finding.listing().join("\n    "))?;
    }
    finding.advice.iter().try_for_each(|advice| writeln!(to, "\n{}", prose(advice)))?;
    if !finding.notes.is_empty() {
        writeln!(to)?;
    }
    finding.notes.iter().try_for_each(|note| writeln!(to, "- {}", escape(note)))
}

fn section(section: &Section, write_item: fn(&str) -> String, to: &mut impl Write) -> Result<()> {
    writeln!(to, "\n### {}\n", section.title)?;
    if section.aligned {
        return section.items.iter().try_for_each(|item| writeln!(to, "    {}", item.text));
    }
    for item in &section.items {
        writeln!(to, "- {}", write_item(&item.text))?;
        // An indented block has no closing mark that the output could forge.
        if !item.quote.is_empty() {
            writeln!(to, "\n      {}\n", item.quote.join("\n      "))?;
        }
    }
    Ok(())
}

fn table(table: &Table, to: &mut impl Write) -> Result<()> {
    let titles: String = table.sides.iter().map(|side| format!(" {} |", side.title)).collect();
    for group in &table.groups {
        writeln!(to, "\n### {}\n", escape(&group.title))?;
        writeln!(to, "| test |{titles}\n|{}", "---|".repeat(1 + table.sides.len()))?;
        for row in &group.rows {
            write!(to, "| {} |", escape(&row.test))?;
            for side in &row.sides {
                let marks: String = side.marks.iter().copied().map(terminal::symbol).collect();
                write!(to, " `{marks}` {} |", side.rate)?;
            }
            writeln!(to)?;
        }
        group.next_step.iter().try_for_each(|step| writeln!(to, "\nNext: {step}."))?;
    }
    [&terminal::legend(table)].into_iter().chain(&table.omitted).try_for_each(|line| writeln!(to, "\n_{line}_"))
}

/// One of our sentences, in which backticks enclose names from the program. Inside them nothing is markup.
fn prose(sentence: &str) -> String {
    let parts: Vec<&str> = sentence.split('`').collect();
    let is_paired = parts.len() > 1 && parts.len() % 2 == 1 && !parts[1..parts.len() - 1].contains(&"");
    if !is_paired {
        return escape(sentence);
    }
    let written = parts.iter().enumerate().map(|(index, part)| match index {
        0 => escape(part),
        _ if index % 2 == 1 => format!("`{part}`"),
        _ => format!("{}{}", if part.starts_with(' ') { " " } else { "" }, escape(part)),
    });
    written.collect()
}
