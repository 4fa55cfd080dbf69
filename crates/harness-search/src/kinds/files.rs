//! File operations are slow, on whichever thread of a pool they run.

use std::collections::BTreeSet;

use harness_core::points::{Hold, OTHERS, PointKind, Relation};

use super::{Candidate, DelayKind, Held, Target};
use crate::priors;

pub struct Files;

impl DelayKind for Files {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        // The test's own thread waits for its own file operations.
        let points = target.census.in_order().into_iter();
        let operations =
            points.filter(|(thread, point)| point.kind == PointKind::File && thread.relation == Relation::Family);
        let processes = BTreeSet::from_iter(operations.map(|(thread, _)| &thread.process));
        let all =
            |process: &String| target.spread(Hold { at: Some(PointKind::File), ..target.hold_on(process, OTHERS) });
        processes.into_iter().filter_map(all).map(|hold| Candidate::new(hold, priors::BROAD)).collect()
    }

    fn describe(&self, held: &Held) -> Option<String> {
        (held.hold.at == Some(PointKind::File)).then_some(())?;
        let call = held.hold.place.as_deref().and_then(|place| place.split_once(' ')).map(|(call, _)| call);
        let file = held.first.and_then(|late| late.touches.as_deref()?.rsplit('/').next());
        Some(match (call, file) {
            (Some(call), Some(file)) if held.is_single => format!("one `{call}` of `{file}` is {} late", held.late),
            (Some(call), _) => format!("`{call}` is {} late", held.late),
            (None, _) => format!("each file operation of {} is {} late", held.who, held.late),
        })
    }
}
