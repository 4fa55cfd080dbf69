//! `harnessctl`: reproduces, explains and proves the fix of tests that fail only on a saturated machine.
//! This crate has the arguments and the presentation; `harness-engine` makes the attempts.

mod cli;
mod commands;
mod conduct;
mod flake;
mod old_code;
mod options;
mod progress;
mod saved;
mod status;
mod trials;

fn main() {
    // Helper processes start several times an attempt, so they skip the building of the command line.
    let status = harness_engine::helper_main().unwrap_or_else(cli::main);
    std::process::exit(status.unwrap_or_else(|error| {
        progress::say(&format!("harness: error: {error:#}"));
        status::HARNESS_ERROR
    }));
}
