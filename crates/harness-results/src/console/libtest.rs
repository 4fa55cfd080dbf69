//! `cargo test`, and a Rust test binary run by itself.

use std::collections::HashMap;
use std::ffi::OsString;

use harness_core::record::TestId;

use super::Seen;
use super::panic::PanicText;
use crate::ledger::{Event, Numbering, Step};

pub(super) const CUES: &[&str] = &[" test\n", " tests\n", " test\r", " tests\r", "/deps/", "Doc-tests"];

/// The runs of test binaries. Cargo names each on one stream and the binary reports on the other,
/// so the two are paired by their order and not by when they happened to be read.
#[derive(Default)]
pub(crate) struct Runs {
    targets: Vec<String>,
    runs: Vec<Run>,
    /// The names after `--exact`, which quiet output does not repeat.
    exact: Vec<String>,
    any_failed: bool,
}

struct Run {
    targets_before: usize,
    /// How many tests it announced.
    count: usize,
    /// Each id holds only the name as printed.
    events: Vec<Event>,
}

impl Runs {
    pub fn expect_exact_names(&mut self, argv: &[OsString]) {
        let after = argv.iter().skip_while(|arg| *arg != "--exact").skip(1);
        self.exact = after.map_while(|arg| arg.to_str().filter(|arg| !arg.starts_with('-'))).map(Into::into).collect();
    }

    pub fn first_failure(&self) -> Option<TestId> {
        self.any_failed.then(|| self.events().find(|event| event.step == Step::Failed)).flatten().map(|event| event.id)
    }

    /// Quiet output does not name a pass, and a target with a harness of its own has no run, so neither counts as empty.
    pub fn ran_nothing(&self) -> bool {
        !self.runs.is_empty() && self.targets.len() <= self.runs.len() && self.runs.iter().all(|run| run.count == 0)
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        let mut numbering = Numbering::default();
        // A target with a harness of its own has no run. Only then does the order of reading decide.
        let spare = self.targets.len().saturating_sub(self.runs.len());
        let mut skipped = 0;
        self.runs.iter().enumerate().flat_map(move |(at, run)| {
            skipped = run.targets_before.saturating_sub(at + 1).clamp(skipped, spare);
            let target = self.targets.get(at + skipped).map_or("", String::as_str);
            let mut ids = HashMap::new();
            let named = run.events.iter().map(|event| {
                let id =
                    ids.entry(&event.id.name).or_insert_with(|| numbering.unique(identify(target, &event.id.name)));
                Event { id: id.clone(), ..event.clone() }
            });
            named.collect::<Vec<_>>()
        })
    }

    fn record(&mut self, run: usize, name: &str, step: Step, message: Option<String>) {
        // A scanner that outlives its collector finds the runs gone.
        let Some(run) = self.runs.get_mut(run) else { return };
        run.events.push(Event { message, ..Event::new(TestId { file: String::new(), name: name.into() }, step) });
        self.any_failed |= step == Step::Failed;
    }
}

fn identify(target: &str, name: &str) -> TestId {
    // A documentation test is `src/lib.rs - item (line 3)`.
    let (file, name) = name.split_once(" - ").unwrap_or((target, name));
    TestId { file: file.into(), name: name.replace("::", " > ") }
}

/// Reads `Running unittests src/lib.rs (target/debug/deps/name-hash)`.
fn target(line: &str) -> Option<String> {
    if line.starts_with("   Doc-tests ") {
        return Some(String::new());
    }
    let (source, binary) = line.strip_prefix("     Running ")?.rsplit_once(" (")?;
    let (name, _hash) = binary.rsplit_once("/deps/")?.1.rsplit_once('-')?;
    Some(source.strip_prefix("unittests ").map_or(source.into(), |source| format!("{name} ({source})")))
}

#[derive(Default)]
pub(super) struct Reader {
    open: Option<Open>,
}

/// A run whose summary has not come yet.
#[derive(Default)]
struct Open {
    run: usize,
    count: usize,
    /// Named and without a result so far. The tests' own output can push a result off its line.
    pending: Vec<String>,
    /// Past the results, where the tests' captured output is quoted.
    quoting: bool,
    quote: Option<(String, PanicText)>,
    /// The names under the latest `failures:`, and whether more may follow.
    listed: (Vec<String>, bool),
    messages: HashMap<String, String>,
}

impl Reader {
    pub fn is_active(&self) -> bool {
        self.open.is_some()
    }

    pub fn is_quoting(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.quoting)
    }

    /// Returns whether the line was this runner's.
    pub fn read(&mut self, line: &str, seen: &mut Seen) -> bool {
        let runs = &mut seen.cargo;
        if !self.is_quoting() && !seen.under_nextest {
            if let Some(target) = target(line) {
                runs.targets.push(target);
                return true;
            }
            let count = line.strip_prefix("running ").and_then(|rest| rest.split_once(' '));
            if let Some(count) =
                count.filter(|(_, noun)| matches!(*noun, "test" | "tests")).and_then(|c| c.0.parse().ok())
            {
                self.open = Some(Open::new(count, runs));
                return true;
            }
        }
        let Some(open) = &mut self.open else { return false };
        match line.strip_prefix("test result: ").and_then(tally) {
            // A quoted summary gives itself away by its total.
            Some(tally) if tally.iter().map(|&count| count as usize).sum::<usize>() == open.count => {
                open.settle(if tally[0] == 0 { Step::Skipped } else { Step::Passed }, runs);
                self.flush(runs);
            }
            _ if open.quoting || matches!(line, "failures:" | "successes:") => open.read_quoted(line),
            _ => open.read_result(line, runs),
        }
        true
    }

    pub fn flush(&mut self, runs: &mut Runs) {
        let Some(mut open) = self.open.take() else { return };
        open.end_quote();
        for event in runs.runs.get_mut(open.run).into_iter().flat_map(|run| &mut run.events) {
            if event.step == Step::Failed {
                event.message = open.messages.remove(&event.id.name);
            }
        }
    }
}

/// The numbers passed, failed, ignored and measured.
fn tally(summary: &str) -> Option<[u32; 4]> {
    let counts = summary.split(' ').filter_map(|word| word.parse().ok()).take(4);
    counts.collect::<Vec<_>>().try_into().ok()
}

fn result(word: &str) -> Option<Step> {
    match word.split([' ', ',']).next()? {
        "ok" | "bench:" => Some(Step::Passed),
        "FAILED" => Some(Step::Failed),
        "ignored" => Some(Step::Skipped),
        _ => None,
    }
}

impl Open {
    fn new(count: usize, runs: &mut Runs) -> Self {
        let mut open = Self { run: runs.runs.len(), count, ..Self::default() };
        runs.runs.push(Run { targets_before: runs.targets.len(), count, events: Vec::new() });
        if runs.exact.len() == count {
            runs.exact.clone().iter().for_each(|name| open.note(name, Step::Began, runs));
        }
        open
    }

    fn note(&mut self, name: &str, step: Step, runs: &mut Runs) {
        if self.pending.last().is_some_and(|last| last == name) {
            self.pending.pop();
        }
        if step == Step::Began {
            self.pending.push(name.into());
        }
        runs.record(self.run, name, step, None);
    }

    fn read_result(&mut self, line: &str, runs: &mut Runs) {
        if let Some((name, rest)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            let modes = [" - should panic", " - compile fail", " - compile"];
            let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name).trim_end();
            self.note(name, result(rest).unwrap_or(Step::Began), runs);
        } else if let Some(name) = line.strip_suffix(" --- FAILED") {
            self.note(name, Step::Failed, runs);
        } else if let Some(name) = line.strip_suffix(" has been running for over 60 seconds") {
            self.note(name.trim_start_matches("test "), Step::Began, runs);
        }
    }

    fn read_quoted(&mut self, line: &str) {
        self.quoting = true;
        let (names, listing) = &mut self.listed;
        match line.strip_prefix("    ") {
            Some(name) if *listing && names.len() < self.count => return names.push(name.into()),
            _ => *listing = false,
        }
        if let Some(name) = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")) {
            self.end_quote();
            self.quote = Some((name.into(), PanicText::default()));
        } else if line == "failures:" {
            self.end_quote();
            self.listed = (Vec::new(), true);
        } else if let Some((_, text)) = &mut self.quote {
            text.push(line);
        }
    }

    fn end_quote(&mut self) {
        self.messages.extend(self.quote.take().map(|(name, text)| (name, text.finish())));
    }

    /// The summary has come: the list of failures is the last word, and the other tests did not fail.
    fn settle(&mut self, otherwise: Step, runs: &mut Runs) {
        self.listed.0.iter().for_each(|name| runs.record(self.run, name, Step::Failed, None));
        self.pending.iter().for_each(|name| runs.record(self.run, name, otherwise, None));
    }
}
