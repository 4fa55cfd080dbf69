//! Time passes between two readings of a clock.

use std::collections::BTreeSet;

use harness_core::points::{ANY, Hold, PointKind};

use super::{Candidate, DelayKind, Held, Target};
use crate::priors;
use crate::recipe::{Recipe, span};

/// Longer than the 5 ms slices of React's scheduler and of CPython's lock.
const SLICE_MS: f64 = 6.0;

pub struct Clocks;

impl DelayKind for Clocks {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        let readings = target.census.in_order().into_iter().filter(|(_, point)| point.kind == PointKind::Clock);
        let places = BTreeSet::from_iter(readings.map(|(thread, point)| (&thread.process, &point.place)));
        let at = |process: &str, place: &str| Hold {
            at: Some(PointKind::Clock),
            place: Some(place.to_owned()),
            delay: span(SLICE_MS),
            ..target.hold_on(process, ANY)
        };
        let every =
            Recipe { loads: Vec::new(), holds: places.iter().map(|(process, place)| at(process, place)).collect() };
        let firsts = target.spread_over(every.holds.iter().map(|hold| Hold { to: Some(1), ..hold.clone() }).collect());
        firsts
            .into_iter()
            .flat_map(|firsts| [every.clone(), firsts])
            .map(|it| Candidate::new(it, priors::BROAD))
            .collect()
    }

    fn describe(&self, held: &Held) -> Option<String> {
        (held.hold.at == Some(PointKind::Clock)).then_some(())?;
        Some(match held.hold.source_place().filter(|_| held.is_single) {
            // In compiled JavaScript the place's line is not the source's. The explanation gives that.
            Some((file, _)) => {
                format!("{} pass just after the clock is read in {}", held.late, file.rsplit('/').next()?)
            }
            None => format!("{} pass just after each reading of the clock", held.late),
        })
    }
}
