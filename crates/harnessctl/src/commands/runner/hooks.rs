//! `runner job-started` and `runner job-completed`. The job's owner is the CI worker that calls them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use harness_core::protocol::Leftovers;
use harness_host::process;
use harnessd::client::Daemon;

use super::monitor::History;
use super::queue::JobOptions;
use super::recording::Record;
use super::worker::{self, Log, Status};
use super::{log, saturation, watcher};

const MOST_NAMED: usize = 10;

#[derive(clap::Args)]
struct Owner {
    /// The ancestor that runs the job's steps [default: GitHub's Runner.Worker]
    #[arg(long, value_name = "PID")]
    owner: Option<i32>,
}

impl Owner {
    fn pid(&self) -> Result<i32> {
        self.owner
            .or_else(worker::find)
            .context("no Runner.Worker called this hook; name the job's process with --owner")
    }
}

#[derive(clap::Args)]
pub struct Started {
    #[command(flatten)]
    owner: Owner,
    #[command(flatten)]
    job: JobOptions,
    #[command(flatten)]
    record: Record,
    /// What to kill when the job ends
    #[arg(long, value_enum, value_name = "WHICH", default_value = "tracked", ignore_case = true)]
    kill_leftovers: KillLeftovers,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KillLeftovers {
    /// What the runner would: on GitHub, processes with the job's RUNNER_TRACKING_ID; elsewhere, none
    Tracked,
    /// Every process that the job started
    All,
}

impl KillLeftovers {
    fn rule(self) -> Leftovers {
        match (self, std::env::var("RUNNER_TRACKING_ID")) {
            (Self::All, _) => Leftovers::KillAll,
            (Self::Tracked, Ok(id)) if !id.is_empty() => Leftovers::KillMarked(format!("RUNNER_TRACKING_ID={id}")),
            (Self::Tracked, _) => Leftovers::Keep,
        }
    }
}

#[derive(clap::Args)]
pub struct Completed {
    #[command(flatten)]
    owner: Owner,
    /// The job's exit status [default: read from the log of GitHub's worker]
    #[arg(long, value_name = "N")]
    status: Option<i32>,
}

pub fn started(args: &Started) -> Result<i32> {
    let owner = args.owner.pid()?;
    let (daemon, job) =
        args.job.enqueue(Some(owner), &format!("the job of process {owner}"), args.kill_leftovers.rule())?;
    // The runner does not interrupt a hook for a cancellation, so the job would wait until its worker is killed.
    let mut worker = Log::of(owner);
    if log::on_github() && !worker.is_found() {
        log::line("the runner's log is not in `_diag`, so a cancellation or a failed step will go unnoticed");
    }
    if !args.job.wait(&daemon, &job, || worker.state().status == Status::Cancelled)? {
        log::line("the job was cancelled, and has left the queue");
        return daemon.release(job.id).map(|()| 0);
    }
    if job.cgroups.is_empty() {
        log::line("the job has no cgroup, so what it leaves behind will not be found; see `harnessctl doctor`");
    }
    match watcher::start(&watcher::Config { job: job.id, owner, record: args.record.clone() }) {
        Ok(recording_error) => recording_error.iter().for_each(|recording_error| log::warning(recording_error)),
        Err(error) => log::warning(&format!("the machine's load will not be watched: {error:#}")),
    }
    Ok(0)
}

pub fn completed(args: &Completed) -> Result<i32> {
    let owner = args.owner.pid()?;
    // First, so that the report does not depend on the daemon.
    let results = watcher::stop(owner);
    if let Some(results) = &results {
        results.recording_error.iter().for_each(|recording_error| log::warning(recording_error));
        report(&results.history, owner, args.status);
    }
    let daemon = Daemon::connect_in_place()?;
    let Some(job) = daemon.list()?.into_iter().find(|it| it.job && it.owner.is_some_and(|it| it.pid == owner)) else {
        log::line("this job holds no slot and no cgroup");
        return Ok(0);
    };
    if results.is_none() && job.ahead == 0 {
        log::line("the machine's load is unknown, because the process that watched it is gone");
    }
    let left = daemon.processes(job.id)?;
    let [killed, kept] = [left.killed, left.kept].map(|mut pids| {
        pids.retain(|pid| results.as_ref().is_none_or(|watcher| watcher.pid != *pid));
        names(&pids)
    });
    daemon.release(job.id)?;
    if !killed.is_empty() {
        log::line(&format!("killed what the job left behind: {killed}"));
    }
    if !kept.is_empty() {
        log::line(&format!("left running, as the runner would: {kept}"));
    }
    Ok(0)
}

fn report(history: &History, owner: i32, exit_status: Option<i32>) {
    let mut worker = Log::of(owner);
    let state = worker.state();
    let status = exit_status.map_or(state.status, |status| if status == 0 { Status::Passing } else { Status::Failed });
    let (span, subject) = match state.failed_step.clone() {
        Some(span) => (span, "the failed step"),
        None => (0.0..=f64::MAX, if status == Status::Failed { "the failed job" } else { "the job" }),
    };
    let assessment = saturation::assess(history, span, subject);
    // A timeout shows as a cancellation, so a cancelled job is told of saturation too.
    if status == Status::Failed || (status != Status::Passing && assessment.saturated) {
        log::assessment(&assessment);
    }
}

/// Programs only, since arguments may hold secrets.
fn names(pids: &[i32]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for process in pids.iter().filter_map(|pid| process::stat(*pid)) {
        *counts.entry(process.comm).or_default() += 1;
    }
    let named = counts.iter().take(MOST_NAMED).map(|(name, count)| format!("{count} {name}"));
    named.chain((counts.len() > MOST_NAMED).then(|| "and more".into())).collect::<Vec<_>>().join(", ")
}
