//! Refuses values that parse but that no machine could deliver.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::{Cpu, Io, Memory, NeighbourKind, Profile, Stalls};
use crate::units::{Bytes, Rate, Span};

/// The dotted key, and what is wrong with it.
type Checked = Result<(), (String, String)>;

const LONGEST_DELAY: Span = Span::ms(60_000);
const MOST_NEIGHBOURS: usize = 64;

fn between<T: PartialOrd + Display>(key: String, value: Option<T>, least: T, most: T) -> Checked {
    match value {
        Some(value) if value > most => Err((key, format!("is {value}; the largest valid value is {most}"))),
        Some(value) if value >= least => Ok(()),
        Some(value) => Err((key, format!("is {value}; the smallest valid value is {least}"))),
        None => Ok(()),
    }
}

fn require(holds: bool, key: String, cause: &str) -> Checked {
    if holds { Ok(()) } else { Err((key, cause.to_owned())) }
}

pub(super) fn check(profile: &Profile) -> Checked {
    between("bound".into(), profile.bound, Span::ms(1), LONGEST_DELAY)?;
    let bound = profile.bound.unwrap_or(LONGEST_DELAY);
    limits("", &profile.cpu, &profile.io, &profile.memory, profile.stalls.as_ref(), bound)?;
    between("pids.max".into(), profile.pids.max, 1, 4_194_304)?;

    require(
        profile.neighbours.len() <= MOST_NEIGHBOURS,
        "neighbour".into(),
        "has over 64 entries; raise `workers` instead",
    )?;
    for (index, neighbour) in profile.neighbours.iter().enumerate() {
        let key = |name: &str| format!("neighbour.{index}.{name}");
        between(key("workers"), Some(neighbour.workers), 1, 1024)?;
        between(key("size"), neighbour.size, Bytes::mib(1), Bytes::mib(1 << 20))?;
        let sized = neighbour.kind != NeighbourKind::Cpu || neighbour.size.is_none();
        require(sized, key("size"), "means nothing for a CPU neighbour; remove it")?;
        require(
            neighbour.busy.is_some() == neighbour.idle.is_some(),
            key("busy"),
            "and `idle` go together; give both or neither",
        )?;
        between(key("busy"), neighbour.busy, Span::ms(1), Span::ms(3_600_000))?;
        between(key("idle"), neighbour.idle, Span::ms(1), Span::ms(3_600_000))?;
    }
    for (index, hold) in profile.holds.iter().enumerate() {
        let key = |name: &str| format!("hold.{index}.{name}");
        between(key("from"), Some(hold.from), 1, u32::MAX)?;
        between(key("to"), hold.to, hold.from, u32::MAX)?;
        between(key("delay"), Some(hold.delay), Span::ms(1), bound)?;
    }
    for (name, value) in &profile.env {
        let usable = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        require(usable, format!("env.{name}"), "cannot be a variable: a name has no `=`, and neither part has a NUL")?;
    }
    for (index, found) in profile.found.iter().enumerate() {
        between(format!("found.{index}.replays.failures"), Some(found.replays.failures), 0, found.replays.attempts)?;
    }
    distinct("probe", profile.probes.iter().map(|probe| &probe.name))?;
    distinct("service", profile.services.iter().map(|service| &service.name))?;
    for (index, service) in profile.services.iter().enumerate() {
        let prefix = format!("service.{index}.");
        limits(&prefix, &service.cpu, &service.io, &service.memory, service.stalls.as_ref(), bound)?;
    }
    Ok(())
}

fn distinct<'a>(list: &str, names: impl Iterator<Item = &'a String>) -> Checked {
    let mut seen = BTreeSet::new();
    names.enumerate().try_for_each(|(index, name)| {
        require(seen.insert(name), format!("{list}.{index}.name"), "repeats an earlier name; choose another")
    })
}

fn limits(prefix: &str, cpu: &Cpu, io: &Io, memory: &Memory, stalls: Option<&Stalls>, bound: Span) -> Checked {
    let key = |name: &str| format!("{prefix}{name}");
    between(key("cpu.cores"), cpu.cores, 1, 1024)?;
    between(key("cpu.period"), cpu.period, Span::ms(1), Span::ms(1000))?;
    if let Some(quota) = cpu.as_quota() {
        // The kernel grants no less than 1 ms a period.
        between(key("cpu.quota"), Some(quota.cpus), 1.0 / quota.period.as_ms(), 1024.0)?;
    }
    for (name, rate) in [("io.read", io.read), ("io.write", io.write)] {
        between(key(name), rate, Rate(Bytes(4096)), Rate(Bytes::mib(1 << 20)))?;
    }
    for (name, iops) in [("io.read_iops", io.read_iops), ("io.write_iops", io.write_iops)] {
        between(key(name), iops, 2, 100_000_000)?;
    }
    between(key("memory.max"), memory.max, Bytes::mib(4), Bytes::mib(1 << 30))?;
    if let Some(stalls) = stalls {
        between(key("stalls.longest"), stalls.longest, Span::ms(1), bound)?;
        between(key("stalls.shortest"), stalls.shortest, Span::ms(1), stalls.longest.unwrap_or(bound))?;
        between(key("stalls.every"), stalls.every, Span::ms(1), Span::ms(3_600_000))?;
    }
    Ok(())
}
