use std::collections::BTreeSet;

use anyhow::Result;
use harness_core::profile::DEFAULT_PROFILE;
use harness_core::record::{Attempt, Conclusion, RunKind};

use super::runner::recording::Record;
use crate::conduct::conduct;
use crate::options::Options;
use crate::status::exit_status;
use harness_engine::Console;
use harness_engine::{Config, Plan};

/// Enough to tell a test that always fails from one that does not.
const IDLE_ATTEMPTS: u32 = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The conditions: a profile's name or path
    #[arg(long, short, default_value = DEFAULT_PROFILE, value_name = "PROFILE")]
    profile: String,
    /// Make this many attempts
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Repeat until an attempt fails
    #[arg(long)]
    until_fail: bool,
    /// After a failure, make this many attempts without contention to compare with [default: up to 5 with --repeat]
    #[arg(long, value_name = "N")]
    idle: Option<u32>,
    /// Run this many copies at once, as concurrent pull requests do; each has HARNESS_COPY and its own TMPDIR
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=64))]
    copies: u32,
    /// Keep the first failed test from its teardown until you press Enter, and print the processes and ports
    #[arg(long, conflicts_with_all = ["copies", "budget"])]
    pause: bool,
    #[command(flatten)]
    record: Record,
    #[command(flatten)]
    options: Options,
}

fn shows_failure(attempt: &Attempt) -> bool {
    attempt.outcome.failed() || (attempt.outcome.counts() && attempt.tests.iter().any(|test| test.status.is_failure()))
}

pub fn run(mut args: Args) -> Result<i32> {
    let resolved = args.options.resolve_for_replay(&args.profile)?;
    let recording = args.record.open()?;
    let open_ended = args.until_fail || args.options.budget.is_some();
    let attempts = args.repeat.or((!open_ended).then_some(1));
    let single = attempts == Some(1);
    let profile = resolved.profile.clone();

    conduct(
        harness_engine::connect()?,
        RunKind::Run,
        &resolved,
        (&args.options, Config { pause: args.pause, ..args.options.config() }),
        |session, progress| {
            if !single {
                progress.begin(attempts.map(|attempts| attempts * args.copies), args.options.budget);
            }
            let console = if single && !args.pause { Console::Attached } else { Console::Shown };
            let (mut outcomes, mut failed, mut delivered) = (Vec::new(), false, BTreeSet::new());
            for _ in 0..attempts.unwrap_or(u32::MAX) {
                if session.is_over() || (failed && args.until_fail) {
                    break;
                }
                let patience = crate::flake::hang_patience(&profile);
                let ran = recording
                    .attempt(session, Plan { console, copies: args.copies, patience, ..Plan::new(profile.clone()) })?;
                delivered.extend(ran.traced.holds.into_keys());
                failed |= ran.attempts.iter().any(shows_failure);
                outcomes.extend(ran.attempts.iter().map(|attempt| attempt.outcome));
            }

            // After `--until-fail` the user wants the failure's files and database as they are.
            let comparable = !single && !args.until_fail && (profile.contends() || args.copies > 1);
            let idle = args.idle.unwrap_or(if comparable { IDLE_ATTEMPTS.min(outcomes.len() as u32) } else { 0 });
            if failed {
                progress.extend(idle);
                for _ in (0..idle).take_while(|_| !session.is_over()) {
                    session.attempt(Plan { idle: true, ..Plan::new(profile.without_contention()) })?;
                }
            }
            match exit_status(&outcomes, harness_engine::signals::interrupted()) {
                0 if delivered.len() < profile.holds.len() => {
                    let headline =
                        "inconclusive: the command passed, but a hold in the profile was never delivered".to_owned();
                    session.conclude(Conclusion { headline, ..Conclusion::default() });
                    Ok(crate::status::INCONCLUSIVE)
                }
                status => Ok(status),
            }
        },
    )
}
