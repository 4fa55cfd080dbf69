//! A run from start to report: the one attempt loop under `run`, `hunt`, `verify` and `runner exec`.

mod ledger;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use harness_core::lock;
use harness_core::profile::Resolved;
use harness_core::record::{Conclusion, RunKind, Unenforced};
use harness_core::secrets::Secrets;
use harness_report::export::{self, Destination};
use harness_report::terminal;
use harnessd::client::Daemon;

use crate::attempt::{self, Disks, Leased, Plan, Ran, Setting};
use crate::commands::options::Options;
use crate::procs;
use crate::progress::{self, Progress};
use crate::services::{self, Running};
use crate::signals::{self, Stopwatch};
use ledger::Ledger;

pub struct Session<'a> {
    pub resolved: &'a Resolved,
    pub progress: Progress,
    pub seed: u64,
    pub options: &'a Options,
    daemon: &'a Daemon,
    disks: Disks,
    clock: Stopwatch,
    ledger: &'a Mutex<Ledger>,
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
    /// Sets a run up, lets `work` make the attempts, and reports on them even if it fails.
    pub fn conduct(
        daemon: Daemon,
        kind: RunKind,
        resolved: Resolved,
        options: &Options,
        shard: Option<(u32, u32)>,
        work: impl FnOnce(&Session) -> Result<i32>,
    ) -> Result<i32> {
        ensure!(!options.command.is_empty(), "give the command to run after --");
        let clock = Stopwatch::start();
        // Should a keeper be killed, its processes come to us.
        nix::sys::prctl::set_child_subreaper(true)?;
        let open = |path: &Option<PathBuf>| path.as_deref().map(Destination::open).transpose();
        let (json, markdown) = (open(&options.json)?, open(&options.markdown)?);
        Secrets::declare(&resolved.profile.env, &options.command);
        let (seed, progress) = (options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)), Progress::default());
        let ledger = Mutex::new(Ledger::open(ledger::header(kind, &resolved, options, seed, shard), progress.clone())?);

        let (disks, profile) = (Disks::find(), &resolved.profile);
        let services: Result<Vec<_>> =
            profile.services.iter().map(|service| Running::start(&daemon, service, profile, &disks)).collect();
        let status = services.and_then(|services| {
            work(&Session {
                resolved: &resolved,
                progress: progress.clone(),
                seed,
                options,
                daemon: &daemon,
                disks,
                clock,
                ledger: &ledger,
                services: Mutex::new(services),
                marked: AtomicBool::new(false),
                unrunnable: AtomicBool::new(false),
            })
        });
        progress.finish();
        drop(daemon);
        if status.is_err() {
            procs::kill_tree(std::process::id() as i32);
        }

        let ledger = lock(&ledger);
        if !options.quiet && (ledger.summary.attempts().next().is_some() || status.is_ok()) {
            progress::say(&terminal::render(&ledger.summary, progress::colour()));
            let json = json.map(|to| to.write(|sink| export::json(&ledger.summary, sink)));
            let markdown = markdown.map(|to| to.write(|sink| export::markdown(&ledger.summary, sink)));
            json.transpose().and(markdown.transpose())?;
        }
        status
    }

    pub fn daemon(&self) -> &Daemon {
        self.daemon
    }

    /// The budget is spent, a signal has come, or the command cannot be executed.
    pub fn is_over(&self) -> bool {
        signals::interrupted().is_some() || self.unrunnable.load(SeqCst) || self.time_left() == Some(Duration::ZERO)
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.options.budget.map(|budget| budget.0.saturating_sub(self.clock.elapsed()))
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
        let program = self.options.command[0].to_string_lossy();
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
        ran.attempts.iter().try_for_each(|attempt| lock(self.ledger).add(attempt))?;
        Ok(ran)
    }

    fn next_setting(&self, plan: &Plan, conditions: String) -> Setting<'_> {
        let (number, seed, logs) = lock(self.ledger).reserve(plan.copies);
        Setting {
            options: self.options,
            progress: &self.progress,
            number,
            seed,
            conditions,
            logs,
            clock: self.clock,
            budget: self.options.budget.map(|budget| budget.0),
            expect_marks: self.marked.load(SeqCst),
        }
    }

    /// May be called again as more is learnt.
    pub fn conclude(&self, conclusion: Conclusion) {
        lock(self.ledger).conclude(conclusion);
    }
}
