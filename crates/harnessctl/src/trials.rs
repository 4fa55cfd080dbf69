//! Makes the attempts that `hunt`, `verify` and `check` ask for.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, bail};
use harness_ci::Checkout;
use harness_core::profile::Profile;
use harness_core::record::Outcome;
use harness_core::study::Focus;
use harness_search::{Attempts, Crowd, Observation, Round, Trial};

use crate::flake::{self, Workplace};
use crate::progress::Progress;
use harness_engine::CannotTrace;
use harness_engine::Session;
use harness_engine::{Invocation, Plan, Traced};

/// Holds and stalls at most double an attempt's time, so one that takes this many times as long, plus
/// [`SPARE_TIME`], hangs.
const HANG_FACTOR: u32 = 10;
const SPARE_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
struct Undelayed {
    attempt: Duration,
    longest_test: Duration,
}

pub struct Trials<'a, 's> {
    pub session: &'a Session<'s>,
    pub progress: &'a Progress,
    checkout: Option<Checkout>,
    /// Known once an attempt without contention has ended.
    undelayed: OnceLock<Undelayed>,
}

impl<'a, 's> Trials<'a, 's> {
    pub fn new(session: &'a Session<'s>, progress: &'a Progress) -> Self {
        Self { session, progress, checkout: None, undelayed: OnceLock::new() }
    }

    /// The same command on the code of another revision.
    pub fn in_checkout(&self, checkout: Checkout) -> Self {
        Self { checkout: Some(checkout), ..Self::new(self.session, self.progress) }
    }

    /// `None` for the user's own folder.
    pub fn workplace(&self) -> Option<Workplace> {
        self.checkout
            .as_ref()
            .map(|checkout| Workplace { cwd: checkout.directory().into(), root: checkout.root().into() })
    }

    pub fn undelayed(&self) -> Duration {
        self.undelayed.get().map(|undelayed| undelayed.attempt).unwrap_or_default()
    }

    fn invocation(&self, checkout: &Checkout) -> Invocation {
        let command = &self.session.config.command;
        let env = checkout.environment(command, &std::env::vars_os().collect()).into_iter().collect();
        Invocation { directory: checkout.directory().to_owned(), argv: checkout.command(command), env }
    }

    /// Makes the crowd's attempts, so many at a time.
    pub fn make_all(&self, crowd: &Crowd) -> Result<Vec<Observation>> {
        let make = |round: &Round| Ok(self.make(&round.trial, &round.label())?.map_err(CannotTrace)?);
        let together = |rounds: &[Round]| -> Vec<Result<Observation>> {
            std::thread::scope(|scope| {
                let running: Vec<_> = rounds.iter().map(|round| scope.spawn(move || make(round))).collect();
                running.into_iter().map(|attempt| attempt.join().expect("an attempt panicked")).collect()
            })
        };
        crowd.rounds.chunks(crowd.at_once).flat_map(together).collect()
    }

    fn describe(&self, label: &str, focus: &Focus) -> String {
        let part = match (&focus.files[..], &focus.tests[..]) {
            ([], _) => String::new(),
            (_, [test]) => format!(" in {test}"),
            ([file], _) => format!(" in {file}"),
            (files, _) => format!(" in {} files", files.len()),
        };
        let repeats = if focus.repeats > 0 { format!(", {} times", focus.repeats + 1) } else { String::new() };
        format!("{label}{part}{repeats}{}", if self.checkout.is_some() { ", on the old code" } else { "" })
    }
}

impl Attempts for Trials<'_, '_> {
    type Error = anyhow::Error;

    fn make(&self, trial: &Trial, label: &str) -> Result<Result<Observation, String>> {
        if self.is_over() {
            return Ok(Ok(Observation::default()));
        }
        let Trial { profile, focus, tracing, isolated } = trial.clone();
        let described = self.describe(label, &focus) + if isolated { ", beside others" } else { "" };
        let undelayed = self.undelayed.get().copied();
        self.progress.doing(&described);
        // Under steady load it may only be slow, and a limit of our own must not make that a failure.
        let is_steady = Profile { holds: Vec::new(), stalls: None, ..profile.clone() }.contends();
        let delays = profile.realism_bound().0 * 4 * (focus.repeats + 1);
        let plan = Plan {
            label: Some(described),
            idle: !profile.contends() && self.checkout.is_none() && !isolated,
            isolated,
            timeout: undelayed.map(|undelayed| undelayed.attempt * HANG_FACTOR + delays + SPARE_TIME),
            patience: undelayed
                .map(|undelayed| flake::patience(undelayed.longest_test))
                .or(flake::hang_patience(&profile)),
            invocation: self.checkout.as_ref().map(|checkout| self.invocation(checkout)),
            tracing,
            focus,
            ..Plan::new(profile)
        };
        let ran = match self.session.attempt(plan) {
            Ok(ran) => ran,
            Err(error) => return error.downcast::<CannotTrace>().map(|refusal| Err(refusal.0)),
        };
        let attempt = &ran.attempts[0];
        if undelayed.is_none() && matches!(attempt.outcome, Outcome::Suspended(_)) {
            // Everything else is sized from the undelayed attempt, so there must be one that counts.
            return self.make(trial, label);
        }
        if !ran.started {
            bail!("cannot run {}; check its name, PATH and permissions", self.session.config.command[0].display());
        }
        let Traced { census, holds, activities, .. } = ran.traced;
        if !trial.profile.contends() {
            let longest_ms = census.iter().map(|census| census.duration_ms).reduce(f64::max);
            let [attempt, longest_test] = [attempt.duration_ms, longest_ms.unwrap_or(attempt.duration_ms)]
                .map(|ms| Duration::from_secs_f64(ms / 1e3));
            self.undelayed.get_or_init(|| Undelayed { attempt, longest_test });
        }
        let mut observation = Observation::of(attempt, self.session.config.timeout.is_some() || !is_steady);
        observation.fold_subtests(|test| ran.marked.contains(test));
        Ok(Ok(Observation { marked: !ran.marked.is_empty(), census, holds, activities, ..observation }))
    }

    fn is_over(&self) -> bool {
        self.session.is_over()
    }
}
