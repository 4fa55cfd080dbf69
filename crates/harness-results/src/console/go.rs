//! `go test`: plain, `-v` or `-json`.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use harness_core::record::TestId;
use serde::Deserialize;

use super::{Seen, milliseconds, subcommand};
use crate::hooks::set_in;
use crate::ledger::{Event, Ledger, Step, add_line};
use crate::runners::RunnerState;

pub(super) const CUES: &[&str] = &["=== RUN ", "--- FAIL: ", "ok  \t", "?   \t", "FAIL\t", "panic: ", "\"Action\":"];

/// Go would replay a cached pass and run nothing. With `-count=1` it neither reads nor writes results.
///
/// That goes in a copy of the file that `go env -w` writes. In the variable GOFLAGS it would hide the flags in that
/// file, and break a Makefile that hands `$(GOFLAGS)` to `go build`.
pub(crate) fn variables(folder: &Path, env: &BTreeMap<OsString, OsString>) -> Vec<(OsString, OsString)> {
    let settings = || Some(Path::new(set_in(env, "XDG_CONFIG_HOME")?).join("go/env"));
    let at_home = || Some(Path::new(set_in(env, "HOME")?).join(".config/go/env"));
    let original = set_in(env, "GOENV").map(PathBuf::from).or_else(settings).or_else(at_home);
    let original = original.filter(|path| path != Path::new("off")).and_then(|path| fs::read(path).ok());
    let original = original.unwrap_or_default();
    // The last line for a name wins, and the last of its flags.
    let flags = original.rsplit(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"GOFLAGS="));
    let copy = folder.join("go.env");
    let written = fs::write(&copy, [&*original, b"\nGOFLAGS=-count=1 ", flags.unwrap_or_default(), b"\n"].concat());
    written.ok().map(|()| ("GOENV".into(), copy.into())).into_iter().chain([defeat_cache(env)]).collect()
}

/// A GOFLAGS variable overrules that file. Newer versions of Go key their cache on GODEBUG, where an unknown setting
/// does no harm, so what they store then is never read.
fn defeat_cache(env: &BTreeMap<OsString, OsString>) -> (OsString, OsString) {
    let ours = format!("harnessattempt={}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
    let settings = Vec::from_iter(set_in(env, "GODEBUG").into_iter().chain([OsStr::new(&ours)]));
    ("GODEBUG".into(), settings.join(OsStr::new(",")))
}

/// For a direct `go test`, whatever its version and its GOFLAGS. A count of the user's own comes later, and wins.
pub(crate) fn uncached(argv: &[OsString], env: &BTreeMap<OsString, OsString>) -> Vec<OsString> {
    let mut argv = argv.to_vec();
    let counted = set_in(env, "GOFLAGS").is_some_and(|flags| flags.to_string_lossy().contains("-count"));
    // `-C` must come first, and is newer than the problem.
    let moved = argv.get(2).is_some_and(|flag| flag.to_string_lossy().starts_with("-C"));
    if subcommand(&argv) == Some(("go", "test")) && !counted && !moved {
        argv.insert(2, "-count=1".into());
    }
    argv
}

#[derive(Default)]
pub(super) struct Reader {
    console: Package,
    /// JSON interleaves packages.
    json: BTreeMap<String, Package>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JsonLine {
    package: String,
    test: Option<String>,
    output: String,
}

impl Reader {
    pub fn is_active(&self) -> bool {
        self.console.speaker.is_some()
    }

    /// Returns whether the line was this runner's.
    pub fn read(&mut self, line: &str, seen: &mut Seen) -> bool {
        seen.go_cached |= line.contains("\t(cached)") && verdict(line).is_some();
        let ledger = &mut seen.ledger;
        match line.starts_with("{\"Time\":").then(|| serde_json::from_str(line)) {
            Some(Ok(JsonLine { package, test, output })) => {
                let package = self.json.entry(package).or_default();
                if test.is_some() {
                    (package.speaker, package.depth) = (test, 0);
                }
                package.read(output.trim_end(), ledger)
            }
            _ => self.console.read(line, ledger),
        }
    }

    pub fn flush(&mut self, ledger: &mut Ledger) {
        self.console.close("", None, ledger);
        self.json.iter_mut().for_each(|(name, package)| package.close(name, None, ledger));
    }
}

/// A package's name comes after its tests.
#[derive(Default)]
struct Package {
    /// Each id holds only the name as printed.
    events: Vec<Event>,
    /// The test whose output is being printed.
    speaker: Option<String>,
    /// How far its result was indented.
    depth: usize,
    output: HashMap<String, String>,
    panic: Option<String>,
}

impl Package {
    fn read(&mut self, line: &str, ledger: &mut Ledger) -> bool {
        if ran_nothing(line) {
            *self = Self::default();
            // Any package that does run a test has a result.
            ledger.runners.note("go test", None, RunnerState::Reporting);
        } else if let Some((step, name, duration_ms)) = verdict(line) {
            self.close(name, Some((step, duration_ms)), ledger);
        } else if let Some((verb, name)) = line.strip_prefix("=== ").and_then(|rest| rest.split_once(' ')) {
            match verb {
                "RUN" => self.note(name.trim(), Step::Began, None),
                "CONT" | "NAME" if self.speaker.is_some() => (self.speaker, self.depth) = (Some(name.trim().into()), 0),
                _ => {}
            }
        } else if let Some((step, name, duration_ms)) = result(line) {
            self.note(name, step, Some(duration_ms));
            self.depth = depth(line);
        } else if line.starts_with("panic: ") {
            self.panic.get_or_insert(line.into());
            self.hear(line);
        } else if line.starts_with("    ") {
            self.leave_subtests(line);
            self.hear(line);
        }
        self.speaker.is_some()
    }

    /// A test's output goes on after its subtests' results, indented as they are.
    fn leave_subtests(&mut self, line: &str) {
        while let Some(speaker) = self.speaker.as_mut().filter(|_| self.depth >= depth(line)) {
            speaker.truncate(speaker.rfind('/').unwrap_or(speaker.len()));
            self.depth -= 1;
        }
    }

    fn hear(&mut self, line: &str) {
        if let Some(speaker) = &self.speaker {
            add_line(self.output.entry(speaker.clone()).or_default(), line.trim());
        }
    }

    fn note(&mut self, name: &str, step: Step, duration_ms: Option<f64>) {
        self.events.push(Event { duration_ms, ..Event::new(TestId { file: String::new(), name: name.into() }, step) });
        (self.speaker, self.depth) = (Some(name.into()), 0);
    }

    fn close(&mut self, package: &str, verdict: Option<(Step, Option<f64>)>, ledger: &mut Ledger) {
        let Self { events, mut output, panic, .. } = std::mem::take(self);
        let id = |name: &str| TestId { file: package.into(), name: name.replace('/', " > ") };
        let explained = |step| events.iter().any(|event| event.step == step);
        let whole = verdict.filter(|(step, _)| !explained(*step));
        for event in events {
            let message = (event.step == Step::Failed).then(|| output.remove(&event.id.name)).flatten();
            ledger.record(Event { id: id(&event.id.name), message, ..event });
        }
        if let Some((step, duration_ms)) = whole {
            let message = panic.filter(|_| step == Step::Failed);
            ledger.record(Event { duration_ms, message, ..Event::new(id("(the package)"), step) });
        }
    }
}

fn depth(line: &str) -> usize {
    line.bytes().take_while(|&byte| byte == b' ').count() / 4
}

fn ran_nothing(line: &str) -> bool {
    let has_no_files = line.starts_with("?   \t") && line.ends_with("\t[no test files]");
    has_no_files || (line.starts_with("ok  \t") && line.ends_with(" [no tests to run]"))
}

/// Reads `ok   \tpackage\t0.01s` or `FAIL\tpackage [build failed]`.
fn verdict(line: &str) -> Option<(Step, &str, Option<f64>)> {
    let (word, rest) = line.split_once('\t')?;
    let step = match word {
        "ok  " => Step::Passed,
        "FAIL" => Step::Failed,
        _ => return None,
    };
    let (package, rest) = rest.split_once(['\t', ' '])?;
    let duration_ms = rest.split(['\t', ' ']).next().and_then(milliseconds);
    (duration_ms.is_some() || rest.starts_with("(cached)") || rest.ends_with(" failed]")).then_some((
        step,
        package,
        duration_ms,
    ))
}

/// Reads `--- FAIL: TestName/subtest (0.00s)`.
fn result(line: &str) -> Option<(Step, &str, f64)> {
    let (word, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
    let step = match word {
        "PASS" => Step::Passed,
        "FAIL" => Step::Failed,
        "SKIP" => Step::Skipped,
        _ => return None,
    };
    let (name, time) = rest.strip_suffix(')')?.rsplit_once(" (")?;
    Some((step, name, milliseconds(time)?))
}
