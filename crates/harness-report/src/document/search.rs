//! The report of a `hunt` or a `verify`: its conclusion, with each test named once.

use std::collections::HashSet;

use harness_core::record::{Conclusion, Margin, RunKind, TestId};
use harness_core::units::short_ms;

use super::finding::{self, FindingText};
use super::{Capacity, Document, Item, Section, Table, Tone, failure_section};
use crate::analysis::Analysis;
use crate::{Summary, text};

pub fn document(summary: &Summary, mut analysis: Analysis, capacity: Capacity) -> Document {
    let unfinished =
        Conclusion { headline: "the search ended before it concluded anything".into(), ..Conclusion::default() };
    let conclusion = summary.conclusion().unwrap_or(&unfinished);
    let found: HashSet<&TestId> = conclusion.findings.iter().map(|finding| &finding.test).collect();

    let mut facts = conclusion.details.clone();
    let findings = conclusion.findings.iter().map(|finding| FindingText::new(summary, finding, &mut facts)).collect();
    facts.push(format!("{} in all; seed {}", text::count(summary.entries.len(), "attempt"), summary.header.seed));
    let before_and_after =
        conclusion.before_and_after.map(|(before, after)| format!("fails {before} before, {after} after"));
    let idle = conclusion.fail_idle.iter().map(|(test, tally)| Item::new(format!("{test}: failed {tally}")));

    // The attempts' raw failures would repeat the findings with other counts. Only what is left over is news, and in
    // `verify` nothing is: its attempts break the old code, and the new one beyond its margin, on purpose.
    let concluded: HashSet<_> =
        found.iter().copied().chain(conclusion.fail_idle.iter().map(|(test, _)| test)).collect();
    let shows_unconfirmed = capacity.unconfirmed && summary.header.kind == RunKind::Hunt;
    for (id, test) in summary.names.iter().zip(&mut analysis.tests) {
        if !shows_unconfirmed || concluded.contains(id) {
            test.failures.clear();
        }
    }
    Document {
        headline: conclusion.headline.clone(),
        tone: tone(summary, conclusion),
        before_and_after: before_and_after.filter(|counts| !conclusion.headline.contains(counts)),
        findings,
        facts,
        conclusions: vec![
            saved_failures(summary, &found, capacity),
            Section::new("Fails without contention", capacity.rows, idle),
            ranking(conclusion, &found, capacity),
            Section::new(
                format!("Not reached ({})", text::count(conclusion.unreached.len(), "test")),
                capacity.ranked,
                conclusion.unreached.iter().map(|test| Item::new(test.to_string())),
            ),
        ],
        table: Table::new(summary, &analysis, capacity),
        sections: vec![failure_section(summary, &analysis, capacity)],
    }
}

/// Good for a `verify` that says "fixed", bad for "not fixed" or "only hidden", and unsure otherwise. A record has only the words.
pub fn proof_tone(summary: &Summary) -> Tone {
    match summary.conclusion().and_then(|conclusion| conclusion.headline.split(':').next()) {
        Some("fixed") => Tone::Good,
        Some("not fixed" | "only hidden") => Tone::Bad,
        _ => Tone::Unsure,
    }
}

fn tone(summary: &Summary, conclusion: &Conclusion) -> Tone {
    match conclusion {
        _ if summary.header.kind == RunKind::Verify => proof_tone(summary),
        Conclusion { findings, .. } if !findings.is_empty() => Tone::Bad,
        Conclusion { fail_idle, unreached, .. } if !fail_idle.is_empty() || !unreached.is_empty() => Tone::Unsure,
        Conclusion { headline, .. } if headline.starts_with("inconclusive") => Tone::Unsure,
        _ => Tone::Plain,
    }
}

/// What `verify` set out to disprove, for a reviewer who has not seen the hunt.
fn saved_failures(summary: &Summary, found: &HashSet<&TestId>, capacity: Capacity) -> Section {
    let saved = summary.header.profile.found.iter().filter(|_| summary.header.kind == RunKind::Verify);
    let items = saved.filter(|saved| !found.contains(&saved.test)).map(|saved| {
        let cause = finding::cause(&saved.test, &saved.cause);
        Item::new(format!("{} {}", saved.test, cause.replacen("fails when", "failed when", 1)))
    });
    Section::new("The saved failure", capacity.rows, items)
}

/// The findings come first in every report and carry their own margins, so this ranks the other tests.
fn ranking(conclusion: &Conclusion, found: &HashSet<&TestId>, capacity: Capacity) -> Section {
    let mut margins: Vec<_> = conclusion.margins.iter().filter(|(test, _)| !found.contains(test)).collect();
    margins.sort_by(|a, b| margin_ms(a.1).total_cmp(&margin_ms(b.1)));
    let items = margins.into_iter().map(|(test, margin)| {
        let basis = match margin {
            Margin::Measured(_) => "measured",
            Margin::AtMost(_) => "at most",
            Margin::Predicted(_) => "predicted",
        };
        Item::new(format!("{:>6}  {basis:9}  {test}", short_ms(margin_ms(*margin))))
    });
    let title =
        if found.is_empty() { "Tests by margin, smallest first" } else { "Other tests by margin, smallest first" };
    Section { aligned: true, ..Section::new(title, capacity.ranked, items) }
}

pub fn margin_ms(margin: Margin) -> f64 {
    let (Margin::Measured(ms) | Margin::AtMost(ms) | Margin::Predicted(ms)) = margin;
    ms
}
