//! A run: its sandboxes, its services, its attempts and its record.

mod recorder;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use harness_core::lock;
use harness_core::profile::Resolved;
use harness_core::record::{Conclusion, RunKind, Unenforced};
use harness_core::secrets::Secrets;
use harness_report::Summary;
use harnessd::client::Daemon;

use crate::attempt::{self, Plan, Ran, Setting};
use crate::config::{Config, Observer};
use crate::procs;
use crate::sandbox::{Disks, Leased};
use crate::services::{self, Running};
use crate::signals::{self, Stopwatch};
use recorder::Recorder;

pub struct Session<'a> {
    pub resolved: &'a Resolved,
    observer: Arc<dyn Observer>,
    pub seed: u64,
    pub config: &'a Config,
    daemon: &'a Daemon,
    disks: Disks,
    clock: Stopwatch,
    recorder: &'a Mutex<Recorder>,
    services: Mutex<Vec<Running<'a>>>,
    marked: AtomicBool,
    unrunnable: AtomicBool,
}

/// From here on a signal ends the run in good order.
pub fn connect() -> Result<Daemon> {
    signals::install()?;
    Daemon::connect()
}

impl Session<'_> {
    /// Sets a run up and lets `work` make the attempts. Returns what `work` did, and the run's record even if that failed.
    pub fn conduct<T>(
        daemon: Daemon,
        kind: RunKind,
        resolved: &Resolved,
        config: &Config,
        observer: Arc<dyn Observer>,
        work: impl FnOnce(&Session) -> Result<T>,
    ) -> Result<(Result<T>, Summary)> {
        let clock = Stopwatch::start();
        // Should a keeper be killed, its processes come to us.
        nix::sys::prctl::set_child_subreaper(true)?;
        Secrets::declare(&resolved.profile.env, &config.command);
        let seed = config.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
        let recorder = Mutex::new(Recorder::open(recorder::header(kind, resolved, config, seed), observer.clone())?);

        let (disks, profile) = (Disks::find(), &resolved.profile);
        let services: Result<Vec<_>> =
            profile.services.iter().map(|service| Running::start(&daemon, service, profile, &disks)).collect();
        let outcome = services.and_then(|services| {
            work(&Session {
                resolved,
                observer,
                seed,
                config,
                daemon: &daemon,
                disks,
                clock,
                recorder: &recorder,
                services: Mutex::new(services),
                marked: AtomicBool::new(false),
                unrunnable: AtomicBool::new(false),
            })
        });
        drop(daemon);
        if outcome.is_err() {
            procs::kill_tree(std::process::id() as i32);
        }
        Ok((outcome, recorder.into_inner().unwrap_or_else(PoisonError::into_inner).summary))
    }

    pub fn daemon(&self) -> &Daemon {
        self.daemon
    }

    /// The budget is spent, a signal has come, or the command cannot be executed.
    pub fn is_over(&self) -> bool {
        signals::interrupted().is_some() || self.unrunnable.load(SeqCst) || self.time_left() == Some(Duration::ZERO)
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.config.budget.map(|budget| budget.saturating_sub(self.clock.elapsed()))
    }

    /// Whether the services' quotas and stalls can be varied.
    pub fn can_slow_services(&self) -> bool {
        lock(&self.services).iter().all(Running::can_be_slowed)
    }

    /// The limits of `profile` that this machine cannot give.
    pub fn missing(&self, profile: &harness_core::profile::Profile) -> Result<Vec<Unenforced>> {
        Ok(Leased::create(self.daemon, profile, &self.disks, "a check of the limits", 1)?.sandbox.unenforced.clone())
    }

    /// Makes and records an attempt. Several threads may call it at once.
    pub fn attempt(&self, plan: Plan) -> Result<Ran> {
        self.attempt_beside(plan, |_| Ok(()))
    }

    /// [`Self::attempt`] with a companion, which is made before the command starts and dropped before its sandbox is.
    pub fn attempt_beside<T>(&self, plan: Plan, companion: impl FnOnce(&Leased) -> Result<T>) -> Result<Ran> {
        let name = if plan.idle { "no contention" } else { &self.resolved.name };
        let conditions = plan.label.clone().unwrap_or_else(|| name.to_owned());
        let program = self.config.command[0].to_string_lossy();
        let leased =
            Leased::create(self.daemon, &plan.profile, &self.disks, &format!("{program} under {name}"), plan.copies)?;
        for Unenforced { limit, cause, fix } in &leased.sandbox.unenforced {
            if let Some(place) = self.resolved.demanded_at(*limit) {
                bail!("{place} asks for {limit}, which this machine cannot give: {cause}\n  fix: {fix}");
            }
        }
        let setting = self.next_setting(&plan, conditions);
        let run = || companion(&leased).and_then(|_companion| attempt::run(&plan, &setting, &leased));
        let ran = if plan.profile.services.is_empty() {
            run()?
        } else {
            // A service can be under one attempt's conditions only.
            let mut services = lock(&self.services);
            services::refit(&mut services, self.daemon, &plan.profile, &self.disks)?;
            let (mut ran, delivered) = services::during(&mut services, &plan.profile, setting.seed, run)?;
            for service in delivered {
                ran.attempts[0].delays.extend(service.stalls);
                ran.attempts[0].notes.extend(service.refusal);
            }
            ran
        };
        self.marked.fetch_or(!ran.marked.is_empty(), SeqCst);
        self.unrunnable.fetch_or(!ran.started, SeqCst);
        ran.attempts.iter().try_for_each(|attempt| lock(self.recorder).add(attempt))?;
        Ok(ran)
    }

    fn next_setting(&self, plan: &Plan, conditions: String) -> Setting<'_> {
        let (number, seed, logs) = lock(self.recorder).reserve(plan.copies);
        Setting {
            config: self.config,
            observer: self.observer.clone(),
            number,
            seed,
            conditions,
            logs,
            clock: self.clock,
            expect_marks: self.marked.load(SeqCst),
        }
    }

    /// May be called again as more is learnt.
    pub fn conclude(&self, conclusion: Conclusion) {
        lock(self.recorder).conclude(conclusion);
    }
}
