//! The daemon that a client starts for itself when no service listens.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::SigSet;
use tokio::signal::unix::{SignalKind, signal};

use crate::registry::Registry;
use crate::server::{self, Server};

/// How long the client has to finish when both are told to end at once.
const GRACE: Duration = Duration::from_secs(7);

/// Serves the client on standard input, and returns an exit status.
pub fn private_main() -> i32 {
    // Away from the terminal's signals.
    let _ = nix::unistd::setsid();
    let _ = SigSet::empty().thread_set_mask();
    let _ = nix::sys::prctl::set_name(c"harnessd");
    crate::start_logging(tracing::Level::WARN);
    match server::runtime().map_err(Into::into).and_then(|runtime| runtime.block_on(run())) {
        Ok(()) => 0,
        Err(error) => {
            tracing::error!("{error:#}");
            125
        }
    }
}

async fn run() -> Result<()> {
    let stream = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    stream.peer_addr().context("a private daemon is started by harnessctl, with a socket as its input")?;
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    stream.set_nonblocking(true)?;
    let mut terminate = signal(SignalKind::terminate())?;

    let server = Server::new(None, Registry::of_user());
    std::env::set_current_dir("/")?;
    if let Err(error) = server.sweep().await {
        tracing::warn!("cannot sweep: {error:#}");
    }
    let shutdown = async {
        terminate.recv().await;
        server.lift_all();
        tokio::time::sleep(GRACE).await;
    };
    for job in server::serve(server.clone(), tokio::net::UnixStream::from_std(stream)?, shutdown).await {
        tokio::select! { () = server.wait_gone(job) => {}, _ = terminate.recv() => break }
    }
    Ok(())
}
