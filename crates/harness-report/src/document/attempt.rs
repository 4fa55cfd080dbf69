//! Words for how attempts ended and what the kernel measured.

use std::collections::{BTreeMap, BTreeSet};

use harness_core::record::{Attempt, Counters, Outcome, RunKind, TestId, TestStatus};
use harness_core::stats::median;
use harness_core::units::{Bytes, short_ms};
use nix::sys::signal::Signal;

use super::Tone;
use crate::analysis::TestOutcome;
use crate::results::Cell;
use crate::summary::Entry;
use crate::{Summary, text};

/// `under ci-saturated without IO limits`.
pub fn conditions(summary: &Summary) -> String {
    let unenforced = summary.attempts().flat_map(|attempt| &attempt.unenforced);
    let limits: BTreeSet<_> = unenforced.map(|unenforced| unenforced.limit).collect();
    let limits: Vec<String> = limits.iter().map(ToString::to_string).collect();
    let name = match summary.header.profile_name.as_str() {
        "" if summary.header.kind == RunKind::Job => "the runner's limits",
        name => name,
    };
    match limits.as_slice() {
        [] => format!("under {name}"),
        [only] => format!("under {name} without {only}"),
        [most @ .., last] => format!("under {name} without {} or {last}", most.join(", ")),
    }
}

fn signal_name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |signal| signal.to_string())
}

pub fn ending(outcome: Outcome, conditions: &str) -> String {
    let words = match outcome {
        Outcome::Exited(0) => "passed".into(),
        Outcome::Exited(status) => format!("failed (status {status})"),
        Outcome::Signalled(signal) => format!("killed by {}", signal_name(signal)),
        Outcome::OutOfMemory(_) => "killed for memory".into(),
        Outcome::TimedOut => "hung (timed out)".into(),
        Outcome::Interrupted(signal) => format!("not counted: interrupted by {}", signal_name(signal)),
        Outcome::Suspended(status) => format!("not counted: suspended, then ended with status {status}"),
        outcome => format!("not counted: {}", outcome.why_not_counted().unwrap_or_default()),
    };
    format!("{words} {conditions}").trim_end().to_owned()
}

pub fn tone(outcome: Outcome) -> Tone {
    match outcome {
        outcome if outcome.failed() => Tone::Bad,
        outcome if outcome.counts() => Tone::Good,
        _ => Tone::Unsure,
    }
}

pub fn not_counted(attempts: &[&Attempt]) -> Vec<String> {
    let mut reasons = BTreeMap::<String, Vec<u32>>::new();
    for attempt in attempts {
        reasons.entry(ending(attempt.outcome, "")).or_default().push(attempt.number);
    }
    reasons.iter().map(|(reason, numbers)| format!("{} {reason}", text::attempts(numbers))).collect()
}

/// The headline of a run in which no attempt counts.
pub fn nothing_counted(attempts: &[&Attempt]) -> &'static str {
    let reasons: BTreeSet<_> = attempts.iter().map(|attempt| attempt.outcome.why_not_counted()).collect();
    let ran_to_end =
        |attempt: &&Attempt| attempt.outcome.status() == 0 && !matches!(attempt.outcome, Outcome::Suspended(_));
    match reasons.first() {
        _ if attempts.is_empty() || !attempts.iter().all(ran_to_end) => "no attempt finished",
        Some(Some(reason)) if reasons.len() == 1 => reason,
        _ => "no test ran",
    }
}

pub fn is_whole_command(summary: &Summary, cell: Cell) -> bool {
    let id = summary.name(cell.test());
    id.file.is_empty() && *id == TestId::whole_command()
}

/// What to add to the name of a test that went wrong; `None` for one that did not.
pub fn trouble(outcome: TestOutcome, status: TestStatus) -> Option<&'static str> {
    match (outcome, status) {
        (TestOutcome::Hung, _) => Some(" (still running at the timeout)"),
        (TestOutcome::OutOfMemory, _) => Some(" (in an attempt killed for memory)"),
        (_, TestStatus::Unfinished) => Some(" (did not finish)"),
        (_, TestStatus::Retried) => Some(" (flaky: passed on retry)"),
        (_, TestStatus::Failed) => Some(""),
        (_, TestStatus::Passed | TestStatus::Skipped) => None,
    }
}

/// `3.1 s; 40 tests; seed 7`.
pub fn extent(summary: &Summary, entry: &Entry) -> String {
    let ran = entry.results.cells().filter(|cell| cell.status() != TestStatus::Skipped);
    let tests = match ran.filter(|cell| !is_whole_command(summary, *cell)).count() {
        0 => String::new(),
        tests => format!("{}; ", text::count(tests, "test")),
    };
    format!("{}; {tests}seed {}", short_ms(entry.attempt.duration_ms), entry.attempt.seed)
}

/// What the kernel measured; for several attempts, the medians and the longest delays.
pub fn contention(attempts: &[&Attempt]) -> String {
    type Measure = fn(&Counters) -> Option<u64>;
    let middle = |measure: Measure| median(attempts.iter().filter_map(|one| measure(&one.totals)).map(|n| n as f64));
    let time = |measure: Measure| middle(measure).map(|usec| usec / 1e3);
    let notable = |measure: Measure| time(measure).filter(|ms| *ms >= 1.0).map(short_ms);
    let size = |bytes: f64| Bytes(bytes as u64).rounded();
    let nonzero = |measure: Measure| middle(measure).filter(|amount| *amount > 0.0);
    let longest = |holds: bool| {
        let delays = attempts.iter().flat_map(|attempt| &attempt.delays).filter(|delay| delay.hold.is_some() == holds);
        delays.map(|delay| delay.length_ms).reduce(f64::max).map(short_ms)
    };
    let Some(wall_ms) = median(attempts.iter().map(|attempt| attempt.duration_ms)) else { return String::new() };
    let parts = [
        time(|c| c.cpu_usec).map(|ms| format!("CPU received {} ({:.2} CPUs)", short_ms(ms), ms / wall_ms.max(1.0))),
        notable(|c| c.throttled_usec).map(|time| format!("throttled {time}")),
        notable(|c| c.run_delay_usec.or(c.cpu_pressure_usec)).map(|time| format!("threads waited {time} for a core")),
        notable(|c| c.io_pressure_usec).map(|time| format!("waited {time} for IO")),
        notable(|c| c.memory_pressure_usec).map(|time| format!("waited {time} for memory")),
        longest(false).map(|time| format!("longest stall {time}")),
        longest(true).map(|time| format!("longest hold {time}")),
        middle(|c| c.disk_write_bytes).map(|bytes| format!("wrote {} to disk", size(bytes))),
        nonzero(|c| c.disk_read_bytes).map(|bytes| format!("read {} from disk", size(bytes))),
        nonzero(|c| c.memory_peak_bytes).map(|bytes| format!("peak memory {}", size(bytes))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    match attempts.len() {
        1 => parts.join(", "),
        _ => [format!("median attempt {}", short_ms(wall_ms))].into_iter().chain(parts).collect::<Vec<_>>().join(", "),
    }
}
