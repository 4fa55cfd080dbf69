//! Finds what was late: the line whose activity a hold stretched.

use std::collections::HashMap;

use harness_core::points::PointKind;
use harness_core::source::{Activity, ActivityKind, Frame, Lateness, SourceLine};

use crate::message::pattern;
use crate::project::Project;
use crate::timeline::{SLACK_MS, Site, Timeline, end, is_own, least_by, release, site};

pattern!(EVENT_LOOP_SOURCE, r"\.[cm]?[jt]sx?$|\.(vue|svelte)$");

/// What an event loop finishes within this time of its release is taken to have waited for it.
const CATCH_UP_MS: f64 = 50.0;
/// Of more holds than these, an even sample is read.
const HOLDS_READ: usize = 200;
/// Without holds, a line is named only if it took this share of the time that the test lost.
const SHARE_OF_LOSS: f64 = 0.3;

pub(crate) struct Late<'a> {
    pub stack: Vec<Frame>,
    pub activity: Option<&'a Activity>,
    pub hold: Option<&'a Lateness>,
}

pub(crate) fn find<'a>(
    failing: &Timeline<'a>,
    passing: Option<&Timeline>,
    fails: Option<&SourceLine>,
    project: &Project,
) -> Option<Late<'a>> {
    if failing.holds.is_empty() {
        return most_slowed(failing, passing?);
    }
    let step = failing.holds.len().div_ceil(HOLDS_READ);
    let mut each: Vec<Late> =
        failing.holds.iter().step_by(step).filter_map(|hold| held(hold, failing, project)).collect();
    // What is held at the failing line may be only the printing of the failure, and the rest its teardown.
    let is_failing = |late: &Late| {
        let at = &late.stack[0];
        late.hold.is_some_and(|hold| hold.own)
            && fails.is_some_and(|fails| (&fails.file, fails.line) == (&at.file, at.line))
    };
    if let Some(at @ 1..) = each.iter().position(is_failing) {
        each.truncate(at);
    }
    let mut held_ms: HashMap<Frame, f64> = HashMap::new();
    for late in &each {
        *held_ms.entry(late.stack[0].clone()).or_default() += late.hold.map_or(0.0, |hold| hold.length_ms);
    }
    // Of lines that were held equally long, the first: a delay after the last of two clock readings changes nothing.
    least_by(each.into_iter(), |late| -held_ms[&late.stack[0]].round())
}

fn held<'a>(hold: &'a Lateness, failing: &Timeline<'a>, project: &Project) -> Option<Late<'a>> {
    let activity = stretched(hold, failing).or_else(|| request_to(hold, failing));
    // A held thread's own stack is the better evidence: goroutines and tasks move from thread to thread.
    let activity = activity.filter(|activity| hold.stack.first().is_none_or(|top| *top == activity.stack[0]));
    let stack = match (&hold.stack[..], line_point(hold, project), activity) {
        ([_, ..], ..) => hold.stack.clone(),
        (_, Some(at), Some(activity)) if (&activity.stack[0].file, activity.stack[0].line) == (&at.file, at.line) => {
            activity.stack.clone()
        }
        (_, Some(at), _) => vec![at],
        (_, None, activity) => activity?.stack.clone(),
    };
    Some(Late { stack, activity, hold: Some(hold) })
}

/// The place of a line's point is a source line. A clock's may be a line of compiled JavaScript.
fn line_point(hold: &Lateness, project: &Project) -> Option<Frame> {
    let (path, line) =
        hold.place.rsplit_once(':').filter(|_| matches!(hold.kind, PointKind::Line | PointKind::Clock))?;
    let at = project.line(path, line.parse().ok()?).filter(|_| !EVENT_LOOP_SOURCE.is_match(path))?;
    Some(Frame { file: at.file, line: at.line, function: String::new() })
}

pub(crate) fn runs_on_event_loop(activity: &Activity) -> bool {
    EVENT_LOOP_SOURCE.is_match(&activity.stack[0].file)
}

fn stretched<'a>(hold: &Lateness, failing: &Timeline<'a>) -> Option<&'a Activity> {
    let in_process = || failing.all().filter(|activity| activity.pid == hold.pid);
    let on_thread = || in_process().filter(|activity| activity.tid == hold.tid);
    let started_before = |activity: &&Activity| activity.start_ms <= hold.start_ms + SLACK_MS.min(hold.length_ms / 2.0);
    let spans = |activity: &&Activity| started_before(activity) && end(activity) >= release(hold) - SLACK_MS;
    let touches = |activity: &&Activity| {
        activity.detail.as_ref().zip(hold.touches.as_ref()).is_some_and(|(detail, held)| held.ends_with(detail))
    };
    let of_kind = |kind| move |activity: &&Activity| activity.kind == kind;

    if hold.kind == PointKind::Connection {
        // The thread runs on, so its write need not last as long as the hold.
        let sent = || in_process().filter(of_kind(ActivityKind::Network)).filter(started_before);
        let current = || sent().filter(|activity| end(activity) >= hold.start_ms - SLACK_MS);
        return current().rfind(touches).or_else(|| current().next_back()).or_else(|| sent().rfind(touches));
    }
    let exact = match hold.kind {
        PointKind::Clock => on_thread().filter(of_kind(ActivityKind::Clock)).rfind(spans),
        PointKind::File | PointKind::Fsync => in_process().filter(spans).rfind(touches),
        _ => None,
    };
    if exact.is_some() {
        return exact;
    }
    match on_thread().next() {
        Some(first) if first.start_ms >= release(hold) - SLACK_MS => starter(hold, failing).or(Some(first)),
        Some(first) if runs_on_event_loop(first) || first.stack[0].file.ends_with(".go") => {
            overdue(hold, on_thread().filter(spans))
        }
        Some(_) => on_thread().rfind(spans),
        // A pool's thread works on what another has started.
        None => {
            let pooled =
                in_process().filter(|activity| matches!(activity.kind, ActivityKind::File | ActivityKind::Work));
            let pooled = pooled.filter(|activity| runs_on_event_loop(activity)).filter(spans);
            least_by(pooled.rev(), |activity| end(activity)).or_else(|| starter(hold, failing))
        }
    }
}

/// The request that was waiting for a held process, such as a server.
pub(crate) fn request_to<'a>(hold: &Lateness, failing: &Timeline<'a>) -> Option<&'a Activity> {
    let is_request = |activity: &&Activity| activity.kind == ActivityKind::Network && activity.pid != hold.pid;
    let waited = |activity: &&Activity| activity.start_ms < release(hold) && end(activity) >= release(hold) - SLACK_MS;
    least_by(failing.all().filter(is_request).filter(waited).filter(|_| !hold.own), |activity| end(activity))
}

/// What a held thread that runs many tasks would have finished during the hold.
fn overdue<'a>(hold: &Lateness, spanning: impl Iterator<Item = &'a Activity>) -> Option<&'a Activity> {
    let was_due = |activity: &&Activity| match (activity.kind, activity.limit_ms) {
        (ActivityKind::Sleep | ActivityKind::Wait, Some(limit_ms)) => activity.start_ms + limit_ms <= release(hold),
        _ => activity.end_ms.is_none_or(|end_ms| end_ms <= release(hold) + CATCH_UP_MS),
    };
    // The test's own timers come last: they are what does not wait.
    let is_own_timer = |activity: &Activity| is_own(activity) && activity.limit_ms.is_some();
    let is_limit = |activity: &Activity| activity.kind == ActivityKind::Wait;
    spanning.filter(was_due).min_by(|one, other| {
        let rank = |activity| (is_limit(activity), is_own_timer(activity));
        rank(one).cmp(&rank(other)).then(end(one).total_cmp(&end(other)))
    })
}

/// The line that started a thread or a process which was held before it reached a line of the project.
fn starter<'a>(hold: &Lateness, failing: &Timeline<'a>) -> Option<&'a Activity> {
    let spawns = || {
        let spawns = failing.all().filter(|activity| activity.kind == ActivityKind::Spawn && activity.tid != hold.tid);
        spawns.filter(|activity| activity.start_ms <= hold.start_ms + SLACK_MS)
    };
    let child = format!("process {}", hold.pid);
    let by_pid = spawns().rfind(|activity| activity.lane == child);
    let just_before = || spawns().next_back().filter(|last| end(last) >= hold.start_ms - CATCH_UP_MS);
    let only_one = || spawns().next().filter(|first| spawns().all(|other| site(other) == site(first)));
    by_pid.or_else(|| just_before().filter(|_| hold.kind == PointKind::Born)).or_else(only_one)
}

/// Under stalls or load, the line that lost the most time.
fn most_slowed<'a>(failing: &Timeline<'a>, passing: &Timeline) -> Option<Late<'a>> {
    fn totals<'a>(timeline: &Timeline<'a>) -> HashMap<Site<'a>, f64> {
        let mut totals = HashMap::new();
        for activity in timeline.all() {
            // Only what a sleep takes beyond its length is lost.
            let asked_ms = activity.limit_ms.filter(|_| activity.kind == ActivityKind::Sleep).unwrap_or(0.0);
            *totals.entry(site(activity)).or_default() += (timeline.length_ms(activity) - asked_ms).max(0.0);
        }
        totals
    }
    let (slow, usual) = (totals(failing), totals(passing));
    let lost_ms = |activity: &&Activity| slow[&site(activity)] - usual.get(&site(activity)).unwrap_or(&0.0);
    let test_lost_ms = (failing.end_ms - failing.begin_ms) - (passing.end_ms - passing.begin_ms);
    // A wait is slow only because something else is.
    let candidates = failing.all().filter(|activity| activity.kind != ActivityKind::Wait);
    let activity = least_by(candidates, |activity| -lost_ms(activity))?;
    (lost_ms(&activity) > SLACK_MS.max(test_lost_ms * SHARE_OF_LOSS)).then(|| Late {
        stack: activity.stack.clone(),
        activity: Some(activity),
        hold: None,
    })
}
