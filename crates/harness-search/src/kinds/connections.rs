//! One connection is slow while the others flow.

use harness_core::points::{ANY, Hold, PointKind};

use super::{Candidate, DelayKind, Held, Target};
use crate::priors;

pub struct Connections;

impl DelayKind for Connections {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        let sends = target.census.in_order().into_iter().filter(|(_, point)| point.kind == PointKind::Connection);
        let sends: Vec<_> = sends.collect();
        // Each is a race of its own, against whatever the other connections carry meanwhile.
        let chance = priors::BROAD / (sends.len() as f64).sqrt();
        let singles = sends.iter().map(|(thread, point)| Candidate::new(target.hold_at(thread, point), chance));
        let all = target.spread(Hold { at: Some(PointKind::Connection), ..target.hold_on(ANY, ANY) });
        singles.chain(all.map(|hold| Candidate::new(hold, priors::BROAD / 2.0))).collect()
    }

    fn describe(&self, held: &Held) -> Option<String> {
        (held.hold.at == Some(PointKind::Connection)).then_some(())?;
        let what = held.hold.place.as_deref().and_then(|place| place.split(' ').next()).filter(|word| *word != ANY);
        let address = held.first.and_then(|late| late.touches.as_deref()).filter(|_| what.is_some());
        let peer = address.map(|it| format!(" {} {it}", if what == Some("response") { "from" } else { "to" }));
        let count = if held.is_single { "one" } else { "each" };
        Some(format!(
            "{count} {}{} is {} late",
            what.unwrap_or("message on a connection"),
            peer.unwrap_or_default(),
            held.late
        ))
    }
}
