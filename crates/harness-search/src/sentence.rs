//! A cause in one sentence.

use harness_core::points::{ANY, Hold, OWN, PointKind, ThreadPoints};
use harness_core::record::TestId;
use harness_core::units::short_ms;

use crate::recipe::{Load, Recipe};

pub fn subject(test: &TestId) -> String {
    if *test == TestId::whole_command() { "the command".to_owned() } else { format!("`{}`", test.name) }
}

/// `points` are those of the first hold's thread.
pub fn sentence(test: &TestId, recipe: &Recipe, points: Option<&ThreadPoints>) -> String {
    let holds = recipe.holds.iter().enumerate().map(|(index, hold)| clause(test, hold, points.filter(|_| index == 0)));
    let clauses: Vec<String> = holds.chain(recipe.loads.iter().filter_map(Load::clause)).collect();
    let only_late = recipe.loads.iter().all(|load| matches!(load, Load::Stalls { .. }));
    let rest = if only_late { "; it takes no CPU, disk or memory pressure" } else { "" };
    format!("{} fails when {}{rest}", subject(test), clauses.join(" and "))
}

pub fn thread_name(hold: &Hold, comm: Option<&str>) -> String {
    let process = if hold.process == OWN { "the test's process".to_owned() } else { format!("`{}`", hold.process) };
    // Unless a thread names itself, it has its program's name.
    let named = comm.filter(|comm| {
        !comm.is_empty()
            && !hold.process.starts_with(comm)
            && !["node", "python"].iter().any(|plain| comm.starts_with(plain))
    });
    let named = named.map(|comm| format!(" (`{comm}`)")).unwrap_or_default();
    match (hold.thread.as_str(), hold.thread.strip_prefix("new ")) {
        (ANY, _) if hold.process == ANY => "every thread".to_owned(),
        (OWN, _) => "the test's own thread".to_owned(),
        ("main" | ANY, _) => process,
        (_, Some(number)) => format!("new thread {number}{named} of {process}"),
        (thread, None) => format!("{thread}{named} of {process}"),
    }
}

fn clause(test: &TestId, hold: &Hold, points: Option<&ThreadPoints>) -> String {
    let (who, late) = (thread_name(hold, points.map(|thread| thread.comm.as_str())), short_ms(hold.delay.as_ms()));
    let point = points.and_then(|thread| match hold.places(thread)[..] {
        [only] => Some(&thread.points[only]),
        _ => None,
    });
    let single = hold.to == Some(hold.from);
    let what = match hold.at.or(point.map(|point| point.kind)) {
        Some(PointKind::Born) => format!("starts {late} late"),
        Some(PointKind::Spawned) => format!("pauses {late} after it starts a thread or process"),
        Some(PointKind::Timer) => format!("wakes {late} late from a timer"),
        Some(PointKind::Wake) => format!("wakes {late} late"),
        Some(PointKind::Notify) => format!("pauses {late} after it writes to or wakes a peer"),
        Some(PointKind::Fsync) => format!("returns {late} late from fsync"),
        _ => format!("runs {late} late"),
    };
    let when = match (point, &hold.test) {
        (_, Some(other)) if other != test => format!(" during `{}`", other.name),
        (Some(point), Some(_)) => format!(", {} into the test", short_ms(point.at_ms.into())),
        (Some(point), None) => format!(", {} after the start", short_ms(point.at_ms.into())),
        (None, _) if single => String::new(),
        (None, _) => ", several times".to_owned(),
    };
    format!("{who} {what}{when}")
}
