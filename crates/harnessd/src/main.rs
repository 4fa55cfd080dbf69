use std::process::ExitCode;

use clap::Parser;
use harnessd::service::{self, Options};

fn main() -> ExitCode {
    match service::run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("harnessd: {error:#}");
            ExitCode::from(125)
        }
    }
}
