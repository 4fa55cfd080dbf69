//! `harnessctl`: reproduces, shrinks and proves the fix of tests that fail only on a saturated machine.

mod attempt;
mod cli;
mod commands;
mod evidence;
mod flake;
mod keeper;
mod load;
mod messages;
mod old_code;
mod procs;
mod progress;
mod saved;
mod services;
mod session;
mod signals;
mod stalls;
mod streams;
mod trials;

/// The exit status for an error of the harness itself, bad usage included.
const HARNESS_ERROR: i32 = 125;
/// The exit status where there is evidence neither of a pass nor of a failure.
const INCONCLUSIVE: i32 = 3;

fn main() {
    // Helper processes start several times an attempt, so they skip the building of the command line.
    let mut words = std::env::args_os().skip(1);
    let status = match words.next().as_ref().and_then(|word| word.to_str()) {
        Some("__daemon") => Ok(harnessd::private_main()),
        Some(keeper::ENTRY) => keeper::main(words.next()),
        Some(load::ENTRY) => load::main(),
        _ => cli::main(),
    };
    std::process::exit(status.unwrap_or_else(|error| {
        progress::say(&format!("harness: error: {error:#}"));
        HARNESS_ERROR
    }));
}
