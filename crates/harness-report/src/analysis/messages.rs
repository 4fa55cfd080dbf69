//! Failures that say the same thing.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex_lite::Regex;
use serde::Serialize;

use super::Analysis;
use crate::{Summary, text};

#[derive(Debug, Serialize)]
pub struct MessageGroup<'a> {
    /// The first line, with numbers and paths replaced.
    pub pattern: String,
    pub example: &'a str,
    pub failures: usize,
    #[serde(skip)]
    pub tests: BTreeSet<u32>,
    pub attempts: BTreeSet<u32>,
}

/// Most frequent first.
pub fn group<'a>(summary: &'a Summary, analysis: &Analysis) -> Vec<MessageGroup<'a>> {
    let mut groups = IndexMap::<String, MessageGroup>::new();
    let mut seen = HashMap::<&str, usize>::new();
    for (test, failing) in analysis.failing() {
        for entry in failing.failures.iter().map(|(at, _)| &summary.entries[*at]) {
            let Some(example) = entry.results.message(test).filter(|text| !text.trim().is_empty()) else { continue };
            let at = *seen.entry(example).or_insert_with(|| {
                let slot = groups.entry(normalise(&text::first_line(example)));
                let (at, pattern) = (slot.index(), slot.key().clone());
                let (tests, attempts) = Default::default();
                slot.or_insert(MessageGroup { pattern, example, failures: 0, tests, attempts });
                at
            });
            groups[at].failures += 1;
            groups[at].tests.insert(test);
            groups[at].attempts.insert(entry.attempt.number);
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.failures));
    groups
}

fn normalise(line: &str) -> String {
    static VARYING: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        [
            (r"(?:[\w.~@:-]*/+[\w.@%+~-]+){2,}/?|\B/[\w.@%+~-]+|[\w.-]+/[\w.-]+\.[A-Za-z]\w*", "<path>"),
            (r"\b0x[[:xdigit:]]+\b|\b[[:xdigit:]]{8,}(?:-[[:xdigit:]]{4,})*\b", "<n>"),
            (r"\d+(?:[.,]\d+)*(?:e[-+]?\d+)?", "<n>"),
        ]
        .map(|(pattern, stand_in)| (Regex::new(pattern).expect("a valid pattern"), stand_in))
    });
    VARYING.iter().fold(line.to_owned(), |line, (pattern, stand_in)| pattern.replace_all(&line, *stand_in).into_owned())
}

/// Whether a failure speaks of a port, file or database that something else had taken.
pub fn is_collision(message: &str) -> bool {
    const SIGNS: [&str; 12] = [
        "eaddrinuse",
        "already in use",
        "port is already",
        "eexist",
        "file exists",
        "fileexistserror",
        "already exists",
        "enotempty",
        "directory not empty",
        "database is locked",
        "text file busy",
        "duplicate key",
    ];
    let message = message.to_lowercase();
    SIGNS.iter().any(|sign| message.contains(sign))
}
