//! `runner exec`: a wait for a slot, and then one attempt.

use std::path::Path;

use anyhow::Result;
use harness_core::protocol::Leftovers;
use harness_core::record::RunKind;

use super::queue::JobOptions;
use super::recording::Record;
use super::{log, monitor, saturation};
use crate::conduct::conduct;
use crate::options::Options;
use crate::status::exit_status;
use harness_engine::Console;
use harness_engine::Plan;
use harness_engine::signals::{self, Notice};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobOptions,
    /// Conditions to add: a profile's name or path
    #[arg(long, short, default_value = "idle", value_name = "PROFILE")]
    profile: String,
    #[command(flatten)]
    record: Record,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<i32> {
    anyhow::ensure!(!args.options.command.is_empty(), "give the job's command after --");
    // Bad options are refused before the wait for a slot.
    let resolved = args.options.resolve(&args.profile)?;
    let recording = args.record.open()?;
    signals::install()?;
    // Our exit gives up the place in the queue, so we need not wait for a daemon that may be away.
    let queued = signals::subscribe(|notice| {
        if let Notice::End { signal, .. } = notice {
            log::line(&format!("got {signal} while waiting for a slot, so the job did not start"));
            std::process::exit(128 + signal as i32);
        }
    });
    let program = Path::new(&args.options.command[0]).file_name().unwrap_or_default().display();
    let owner = std::process::id() as i32;
    let (daemon, job) = args.job.enqueue(None, &format!("{program} (pid {owner})"), Leftovers::KillAll)?;
    args.job.wait(&daemon, &job, || false)?;
    drop(queued);

    // Hooks in the test runners would change what a plain job does, such as what `go test` caches.
    let collect = resolved.profile.contends();
    let plan = Plan { console: Console::Attached, collect, ..Plan::new(resolved.profile.clone()) };
    let mut assessment = None;
    let status = conduct(daemon, RunKind::Job, &resolved, (&args.options, args.options.config()), |session, _| {
        let (ran, history) = monitor::during(session.daemon(), job.id, owner, || recording.attempt(session, plan));
        let ran = ran?;
        let outcome = ran.attempts[0].outcome;
        if outcome.failed() && ran.started {
            assessment = Some(saturation::assess(&history, 0.0..=f64::MAX, "the failed job"));
        }
        Ok(exit_status(&[outcome], signals::interrupted()))
    });
    assessment.iter().for_each(log::assessment);
    status
}
