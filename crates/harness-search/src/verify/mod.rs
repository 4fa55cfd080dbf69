//! Decides whether a failure that `hunt` found is fixed, or only hidden. "Fixed" needs evidence at every step.

mod probes;
mod waits;

use std::collections::BTreeMap;

use harness_core::profile::{Found, Profile};
use harness_core::record::{Conclusion, TestId};
use harness_core::source::SourceLine;
use harness_core::stats::{Tally, passes_to_prove};
use harness_core::study::{Focus, Tracing};
use harness_core::text::count;
use harness_core::units::short_ms;

use crate::baseline::{Baseline, baseline};
use crate::conclusion::subject;
use crate::observation::{Observation, TestRun};
use crate::trial::{Attempts, Trial};

/// More passes than this would be needed after a profile that hardly ever failed.
const MOST_REPLAYS: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Fixed,
    NotFixed,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CodeChange {
    /// The profile has no fingerprint.
    #[default]
    Unknown,
    None,
    OnlyNumbers,
    Code,
}

/// What has become of the assertion that failed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Assertion {
    /// The profile does not name it.
    #[default]
    Unknown,
    /// It is at this line, as it was or rewritten. Its function goes on until the second.
    At(SourceLine, u32),
    /// The file asserts as much as before, but nothing like it.
    Replaced,
    Removed,
}

/// What reading the source shows.
#[derive(Clone, Debug, Default)]
pub struct SourceFacts {
    pub change: CodeChange,
    pub assertion: Assertion,
    /// The command is not the one that the profile holds.
    pub other_command: bool,
}

/// Why the proof ends early.
enum Stop<E> {
    Verdict(Verdict, String),
    Error(E),
}

type Step<T, A> = Result<T, Stop<<A as Attempts>::Error>>;

fn not_fixed<T, E>(why: String) -> Result<T, Stop<E>> {
    Err(Stop::Verdict(Verdict::NotFixed, why))
}

fn inconclusive<T, E>(why: String) -> Result<T, Stop<E>> {
    Err(Stop::Verdict(Verdict::Inconclusive, format!("inconclusive: {why}")))
}

struct Proof<'a, A> {
    attempts: &'a A,
    found: &'a Found,
    facts: &'a SourceFacts,
    /// The test as it is named now, and the profile aimed at it.
    test: TestId,
    profile: Profile,
    focus: Focus,
    /// The test with no delay.
    undelayed: TestRun,
    replays: Tally,
    other_failures: BTreeMap<TestId, u32>,
    details: Vec<String>,
}

/// The least that must run to replay a saved failure.
pub fn focus_for(profile: &Profile, found: &Found) -> Focus {
    let mut held = profile.holds.iter().flat_map(|hold| &hold.test);
    if !found.alone || held.any(|test| test.file != found.test.file) {
        return Focus::default();
    }
    // A profile of version 1 does not say which tests must run before.
    let tests = found.directory.iter().flat_map(|_| found.after.iter().chain([&found.test])).cloned().collect();
    Focus { files: vec![found.test.file.clone()], tests, repeats: 0 }
}

/// Judges one of the profile's failures.
pub fn verify<A: Attempts>(
    attempts: &A,
    profile: &Profile,
    found: &Found,
    facts: &SourceFacts,
) -> Result<(Verdict, Conclusion), A::Error> {
    let (undelayed, replays, other_failures, details) = Default::default();
    let (test, focus, profile) = (found.test.clone(), focus_for(profile, found), profile.clone());
    let mut proof = Proof { attempts, found, facts, test, profile, focus, undelayed, replays, other_failures, details };
    let (verdict, headline) = match proof.run() {
        Ok(()) => (Verdict::Fixed, format!("fixed: {}", subject(&proof.test))),
        Err(Stop::Verdict(verdict, why)) => (verdict, why),
        Err(Stop::Error(error)) => return Err(error),
    };
    let margin = found.margin.map(|margin| {
        format!(", with a margin of {}{}", if found.shrunk { "" } else { "at most " }, short_ms(margin.as_ms()))
    });
    let mut details = vec![format!("before: it failed {} replays{}", found.replays, margin.unwrap_or_default())];
    details.append(&mut proof.details);
    let others = proof.other_failures.iter().take(10);
    details.extend(
        others.map(|(test, times)| {
            format!("another failure: {} in {}", subject(test), count(*times as usize, "attempt"))
        }),
    );
    Ok((verdict, Conclusion { headline, details, ..Conclusion::default() }))
}

impl<A: Attempts> Proof<'_, A> {
    fn run(&mut self) -> Step<(), A> {
        let baseline = self.locate()?;
        let name = subject(&self.test);
        if self.facts.assertion == Assertion::Removed {
            return not_fixed(format!("not fixed: the assertion that failed in {name} has been removed"));
        }
        let is_reached = self.replay()?;
        let is_too_much_work = self.found.margin.is_none() || self.profile.load_during.is_some();
        match self.facts.change {
            CodeChange::None => {
                return inconclusive(format!(
                    "{name} passed, but the code has not changed, so the profile may have gone stale"
                ));
            }
            CodeChange::OnlyNumbers if !(is_too_much_work && self.does_less_work()) => {
                return not_fixed(format!(
                    "only hidden: nothing but numbers has changed, so {name} waits longer or allows more, and the race is still there"
                ));
            }
            _ if self.facts.assertion == Assertion::Replaced => {
                return inconclusive(format!("{name} no longer has anything like the assertion that failed"));
            }
            _ => {}
        }
        if self.found.margin.is_none() {
            if !is_reached {
                return inconclusive("the saved conditions no longer reach the test".to_owned());
            }
        } else if let Some(reason) = baseline
            .untraced
            .or(baseline.too_slow_traced.contains(&self.test).then(|| "it fails when it is traced".to_owned()))
        {
            return inconclusive(format!("it passed, but only holds can tell a fix from a longer sleep, and {reason}"));
        } else {
            self.probe(is_reached, is_too_much_work && self.does_less_work())?;
            self.search_around()?;
        }
        self.whole_command()
    }

    fn does_less_work(&self) -> bool {
        self.found.duration.is_some_and(|before| self.undelayed.census.duration_ms < before.as_ms() / 2.0)
    }

    /// Runs the test with no delay, and aims the profile at it.
    fn locate(&mut self) -> Step<Baseline, A> {
        let undelayed =
            |focus: &Focus| baseline(self.attempts, &self.profile, focus.clone(), true).map_err(Stop::Error);
        let mut baseline = undelayed(&self.focus)?;
        if self.focus != Focus::default()
            && baseline.first.tests.get(&self.test).and_then(|it| it.failed) != Some(false)
        {
            // It may have moved, or may now need the others.
            self.focus = Focus::default();
            baseline = undelayed(&self.focus)?;
        }
        let first = &baseline.first;
        if !first.counts {
            return inconclusive("no attempt finished; give it a longer --budget".to_owned());
        }
        let namesakes: Vec<&TestId> = first.tests.keys().filter(|other| other.name == self.test.name).collect();
        if let ([moved], false) = (&namesakes[..], first.tests.contains_key(&self.test)) {
            self.details.push(format!("the test is now in {}", moved.file));
            self.profile
                .tests_mut()
                .filter(|aim| aim.file == self.test.file)
                .for_each(|aim| aim.file.clone_from(&moved.file));
            self.test = (*moved).clone();
        }
        let (name, is_whole) = (subject(&self.test), self.test == TestId::whole_command());
        match first.tests.get(&self.test).map(|seen| seen.failed) {
            _ if baseline.failing.contains_key(&self.test) => {
                return not_fixed(format!("not fixed: {name} fails with no contention at all"));
            }
            Some(None) => return not_fixed(format!("not fixed: {name} was skipped")),
            None if !is_whole && first.names_only_failures() && !first.ran_no_test => {
                return inconclusive(format!("the command names no test that passes, so {name} may not have run"));
            }
            None if !is_whole => {
                return not_fixed(format!("not fixed: {name} did not run; was it removed or renamed?"));
            }
            _ => {}
        }
        let is_missing = |test: &&TestId| first.tests.keys().all(|other| other.name != test.name);
        if let Some(missing) = self.found.after.iter().find(is_missing).filter(|_| self.facts.other_command) {
            return inconclusive(format!(
                "this command does not run {} before {name}, as the saved one did",
                subject(missing)
            ));
        }
        self.undelayed = first.run_of(&self.test, &self.held_test(), 0..0);
        Ok(baseline)
    }

    /// The test in which the saved holds lie.
    fn held_test(&self) -> TestId {
        self.profile.holds.first().and_then(|hold| hold.test.clone()).unwrap_or_else(|| self.test.clone())
    }

    /// Returns the attempt, and whether the test failed in it.
    fn attempt(&mut self, profile: Profile, label: &str, activities: bool) -> Step<(Observation, bool), A> {
        let mut tracing = Tracing::for_holds(&profile.holds);
        if let Some(tracing) = tracing.as_mut().filter(|_| activities) {
            tracing.study(self.undelayed.census.test.is_some().then_some(&self.test));
            tracing.activities = true;
        }
        // Past the realism bound, any test may fail.
        let is_realistic = profile.realism_bound() <= self.profile.realism_bound();
        let trial = Trial { profile, focus: self.focus.clone(), tracing, isolated: false };
        for _ in (0..3).take_while(|_| !self.attempts.is_over()) {
            let seen = self.attempts.make(&trial, label).map_err(Stop::Error)?.or_else(inconclusive)?;
            for other in seen.failures().filter(|other| **other != self.test && is_realistic) {
                *self.other_failures.entry(other.clone()).or_default() += 1;
            }
            if let Some(failed) = seen.failed(&self.test) {
                return Ok((seen, failed));
            }
        }
        inconclusive(format!(
            "the proof was cut short, or {} did not finish in three attempts in a row",
            subject(&self.test)
        ))
    }

    fn under_saved_conditions(&mut self) -> Step<Observation, A> {
        let (seen, failed) = self.attempt(self.profile.clone(), "the saved conditions", false)?;
        if failed {
            let how = if seen.passed { "only hidden: but for a retry," } else { "not fixed:" };
            return not_fixed(format!("{how} {} still fails under the saved conditions", subject(&self.test)));
        }
        Ok(seen)
    }

    /// Returns false if the profile's conditions no longer reach the test.
    fn replay(&mut self) -> Step<bool, A> {
        let Tally { failures, attempts } = self.found.replays;
        // Laplace's estimate, which does not take a few failures in a row for certainty.
        let needed = passes_to_prove(f64::from(failures + 1) / f64::from(attempts + 2));
        if needed > MOST_REPLAYS {
            return inconclusive(format!(
                "the profile failed only {} replays, too few to prove anything; hunt again",
                self.found.replays
            ));
        }
        let mut misses = 0;
        while self.replays.attempts < needed && misses <= self.replays.attempts {
            let (seen, profile) = (self.under_saved_conditions()?, &self.profile);
            let has_stalls =
                profile.stalls.is_some() || profile.services.iter().any(|service| service.stalls.is_some());
            let is_delivered = (profile.holds.is_empty() || !seen.holds.is_empty())
                && (!has_stalls || seen.stalled_ms > 0.0)
                && (profile.load_during.is_none() || seen.marked);
            if is_delivered { self.replays.add(false) } else { misses += 1 }
        }
        let is_reached = self.replays.attempts == needed;
        self.details.push(match is_reached {
            true => format!(
                "passed {} of the saved conditions; unfixed, it would about once in 100 times or less",
                count(needed as usize, "replay")
            ),
            false => "the saved delay is no longer delivered, so the test's new scheduling points were held instead"
                .to_owned(),
        });
        Ok(is_reached)
    }

    fn whole_command(&mut self) -> Step<(), A> {
        self.focus = Focus::default();
        let seen = self.under_saved_conditions()?;
        if !seen.passed || seen.failures().next().is_some() {
            return inconclusive(format!(
                "{} passes, but the whole command does not; mend the other failures first",
                subject(&self.test)
            ));
        }
        self.details.push("the whole command passed under the saved conditions".to_owned());
        Ok(())
    }
}
