//! A run's record: in memory, and on disk while that works. Secrets are masked on the way in, so no report
//! or export can hold one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use harness_core::profile::Resolved;
use harness_core::record::{Attempt, Conclusion, Machine, RunHeader, RunKind};
use harness_core::secrets::Secrets;
use harness_host::machine;
use harness_report::Summary;
use harness_report::store::{RunWriter, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::{Config, Event, Observer};

pub struct Recorder {
    pub summary: Summary,
    writer: Option<RunWriter>,
    observer: Arc<dyn Observer>,
    warned: bool,
    attempts: u32,
    seeds: u64,
}

impl Recorder {
    pub fn open(header: RunHeader, observer: Arc<dyn Observer>) -> Result<Self> {
        let header = masked(&header)?;
        let writer = Store::open_default().and_then(|store| store.create(&header));
        let mut summary = Summary::new(header);
        match &writer {
            Ok(writer) => summary.stored_by(writer),
            Err(error) => observer.notify(Event::Notice(&format!("this run will leave no record or logs: {error}"))),
        }
        Ok(Self { summary, writer: writer.ok(), observer, warned: false, attempts: 0, seeds: 0 })
    }

    /// The first number, the seed and each log of the next attempt's copies.
    pub fn reserve(&mut self, copies: u32) -> (u32, u64, Vec<Option<PathBuf>>) {
        let (number, seed) = (self.attempts + 1, self.summary.header().seed.wrapping_add(self.seeds));
        self.attempts += copies;
        self.seeds += 1;
        let writer = self.writer.as_ref().filter(|_| !self.is_job());
        (number, seed, (number..number + copies).map(|number| Some(writer?.log_path(number))).collect())
    }

    pub fn add(&mut self, attempt: &Attempt) -> Result<()> {
        let attempt = &masked(attempt)?;
        self.summary.add(attempt);
        let discreet = self.is_job().then(|| without_output(attempt));
        self.store(|writer| writer.append(discreet.as_ref().unwrap_or(attempt)));
        self.observer.notify(Event::AttemptEnded(attempt));
        Ok(())
    }

    pub fn conclude(&mut self, conclusion: Conclusion) {
        let conclusion = masked(&conclusion)
            .unwrap_or_else(|error| Conclusion { headline: format!("{error:#}"), ..Conclusion::default() });
        self.store(|writer| writer.conclude(&conclusion));
        self.summary.conclude(conclusion);
    }

    fn is_job(&self) -> bool {
        self.summary.header().kind == RunKind::Job
    }

    /// A run goes on without its record, and says so once.
    fn store(&mut self, write: impl FnOnce(&mut RunWriter) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.writer.as_mut().map(write)
            && !std::mem::replace(&mut self.warned, true)
        {
            self.observer.notify(Event::Notice(&format!("the run's record may be incomplete: {error}")));
        }
    }
}

fn masked<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    Secrets::current().mask_all(value).context("cannot record the result")
}

/// A job can fetch secrets that we never see, and later jobs can read our store. So a job's record has no log, no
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

pub fn header(kind: RunKind, resolved: &Resolved, config: &Config, seed: u64) -> RunHeader {
    let words = config.command.iter().take(if kind == RunKind::Job { 1 } else { usize::MAX });
    RunHeader {
        kind,
        command: words.map(|word| word.to_string_lossy().into_owned()).collect(),
        directory: std::env::current_dir().unwrap_or_default().display().to_string(),
        profile_name: resolved.name.clone(),
        profile: resolved.profile.clone(),
        seed,
        started_unix_ms: harness_host::clock::unix().as_millis() as u64,
        machine: Machine {
            cores: machine::cores(),
            memory_bytes: machine::memory_bytes().unwrap_or(0),
            kernel: machine::kernel().unwrap_or_default(),
        },
        shard: config.shard,
    }
}
