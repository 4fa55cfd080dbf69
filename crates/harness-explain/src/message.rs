//! Reads a failure's message: its most telling line, and the places that it names.

use std::sync::LazyLock;

use console::strip_ansi_codes;
use harness_core::source::SourceLine;
use regex_lite::Regex;

/// A pattern that is compiled when it is first used.
macro_rules! pattern {
    ($name:ident, $text:expr) => {
        static $name: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($text).expect("the pattern is valid"));
    };
}
pub(crate) use pattern;

/// Longer lines are dumps of values, not frames or headlines.
const LINE_LIMIT: usize = 1000;
const HEADLINE_CHARS: usize = 300;

pattern!(FRAMING, r"^(=== |--- |Error Trace:|thread '.*panicked at .*:\d+:$|\S+:\d+: Failure$|Failed$)");
pattern!(BEFORE_EXCEPTION, r"^(Traceback \(most|(node:|/|file:)\S+:\d+$)");
pattern!(EXCEPTION, r"^[\w.]*(Error|Exception|Failure|Timeout|Exit)\b");
pattern!(
    PREFIX,
    r"^(\S+\.go:\d+:\s*|.*\.(c|cc|cpp|h):\d+: \S+: |(Error|AssertionError( \[\w+\])?|TestingLibraryElementError|java\.lang\.AssertionError|org\.opentest4j\.\w+|junit\.framework\.\w+):\s+)"
);
pattern!(VALUE, r"^(Expected|Received|left|right|expected|actual)[\w ]*: +\S");

fn lines_of(plain: &str) -> impl DoubleEndedIterator<Item = &str> {
    plain.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// The line that says what failed, without colours and without the name of a plain assertion's error.
pub fn headline(message: &str) -> String {
    let plain = strip_ansi_codes(message);
    let first = lines_of(&plain).next().unwrap_or_default();
    // A program that crashes prints a traceback, or the line that threw, before the error.
    let exception = BEFORE_EXCEPTION.is_match(first).then(|| {
        let mut exceptions = plain.lines().filter(|line| EXCEPTION.is_match(line));
        if first.starts_with("Traceback") { exceptions.next_back() } else { exceptions.next() }
    });
    let telling = lines_of(&plain).filter(|line| !FRAMING.is_match(line));
    let mut lines = exception.flatten().into_iter().chain(telling).map(|line| PREFIX.replace(line, ""));
    let line = lines.find(|line| !line.is_empty()).unwrap_or(first.into());
    line.chars().take(HEADLINE_CHARS).collect()
}

/// The headline, with the two values that some runners print beneath it.
pub(crate) fn summary(message: &str, fails: Option<&SourceLine>) -> String {
    let plain = strip_ansi_codes(message);
    // What a Go test logged before it failed is no part of the failure.
    let go_line = fails.filter(|fails| fails.file.ends_with(".go"));
    let label = go_line.map(|fails| format!("{}:{}: ", fails.file.rsplit('/').next().unwrap_or_default(), fails.line));
    let plain = &plain[label.and_then(|label| plain.find(&label)).unwrap_or(0)..];
    let is_value = |line: &&str| line.len() < HEADLINE_CHARS / 3 && VALUE.is_match(line);
    let values: Vec<&str> = lines_of(plain).skip(1).take(8).filter(is_value).take(2).collect();
    let headline = headline(plain);
    match values[..] {
        [one, other] => format!("{} ({one}; {other})", headline.split(" // ").next().unwrap_or_default()),
        _ => headline,
    }
}

/// A place as a message names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Whole, or only its end.
    pub path: String,
    pub line: u32,
}

/// The forms in which runners name a place. Each has the groups `path` and `line`.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        // The JVM, whose `class` gives the folders.
        r"^\s*at (?:\S*/)?(?<class>[\w.$]+)\.[^.(]+\((?<path>[\w$]+\.(?:java|kt|scala|groovy)):(?<line>\d+)\)",
        // V8, with and without a function's name; Rust's backtraces; vitest's console.
        r"^\s*(?:at )?[^(]*\((?:file://)?(?<path>.+?)(?:\?\S*)?:(?<line>\d+):\d+\)(?: \{)?$",
        r"^\s*at (?:async )?(?:file://)?(?<path>.+?)(?:\?\S*)?:(?<line>\d+)(?::\d+)?(?: \{)?$",
        r"^\s*❯ (?:\S+ )*?(?<path>\S+):(?<line>\d+):\d+$",
        // Python's own tracebacks, and pytest's.
        r#"^(?:E)?\s*File "(?<path>.+)", line (?<line>\d+)"#,
        r"^(?<path>[^\s:][^:]*\.py):(?<line>\d+):",
        // Rust's panics, in the forms before and after 1.73.
        r"panicked at (?:'.*', )?(?<path>[^']+\.rs):(?<line>\d+):\d+",
        // Go's log lines and panics, testify, C's `assert` and GoogleTest.
        r"^\s*(?:Error Trace:\s*|\S+: )?(?<path>[^\s:][^:]*\.(?:go|c|cc|cpp|cxx|h|hpp)):(?<line>\d+)",
    ]
    .map(|form| Regex::new(form).expect("the pattern is valid"))
    .into()
});

fn reference(line: &str) -> Option<Reference> {
    let found = FORMS.iter().find_map(|form| form.captures(line))?;
    let package = found.name("class").and_then(|class| class.as_str().rsplit_once('.'));
    let folders = package.map(|(package, _)| package.replace('.', "/") + "/").unwrap_or_default();
    let path = if line.contains("file://") { found["path"].replace("%20", " ") } else { found["path"].to_owned() };
    Some(Reference { path: folders + &path, line: found["line"].parse().ok()? })
}

/// Every place that a message names, innermost first; Go's log lines come in the order of their printing.
/// It reads no files, so the places of dependencies are among them.
pub fn references(message: &str) -> Vec<Reference> {
    let plain = strip_ansi_codes(message);
    let lines = plain.lines().map(str::trim_end).filter(|line| line.len() < LINE_LIMIT);
    let mut references: Vec<Reference> = lines.filter_map(reference).collect();
    // Python prints the innermost call last.
    if references.last().is_some_and(|last| last.path.ends_with(".py")) {
        references.reverse();
    }
    references
}
