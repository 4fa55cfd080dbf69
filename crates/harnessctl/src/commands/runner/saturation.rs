//! Whether the machine was saturated while a job was failing, and by whom.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use harness_core::units::short_ms;
use harness_record::format::Load;

use super::monitor::{History, Interval};

/// Saturation for this long can break a test, however long the job is.
const SIGNIFICANT_SECONDS: f64 = 5.0;
const MOST_JOBS: usize = 8;
/// Docker starts a job's containers outside the job's cgroup, so the rest of the CPU time may well be this job's.
const UNATTRIBUTED: &str = "unknown (containers of this or any job, or other programs)";

pub struct Assessment {
    pub saturated: bool,
    /// Holds no name or other text of a user's, so it needs no escaping.
    pub headline: String,
    /// Who used the CPUs, most first.
    pub users: Vec<String>,
}

fn seconds(usec: u64) -> f64 {
    usec as f64 / 1e6
}

fn length(intervals: &[&Interval]) -> f64 {
    intervals.iter().map(|interval| seconds(interval.load.length_usec)).sum()
}

/// What the machine was short of.
fn shortages(load: &Load, cores: u32) -> Vec<&'static str> {
    let part = |usec: Option<u64>| usec.map(|usec| usec as f64 / load.length_usec as f64);
    let of_cores = |usec| part(usec).unwrap_or(0.0) / f64::from(cores);
    // Busy cores delay nobody unless some task is waiting for one.
    let queued = part(load.cpu_pressure_usec).map_or(load.runnable_per_core > Some(1.0), |waiting| waiting >= 0.25);
    let signs = [
        ("CPU", queued && of_cores(load.busy_usec) + of_cores(load.steal_usec) >= 0.85),
        ("CPU taken by the hypervisor", of_cores(load.steal_usec) >= 0.2),
        ("disk", part(load.io_pressure_usec) >= Some(0.4)),
        ("memory", part(load.memory_pressure_usec) >= Some(0.1)),
    ];
    signs.into_iter().filter_map(|(name, short)| short.then_some(name)).collect()
}

/// `span` is in seconds since 1970, and `subject` names what ran in it.
pub fn assess(history: &History, span: RangeInclusive<f64>, subject: &str) -> Assessment {
    let overlaps = |it: &&Interval| it.ended >= *span.start() && it.ended - length(&[it]) <= *span.end();
    let all: Vec<&Interval> = history.intervals.iter().filter(overlaps).collect();
    let short: Vec<&Interval> =
        all.iter().copied().filter(|it| !shortages(&it.load, history.cores).is_empty()).collect();
    let time = |seconds: f64| short_ms(seconds * 1e3);
    let whole = format!("the {} that {subject} ran", time(length(&all)));

    let (Some(last), true) = (short.last(), length(&short) >= SIGNIFICANT_SECONDS.min(length(&all) / 4.0)) else {
        let headline = match all.iter().any(|interval| interval.load.busy_usec.is_some()) {
            true => format!("The machine was not saturated in {whole}."),
            false => format!("The machine's load was not measured while {subject} ran."),
        };
        return Assessment { saturated: false, headline, users: users(history, &all) };
    };
    let causes: BTreeSet<_> = short.iter().flat_map(|interval| shortages(&interval.load, history.cores)).collect();
    let causes = Vec::from_iter(causes).join(", ");
    let since = all.last().map_or(0.0, |end| end.ended - last.ended);
    let until =
        if since > SIGNIFICANT_SECONDS { format!(", until {} before its end", time(since)) } else { String::new() };
    let headline = format!("The machine was saturated ({causes}) for {} of {whole}{until}.", time(length(&short)));
    Assessment { saturated: true, headline, users: users(history, &short) }
}

fn users(history: &History, intervals: &[&Interval]) -> Vec<String> {
    let mut used = BTreeMap::<_, Option<f64>>::new();
    for (job, usec) in intervals.iter().flat_map(|interval| &interval.jobs) {
        let total = used.entry(job).or_default();
        *total = usec.map(|usec| seconds(usec) + total.unwrap_or(0.0)).or(*total);
    }
    let busy: f64 = intervals.iter().filter_map(|interval| interval.load.busy_usec).map(seconds).sum();
    let in_jobs: Option<f64> = used.values().copied().sum();
    let own = used.remove(&history.own).flatten();
    let mut others: Vec<_> = used.into_iter().collect();
    others.sort_by(|(_, one), (_, other)| other.unwrap_or(0.0).total_cmp(&one.unwrap_or(0.0)));

    let share = |used: f64, name: &str| format!("{:.1} of {} CPUs: {name}", used / length(intervals), history.cores);
    let other = |(job, used): &(_, Option<f64>)| {
        let label = history.labels.get(*job).map_or("a job", String::as_str);
        used.map_or_else(|| format!("running too: {label}"), |used| share(used, label))
    };
    let mut lines: Vec<String> = others.iter().take(MOST_JOBS).map(other).collect();
    lines.extend(match others.len() {
        0 if !intervals.is_empty() => Some("no other job was running".to_owned()),
        count => (count > MOST_JOBS).then(|| format!("and {} more jobs", count - MOST_JOBS)),
    });
    lines.extend(own.map(|own| share(own, "this job")));
    lines.extend(own.and(in_jobs).map(|in_jobs| share((busy - in_jobs).max(0.0), UNATTRIBUTED)));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A minute on 4 cores, in whose seconds 20 to 29 job 2 fills the machine.
    fn history() -> History {
        let interval = |second: u32| {
            let saturated = (20..30).contains(&second);
            let load = Load {
                length_usec: 1_000_000,
                busy_usec: Some(if saturated { 4_000_000 } else { 500_000 }),
                cpu_pressure_usec: Some(if saturated { 900_000 } else { 0 }),
                ..Load::default()
            };
            let jobs = [(1, Some(500_000))].into_iter().chain(saturated.then_some((2, Some(3_000_000))));
            Interval { ended: f64::from(second + 1), load, jobs: jobs.collect() }
        };
        History { cores: 4, own: 1, labels: [(2, "build".into())].into(), intervals: (0..60).map(interval).collect() }
    }

    #[test]
    fn a_job_that_has_ended_since_is_named_with_its_share() {
        let assessment = assess(&history(), 0.0..=60.0, "it");
        assert_eq!(
            assessment.headline,
            "The machine was saturated (CPU) for 10.0 s of the 60.0 s that it ran, until 30.0 s before its end."
        );
        assert_eq!(
            assessment.users,
            ["3.0 of 4 CPUs: build", "0.5 of 4 CPUs: this job", &format!("0.5 of 4 CPUs: {UNATTRIBUTED}")]
        );
    }

    #[test]
    fn saturation_during_another_step_is_not_blamed() {
        for span in [0.0..=15.0, 35.0..=60.0] {
            let assessment = assess(&history(), span, "it");
            assert_eq!((assessment.saturated, &*assessment.users[0]), (false, "no other job was running"));
        }
    }

    #[test]
    fn full_cores_with_nobody_waiting_are_not_saturation() {
        let full = Load { length_usec: 10, busy_usec: Some(40), runnable_per_core: Some(1.0), ..Load::default() };
        assert!(shortages(&full, 4).is_empty());
        assert_eq!(shortages(&Load { runnable_per_core: Some(3.0), ..full }, 4), ["CPU"]);
    }

    #[test]
    fn a_span_without_measurements_is_not_called_unsaturated() {
        assert!(assess(&history(), 100.0..=110.0, "it").headline.contains("not measured"));
    }
}
