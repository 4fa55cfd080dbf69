//! Words for the state of the machine around the attempts. What recurs is said once.

use std::collections::{BTreeMap, BTreeSet};

use harness_core::record::{Attempt, OnFailure, Process};
use harness_core::units::short_ms;
use indexmap::IndexMap;

use super::{Capacity, Item, Section};
use crate::analysis::leaks::{self, Trend};
use crate::{Summary, text};

pub fn sections(summary: &Summary, capacity: Capacity) -> Vec<Section> {
    let recurring =
        |title, lines: fn(&Attempt) -> Vec<String>| Section::new(title, capacity.items, recurring(summary, lines));
    let hung = summary.attempts().filter(|attempt| !attempt.evidence.hung.is_empty()).map(|attempt| {
        let states: Vec<String> = attempt.evidence.hung.iter().flat_map(states).collect();
        Item::new(format!("attempt {}", attempt.number)).quoting(&states.join("\n"), capacity.lines)
    });
    let captured = summary.attempts().filter_map(|attempt| {
        let capture = attempt.evidence.on_failure.as_ref()?;
        Some(
            Item::new(format!("attempt {}, {}", attempt.number, occasion(capture)))
                .quoting(&capture.output, capacity.lines),
        )
    });
    let mut trends = leaks::trends(summary);
    trends.sort_by_key(|trend| !trend.leaks);
    let mut notes = recurring("Notes", notes);
    notes.items.extend(summary.notes.iter().map(Item::new));
    vec![
        Section::new("Processes at the timeout", capacity.items.div_ceil(4), hung),
        Section::new("Output of --on-failure", capacity.items.div_ceil(4), captured),
        Section::new("Probes", usize::MAX, trends.iter().map(|trend| Item::new(growth(trend)))),
        recurring("Leftover processes, killed", leftovers),
        Section::new("Servers outside the sandbox, not limited", capacity.items, outside(summary)),
        Section::new("Watched variables", capacity.items, watched(summary, capacity.lines)),
        notes,
    ]
}

/// Each distinct line once, with the attempts that it holds for unless that is all of them.
fn recurring(summary: &Summary, lines: fn(&Attempt) -> Vec<String>) -> impl Iterator<Item = Item> {
    let mut seen = IndexMap::<String, Vec<u32>>::new();
    for attempt in summary.attempts() {
        for line in lines(attempt) {
            let numbers = seen.entry(line).or_default();
            numbers.extend((numbers.last() != Some(&attempt.number)).then_some(attempt.number));
        }
    }
    seen.into_iter().map(|(line, numbers)| match numbers.len() == summary.entries.len() {
        true => Item::new(line),
        false => Item::new(format!("{line} ({})", text::attempts(&numbers))),
    })
}

fn describe(process: &Process) -> String {
    let command = text::line(&text::clip(&process.command, 160));
    match process.listening.as_slice() {
        [] => command,
        addresses => format!("{command}, listening on {}", text::some_of(addresses, 8)),
    }
}

/// The process, then its threads, with those that do the same on one line.
fn states(process: &Process) -> Vec<String> {
    let mut alike = IndexMap::<_, Vec<String>>::new();
    for thread in &process.threads {
        alike.entry((thread.state, thread.waits_on.as_deref())).or_default().push(text::line(&thread.name));
    }
    let threads = alike.iter().map(|((state, waits_on), names)| {
        let state = match state {
            'R' => "running",
            'S' => "asleep",
            'D' => "blocked in the kernel",
            'T' | 't' => "stopped",
            'Z' => "exited, not yet reaped",
            _ => "in an unknown state",
        };
        let waits_on = waits_on.map_or_else(String::new, |what| format!(", waiting on {}", text::line(what)));
        format!("  {}: {state}{waits_on}", text::some_of(names, 2))
    });
    [format!("pid {} (parent {}): {}", process.pid, process.parent, describe(process))]
        .into_iter()
        .chain(threads)
        .collect()
}

fn occasion(capture: &OnFailure) -> String {
    let when = match (&capture.test, capture.after_exit) {
        (_, true) => "run after exit, so the suite's servers may have been gone".to_owned(),
        (Some(test), false) => format!("run at {} when {test} failed", short_ms(capture.at_ms)),
        (None, false) => format!("run at {} with the command still up", short_ms(capture.at_ms)),
    };
    match capture.status {
        Some(0) => when,
        Some(status) => format!("{when}; it ended with status {status}"),
        None => format!("{when}; it was killed before it finished"),
    }
}

fn growth(trend: &Trend) -> String {
    let values: Vec<String> = trend.values.iter().map(f64::to_string).collect();
    let values = match values.as_slice() {
        [first @ .., _, _, _, last] if first.len() > 4 => format!("{} → … → {last}", first[..4].join(" → ")),
        all => all.join(" → "),
    };
    match trend.leaks {
        true => format!("leak: {} grows from attempt to attempt: {values}", trend.name),
        false => format!("{}: {values}", trend.name),
    }
}

fn leftovers(attempt: &Attempt) -> Vec<String> {
    let mut alike = IndexMap::<String, usize>::new();
    for process in &attempt.evidence.leftovers {
        *alike.entry(describe(process)).or_default() += 1;
    }
    alike.into_iter().map(|(process, count)| format!("{}: {process}", text::count(count, "leftover"))).collect()
}

/// Connections are sampled and can be missed, so these items do not say in which attempts a server was seen.
fn outside(summary: &Summary) -> impl Iterator<Item = Item> {
    let servers: BTreeSet<_> = summary.attempts().flat_map(|attempt| &attempt.evidence.outside).collect();
    servers.into_iter().map(|server| {
        let process = server.process.as_ref().map_or_else(String::new, |process| format!(" ({process})"));
        let engines = ["docker.sock", "podman.sock", "containerd.sock"];
        let engine =
            engines.iter().any(|name| server.address.ends_with(name)) || server.process.as_deref() == Some("dockerd");
        let warning =
            if engine { ": work in Docker or other containers left the sandbox and was not limited" } else { "" };
        Item::new(format!("{}{process}{warning}", server.address))
    })
}

/// Each set of values, with the processes that received it.
fn watched(summary: &Summary, most: usize) -> impl Iterator<Item = Item> {
    let mut alike = BTreeMap::<_, BTreeSet<String>>::new();
    for watched in summary.attempts().flat_map(|attempt| &attempt.evidence.watched_env) {
        alike.entry(&watched.values).or_default().insert(text::line(&without_folders(&watched.process)));
    }
    alike.into_iter().rev().map(move |(values, processes)| {
        let values = values.iter().map(|(name, value)| match value {
            Some(value) => format!("{name}={}", text::clip(value, 200)),
            None => format!("{name} unset"),
        });
        Item::new(text::some_of(values, usize::MAX)).quoting(&Vec::from_iter(processes).join("\n"), most)
    })
}

/// A command line with each absolute path cut to its last part.
fn without_folders(command: &str) -> String {
    let words =
        command.split(' ').map(|word| word.strip_prefix('/').and_then(|path| path.rsplit('/').next()).unwrap_or(word));
    words.collect::<Vec<_>>().join(" ")
}

fn notes(attempt: &Attempt) -> Vec<String> {
    let mut notes = attempt.notes.clone();
    if attempt.totals.oom_kills.is_some_and(|kills| kills > 0) {
        notes.push("the kernel killed a process for memory".into());
    }
    if attempt.totals.forks_refused.is_some_and(|forks| forks > 0) {
        notes.push("the process limit refused a fork".into());
    }
    let probes = attempt.evidence.probes.iter();
    notes.extend(probes.filter_map(|probe| Some(format!("probe {}: {}", probe.name, probe.error.as_ref()?))));
    notes.extend(attempt.unenforced.iter().map(|one| format!("ran without {}: {}; {}", one.limit, one.cause, one.fix)));
    notes
}
