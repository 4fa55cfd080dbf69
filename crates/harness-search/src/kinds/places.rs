//! A thread loses its core at one place.

use std::collections::BTreeMap;

use harness_core::points::{Hold, Point, PointKind};

use super::{Candidate, DelayKind, Held, SHORTEST_HOLD_MS, Target};
use crate::priors;
use crate::recipe::Recipe;

/// "Every time" at a source line, which may be passed thousands of times.
const PASSES_OF_A_LOOP: u32 = 12;

pub struct SinglePlaces;

impl DelayKind for SinglePlaces {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for (thread, weight) in target.weighed_threads() {
            let mut by_place: BTreeMap<_, Vec<&Point>> = BTreeMap::new();
            for point in thread.points.iter().filter(|point| point.kind != PointKind::Connection) {
                by_place.entry((point.kind, &point.place)).or_default().push(point);
            }
            // The chances add up to more than the prior, as a race has several places that lose it.
            let chance =
                (priors::SINGLE_POINTS * weight / (by_place.len() as f64).powf(0.75)).min(priors::BROAD * weight);
            for ((kind, _), points) in by_place {
                // Just after a file operation is much the same as just before the next.
                let chance =
                    if kind == PointKind::Call && points[0].is_file_operation() { chance / 2.0 } else { chance };
                let first = target.hold_at(thread, points[0]);
                let always = (points.len() > 1).then(|| {
                    target.spread(Hold { from: 1, to: first.source_place().map(|_| PASSES_OF_A_LOOP), ..first.clone() })
                });
                candidates.extend(always.flatten().map(|hold| Candidate::new(hold, chance)));
                candidates.push(Candidate::new(first, chance));
                // The later passes of a loop are ever more alike.
                let later = points.iter().enumerate().skip(1).filter(|(at, _)| *at < 8 || at + 1 == points.len());
                candidates.extend(
                    later.map(|(at, point)| {
                        Candidate::new(target.hold_at(thread, point), chance / (at.min(4) + 1) as f64)
                    }),
                );
            }
        }
        candidates
    }

    fn describe(&self, held: &Held) -> Option<String> {
        let Held { hold, who, late, .. } = held;
        let each = if held.is_single { "" } else { ", each time" };
        match (hold.at?, hold.source_place()) {
            (PointKind::Born, Some((file, line))) => {
                Some(format!("the goroutine or thread started at {file}:{line} begins {late} late{each}"))
            }
            (_, Some((file, line))) => Some(format!("{who} pauses {late} at {file}:{line}{each}")),
            (PointKind::Call, _) => Some(format!("{who} pauses {late} after `{}`{each}", hold.place.as_ref()?)),
            _ => None,
        }
    }
}

/// One or two points, and delays of any size, for when the listed candidates have run out.
pub fn random_recipe(target: &Target, random: &mut fastrand::Rng) -> Option<Recipe> {
    let points = target.census.in_order();
    let mut hold = || {
        let (thread, point) = random.choice(&points)?;
        let ms = SHORTEST_HOLD_MS * (2.0 * target.ample_ms() / SHORTEST_HOLD_MS).powf(random.f64());
        let hold = target.census.hold_at(thread, point, target.within_bound(ms));
        Some((hold, random.bool()))
    };
    let (first, is_pair) = hold()?;
    let second = hold().map(|(second, _)| second).filter(|_| is_pair);
    Some(Recipe { loads: Vec::new(), holds: [first].into_iter().chain(second).collect() })
}
