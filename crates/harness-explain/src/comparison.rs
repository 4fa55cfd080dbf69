//! Lays out a passing and a failing run for a report: the few activities that tell the story, and where they part.

use std::collections::{HashMap, HashSet};

use harness_core::source::{Activity, Bar, Comparison, SourceLine};

use crate::late::Late;
use crate::project::Project;
use crate::timeline::{SLACK_MS, Site, Timeline, end, least_by, release, site};

const SITES: usize = 10;
const BARS_PER_SITE: usize = 3;

pub(crate) fn compare(
    passing: &Timeline,
    failing: &Timeline,
    late: Option<&Late>,
    named: &[Option<&SourceLine>],
    project: &Project,
) -> Option<Comparison> {
    let late = late.and_then(|late| late.activity);
    let is_late = |activity: &Activity| late.is_some_and(|late| std::ptr::eq(late, activity));
    let is_named = |activity: &Activity| {
        let at =
            |line: &&SourceLine| activity.stack.iter().any(|frame| frame.line == line.line && frame.file == line.file);
        named.iter().flatten().any(at)
    };
    let mut ranked: Vec<&Activity> = failing.all().collect();
    ranked.sort_by(|one, other| {
        let rank = |activity| (is_late(activity), is_named(activity));
        rank(other).cmp(&rank(one)).then(failing.length_ms(other).total_cmp(&failing.length_ms(one)))
    });
    let mut sites = HashSet::new();
    for activity in ranked {
        if sites.len() < SITES {
            sites.insert(site(activity));
        }
    }
    let bars = |timeline: &Timeline| {
        let mut counts: HashMap<Site, usize> = HashMap::new();
        let shown = timeline.all().filter(|activity| {
            let count = counts.entry(site(activity)).or_default();
            *count += 1;
            sites.contains(&site(activity)) && (*count <= BARS_PER_SITE || is_late(activity))
        });
        shown.map(|activity| bar(activity, timeline, is_late(activity), project)).collect::<Vec<_>>()
    };
    let diverges_ms = late.and_then(|late| overtaken(late, passing, failing)).map(|at_ms| at_ms - zero_ms(failing));
    (!sites.is_empty()).then(|| Comparison { passing: bars(passing), failing: bars(failing), diverges_ms })
}

/// The hooks load source maps after the test's mark, which is no part of the test.
fn zero_ms(timeline: &Timeline) -> f64 {
    timeline
        .all()
        .map(|activity| activity.start_ms)
        .find(|start_ms| *start_ms >= timeline.begin_ms)
        .unwrap_or(timeline.begin_ms)
}

fn bar(activity: &Activity, timeline: &Timeline, is_late: bool, project: &Project) -> Bar {
    let zero_ms = zero_ms(timeline);
    let (from_ms, to_ms) = (activity.start_ms.max(zero_ms), end(activity).min(timeline.end_ms).max(zero_ms));
    let overlaps = timeline.holds.iter().map(|hold| (release(hold).min(to_ms) - hold.start_ms.max(from_ms)).max(0.0));
    Bar {
        lane: activity.lane.clone(),
        kind: activity.kind,
        start_ms: from_ms - zero_ms,
        end_ms: to_ms.max(from_ms) - zero_ms,
        line: project.line_of_call(&activity.stack),
        held_ms: if is_late { overlaps.sum::<f64>().clamp(0.0, (to_ms - from_ms).max(0.0)) } else { 0.0 },
    }
}

/// When something first ends ahead of the late activity, which in the passing run ends after it.
fn overtaken(late: &Activity, passing: &Timeline, failing: &Timeline) -> Option<f64> {
    let mut usual_ends: HashMap<Site, Vec<f64>> = HashMap::new();
    for activity in passing.all() {
        usual_ends.entry(site(activity)).or_default().push(end(activity));
    }
    let mut counts: HashMap<Site, usize> = HashMap::new();
    let pairs: Vec<(&Activity, f64)> = failing
        .all()
        .filter_map(|activity| {
            let count = counts.entry(site(activity)).or_default();
            *count += 1;
            Some((activity, *usual_ends.get(&site(activity))?.get(*count - 1)?))
        })
        .collect();
    let (_, late_usual_ms) = pairs.iter().find(|(activity, _)| std::ptr::eq(*activity, late))?;
    let ahead = pairs.iter().filter(|(activity, usual_ms)| usual_ms > late_usual_ms && end(activity) < end(late));
    let test_ends_first = (failing.end_ms + SLACK_MS < end(late)).then_some(failing.end_ms);
    least_by(ahead.map(|(activity, _)| end(activity)).chain(test_ends_first), |at_ms| *at_ms)
}
