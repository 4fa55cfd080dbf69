//! One thread is late as a whole: it starts late, or loses a little time at each of its points of some kind.

use std::collections::BTreeSet;

use harness_core::points::{ANY, Hold, Point, PointKind, Relation, ThreadPoints};

use super::{Candidate, DelayKind, Held, Target, is_sleep};
use crate::priors;
use crate::recipe::Recipe;

pub struct Threads;

/// A little time at the first two passes of each place.
fn everywhere(target: &Target, thread: &ThreadPoints) -> Option<Recipe> {
    let at = |kind, place: &str| Hold {
        at: kind,
        place: Some(place.into()),
        to: Some(2),
        ..target.hold_on(&thread.process, &thread.thread)
    };
    let lines =
        BTreeSet::from_iter(thread.points.iter().filter(|it| it.is_source_line()).map(|it| (it.kind, &it.place)));
    let holds = lines.into_iter().map(|(kind, place)| at(Some(kind), place)).chain([at(None, ANY)]);
    target.spread_over(holds.collect())
}

impl DelayKind for Threads {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        let threads = target.weighed_threads();
        let mut candidates = Vec::new();
        // Which of a pool's threads gets a file operation is chance, so those are left to their own kind of delay.
        let is_in_file_pool = |thread: &ThreadPoints| {
            let is_chore =
                |it: &Point| it.is_file_operation() || it.kind == PointKind::Born || it.place.ends_with("eventfd");
            thread.relation != Relation::Own
                && thread.points.iter().all(is_chore)
                && thread.points.iter().any(Point::is_file_operation)
        };
        for &(thread, weight) in threads.iter().filter(|(thread, _)| !is_in_file_pool(thread)) {
            let (whole, chance) = (target.hold_on(&thread.process, &thread.thread), priors::BROAD * weight);
            let at = |kind| target.spread(Hold { at: Some(kind), ..whole.clone() });
            candidates.extend(everywhere(target, thread).map(|recipe| Candidate::new(recipe, chance)));
            // Python's `start` waits for the thread's birth, so its first line is the first place where it can be late.
            let first_line = thread.points.iter().find(|point| point.is_source_line());
            let starts_late = first_line.or(thread.points.iter().find(|point| point.kind != PointKind::Connection));
            let starts_late = starts_late.filter(|_| thread.relation != Relation::Own && target.census.test.is_some());
            let holds = [
                (starts_late.map(|point| target.hold_at(thread, point)), chance),
                (at(PointKind::Timer).filter(|_| thread.points.iter().any(is_sleep)), chance),
                (at(PointKind::Poll), chance),
                (at(PointKind::Spawned), chance / 2.0),
                (at(PointKind::Wake), chance / 3.0),
                (target.spread(whole.clone()), chance / 3.0),
            ];
            candidates.extend(holds.into_iter().filter_map(|(hold, chance)| Some(Candidate::new(hold?, chance))));
        }
        let everyone = target.spread(target.hold_on(ANY, ANY)).filter(|_| threads.len() > 1);
        candidates.extend(everyone.map(|hold| Candidate::new(hold, priors::BROAD / 4.0)));
        candidates
    }

    fn describe(&self, held: &Held) -> Option<String> {
        let late = &held.late;
        let what = match held.hold.at.or(held.first.map(|first| first.kind).filter(|_| held.is_single)) {
            Some(PointKind::Born) => format!("starts {late} late"),
            Some(PointKind::Spawned) => format!("pauses {late} after it starts a thread or process"),
            Some(PointKind::Timer) => format!("wakes {late} late from a timer"),
            Some(PointKind::Wake) => format!("wakes {late} late"),
            Some(PointKind::Notify) => format!("pauses {late} after it writes to or wakes a peer"),
            Some(PointKind::Fsync) => format!("returns {late} late from fsync"),
            _ => format!("runs {late} late"),
        };
        Some(format!("{} {what}{}", held.who, if held.is_single { "" } else { ", several times" }))
    }
}
