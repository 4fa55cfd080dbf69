//! `runner`: jobs on a CI machine, wrapped by `exec` or bracketed by the hooks.

mod exec;
mod hooks;
mod log;
mod monitor;
mod queue;
pub mod recording;
mod saturation;
mod watcher;
mod worker;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run a job in a cgroup of its own, when a slot is free, and kill what it leaves behind
    Exec(Box<exec::Args>),
    /// Make a job of the calling CI worker, and wait for a slot; the hook scripts call this
    JobStarted(hooks::Started),
    /// Report on that job, kill what it left behind and free its slot; the hook scripts call this
    JobCompleted(hooks::Completed),
    #[command(name = watcher::ENTRY, hide = true)]
    Watch,
    #[command(name = recording::ENTRY, hide = true)]
    Record,
}

pub fn run(args: Args) -> Result<i32> {
    match args.action {
        Action::Exec(args) => exec::run(*args),
        Action::JobStarted(args) => hooks::started(&args),
        Action::JobCompleted(args) => hooks::completed(&args),
        Action::Watch => watcher::main(),
        Action::Record => recording::main(),
    }
}
