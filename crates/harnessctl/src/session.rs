//! A run from start to report: the one attempt loop under `run`, `hunt`, `verify` and `runner exec`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use harness_core::profile::Resolved;
use harness_core::record::{Attempt, Conclusion, Machine, RunHeader, RunKind, Unenforced};
use harness_report::store::{RunWriter, Store};
use harness_report::{Summary, export, terminal};
use harnessd::client::Daemon;

use crate::attempt::{self, Disks, Leased, Plan, Ran, Setting};
use crate::commands::options::Options;
use crate::procs;
use crate::progress::{self, Progress};
use crate::services::{self, Running};
use crate::signals::{self, Stopwatch, lock};

/// The attempts so far: in memory, and on disk while that works.
struct Ledger {
    summary: Summary,
    writer: Option<RunWriter>,
    warned: bool,
    attempts: u32,
    seeds: u64,
}

impl Ledger {
    /// A run goes on without its record, and says so once.
    fn store(&mut self, progress: &Progress, write: impl FnOnce(&mut RunWriter) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.writer.as_mut().map(write)
            && !std::mem::replace(&mut self.warned, true)
        {
            progress.news(&format!("the run's record may be incomplete: {error}"));
        }
    }
}

pub struct Session<'a> {
    pub resolved: &'a Resolved,
    pub progress: Progress,
    pub seed: u64,
    kind: RunKind,
    options: &'a Options,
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
        let clock = Stopwatch::start();
        // Should a keeper be killed, its processes come to us.
        nix::sys::prctl::set_child_subreaper(true)?;
        // Opened now so that a bad path costs no run, but emptied only when there is something to write.
        let open = |path: &std::path::PathBuf| {
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .with_context(|| format!("cannot write {}", path.display()))
        };
        let json = options.json.as_ref().map(open).transpose()?;
        let (seed, progress) = (options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)), Progress::default());
        let ledger = Mutex::new(open_ledger(header(kind, &resolved, options, seed, shard), &progress));

        let (disks, profile) = (Disks::find(), &resolved.profile);
        let services: Result<Vec<_>> =
            profile.services.iter().map(|service| Running::start(&daemon, service, profile, &disks)).collect();
        let status = services.and_then(|services| {
            work(&Session {
                resolved: &resolved,
                progress: progress.clone(),
                seed,
                kind,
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
        if ledger.summary.attempts().next().is_some() || status.is_ok() {
            progress::say(&terminal::render(&ledger.summary, progress::colour()));
            json.map(|file| write_json(&ledger.summary, file)).transpose().context("cannot write the JSON report")?;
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
        let mut ran = if plan.profile.services.is_empty() {
            run()?
        } else {
            // A service can be under one attempt's conditions only.
            let mut services = lock(&self.services);
            services::refit(&mut services, self.daemon, &plan.profile, &self.disks)?;
            let (mut ran, stalls) = services::during(&mut services, &plan.profile, setting.seed, run)?;
            ran.attempts[0].delays.extend(stalls);
            ran
        };
        self.marked.fetch_or(ran.marked, SeqCst);
        self.unrunnable.fetch_or(!ran.started, SeqCst);
        ran.attempts.iter_mut().for_each(|attempt| self.record(attempt));
        Ok(ran)
    }

    fn next_setting(&self, plan: &Plan, conditions: String) -> Setting<'_> {
        let mut ledger = lock(self.ledger);
        let (number, seed) = (ledger.attempts + 1, self.seed.wrapping_add(ledger.seeds));
        ledger.attempts += plan.copies;
        ledger.seeds += 1;
        let writer = ledger.writer.as_ref().filter(|_| self.kind != RunKind::Job);
        Setting {
            options: self.options,
            progress: &self.progress,
            number,
            seed,
            conditions,
            logs: (number..number + plan.copies).map(|number| Some(writer?.log_path(number))).collect(),
            clock: self.clock,
            budget: self.options.budget.map(|budget| budget.0),
            expect_marks: self.marked.load(SeqCst),
        }
    }

    fn record(&self, attempt: &Attempt) {
        let mut ledger = lock(self.ledger);
        ledger.summary.add(attempt);
        let discreet = (self.kind == RunKind::Job).then(|| without_output(attempt));
        ledger.store(&self.progress, |writer| writer.append(discreet.as_ref().unwrap_or(attempt)));
        self.progress.ended(attempt);
    }

    /// May be called again as more is learnt.
    pub fn conclude(&self, conclusion: Conclusion) {
        let mut ledger = lock(self.ledger);
        ledger.store(&self.progress, |writer| writer.conclude(&conclusion));
        ledger.summary.conclude(conclusion);
    }
}

/// CI masks the secrets in its own log only, and later jobs can read our store. So a job's record has no log, no
/// quote from one, and no arguments.
fn without_output(attempt: &Attempt) -> Attempt {
    let mut attempt = attempt.clone();
    attempt.tests.iter_mut().for_each(|test| test.message = None);
    attempt.evidence.on_failure = None;
    for process in attempt.evidence.leftovers.iter_mut().chain(&mut attempt.evidence.hung) {
        process.command.truncate(process.command.find(' ').unwrap_or(usize::MAX));
    }
    attempt
}

fn header(kind: RunKind, resolved: &Resolved, options: &Options, seed: u64, shard: Option<(u32, u32)>) -> RunHeader {
    let memory = sysinfo::RefreshKind::nothing().with_memory(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let words = options.command.iter().take(if kind == RunKind::Job { 1 } else { usize::MAX });
    RunHeader {
        kind,
        command: words.map(|word| word.to_string_lossy().into_owned()).collect(),
        directory: std::env::current_dir().unwrap_or_default().display().to_string(),
        profile_name: resolved.name.clone(),
        profile: resolved.profile.clone(),
        seed,
        started_unix_ms: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
        machine: Machine {
            cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
            memory_bytes: sysinfo::System::new_with_specifics(memory).total_memory(),
            kernel: sysinfo::System::kernel_version().unwrap_or_default(),
        },
        shard,
    }
}

fn open_ledger(header: RunHeader, progress: &Progress) -> Ledger {
    let writer = Store::open_default().and_then(|store| store.create(&header));
    let mut summary = Summary::new(header);
    match &writer {
        Ok(writer) => summary.stored_by(writer),
        Err(error) => progress.news(&format!("this run will leave no record or logs: {error}")),
    }
    Ledger { summary, writer: writer.ok(), warned: false, attempts: 0, seeds: 0 }
}

fn write_json(summary: &Summary, file: File) -> std::io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    let mut file = BufWriter::new(file);
    export::json(summary, &mut file)?;
    file.flush()
}
