use std::process::ExitCode;

use clap::Parser;
use harnessd::service::{self, Options};

fn main() -> ExitCode {
    // SAFETY: no file has been opened and no thread started.
    match unsafe { service::run(&Options::parse()) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("harnessd: {error:#}");
            ExitCode::from(125)
        }
    }
}
