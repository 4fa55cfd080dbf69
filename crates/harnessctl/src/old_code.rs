//! Replays a saved flake on the code of another revision.

use anyhow::Result;
use harness_core::profile::Profile;
use harness_core::stats::Tally;
use harness_core::study::Tracing;
use harness_search::{Attempts, Trial, focus_for};

use crate::flake::Workplace;
use crate::trials::Trials;
use harness_engine::CannotTrace;

pub enum OldCode {
    /// The test passes there with no delay, and failed this often with it.
    Replayed(Tally),
    /// Why it says nothing.
    Unusable(&'static str),
}

/// `saved` is the profile as it is stored, and `here` the user's own folder.
pub fn replay_on(old: &Trials, saved: &Profile, here: &Workplace, replays: u32) -> Result<OldCode> {
    let mut profile = saved.clone();
    old.workplace().as_ref().unwrap_or(here).restore(&mut profile);
    let Some(found) = profile.found.first().cloned() else {
        return Ok(OldCode::Unusable("the profile names no failure"));
    };
    let focus = focus_for(&profile, &found);
    let fails = |profile: Profile, label| {
        let trial = Trial {
            tracing: Tracing::for_holds(&profile.holds).or(Some(Tracing::nothing())),
            profile,
            isolated: false,
            focus: focus.clone(),
        };
        let observation = old.make(&trial, label)?.map_err(CannotTrace)?;
        anyhow::Ok(observation.tests.get(&found.test).and_then(|test| test.failed).filter(|_| observation.counts))
    };
    match fails(profile.without_contention(), "no contention")? {
        None => return Ok(OldCode::Unusable("the test does not run there")),
        Some(true) => {
            return Ok(OldCode::Unusable(
                "the test fails there with no delay; it may need a build step in the command",
            ));
        }
        Some(false) => {}
    }
    let mut tally = Tally::default();
    for _ in 0..replays {
        fails(profile.clone(), "the saved conditions")?.into_iter().for_each(|failed| tally.add(failed));
    }
    Ok(if tally.attempts == 0 { OldCode::Unusable("time ran out") } else { OldCode::Replayed(tally) })
}
