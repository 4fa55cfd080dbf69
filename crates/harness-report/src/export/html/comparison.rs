//! A passing and a failing run of one test on the same scale, with a lane for each thread or request.

use harness_core::points::OWN;
use harness_core::source::{ActivityKind, Bar, Explanation};
use harness_core::units::short_ms;
use indexmap::IndexSet;
use serde::Serialize;

use super::plot::{Tick, percent, ticks};
use crate::document::finding;
use crate::text;

const MOST_LANES: usize = 8;
/// Of one lane in one run.
const MOST_BARS: usize = 40;
/// Bars that overlap in time take a row each, up to this many.
const MOST_ROWS: usize = 3;
const MOST_TICKS: u32 = 6;

#[derive(Serialize)]
pub struct Drawing {
    lanes: Vec<Lane>,
    ticks: Vec<Tick>,
    /// Where the order of events first differs.
    divergence: Option<Tick>,
    /// What did not fit.
    omitted: Option<String>,
}

#[derive(Serialize)]
struct Lane {
    name: String,
    /// The rows of the passing run, then those of the failing one.
    runs: [Vec<Vec<Block>>; 2],
}

/// A bar, in percent of the longer run.
#[derive(Serialize)]
struct Block {
    left: f64,
    width: f64,
    /// The share of its width that a hold added.
    held: f64,
    role: Role,
    label: String,
    title: String,
}

/// The most telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Role {
    Late,
    Wait,
    Fails,
    Other,
}

impl Role {
    fn of(bar: &Bar, explanation: &Explanation) -> Self {
        let lines =
            [(Self::Late, &explanation.late), (Self::Wait, &explanation.wait), (Self::Fails, &explanation.fails)];
        match lines.into_iter().find(|(_, line)| line.is_some() && **line == bar.line) {
            Some((role, _)) => role,
            None if bar.held_ms > 0.0 => Self::Late,
            None => Self::Other,
        }
    }
}

impl Drawing {
    pub fn new(explanation: &Explanation) -> Option<Self> {
        let comparison = explanation.comparison.as_ref()?;
        let runs = [&comparison.passing, &comparison.failing];
        let bars = || runs.into_iter().flatten();
        let last_ms = bars().map(|bar| bar.end_ms).reduce(f64::max)?.max(comparison.diverges_ms.unwrap_or(0.0));
        let length_ms = (last_ms * 1.03).max(1.0);

        let mut by_interest: Vec<&Bar> = bars().collect();
        by_interest.sort_by_key(|bar| (bar.lane != OWN, Role::of(bar, explanation)));
        let names: IndexSet<&str> = by_interest.iter().map(|bar| bar.lane.as_str()).collect();
        let lane = |name: &&str| Lane {
            name: text::line(&text::clip(name, 100)),
            runs: runs.map(|run| rows(run.iter().filter(|bar| bar.lane == *name).collect(), explanation, length_ms)),
        };
        let lanes: Vec<Lane> = names.iter().take(MOST_LANES).map(lane).collect();
        let drawn: usize = lanes.iter().flat_map(|lane| &lane.runs).flatten().map(Vec::len).sum();
        Some(Self {
            lanes,
            ticks: ticks(length_ms, MOST_TICKS),
            divergence: comparison.diverges_ms.map(|ms| Tick::at(ms, length_ms)),
            omitted: (drawn < bars().count()).then(|| format!("{drawn} of {} operations are drawn.", bars().count())),
        })
    }
}

/// Where not all fit, the racing lines and the longest bars stay.
fn rows(mut bars: Vec<&Bar>, explanation: &Explanation, length_ms: f64) -> Vec<Vec<Block>> {
    let weight = |bar: &Bar| (Role::of(bar, explanation), bar.held_ms <= 0.0, -(bar.end_ms - bar.start_ms) as i64);
    bars.sort_by_key(|bar| weight(bar));
    let mut rows: Vec<Vec<&Bar>> = Vec::new();
    for bar in bars.into_iter().take(MOST_BARS) {
        let is_apart = |other: &&Bar| other.end_ms <= bar.start_ms || bar.end_ms <= other.start_ms;
        match rows.iter().position(|row| row.iter().all(is_apart)) {
            Some(free) => rows[free].push(bar),
            None if rows.len() < MOST_ROWS => rows.push(vec![bar]),
            None => {}
        }
    }
    // The most telling are drawn last, and so on top.
    let blocks = |row: Vec<&Bar>| row.into_iter().rev().map(|bar| block(bar, explanation, length_ms)).collect();
    rows.into_iter().map(blocks).collect()
}

fn block(bar: &Bar, explanation: &Explanation, length_ms: f64) -> Block {
    let duration_ms = (bar.end_ms - bar.start_ms).max(0.0);
    let what = match bar.kind {
        ActivityKind::Sleep => "sleep",
        ActivityKind::Wait => "wait",
        ActivityKind::File => "file",
        ActivityKind::Network => "network",
        ActivityKind::Spawn => "spawn",
        ActivityKind::Clock => "clock",
        ActivityKind::Work => "work",
    };
    let place = bar.line.as_ref().map(finding::place).unwrap_or_default();
    let mut title = format!("{what} from {} to {}", short_ms(bar.start_ms), short_ms(bar.end_ms));
    if bar.held_ms > 0.0 {
        title += &format!(", held for {}", short_ms(bar.held_ms));
    }
    if let Some(line) = &bar.line {
        title += &format!(": {place} {}", finding::code(line));
    }
    Block {
        left: percent(bar.start_ms, length_ms),
        width: percent(duration_ms, length_ms),
        held: percent(bar.held_ms, duration_ms.max(f64::MIN_POSITIVE)),
        role: Role::of(bar, explanation),
        label: format!("{what} {}", place.rsplit('/').next().unwrap_or_default()),
        title,
    }
}
