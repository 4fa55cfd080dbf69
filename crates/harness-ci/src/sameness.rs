//! Whether a failure here is the one that CI saw.

use std::fmt;
use std::path::Path;

use harness_core::text::one_line;
use harness_explain::headline;

use crate::failure::{Failure, Place, common_ending, components, places};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sameness {
    Same,
    OtherPlace {
        logged: Place,
        local: Place,
    },
    OtherMessage {
        logged: String,
        local: String,
    },
    /// The log, or the local runner, gives neither a place nor a message.
    Unknown,
}

impl fmt::Display for Sameness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&one_line(&match self {
            Self::Same => "the same failure as in the log".into(),
            Self::OtherPlace { logged, local } => format!("another failure than the log's: at {local}, not {logged}"),
            Self::OtherMessage { logged, local } => {
                format!("another failure than the log's: `{local}`, not `{logged}`")
            }
            Self::Unknown => "the log's test, but with no place or message to compare".into(),
        }))
    }
}

impl Failure {
    /// Compares the place and the message with those of a local failure of the same test, which ran in `directory`.
    pub fn compare(&self, local_message: &str, directory: &Path) -> Sameness {
        let pairs = Vec::from_iter(ends(places(&self.message)).zip(ends(places(local_message))));
        let logs_stack = places(&self.message).len() > 1 && places(local_message).len() > 1;
        // Two calls of one helper fail at the same line of it, so the test's own line counts too.
        for (at, (logged, local)) in pairs.iter().enumerate().take(if logs_stack { 2 } else { 1 }) {
            let same_file = is_same_file(&logged.file, &local.file);
            if at == 0 && same_file && logged.line != local.line && self.quotes(local, directory) {
                break;
            }
            if (same_file && logged.line != local.line) || (!same_file && at == 0) {
                return Sameness::OtherPlace { logged: logged.clone(), local: local.clone() };
            }
        }
        let (logged, local) = (headline(&self.message), headline(local_message));
        if logged.is_empty() || local.is_empty() {
            if pairs.is_empty() { Sameness::Unknown } else { Sameness::Same }
        } else if says_the_same(&logged, &local) {
            Sameness::Same
        } else {
            Sameness::OtherMessage { logged, local }
        }
    }

    /// CI may have run a merge in which the lines had moved. Then the failed line that the log quotes is the local
    /// failure's, and is no longer at its number.
    fn quotes(&self, local: &Place, directory: &Path) -> bool {
        let Some(logged) = self.place() else { return false };
        let source = std::fs::read_to_string(directory.join(&local.file)).unwrap_or_default();
        let text = |number: u32| source.lines().nth((number as usize).wrapping_sub(1)).map(str::trim);
        let mut quoted =
            self.message.lines().filter_map(|line| match line.trim_start_matches(['>', ' ']).split_once('|') {
                Some((number, code)) if number.trim().parse() == Ok(logged.line) => Some(code.trim()),
                Some((number, _)) if number.trim().parse::<u32>().is_ok() => None,
                _ => line.strip_prefix("> ").map(str::trim),
            });
        quoted.next_back().is_some_and(|code| text(local.line) == Some(code) && text(logged.line) != Some(code))
    }
}

/// The innermost and the outermost.
fn ends(places: Vec<Place>) -> impl Iterator<Item = Place> {
    [places.first().cloned(), places.last().cloned()].into_iter().flatten()
}

/// Two machines keep the project in different folders, so of two absolute paths only the ends can agree.
fn is_same_file(a: &str, b: &str) -> bool {
    common_ending(&components(a), &components(b)) > 0
}

/// Runners differ in whether they put the error's class first, and cut long messages short.
fn says_the_same(a: &str, b: &str) -> bool {
    let parts = |text| {
        let class = regex!(
            r"^(?:thrown: |failed on [a-z]+ with .|(?:[a-z0-9_]+\.)*([A-Za-z_$]*(?:Error|Exception|Failure))(?: \[[A-Z_]+\])?(?:: |$))+"
        );
        let found = class.captures(text);
        let rest = &text[found.as_ref().map_or(0, |found| found[0].len())..];
        (found.and_then(|found| found.get(1)).map(|class| class.as_str()), steady_words(rest))
    };
    let ((class_a, a), (class_b, b)) = (parts(a), parts(b));
    if a.is_empty() || b.is_empty() {
        return class_a == class_b || class_a.is_none() || class_b.is_none();
    }
    let is_cut =
        |short: &str, long: &str| short.strip_suffix('…').is_some_and(|start| long.starts_with(start.trim_end()));
    a == b || is_cut(&a, &b) || is_cut(&b, &a)
}

/// With one mark for each number, address, identifier or path, since those vary from run to run.
fn steady_words(text: &str) -> String {
    let varying = regex!(concat!(
        r"(?:[A-Za-z]:)?(?:[/\\][^ /\\]+){2,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r"|[A-Za-z0-9_µ]*[0-9][A-Za-z0-9_µ]*"
    ));
    let marked = varying.replace_all(text, "0");
    let words = marked.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut words = Vec::from_iter(words);
    words.dedup();
    words.join(" ") + if text.ends_with("...") || text.ends_with('…') { "…" } else { "" }
}
