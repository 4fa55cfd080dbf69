//! A server is slow to start: it has its address, and does not listen yet.

use super::{Candidate, DelayKind, Held, Target};
use crate::priors;
use harness_core::points::Relation;

const BIND: &str = "bind";

pub struct Servers;

impl DelayKind for Servers {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        let starts = target.census.in_order().into_iter();
        let starts = starts.filter(|(thread, point)| point.place == BIND && thread.relation != Relation::Own);
        let propose = |(rank, (thread, point))| {
            Candidate::new(target.hold_at(thread, point), priors::NEAR_MISS / (rank + 1) as f64)
        };
        starts.enumerate().map(propose).collect()
    }

    fn describe(&self, held: &Held) -> Option<String> {
        (held.hold.place.as_deref() == Some(BIND)).then(|| format!("{} begins to listen {} late", held.who, held.late))
    }
}
