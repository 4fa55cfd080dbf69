//! From samples to a profile of the worst minutes. Nothing here touches the machine.

mod minute;
mod replay;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use harness_core::profile::Profile;
use harness_core::units::Span;

use crate::format::{Machine, Sample, Speed};
use minute::{Measure, Minute};

const MINUTE: f64 = 60.0;
const SHORTEST_SECONDS: f64 = 1.0;
/// The part of the recorded time that counts as its worst.
const WORST: f64 = 0.1;
/// Two measurements of one virtual machine differ by this much.
const SAME_SPEED: f64 = 1.15;
/// The longest that a profile allows.
const LONGEST_BOUND_MS: u32 = 60_000;

/// The machine that is to replay the profile.
pub struct ReplayMachine {
    pub machine: Machine,
    /// Several measurements.
    pub speeds: Vec<Speed>,
}

pub struct Learnt {
    pub profile: Profile,
    /// What was seen, in sentences.
    pub findings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("no job in the recording lasted a second, which is too short to learn from; record a longer one")]
pub struct TooShort;

/// The minutes of each job so far.
#[derive(Default)]
pub struct Learner(BTreeMap<u32, Vec<Minute>>);

impl Learner {
    pub fn add(&mut self, sample: &Sample) {
        let minutes = self.0.entry(sample.id).or_default();
        if minutes.last().is_none_or(|minute| minute.seconds >= MINUTE) {
            minutes.push(Minute::default());
        }
        minutes.last_mut().into_iter().for_each(|minute| minute.add(sample));
    }

    pub fn finish(self, here: &ReplayMachine) -> Result<Learnt, TooShort> {
        let all: Vec<Minute> = self.0.into_values().flat_map(without_short_end).collect();
        let recorded: f64 = all.iter().map(|minute| minute.seconds).sum();
        let longest_gap = all.iter().map(Minute::longest_gap_ms).max().unwrap_or(0);
        let worst = worst_of(all, recorded * WORST).ok_or(TooShort)?;
        let faster_here = speed_ratio(&here.speeds, &worst.speeds);

        let bound = Span::ms(longest_gap.clamp(1, LONGEST_BOUND_MS).into());
        let profile = Profile {
            description: Some(format!("the worst {} of {} recorded", time(worst.seconds), time(recorded))),
            source: Some("harnessctl profiles learn, for the machine that it ran on".into()),
            bound: Some(bound),
            ..replay::profile(&worst, here.machine, faster_here.unwrap_or(1.0), bound)
        };
        Ok(Learnt { profile, findings: findings(&worst, longest_gap, faster_here, here) })
    }
}

/// Joins a job's last few seconds to the minute before, so that a brief spike cannot rank as the worst minute.
fn without_short_end(mut minutes: Vec<Minute>) -> Vec<Minute> {
    if let [.., before, last] = &mut minutes[..]
        && last.seconds < MINUTE / 2.0
    {
        before.merge(last);
        minutes.pop();
    }
    minutes
}

/// The worst minute, and the next worst on a machine of its size until they last `seconds`.
fn worst_of(minutes: Vec<Minute>, seconds: f64) -> Option<Minute> {
    let usable = minutes.into_iter().filter(|minute| minute.seconds >= SHORTEST_SECONDS);
    let mut ranked: Vec<_> = usable.map(|minute| (minute.severity(), minute)).collect();
    ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let mut ranked = ranked.into_iter().map(|(_, minute)| minute);
    let mut worst = ranked.next()?;
    for minute in ranked {
        if worst.seconds < seconds && minute.machine.cores == worst.machine.cores {
            worst.merge(&minute);
        }
    }
    Some(worst)
}

/// `None` if the two were measured in different ways.
fn speed_ratio(here: &[Speed], there: &[Speed]) -> Option<f64> {
    let method = here.first()?.method;
    // Interrupts and a busy sibling core only ever slow a measurement down.
    let near_best = |speeds: &[Speed]| {
        let comparable = speeds.iter().filter(|speed| speed.method == method && speed.steps_per_ms > 0);
        let mut steps: Vec<u32> = comparable.map(|speed| speed.steps_per_ms).collect();
        steps.sort_unstable();
        steps.get(steps.len() * 9 / 10).copied().map(f64::from)
    };
    let ratio = near_best(here)? / near_best(there)?;
    Some(if (1.0 / SAME_SPEED..=SAME_SPEED).contains(&ratio) { 1.0 } else { ratio })
}

fn time(seconds: f64) -> String {
    if seconds < 2.0 * MINUTE { format!("{seconds:.0} s") } else { format!("{:.0} min", seconds / MINUTE) }
}

fn findings(worst: &Minute, longest_gap: u32, faster_here: Option<f64>, here: &ReplayMachine) -> Vec<String> {
    let shown = |name: &str, measure: Measure, scale: f64, unit: &str| match worst[measure] {
        mean if mean.weight > 0.0 => format!("{name} {:.0}{unit}", mean.or(0.0) * scale),
        _ => format!("{name} not measured"),
    };
    let (there, here) = (worst.machine.cores, here.machine.cores);
    let mut findings = vec![
        format!("Other work made computing take {:.2} times as long.", worst.slowdown()),
        format!(
            "Wake-up gaps: {} ms at the 99th percentile; {longest_gap} ms was the longest in all that was recorded.",
            worst.gap_percentile_ms(0.99)
        ),
        [
            shown("Steal", Measure::Steal, 100.0, "%"),
            shown("IO pressure", Measure::IoPressure, 100.0, "%"),
            shown("memory pressure", Measure::MemoryPressure, 100.0, "%"),
            shown("disk latency", Measure::DiskLatency, 1e3, " ms"),
        ]
        .join(", ")
            + ".",
        match faster_here {
            Some(1.0) => "A core here is about as fast as one there.".into(),
            Some(ratio) => {
                format!("A core here has {ratio:.2} times the speed of one there; the load is set for that.")
            }
            None => "The speed there was measured by another build of harness, so it is not corrected for.".into(),
        },
    ];
    if faster_here.is_some_and(|ratio| ratio * worst.slowdown() < 1.0) {
        findings.push("Even idle, this machine is slower than that one was under load.".into());
    }
    if here < there {
        findings.push(format!("That machine has {there} cores and this one {here}, so parallel work is slower here."));
    }
    findings
}
