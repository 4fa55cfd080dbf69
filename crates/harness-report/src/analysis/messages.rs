//! Failures grouped by the assertion's place, or by their first line where they name no place.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex_lite::Regex;
use serde::Serialize;

use super::Analysis;
use crate::{Summary, text};

#[derive(Debug, Serialize)]
pub struct MessageGroup<'a> {
    /// The innermost line of the project's own that the messages name, as `file:line`.
    pub place: Option<String>,
    /// The example's first line, with numbers and paths replaced.
    pub pattern: String,
    pub example: &'a str,
    pub failures: usize,
    #[serde(skip)]
    pub tests: BTreeSet<u32>,
    pub attempts: BTreeSet<u32>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    /// Go and the JVM name a file without its folder, so such a place counts within the test's package or class.
    Place {
        within: &'a str,
        place: String,
    },
    Pattern(String),
}

/// Most frequent first.
pub fn group<'a>(summary: &'a Summary, analysis: &Analysis) -> Vec<MessageGroup<'a>> {
    let mut groups = IndexMap::<Key, MessageGroup>::new();
    let mut seen = HashMap::<(&str, &str), usize>::new();
    for (test, failing) in analysis.failing() {
        for entry in failing.failures.iter().map(|(at, _)| &summary.entries[*at]) {
            let Some(example) = entry.results.message(test).filter(|text| !text.trim().is_empty()) else { continue };
            let file = summary.name(test).file.as_str();
            let at = *seen.entry((file, example)).or_insert_with(|| {
                let (place, pattern) = (place(summary, example), normalise(&text::first_line(example)));
                let slot = groups.entry(match place.clone() {
                    Some(place) => Key::Place { within: if is_ambiguous(&place) { file } else { "" }, place },
                    None => Key::Pattern(pattern.clone()),
                });
                let (at, (tests, attempts)) = (slot.index(), Default::default());
                slot.or_insert(MessageGroup { place, pattern, example, failures: 0, tests, attempts });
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

/// Relative to the run's directory, where it lies in it.
fn place(summary: &Summary, message: &str) -> Option<String> {
    let place = harness_ci::places(&console::strip_ansi_codes(message)).into_iter().next()?;
    let file = Path::new(&place.file);
    Some(format!("{}:{}", file.strip_prefix(&summary.header.directory).unwrap_or(file).display(), place.line))
}

fn is_ambiguous(place: &str) -> bool {
    !place.contains('/') && [".go:", ".java:", ".kt:"].iter().any(|ending| place.contains(ending))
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
