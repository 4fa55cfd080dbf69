//! The command line.

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::commands::{doctor, hunt, manual, profiles, report, run, runner, status, stop, verify};

/// Reproduce, shrink and prove the fix of tests that fail only on a saturated machine
#[derive(Parser)]
#[command(
    name = "harnessctl",
    version,
    after_help = "\
From red CI to a proven fix:
  harnessctl run --until-fail -- pnpm test               reproduce it under load
  harnessctl hunt --save flake.toml -- pnpm test         find the smallest cause
  harnessctl run --profile flake.toml -- pnpm test       see it fail on demand
  harnessctl verify --profile flake.toml -- pnpm test    prove the fix"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command under a profile's contention
    Run(run::Args),
    /// Search for the delays that make tests fail, and shrink each to a profile
    Hunt(hunt::Args),
    /// Prove that a failure found by `hunt` is fixed and not only hidden
    Verify(verify::Args),
    /// Print, list, merge or export past runs
    Report(report::Args),
    /// List, show or learn profiles
    Profiles(profiles::Args),
    /// Wrap jobs on a self-hosted CI runner
    Runner(runner::Args),
    /// Try each capability of this machine, and print the fix for each that is missing
    Doctor(doctor::Args),
    /// Show the service's sandboxes and queue
    Status(status::Args),
    /// End one of your sandboxes
    Stop(stop::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages
    Manual(manual::Args),
}

pub fn main() -> Result<i32> {
    std::sync::LazyLock::force(&crate::attempt::CALLERS_CPUS);
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // A closed pipe leaves nobody to tell.
            let _ = error.print();
            return Ok(if error.use_stderr() { crate::HARNESS_ERROR } else { 0 });
        }
    };
    match cli.command {
        Command::Run(args) => run::run(args),
        Command::Hunt(args) => hunt::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Report(args) => report::run(args),
        Command::Profiles(args) => profiles::run(args),
        Command::Runner(args) => runner::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Status(args) => status::run(args),
        Command::Stop(args) => stop::run(args),
        Command::Completions { shell } => manual::completions(shell),
        Command::Manual(args) => manual::run(args),
    }
}
