//! Narrows a Go or Rust test command to a [`Focus`], by the runner's own options.

mod cargo;
mod go;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;

use harness_core::study::Focus;

/// One argument may be 128 KiB long. Half of that leaves room for what is put around the names.
const LONGEST_FILTER: usize = 64 << 10;

/// The command that runs the tests in focus and as few others as can be arranged. It runs none that the command's own
/// filters leave out. Any command that is not `go test`, `cargo test`, `cargo nextest run` or a test binary is returned
/// as it is.
pub fn narrow(argv: &[OsString], env: &BTreeMap<OsString, OsString>, focus: &Focus) -> Vec<OsString> {
    let words: Option<Vec<&str>> = argv.iter().map(|word| word.to_str()).collect();
    let narrowed = words.and_then(|words| {
        let program = Path::new(words.first()?);
        let go_flags = env.get(OsStr::new("GOFLAGS")).map(|flags| flags.to_string_lossy()).unwrap_or_default();
        match (program.file_name()?.to_str()?, &words[1..]) {
            ("go", ["test", ..]) => go::command(&words, &go_flags, focus),
            ("cargo", ["test", ..]) => cargo::command(&words, focus),
            ("cargo", ["nextest", "run", ..]) => cargo::nextest(&words, focus),
            _ if program.parent()?.ends_with("deps") => cargo::binary(&words, focus),
            _ if program.extension()? == "test" => go::binary(&words, focus),
            _ => None,
        }
    });
    narrowed.map_or_else(|| argv.into(), |words| words.into_iter().map(Into::into).collect())
}

/// The runner's names for the tests in focus. `None` if there are none or too many, or if one of them is not a test
/// that can be run by name.
fn names(focus: &Focus, name: impl Fn(&str) -> String) -> Option<BTreeSet<String>> {
    let names = BTreeSet::from_iter(focus.tests.iter().map(|test| name(&test.name)));
    let is_plain = |name: &String| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_:".contains(it));
    let size: usize = names.iter().map(|name| name.len() + " | test(=)".len()).sum();
    ((1..=LONGEST_FILTER).contains(&size) && names.iter().all(is_plain)).then_some(names)
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).into()).collect()
}
