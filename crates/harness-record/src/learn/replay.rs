//! Chooses the conditions that reproduce a recorded minute. Each cause is replayed by its own kind: a quota by a
//! quota and a run queue by neighbours, which then make the same gaps. Stalls stand for the gaps that neither explains.

use std::time::Duration;

use harness_core::profile::{Cpu, Io, Memory, Neighbour, NeighbourKind, Profile, Stalls};
use harness_core::units::{Bytes, Span};

use super::minute::{Measure, Minute};
use crate::format::Machine;

/// Any effect smaller than this part is noise.
const NEGLIGIBLE: f64 = 0.05;
/// How far a replay may fall short of the recorded slowdown. Closing that gap would take one more worker on each core,
/// which makes every wake-up a scheduler's turn later.
const SHORT_BY: f64 = 0.16;
const MOST_WORKERS: f64 = 256.0;
/// One burst of a neighbour and its pause: short, so that no test can run wholly within a pause.
const CYCLE_MS: f64 = 200.0;
/// How long the scheduler lets a thread run while another waits, on a kernel that ticks 250 times a second.
const TURN_MS: f64 = 4.0;
/// Neighbours that work in short bursts cause a 99th-percentile wake-up gap of this many times a burst's mean length.
const GAP_PER_BURST: f64 = 1.6;
/// How much of each pause between bursts passes before the job gets the core.
const HAND_OVER_MS: f64 = 0.5;
const SLOW_DISK_SECONDS: f64 = 0.005;
/// Fewer requests say nothing about a disk.
const LEAST_REQUESTS: f64 = 50.0;
/// The service's default floor.
const LEAST_IOPS: f64 = 50.0;

/// `faster_here` is the speed of a core here over that of one there.
pub fn profile(minute: &Minute, here: Machine, faster_here: f64, bound: Span) -> Profile {
    let cores = f64::from(minute.machine.cores.min(here.cores).max(1));
    let parallelism = minute[Measure::Parallelism].or(1.0).clamp(1.0, cores);
    let slowdown = minute.slowdown() * faster_here;
    let (computing, reached) = cpu_neighbour(slowdown, parallelism, cores, minute.gap_percentile_ms(0.99).into());

    let mut cpu = Cpu { cores: Some(minute.machine.cores), ..Cpu::default() };
    let period_ms = (minute[Measure::Period].or(0.1) * 1e3).round().clamp(1.0, 1000.0);
    let recorded = (minute[Measure::Quota].weight > 0.0).then(|| minute[Measure::Quota].or(0.0) / faster_here);
    let shortfall = (reached < slowdown * (1.0 - SHORT_BY)).then_some(parallelism / slowdown);
    if let Some(quota) = recorded.into_iter().chain(shortfall).reduce(f64::min) {
        // The kernel grants no less than 1 ms a period.
        cpu.quota = Some((quota * 1e3).round().clamp((1e3 / period_ms).ceil() + 1.0, 1_024_000.0) / 1e3);
        cpu.period = Some(Span::ms(period_ms as u64));
    }

    let queue = minute[Measure::RunnablePerCore].or(0.0).max(minute.slowdown()).min(100.0);
    let explained_ms = TURN_MS * (2.0 * queue + 2.0) + recorded.map_or(0.0, |_| period_ms);
    let others =
        [(NeighbourKind::Disk, minute.disk_taken()), (NeighbourKind::Memory, minute[Measure::MemoryPressure].or(0.0))];
    let others = others.into_iter().filter(|(_, part)| *part > NEGLIGIBLE);
    let memory =
        minute.machine.memory_bytes.filter(|there| here.memory_bytes.is_some_and(|here| *there < here / 10 * 9));
    Profile {
        cpu,
        io: slow_disk(minute),
        memory: Memory { max: memory.map(|bytes| Bytes::mib((bytes >> 20).clamp(4, 1 << 30))) },
        neighbours: computing.into_iter().chain(others.map(|(kind, part)| part_time(kind, 1, part))).collect(),
        stalls: stalls(minute, explained_ms as u32, bound),
        ..Profile::default()
    }
}

/// The CPU neighbour that causes `slowdown`, if one is needed, and the slowdown that it really reaches.
///
/// The sandbox weighs a worker on each core like one more job. Each side spreads its weight over the cores that it
/// uses, so a job on `parallelism` cores is slowed by `parallelism / cores` for each such layer of workers.
/// Each layer also adds a turn to a waking thread's wait, which `gap_ms` may not allow.
fn cpu_neighbour(slowdown: f64, parallelism: f64, cores: f64, gap_ms: f64) -> (Option<Neighbour>, f64) {
    if slowdown < 1.0 + NEGLIGIBLE {
        return (None, slowdown);
    }
    let per_layer = parallelism / cores;
    let layers = ((slowdown * (1.0 - SHORT_BY) - 1.0) / per_layer).ceil();
    let most_layers = (MOST_WORKERS / cores).floor();
    let layers = layers.min(most_layers).max(1.0);
    if gap_ms <= TURN_MS * layers {
        let mut more_layers = (layers as u32..=most_layers as u32).take(3).map(f64::from);
        let try_with =
            |layers: f64| in_short_bursts((layers * cores) as u32, 1.0 + layers * per_layer, slowdown, gap_ms);
        if let Some(neighbour) = more_layers.find_map(try_with) {
            return (Some(neighbour), slowdown);
        }
    }
    let steady = 1.0 + layers * per_layer;
    // Pauses make up for the part of a layer that is too much.
    let busy = (1.0 - 1.0 / slowdown) / (1.0 - 1.0 / steady);
    (Some(part_time(NeighbourKind::Cpu, (layers * cores) as u32, busy)), steady.min(slowdown))
}

/// Workers that pause before they have kept a thread waiting for `gap_ms`, as many short-lived processes do.
/// `steady` is their slowdown without pauses. `None` if even the shortest pauses would leave too little of it.
fn in_short_bursts(workers: u32, steady: f64, slowdown: f64, gap_ms: f64) -> Option<Neighbour> {
    let burst_ms = (gap_ms / GAP_PER_BURST).max(1.0);
    // The part of the time for which the job must have its cores to itself.
    let free = ((1.0 / slowdown - 1.0 / steady) / (1.0 - 1.0 / steady)).max(0.0);
    let pause_ms = ((free * burst_ms + HAND_OVER_MS) / (1.0 - free)).max(1.0);
    let free = (pause_ms - HAND_OVER_MS) / (burst_ms + pause_ms);
    let reached = 1.0 / (free + (1.0 - free) / steady);
    let span = |ms: f64| Some(Span(Duration::from_micros((ms * 10.0).round() as u64 * 100)));
    let neighbour =
        Neighbour { busy: span(burst_ms), idle: span(pause_ms), ..Neighbour::steady(NeighbourKind::Cpu, workers) };
    (reached >= slowdown * (1.0 - NEGLIGIBLE)).then_some(neighbour)
}

/// A neighbour that works for this part of the time.
fn part_time(kind: NeighbourKind, workers: u32, part: f64) -> Neighbour {
    let steady = Neighbour::steady(kind, workers);
    let ms = |part: f64| Some(Span::ms((CYCLE_MS * part).round().max(1.0) as u64));
    if part > 1.0 - NEGLIGIBLE { steady } else { Neighbour { busy: ms(part), idle: ms(1.0 - part), ..steady } }
}

/// Stalls that span the gaps longer than `explained_ms`, and take as much of the time as those did.
fn stalls(minute: &Minute, explained_ms: u32, bound: Span) -> Option<Stalls> {
    let gaps = || minute.gaps.range(explained_ms + 1..).map(|(ms, count)| (f64::from(*ms).min(bound.as_ms()), *count));
    let total_ms: f64 = gaps().map(|(ms, count)| ms * count).sum();
    let (longest, _) = gaps().next_back()?;
    // Lengths are drawn evenly on a logarithmic scale, so a few short ones must not widen the range.
    let mut passed = 0.0;
    let (shortest, _) = gaps().find(|(ms, count)| {
        passed += ms * count;
        passed >= total_ms / 10.0
    })?;
    let mean = if longest > shortest { (longest - shortest) / (longest / shortest).ln() } else { longest };
    let every_ms = (minute.seconds * 1e3 * mean / total_ms).clamp(mean, 3_600_000.0);
    let span = |ms: f64| Some(Span(Duration::from_millis(ms.round() as u64)));
    Some(Stalls { shortest: span(shortest), longest: span(longest), every: span(every_ms), test: None })
}

/// A disk that answered slowly was at its limit, so what it did while busy is all that it can do.
fn slow_disk(minute: &Minute) -> Io {
    let (latency, rate) = (minute[Measure::DiskLatency], minute[Measure::DiskRate]);
    let slow = latency.weight >= LEAST_REQUESTS && latency.or(0.0) >= SLOW_DISK_SECONDS && rate.weight > 0.0;
    let iops = slow.then(|| rate.or(0.0).clamp(LEAST_IOPS, 1e8) as u32);
    Io { read_iops: iops, write_iops: iops, ..Io::default() }
}
