//! Help in other forms: manual pages and shell completions.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::progress::print;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write the pages in
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<i32> {
    let written =
        std::fs::create_dir_all(&args.folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &args.folder));
    written.with_context(|| format!("cannot write in {}", args.folder.display()))?;
    Ok(0)
}

pub fn completions(shell: Shell) -> Result<i32> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "harnessctl", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(0)
}
