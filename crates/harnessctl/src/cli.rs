//! The command line.

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::commands::{check, doctor, hunt, manual, profiles, report, run, runner, status, stop, verify};

/// Reproduce, shrink and prove the fix of tests that fail only on a saturated machine
#[derive(Parser)]
#[command(
    name = "harnessctl",
    version,
    after_help = "\
From red CI to a proven fix:
  harnessctl hunt --from ci.log --save flake.toml -- pnpm test    that failure, and its source lines
  harnessctl run --profile flake.toml                             see it fail on demand
  harnessctl verify --profile flake.toml                          fixed, or only hidden?
  harnessctl check flake.toml                                     it stays fixed
  harnessctl hunt --changed origin/main -- pnpm test              no new one gets merged"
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
    /// Replay every saved flake, to see that each stays fixed
    Check(check::Args),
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
    std::sync::LazyLock::force(&harness_engine::CALLERS_CPUS);
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // A closed pipe leaves nobody to tell.
            let _ = error.print();
            return Ok(if error.use_stderr() { crate::status::HARNESS_ERROR } else { 0 });
        }
    };
    match cli.command {
        Command::Run(args) => run::run(args),
        Command::Hunt(args) => hunt::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Check(args) => check::run(args),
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
