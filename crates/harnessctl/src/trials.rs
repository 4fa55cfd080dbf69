//! Makes the attempts that `hunt` and `verify` ask for.

use std::time::Duration;

use anyhow::{Result, bail};
use harness_core::profile::Profile;
use harness_core::record::Outcome;
use harness_search::{Baseline, Lab, Seen};

use crate::attempt::Plan;
use crate::commands::options::Options;
use crate::keeper::CannotTrace;
use crate::session::Session;

pub struct Trials<'a, 's> {
    session: &'a Session<'s>,
    options: &'a Options,
    /// Known once the first attempt has ended.
    undelayed: Option<Duration>,
}

impl<'a, 's> Trials<'a, 's> {
    /// Makes the undelayed attempts.
    pub fn begin(session: &'a Session<'s>, options: &'a Options) -> Result<(Self, Baseline)> {
        session.progress.begin(None, options.budget);
        let mut trials = Self { session, options, undelayed: None };
        let calm = session.resolved.profile.without_contention();
        let baseline =
            harness_search::baseline(|traced| match trials.make(calm.clone(), "no contention", traced, &[]) {
                Err(error) => error.downcast::<CannotTrace>().map(|refusal| Err(refusal.0)),
                Ok(seen) => Ok(Ok(seen)),
            })?;
        trials.undelayed = Some(Duration::from_secs_f64(baseline.attempts[0].duration_ms / 1e3));
        Ok((trials, baseline))
    }

    pub fn undelayed(&self) -> Duration {
        self.undelayed.unwrap_or_default()
    }

    pub fn make(&self, profile: Profile, label: &str, census: bool, focus: &[String]) -> Result<Seen> {
        if self.session.is_over() {
            return Ok(Seen::default());
        }
        let described = match focus {
            [] => label.to_owned(),
            [file] => format!("{label} in {file}"),
            files => format!("{label} in {} files", files.len()),
        };
        self.session.progress.doing(&described);
        // Holds and stalls at most double the time, so beyond this limit the command hangs. Under
        // steady load it may only be slow, and a limit of our own must not make that a failure.
        let steady = Profile { holds: Vec::new(), stalls: None, ..profile.clone() }.contends();
        let longest_delay = profile.realism_bound().0;
        let timeout = self.undelayed.map(|undelayed| undelayed * 10 + longest_delay * 4 + Duration::from_secs(30));
        let plan = Plan::new(profile.clone());
        let ran = self.session.attempt(Plan {
            label: Some(described),
            idle: !profile.contends(),
            census,
            focus: focus.to_vec(),
            timeout,
            ..plan
        })?;
        if self.undelayed.is_none() && matches!(ran.attempts[0].outcome, Outcome::Suspended(_)) {
            // Everything else is sized from the undelayed attempt, so there must be one that counts.
            return self.make(profile, label, census, focus);
        }
        if !ran.started {
            bail!("cannot run {}; check its name, PATH and permissions", self.options.command[0].display());
        }
        Ok(Seen::of(&ran.attempts[0], ran.census, ran.marked, self.options.timeout.is_some() || !steady))
    }
}

impl Lab for Trials<'_, '_> {
    type Error = anyhow::Error;

    fn attempt(&mut self, profile: Profile, label: &str, census: bool, focus: &[String]) -> Result<Option<Seen>> {
        let seen = self.make(profile, label, census, focus)?;
        Ok((seen.counts || !self.session.is_over()).then_some(seen))
    }
}
