//! Reads results from the command's output, for the runners that offer no other way.

pub(crate) mod go;
mod libtest;
mod nextest;
mod panic;

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr2, memrchr2};

use crate::ledger::Ledger;
use crate::runners::RunnerState;

/// The rest of a longer line is not read.
const LINE_LIMIT: usize = 1 << 20;

/// Until a runner has begun, only lines that hold one of these are looked at.
static CUES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let cues = [libtest::CUES, nextest::CUES, go::CUES].concat();
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(cues).expect("a few short patterns fit")
});

/// What all streams have shown so far.
#[derive(Default)]
pub(crate) struct Seen {
    pub ledger: Ledger,
    pub cargo: libtest::Runs,
    /// nextest runs test binaries, whose own output says the same again.
    pub under_nextest: bool,
    pub go_cached: bool,
    /// Each has a scanner that is not yet dropped.
    pub open_streams: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Shared(Arc<Mutex<Seen>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, Seen> {
        harness_core::lock(&self.0)
    }
}

/// Whether the command itself is one of these runners.
pub(crate) fn is_runner(argv: &[OsString]) -> bool {
    matches!(subcommand(argv), Some(("cargo" | "go", "test") | ("cargo", "nextest")))
}

fn subcommand(argv: &[OsString]) -> Option<(&str, &str)> {
    Some((Path::new(argv.first()?).file_name()?.to_str()?, argv.get(1)?.to_str()?))
}

/// Reads one output stream of the command.
pub struct Scanner {
    seen: Shared,
    /// A line whose end has not come yet.
    partial: Vec<u8>,
    libtest: libtest::Reader,
    nextest: nextest::Reader,
    go: go::Reader,
}

impl Scanner {
    pub(crate) fn new(seen: Shared) -> Self {
        seen.lock().open_streams += 1;
        let (libtest, nextest, go) = Default::default();
        Self { seen, partial: Vec::new(), libtest, nextest, go }
    }

    pub fn feed(&mut self, output: &[u8]) {
        let Some(first_end) = next_end(output) else { return self.extend_partial(output) };
        self.extend_partial(&output[..first_end]);
        self.end_partial();
        let (mut lines, rest) = output[first_end + 1..].split_at(last_start(&output[first_end + 1..]));
        while let Some((start, end)) = self.next_line(lines) {
            self.read(&lines[start..end.min(start + LINE_LIMIT)]);
            lines = &lines[end + 1..];
        }
        self.extend_partial(rest);
    }

    /// The bounds of the next line that may matter.
    fn next_line(&self, lines: &[u8]) -> Option<(usize, usize)> {
        let within = if self.in_a_run() { 0 } else { CUES.find(lines)?.start() };
        Some((last_start(&lines[..within]), within + next_end(&lines[within..])?))
    }

    fn in_a_run(&self) -> bool {
        self.libtest.is_active() || self.nextest.is_active() || self.go.is_active()
    }

    fn extend_partial(&mut self, more: &[u8]) {
        self.partial.extend_from_slice(&more[..more.len().min(LINE_LIMIT - self.partial.len())]);
    }

    fn end_partial(&mut self) {
        let mut line = std::mem::take(&mut self.partial);
        line.push(b'\n');
        if self.in_a_run() || CUES.is_match(&line) {
            self.read(&line[..line.len() - 1]);
        }
        line.clear();
        self.partial = line;
    }

    fn read(&mut self, raw: &[u8]) {
        if raw.is_empty() {
            return;
        }
        let text = &*String::from_utf8_lossy(raw);
        let plain;
        let line = if text.contains('\x1b') {
            // Some terminals' reset sequence ends in a shift-in.
            plain = ::console::strip_ansi_codes(text).replace('\x0f', "");
            &plain
        } else {
            text
        };
        // What one runner's tests print is not another runner's report.
        let seen = &mut *self.seen.lock();
        let _ = (!self.libtest.is_quoting() && self.nextest.read(line, seen))
            || self.libtest.read(line, seen)
            || self.go.read(line, seen);
    }
}

impl Drop for Scanner {
    fn drop(&mut self) {
        self.end_partial();
        let seen = &mut *self.seen.lock();
        self.libtest.flush(&mut seen.cargo);
        self.nextest.flush(&mut seen.ledger);
        self.go.flush(&mut seen.ledger);
        seen.open_streams = seen.open_streams.saturating_sub(1);
        if seen.open_streams == 0 && seen.cargo.ran_nothing() {
            seen.ledger.runners.note("cargo test", None, RunnerState::Reporting);
        }
    }
}

/// A carriage return ends a line too, since a progress bar redraws itself with one.
fn next_end(text: &[u8]) -> Option<usize> {
    memchr2(b'\n', b'\r', text)
}

fn last_start(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}

/// Reads `0.25s`.
fn milliseconds(seconds: &str) -> Option<f64> {
    Some(seconds.trim().strip_suffix('s')?.parse::<f64>().ok()? * 1e3)
}
