//! `go test`, and a Go test binary.

use std::collections::BTreeSet;

use harness_core::study::Focus;
use regex_lite::Regex;

use super::{names, owned};

/// `go test`.
pub fn command(words: &[&str], go_flags: &str, focus: &Focus) -> Option<Vec<String>> {
    let from_environment = Vec::from_iter(go_flags.split_whitespace());
    // `-C` must come first, and `-args` hands the rest to the binary.
    if words.iter().any(|word| flag(word).is_some_and(|(name, _)| matches!(name, "C" | "args" | "c"))) {
        return None;
    }
    let mut words = with_tests(words, 2, "-", &from_environment, focus).unwrap_or_else(|| owned(words));
    let everything = (1..words.len()).find(|at| words[*at] == "./..." && !words[at - 1].ends_with("-coverpkg"));
    if let Some((at, packages)) = everything.zip(packages(focus)) {
        words.splice(at..=at, packages.into_iter().map(Into::into));
    }
    Some(words)
}

/// A binary from `go test -c`. Other programs end in `.test` too, so an option or a test must look like Go's.
pub fn binary(words: &[&str], focus: &Focus) -> Option<Vec<String>> {
    let is_go = words.iter().any(|word| word.starts_with("-test.")) || focus.tests.first()?.name.starts_with("Test");
    with_tests(words, 1, "-test.", &[], focus).filter(|_| is_go)
}

/// Puts options for the tests in focus at `at`, in place of the user's own.
fn with_tests(words: &[&str], at: usize, dash: &str, defaults: &[&str], focus: &Focus) -> Option<Vec<String>> {
    let names = names(focus, |name| name.split(" > ").next().unwrap_or(name).into())?;
    let (mut words, mut defaults) = (words.to_vec(), defaults.to_vec());
    let mut own = |name| take(&mut words, name).or(take(&mut defaults, name));
    if let Some(filter) = own("run") {
        // A slash selects subtests, which a list of top-level tests would undo.
        let filter = Regex::new(filter).ok().filter(|_| !filter.contains('/'))?;
        names.iter().all(|name| filter.is_match(name)).then_some(())?;
    }
    let mut options = vec![format!("{dash}run=^({})$", Vec::from_iter(names).join("|"))];
    if focus.repeats > 0 {
        let count: u32 = own("count").map_or(Ok(1), str::parse).ok()?;
        options.push(format!("{dash}count={}", count.max(focus.repeats.saturating_add(1))));
    }
    Some([owned(&words[..at]), options, owned(&words[at..])].concat())
}

/// Removes an option wherever it is given, and returns the value that would have won.
fn take<'a>(words: &mut Vec<&'a str>, option: &str) -> Option<&'a str> {
    let mut last = None;
    while let Some(at) = words.iter().position(|word| flag(word).is_some_and(|(name, _)| name == option)) {
        let joined = flag(words.remove(at))?.1;
        last = joined.or_else(|| (at < words.len()).then(|| words.remove(at)));
    }
    last
}

/// The name and value of `-run`, `--run=value` or `-test.run`.
fn flag(word: &str) -> Option<(&str, Option<&str>)> {
    let bare = word.strip_prefix('-')?.trim_start_matches('-').trim_start_matches("test.");
    Some(bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value))))
}

/// `None` unless every file in focus is an import path.
fn packages(focus: &Focus) -> Option<BTreeSet<&str>> {
    let mut files = BTreeSet::from_iter(focus.files.iter().map(String::as_str));
    if files.is_empty() {
        files.extend(focus.tests.iter().map(|test| &*test.file));
    }
    let is_package = |path: &&str| {
        let is_version = |end: &str| end.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
        let extension = path.rsplit('/').next().and_then(|last| Some(last.rsplit_once('.')?.1));
        path.starts_with(char::is_alphanumeric) && extension.is_none_or(is_version)
    };
    (!files.is_empty() && files.iter().all(is_package)).then_some(files)
}
