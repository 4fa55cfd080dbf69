//! The daemon that a client starts for itself when no service listens.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::SigSet;
use tokio::signal::unix::{SignalKind, signal};

use crate::ledger::Ledger;
use crate::server::{self, Server};

/// How long the client has to finish when both are told to end at once.
const GRACE: Duration = Duration::from_secs(7);

/// Serves the client on standard input, and returns an exit status. Call it before opening any file.
pub fn private_main() -> i32 {
    crate::process::close_inherited();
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

/// The same in every session and service of a user, which `XDG_RUNTIME_DIR` and `TMPDIR` are not.
pub(crate) fn state_directory() -> PathBuf {
    let chosen = std::env::var_os("HARNESS_STATE_DIR").and_then(|path| std::path::absolute(path).ok());
    chosen.unwrap_or_else(|| format!("/tmp/harness-{}", nix::unistd::geteuid()).into())
}

async fn run() -> Result<()> {
    let stream = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    stream.peer_addr().context("a private daemon is started by harnessctl, with a socket as its input")?;
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    stream.set_nonblocking(true)?;
    let mut terminate = signal(SignalKind::terminate())?;

    let server = Server::new(None, Ledger::open(&state_directory()));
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
