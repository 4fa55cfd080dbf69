//! What the machine was doing during one attempt, with its tests and delays laid over it.

use harness_core::record::{Attempt, Counters, ProbeReadings, Sample, TestStatus};
use harness_core::units::{Bytes, short_ms};
use serde::Serialize;

use super::plot::{Plot, Step, Tick, number, percent, ticks};
use crate::document::attempt::is_whole_command;
use crate::summary::Entry;
use crate::{Summary, text};

const MOST_STEPS: usize = 250;
const MOST_BARS: usize = 150;
const MOST_FAILURES: usize = 6;
const TEST_ROWS: usize = 6;
const MOST_TICKS: u32 = 10;
const MIB: f64 = (1 << 20) as f64;

type Measure = fn(&Counters) -> Option<u64>;

#[derive(Clone, Copy)]
enum Unit {
    /// Microseconds a second, as a number of cores or threads.
    Count(&'static str),
    /// Microseconds a second, as a share of the time.
    Share,
    BytesPerSecond,
}

const RATES: [(&str, &str, Measure, Unit); 9] = [
    ("CPU received", "cpu", |c| c.cpu_usec, Unit::Count("CPU")),
    ("throttled", "wait", |c| c.throttled_usec, Unit::Count("CPU")),
    ("run-queue wait", "wait", |c| c.run_delay_usec, Unit::Count("threads")),
    ("CPU pressure", "wait", |c| c.cpu_pressure_usec, Unit::Share),
    ("neighbours' CPU", "other", |c| c.neighbour_cpu_usec, Unit::Count("CPU")),
    ("IO pressure", "wait", |c| c.io_pressure_usec, Unit::Share),
    ("disk writes", "disk", |c| c.disk_write_bytes, Unit::BytesPerSecond),
    ("disk reads", "disk", |c| c.disk_read_bytes, Unit::BytesPerSecond),
    ("memory pressure", "wait", |c| c.memory_pressure_usec, Unit::Share),
];

/// A span of the attempt, in percent of its length.
#[derive(Serialize)]
struct Bar {
    left: f64,
    width: f64,
    title: String,
}

#[derive(Serialize)]
pub struct Timeline {
    lanes: Vec<Plot>,
    delays: Vec<Bar>,
    /// Tests that failed or did not finish, a row each.
    failures: Vec<Bar>,
    /// The longest of the others, packed into rows.
    tests: Vec<Vec<Bar>>,
    ticks: Vec<Tick>,
}

impl Timeline {
    pub fn new(summary: &Summary, entry: &Entry) -> Option<Self> {
        let attempt = &entry.attempt;
        let length = attempt.duration_ms.max(1.0);
        let bar = |at_ms: f64, length_ms: f64, title: &str| {
            let title = text::line(&text::clip(title, 300));
            Bar { left: percent(at_ms, length), width: percent(length_ms.min(length - at_ms), length), title }
        };
        let mut delays: Vec<_> = attempt.delays.iter().collect();
        delays.sort_by(|a, b| b.length_ms.total_cmp(&a.length_ms));
        let delays = delays.iter().take(MOST_BARS).map(|delay| {
            let kind = if delay.hold.is_some() { "hold" } else { "stall" };
            let target = delay.target.as_deref().unwrap_or("the command");
            bar(delay.at_ms, delay.length_ms, &format!("{} {kind} of {target}", short_ms(delay.length_ms)))
        });
        let [failed, passed] = spans(summary, entry);
        let test_bar = |&(at_ms, length_ms, test): &TestSpan| {
            bar(at_ms, length_ms, &format!("{} ({})", summary.name(test).name, short_ms(length_ms)))
        };
        let timeline = Self {
            lanes: lanes(attempt, length),
            delays: delays.collect(),
            failures: failed.iter().take(MOST_FAILURES).map(test_bar).collect(),
            tests: pack(passed).iter().map(|row| row.iter().map(test_bar).collect()).collect(),
            ticks: ticks(length, MOST_TICKS),
        };
        let drawn = timeline.lanes.len() + timeline.delays.len() + timeline.failures.len() + timeline.tests.len();
        (drawn > 0).then_some(timeline)
    }
}

/// Start, length and test.
type TestSpan = (f64, f64, u32);

/// Those of the tests that went wrong, and of those that passed.
fn spans(summary: &Summary, entry: &Entry) -> [Vec<TestSpan>; 2] {
    let mut spans = [Vec::new(), Vec::new()];
    for cell in entry.results.cells().filter(|cell| !is_whole_command(summary, *cell)) {
        let Some(at_ms) = cell.started_ms().filter(|_| cell.status() != TestStatus::Skipped) else { continue };
        let to_the_end = (cell.status() == TestStatus::Unfinished).then_some(entry.attempt.duration_ms - at_ms);
        let length_ms = cell.duration_ms().or(to_the_end).unwrap_or(0.0);
        spans[usize::from(cell.status() == TestStatus::Passed)].push((at_ms, length_ms, cell.test()));
    }
    spans
}

fn pack(mut spans: Vec<TestSpan>) -> Vec<Vec<TestSpan>> {
    if spans.len() > MOST_BARS {
        spans.select_nth_unstable_by(MOST_BARS, |a, b| b.1.total_cmp(&a.1));
        spans.truncate(MOST_BARS);
    }
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rows: Vec<Vec<TestSpan>> = Vec::new();
    for span in spans {
        match rows.iter().position(|row| row.last().is_some_and(|last| last.0 + last.1 <= span.0 + 1.0)) {
            Some(free) => rows[free].push(span),
            None if rows.len() < TEST_ROWS => rows.push(vec![span]),
            None => {}
        }
    }
    rows
}

fn lanes(attempt: &Attempt, length: f64) -> Vec<Plot> {
    // The counters only grow, so leaving samples out loses detail and no amount.
    let stride = attempt.timeline.len().div_ceil(MOST_STEPS).max(1);
    let mut samples: Vec<&Sample> = attempt.timeline.iter().rev().step_by(stride).collect();
    samples.reverse();
    let size = |bytes: f64| Bytes(bytes as u64).rounded();
    let mut lanes = Vec::new();
    for (label, kind, measure, unit) in RATES {
        let steps = per_second(&samples, measure, length);
        if steps.iter().any(|step| step.value > 0.0) {
            lanes.push(match unit {
                Unit::Count(of) => Plot::new(label, kind, &steps, 1e6, |top| format!("{:.1} {of}", top / 1e6)),
                Unit::Share => Plot::new(label, kind, &steps, 1e6, |_| "100%".into()),
                Unit::BytesPerSecond => Plot::new(label, kind, &steps, MIB, |top| size(top) + "/s"),
            });
        }
    }
    let memory = held(samples.iter().filter_map(|one| Some((one.at_ms, one.counters.memory_bytes? as f64))), length);
    lanes.extend((!memory.is_empty()).then(|| Plot::new("memory", "memory", &memory, MIB, size)));
    lanes.extend(attempt.evidence.probes.iter().filter_map(|probe| probe_lane(probe, length)));
    lanes
}

fn per_second(samples: &[&Sample], measure: Measure, length: f64) -> Vec<Step> {
    let (mut from_ms, mut before) = (0.0, 0);
    let mut steps = Vec::new();
    for (at_ms, total) in samples.iter().filter_map(|sample| Some((sample.at_ms, measure(&sample.counters)?))) {
        // Over a shorter time, the counters' own coarseness would read as a spike.
        if at_ms - from_ms >= 5.0 {
            let value = total.saturating_sub(before) as f64 / (at_ms - from_ms) * 1e3;
            steps.push(Step { from: from_ms / length, to: at_ms / length, value });
            (from_ms, before) = (at_ms, total);
        }
    }
    steps
}

/// Each reading holds until the next.
fn held(readings: impl Iterator<Item = (f64, f64)>, length: f64) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for (at_ms, value) in readings {
        if let Some(last) = steps.last_mut() {
            last.to = at_ms / length;
        }
        steps.push(Step { from: at_ms / length, to: 1.0, value });
    }
    steps
}

fn probe_lane(probe: &ProbeReadings, length: f64) -> Option<Plot> {
    let during = probe.during.iter().copied().step_by(probe.during.len().div_ceil(MOST_STEPS).max(1));
    let (before, after) = (probe.before.map(|value| (0.0, value)), probe.after.map(|value| (length * 0.99, value)));
    let steps = held(before.into_iter().chain(during).chain(after), length);
    (!steps.is_empty()).then(|| Plot::new(&probe.name, "probe", &steps, f64::MIN_POSITIVE, number))
}
