//! `cargo test`, `cargo nextest run`, and a Rust test binary.

use std::collections::BTreeSet;

use harness_core::study::Focus;

use super::{names, owned};

/// The options of cargo and of libtest whose value may be the next word.
const WITH_VALUE: &str = "-p --package --exclude --bin --example --test --bench -F --features -j --jobs --profile --target \
    --target-dir --manifest-path --message-format --color --config -Z --skip --test-threads --format --logfile";
const TARGETS: &str = "--lib --bin --bins --example --examples --test --tests --bench --benches --all-targets --doc";

/// `cargo test`.
pub fn command(words: &[&str], focus: &Focus) -> Option<Vec<String>> {
    let names = exact_names(&words[1..], focus)?;
    let (own, passed_on) = words.split_at(words.iter().position(|word| *word == "--").unwrap_or(words.len()));
    let mut narrowed = owned(own);
    if !own.iter().any(|word| is_one_of(TARGETS, word.split('=').next().unwrap_or(word))) {
        // Either spares the start of rustdoc, which takes longer than most tests.
        let in_library = focus.tests.iter().all(|test| test.file.ends_with(" (src/lib.rs)"));
        narrowed.push(if in_library { "--lib" } else { "--tests" }.into());
    }
    narrowed.push("--".into());
    Some([narrowed, with_names(passed_on.get(1..).unwrap_or_default(), names)].concat())
}

pub fn binary(words: &[&str], focus: &Focus) -> Option<Vec<String>> {
    Some(with_names(words, exact_names(words, focus)?))
}

/// `cargo nextest run`. A test must match both the expression and any names, but only one of several expressions.
pub fn nextest(words: &[&str], focus: &Focus) -> Option<Vec<String>> {
    words.iter().all(|word| !word.starts_with("-E") && !word.starts_with("--filter")).then_some(())?;
    let tests = Vec::from_iter(rust_names(focus)?.iter().map(|name| format!("test(={name})")));
    Some([owned(&words[..3]), vec!["-E".into(), tests.join(" | ")], owned(&words[3..])].concat())
}

/// `None` if the user has given a filter: libtest runs what matches any, so one more would widen the command.
/// `--exact` would also change the meaning of `--skip`.
fn exact_names(words: &[&str], focus: &Focus) -> Option<BTreeSet<String>> {
    let is_filter = |pair: &[&str]| !pair[1].starts_with('-') && !is_one_of(WITH_VALUE, pair[0]);
    let is_filtered = words.windows(2).any(is_filter) || words.iter().any(|word| word.starts_with("--skip"));
    rust_names(focus).filter(|_| !is_filtered)
}

fn rust_names(focus: &Focus) -> Option<BTreeSet<String>> {
    // The second test of a name is `name #2`.
    names(focus, |name| name.rsplit_once(" #").map_or(name, |(name, _)| name).replace(" > ", "::"))
}

fn with_names(words: &[&str], names: BTreeSet<String>) -> Vec<String> {
    let others = words.iter().filter(|word| **word != "--exact").map(|word| (*word).into());
    others.chain(["--exact".into()]).chain(names).collect()
}

fn is_one_of(options: &str, word: &str) -> bool {
    options.split_whitespace().any(|option| option == word)
}
