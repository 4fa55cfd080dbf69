//! Decides whether a failure that `hunt` found is fixed, or only hidden.

mod margin;
mod slack;

use std::collections::BTreeMap;

use harness_core::points::Hold;
use harness_core::profile::{Found, Profile};
use harness_core::record::{Conclusion, TestId};
use harness_core::stats::{Tally, passes_to_prove};
use harness_core::text::count;
use harness_core::units::short_ms;

use crate::baseline::Baseline;
use crate::explore::Explorer;
use crate::recipe::{Recipe, span};
use crate::seen::Seen;
use crate::sentence::{subject, thread_name};

/// The normal quantile of a one-sided 99% bound.
const Z_99: f64 = 2.326_348;
const WHOLE_PASSES: u32 = 5;
const HOLDS_AROUND: u32 = 8;
/// Attempts in which the conditions miss, before we conclude that the fix has moved them.
const MOST_MISSES: u32 = 2;

/// Makes attempts for [`verify`].
pub trait Lab {
    type Error;
    /// `None` once time is up. With `census`, it is traced even without holds.
    /// With files in `focus`, the others need not run.
    fn attempt(
        &mut self,
        profile: Profile,
        label: &str,
        census: bool,
        focus: &[String],
    ) -> Result<Option<Seen>, Self::Error>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Fixed,
    NotFixed,
    Inconclusive,
}

/// Why the proof ends early.
enum Stop<E> {
    Verdict(Verdict, String),
    Error(E),
}

type Step<T, L> = Result<T, Stop<<L as Lab>::Error>>;

fn not_fixed<T, E>(why: String) -> Result<T, Stop<E>> {
    Err(Stop::Verdict(Verdict::NotFixed, why))
}

fn inconclusive<T, E>(why: String) -> Result<T, Stop<E>> {
    Err(Stop::Verdict(Verdict::Inconclusive, format!("inconclusive: {why}")))
}

struct Proof<'a, L> {
    lab: &'a mut L,
    found: &'a Found,
    /// The test as it is named now, and the profile aimed at it.
    test: TestId,
    profile: Profile,
    /// The files that must run; none means all.
    focus: Vec<String>,
    explorer: Option<Explorer>,
    other_failures: BTreeMap<TestId, u32>,
    details: Vec<String>,
}

/// `profile` must have at least one `found`. The worst verdict among them stands.
pub fn verify<L: Lab>(
    lab: &mut L,
    profile: &Profile,
    baseline: &Baseline,
    seed: u64,
) -> Result<(Verdict, Conclusion), L::Error> {
    let (mut verdict, mut conclusion) = (Verdict::Fixed, Conclusion::default());
    for found in &profile.found {
        let (test, profile) = (found.test.clone(), profile.clone());
        let (focus, other_failures, details) = Default::default();
        let mut proof = Proof { lab, found, test, profile, focus, explorer: None, other_failures, details };
        let headline = match proof.run(baseline, seed) {
            Ok(()) => format!("fixed: {}", subject(&proof.test)),
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Verdict(worse, why)) => {
                verdict = worse;
                why
            }
        };
        let before =
            found.margin.map(|margin| format!(", with a margin of {}", short_ms(margin.as_ms()))).unwrap_or_default();
        conclusion.details.push(format!("before: it failed {} replays{before}", found.replays));
        conclusion.details.append(&mut proof.details);
        let others = proof.other_failures.iter().take(10);
        conclusion.details.extend(others.map(|(test, times)| {
            format!("another failure: {} in {}", subject(test), count(*times as usize, "attempt"))
        }));
        conclusion.headline = headline;
        if verdict != Verdict::Fixed {
            break;
        }
    }
    Ok((verdict, conclusion))
}

impl<L: Lab> Proof<'_, L> {
    fn run(&mut self, baseline: &Baseline, seed: u64) -> Step<(), L> {
        self.locate(baseline, seed)?;
        let needed = passes_to_prove(self.found.replays.interval(Z_99).0);
        if needed > 1000 {
            return inconclusive(format!(
                "the profile failed only {} replays, too few to prove anything; hunt again",
                self.found.replays
            ));
        }
        self.focus_on_test()?;
        let replayed = self.replay(needed)?;
        if self.explorer.is_none() && (!replayed || self.found.margin.is_some()) {
            let reason = baseline.untraced.as_deref().unwrap_or("the test passed no scheduling point");
            return inconclusive(format!("it passed, but only holds can tell a fix from a longer sleep, and {reason}"));
        }
        self.probe()?;
        self.search_around(if replayed { HOLDS_AROUND } else { HOLDS_AROUND + needed })?;
        self.whole_command()
    }

    /// Finds the test in the undelayed attempts, and aims the profile at it.
    fn locate(&mut self, baseline: &Baseline, seed: u64) -> Step<(), L> {
        let (first, whole) = (&baseline.attempts[0], self.test == TestId::whole_command());
        if !first.counts {
            return inconclusive("no attempt finished; give it a longer --budget".to_owned());
        }
        let namesakes: Vec<&TestId> = first.tests.keys().filter(|other| other.name == self.test.name).collect();
        if let ([moved], false) = (&namesakes[..], first.tests.contains_key(&self.test)) {
            self.details.push(format!("the test is now in {}", moved.file));
            let aims = self
                .profile
                .holds
                .iter_mut()
                .map(|hold| &mut hold.test)
                .chain(self.profile.stalls.iter_mut().map(|stalls| &mut stalls.test))
                .chain([&mut self.profile.load_during]);
            aims.flatten().filter(|aim| aim.file == self.test.file).for_each(|aim| aim.file.clone_from(&moved.file));
            self.test = (*moved).clone();
        }
        let name = subject(&self.test);
        match first.tests.get(&self.test).map(|seen| seen.failed) {
            _ if baseline.attempts.iter().any(|seen| seen.failed(&self.test) == Some(true)) => {
                return not_fixed(format!("not fixed: {name} fails with no contention at all"));
            }
            Some(None) => return not_fixed(format!("not fixed: {name} was skipped")),
            None if !whole && !first.names_only_failures() => {
                return not_fixed(format!("not fixed: {name} did not run; was it removed or renamed?"));
            }
            None if !whole => {
                return inconclusive(format!(
                    "the runner does not say whether {name} ran; make it list the tests that pass"
                ));
            }
            _ => {}
        }
        let census = first.census_of(Some(&self.test)).or(first.census_of(None));
        self.explorer = census.map(|census| Explorer::new(census, self.profile.realism_bound().as_ms(), seed, (1, 1)));
        self.explorer.iter_mut().for_each(|explorer| explorer.thrifty = false);
        Ok(())
    }

    /// Leaves the rest of the suite out, if the failure did not need it and the test passes without it.
    fn focus_on_test(&mut self) -> Step<(), L> {
        let holds_elsewhere = self.profile.holds.iter().flat_map(|hold| &hold.test).any(|id| id.file != self.test.file);
        if self.found.alone && !holds_elsewhere {
            let focus = vec![self.test.file.clone()];
            let seen = self.lab.attempt(self.profile.without_contention(), "no contention", false, &focus);
            let result = seen.map_err(Stop::Error)?.and_then(|seen| seen.tests.get(&self.test)?.failed);
            if result == Some(false) {
                self.focus = focus;
            }
        }
        Ok(())
    }

    fn duration_ms(&self, seen: &Seen) -> f64 {
        seen.census_of(Some(&self.test)).map_or(seen.duration_ms, |census| census.duration_ms.into())
    }

    /// Returns the attempt, and whether the test failed in it.
    fn attempt(&mut self, profile: &Profile, label: &str, census: bool) -> Step<(Seen, bool), L> {
        for _ in 0..3 {
            let Some(seen) = self.lab.attempt(profile.clone(), label, census, &self.focus).map_err(Stop::Error)? else {
                return inconclusive("the proof was cut short".to_owned());
            };
            // Past the realism bound, any test may fail.
            if profile.realism_bound() <= self.profile.realism_bound() {
                seen.failures()
                    .filter(|other| **other != self.test && self.focus.iter().all(|file| *file == other.file))
                    .for_each(|other| *self.other_failures.entry(other.clone()).or_default() += 1);
            }
            if let Some(failed) = seen.failed(&self.test) {
                return Ok((seen, failed));
            }
        }
        inconclusive(format!("{} did not finish in three attempts in a row", subject(&self.test)))
    }

    fn holding(&mut self, hold: &Hold, ms: f64) -> Step<(Seen, bool), L> {
        self.holding_all(std::slice::from_ref(hold), ms)
    }

    fn holding_all(&mut self, holds: &[Hold], ms: f64) -> Step<(Seen, bool), L> {
        let bound = Some(self.profile.realism_bound().max(span(ms)));
        let holds = Recipe { loads: Vec::new(), holds: holds.to_vec() }.with_delay(span(ms)).holds;
        let profile = Profile { holds, bound, ..self.profile.without_contention() };
        self.attempt(&profile, &format!("a hold of {}", short_ms(ms)), true)
    }

    fn was_delivered(&self, seen: &Seen) -> bool {
        let profile = &self.profile;
        let stalls = profile.stalls.is_some() || profile.services.iter().any(|service| service.stalls.is_some());
        seen.held_ms.len() == profile.holds.len()
            && (!stalls || seen.stalled_ms > 0.0)
            && (profile.load_during.is_none() || seen.marked)
    }

    /// Returns false if the profile's conditions no longer reach the test.
    fn replay(&mut self, needed: u32) -> Step<bool, L> {
        let (mut tally, mut misses) = (Tally::default(), 0);
        while tally.attempts < needed && misses < MOST_MISSES + tally.attempts {
            let (seen, failed) = self.attempt(&self.profile.clone(), "the saved conditions", false)?;
            if failed {
                self.explain_failure()?;
                return not_fixed(format!("not fixed: {} still fails under the saved conditions", subject(&self.test)));
            }
            if self.was_delivered(&seen) { tally.add(failed) } else { misses += 1 }
        }
        self.details.push(match tally.attempts == needed {
            true => format!(
                "passed {} of the saved conditions; unfixed, it would less than once in 100 times",
                count(needed as usize, "replay")
            ),
            false => {
                "the saved conditions no longer reach the test, so its new scheduling points were searched instead"
                    .to_owned()
            }
        });
        Ok(tally.attempts == needed)
    }

    /// A fix moves the scheduling points, so the old holds may miss a fault that is still there.
    fn search_around(&mut self, wanted: u32) -> Step<(), L> {
        let mut delivered = 0;
        for _ in 0..2 * wanted {
            let Some((_, holds)) = self.explorer.as_ref().and_then(Explorer::propose).filter(|_| delivered < wanted)
            else {
                break;
            };
            self.explorer.iter_mut().for_each(|explorer| explorer.tried(&holds));
            let (seen, failed) = self.holding_all(&holds, holds[0].delay.as_ms())?;
            if failed {
                let who = holds.iter().map(|hold| thread_name(hold, None)).collect::<Vec<_>>().join(" along with ");
                let (name, late) = (subject(&self.test), short_ms(holds[0].delay.as_ms()));
                self.details.retain(|line| !line.starts_with("after:"));
                return not_fixed(format!(
                    "not fixed: {name} now fails when {who} is held for {late}; `harnessctl hunt` will shrink that"
                ));
            }
            delivered += u32::from(!seen.held_ms.is_empty());
        }
        self.details.extend(
            (delivered > 0).then(|| format!("passed {} around the test", count(delivered as usize, "new hold"))),
        );
        Ok(())
    }

    fn whole_command(&mut self) -> Step<(), L> {
        self.focus.clear();
        for _ in 0..WHOLE_PASSES {
            let (seen, failed) = self.attempt(&self.profile.clone(), "the saved conditions", false)?;
            if failed {
                return not_fixed(format!("not fixed: {} still fails under the saved conditions", subject(&self.test)));
            }
            if !seen.passed || seen.failures().next().is_some() {
                return inconclusive(format!(
                    "{} passes, but the whole command does not; mend the other failures first",
                    subject(&self.test)
                ));
            }
        }
        self.details.push(format!("the whole command passed {WHOLE_PASSES} times in a row"));
        Ok(())
    }
}
