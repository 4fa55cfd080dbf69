//! Several records of one command, such as the shards of a hunt, as one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Error, Result};

use harness_core::record::{Conclusion, Finding, Margin, RunHeader, TestId};
use harness_core::stats::Tally;

use crate::document::margin_ms;
use crate::results::intern;
use crate::{Summary, text};

impl Summary {
    /// Refuses records whose counts would mislead when added up.
    pub fn merge(mut parts: Vec<Summary>) -> Result<Summary> {
        if parts.len() < 2 {
            return parts.pop().ok_or_else(|| Error::other("there is no record to report"));
        }
        parts.sort_by_key(|part| (part.header.shard, part.header.started_unix_ms));
        parts.windows(2).try_for_each(|pair| check_alike(&pair[0], &pair[1]))?;
        let mut merged = Summary::new(RunHeader { shard: None, ..parts[0].header.clone() });
        merged.conclusion = merged.is_search().then(|| conclude(&parts));
        for part in parts {
            merged.absorb(part);
        }
        Ok(merged)
    }

    fn absorb(&mut self, part: Summary) {
        let label = label(&part);
        let indices: Vec<u32> = part.names.iter().map(|id| intern(&mut self.names, id)).collect();
        let first = self.entries.len() + 1;
        for mut entry in part.entries {
            entry.attempt.number = self.entries.len() as u32 + 1;
            entry.results.renumber(&indices);
            self.entries.push(entry);
        }
        if self.entries.len() >= first {
            self.notes.push(format!("attempts {first} to {} are from {label}", self.entries.len()));
        }
        self.notes.extend(part.notes);
    }
}

fn label(part: &Summary) -> String {
    match part.header.shard {
        Some((index, count)) => format!("shard {index}/{count}"),
        None => format!("run {}", part.id().unwrap_or("?")),
    }
}

fn check_alike(one: &Summary, other: &Summary) -> Result<()> {
    let (a, b) = (&one.header, &other.header);
    let fault = if a == b {
        "they are the same record; name it once".to_owned()
    } else if a.kind != b.kind {
        "they were made by different harnessctl commands; report each by itself".to_owned()
    } else if a.command != b.command {
        let [a, b] = [a, b].map(|header| text::line(&text::command(&header.command)));
        format!("one ran `{a}` and the other `{b}`; report each by itself")
    } else if a.profile != b.profile {
        "they ran under different profiles; report each by itself".to_owned()
    } else if a.shard.map(|(_, count)| count) != b.shard.map(|(_, count)| count) {
        "they are not shards of the same hunt; give every shard the same N in --shard I/N".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::other(format!("cannot merge {} with {}: {fault}", label(one), label(other))))
}

fn conclude(parts: &[Summary]) -> Conclusion {
    let margin = |finding: &Finding| finding.margin_ms.unwrap_or(f64::INFINITY);
    let conclusions = || parts.iter().filter_map(Summary::conclusion);

    let mut findings: Vec<Finding> = conclusions().flat_map(|conclusion| conclusion.findings.clone()).collect();
    findings.sort_by(|a, b| margin(a).total_cmp(&margin(b)));
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert(finding.test.clone()));

    let mut fail_idle = BTreeMap::<TestId, Tally>::new();
    for (test, tally) in conclusions().flat_map(|conclusion| &conclusion.fail_idle) {
        let total = fail_idle.entry(test.clone()).or_default();
        *total = sum(*total, *tally);
    }

    // A test keeps the smallest delay that broke it, and a prediction only if none did.
    let mut margins: Vec<_> = conclusions().flat_map(|conclusion| conclusion.margins.clone()).collect();
    let by_length = |a: &(TestId, Margin), b: &(TestId, Margin)| margin_ms(a.1).total_cmp(&margin_ms(b.1));
    let is_predicted = |(_, margin): &(TestId, Margin)| matches!(margin, Margin::Predicted(_));
    margins.sort_by(|a, b| is_predicted(a).cmp(&is_predicted(b)).then(by_length(a, b)));
    let mut ranked = BTreeSet::new();
    margins.retain(|(test, _)| ranked.insert(test.clone()));
    margins.sort_by(by_length);

    let unreached: BTreeSet<&TestId> = conclusions().flat_map(|conclusion| &conclusion.unreached).collect();

    let mut details = Vec::new();
    for part in parts {
        let label = label(part);
        match part.conclusion() {
            Some(own) => {
                details.extend([&own.headline].into_iter().chain(&own.details).map(|line| format!("{label}: {line}")))
            }
            None => details.push(format!("{label}: it ended before it concluded anything")),
        }
    }
    Conclusion {
        headline: headline(parts, findings.len()),
        findings,
        unreached: unreached.into_iter().filter(|test| !seen.contains(test)).cloned().collect(),
        fail_idle: fail_idle.into_iter().collect(),
        margins,
        before_and_after: conclusions()
            .filter_map(|conclusion| conclusion.before_and_after)
            .reduce(|a, b| (sum(a.0, b.0), sum(a.1, b.1))),
        details,
    }
}

fn sum(a: Tally, b: Tally) -> Tally {
    Tally { failures: a.failures.saturating_add(b.failures), attempts: a.attempts.saturating_add(b.attempts) }
}

fn headline(parts: &[Summary], findings: usize) -> String {
    let found = format!("reproduced {}", if findings == 0 { "nothing".into() } else { text::count(findings, "test") });
    let Some((_, count)) = parts[0].header.shard else {
        return format!("{found} in {}", text::count(parts.len(), "run"));
    };
    let concluded = parts.iter().filter(|part| part.conclusion.is_some());
    let present: BTreeSet<u32> = concluded.filter_map(|part| Some(part.header.shard?.0)).collect();
    match text::some_of((1..=count).filter(|index| !present.contains(index)), 8).as_str() {
        "" => format!("{found} in all {count} shards"),
        missing => format!("{found} in {} of {count} shards (no result from {missing})", present.len()),
    }
}
