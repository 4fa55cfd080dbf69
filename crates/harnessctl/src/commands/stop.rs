use harness_core::protocol::SandboxId;
use harnessd::client::Daemon;

#[derive(clap::Args)]
pub struct Args {
    /// The sandbox or job, as `harnessctl status` numbers it
    id: SandboxId,
}

pub fn run(args: Args) -> anyhow::Result<i32> {
    Daemon::connect_in_place()?.stop(args.id)?;
    crate::progress::say(&format!("harness: stopped {}", args.id));
    Ok(0)
}
