//! Guesses from a count of points how likely each thread is to matter.

use harness_core::points::{Census, Point, PointKind, Relation, ThreadPoints};

/// A shorter sleep is a hand-over between threads, not a wait.
const REAL_WAIT_MS: f32 = 0.8;

pub fn is_real_wait(point: &Point) -> bool {
    point.waited_ms >= REAL_WAIT_MS && matches!(point.kind, PointKind::Timer | PointKind::Wake)
}

pub fn sleeps(thread: &ThreadPoints) -> bool {
    thread.points.iter().any(|point| point.kind == PointKind::Timer && is_real_wait(point))
}

/// Pool and garbage-collector threads only ever wake from a lock and go back to it.
fn is_helper(thread: &ThreadPoints, in_test: bool) -> bool {
    let born_here = in_test && thread.points.first().is_some_and(|point| point.kind == PointKind::Born);
    thread.relation != Relation::Own && !born_here && !sleeps(thread) && !thread.points.iter().any(|point| point.io)
}

/// What the workers of a pool have in common, whether they are threads or processes.
fn traits(thread: &ThreadPoints) -> (&str, Relation, [bool; 3]) {
    let program = thread.process.rsplit_once(" #").map_or(&*thread.process, |(program, _number)| program);
    let does_io = thread.points.iter().any(|point| point.io);
    (program, thread.relation, [thread.thread.starts_with("new"), sleeps(thread), does_io])
}

/// Beside 1 for the test's peer.
pub fn weight(thread: &ThreadPoints, census: &Census) -> f64 {
    let in_test = census.test.is_some();
    let kin = census.threads.iter().filter(|other| other.process == thread.process);
    // An event loop hears from the threads that it needs through a descriptor.
    let has_loop = kin.clone().flat_map(|other| &other.points).any(|point| point.kind == PointKind::Poll);
    let own = if is_helper(thread, in_test) {
        (if has_loop { 0.1 } else { 0.3 }) / kin.filter(|other| is_helper(other, in_test)).count() as f64
    } else {
        1.0
    };
    // The workers of one pool do the same, so the first stands for them.
    let earlier = census.threads.iter().take_while(|other| !std::ptr::eq(*other, thread));
    let own = own / (1 + earlier.filter(|other| traits(other) == traits(thread)).count()) as f64;

    match thread.relation {
        // Most races are lost by a peer that is late.
        Relation::Own => 0.95,
        Relation::Outside => own * 0.12,
        Relation::Family if in_test => own,
        // Without marks, shells and other plumbing are in the count too. They have one thread and set no timers.
        Relation::Family if sleeps(thread) => own * 1.5,
        Relation::Family if census.threads.iter().filter(|other| other.process == thread.process).count() > 1 => own,
        Relation::Family => own * (thread.points.len() as f64 / 100.0).min(1.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_processes_of_a_pool_weigh_less_than_another_program() {
        let main_of = |process: &str| ThreadPoints {
            process: process.into(),
            thread: "main".into(),
            comm: String::new(),
            relation: Relation::Family,
            points: vec![Point { kind: PointKind::Wake, at_ms: 1.0, waited_ms: 1.0, io: true }],
            total: 1,
        };
        let threads = ["worker", "worker #2", "server"].map(main_of).into();
        let census = Census { test: Some(Default::default()), began_ms: 0.0, duration_ms: 2.0, threads };
        assert_eq!(Vec::from_iter(census.threads.iter().map(|thread| weight(thread, &census))), [1.0, 0.5, 1.0]);
    }
}
