//! The system service: one daemon, as root, for every user who may open its socket.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use harness_core::protocol::Response;
use nix::fcntl::{Flock, FlockArg};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use crate::config::Config;
use crate::registry::Registry;
use crate::server::{self, Server};

/// The harness service: cgroup sandboxes and job slots for the users of this machine.
#[derive(Debug, clap::Parser)]
#[command(name = "harnessd", version)]
pub struct Options {
    /// The configuration [default: /etc/harness/harnessd.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to listen, unless systemd passes a socket
    #[arg(long, value_name = "PATH", default_value = crate::SOCKET)]
    socket: PathBuf,
    /// Where sandboxes and queued jobs are on record
    #[arg(long, value_name = "DIR", default_value = "/run/harness/state")]
    state: PathBuf,
    /// Clean up after a daemon that died, leave jobs running, and exit
    #[arg(long)]
    sweep: bool,
    /// Wait for standard input to close, as the first process of a new scope
    #[arg(long, hide = true)]
    anchor: bool,
}

/// Runs the service until it is told to stop.
///
/// # Safety
/// Call it first in `main`: it takes the descriptor that systemd passes, and changes the environment.
pub unsafe fn run(options: &Options) -> Result<()> {
    if options.anchor {
        return Ok(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).map(drop)?);
    }
    // SAFETY: the caller says that nothing has run yet.
    let activated = unsafe { crate::process::activated_socket() }?.map(UnixListener::from);
    crate::start_logging(tracing::Level::INFO);
    // A mistake in the configuration must not prevent a clean-up.
    let config = if options.sweep {
        Config::default()
    } else {
        Config::load(options.config.as_deref())
            .inspect_err(|error| refuse_waiting_clients(activated.as_ref(), error))?
    };
    let registry = Registry::open(&options.state)?;
    // A second service would take the first one's attempts for leftovers.
    let _only_service = Flock::lock(fs::File::open(&options.state)?, FlockArg::LockExclusiveNonblock)
        .map_err(|_| anyhow!("another harnessd is using {}; stop it first", options.state.display()))?;

    server::runtime()?.block_on(async {
        let server = Server::new(Some(config), registry.into_exclusive());
        server.sweep().await?;
        if options.sweep {
            return Ok(());
        }
        let listener = activated.map_or_else(|| bind(&options.socket), Ok)?;
        listener.set_nonblocking(true)?;
        listen(&server, tokio::net::UnixListener::from_std(listener)?).await
    })
}

/// Tells the clients that started us why we cannot. Left waiting, they would start us again and again.
fn refuse_waiting_clients(listener: Option<&UnixListener>, error: &anyhow::Error) {
    let refusal = serde_json::json!(Response::Refused { reason: format!("{error:#}") });
    let Some(listener) = listener.filter(|listener| listener.set_nonblocking(true).is_ok()) else { return };
    for mut client in listener.incoming().map_while(Result::ok) {
        let _ = writeln!(client, "{refusal}");
    }
}

fn bind(path: &Path) -> Result<UnixListener> {
    if fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
        ensure!(UnixStream::connect(path).is_err(), "something is listening on {} already", path.display());
        fs::remove_file(path)?;
    }
    // No one else may connect in the instant before the permissions are set.
    let mask = nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o177));
    let listener = UnixListener::bind(path);
    nix::sys::stat::umask(mask);
    let listener = listener.with_context(|| format!("cannot listen on {}", path.display()))?;
    if let Ok(Some(group)) = nix::unistd::Group::from_name("harness")
        && std::os::unix::fs::chown(path, None, Some(group.gid.as_raw())).is_ok()
    {
        fs::set_permissions(path, fs::Permissions::from_mode(0o660))?;
    }
    Ok(listener)
}

async fn listen(server: &std::sync::Arc<Server>, listener: tokio::net::UnixListener) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (stop, stopping) = tokio::sync::watch::channel(());
    let mut sessions = JoinSet::new();
    tokio::spawn(feed_watchdog());
    sd_notify::notify(false, &[NotifyState::Ready])?;
    tracing::info!("listening");
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let mut stopping = stopping.clone();
                    sessions.spawn(server::serve(server.clone(), stream, async move { drop(stopping.changed().await) }));
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    tracing::warn!("cannot accept a client: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            Some(_) = sessions.join_next() => {}
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        }
    }
    sd_notify::notify(false, &[NotifyState::Stopping])?;
    drop(stop);
    while sessions.join_next().await.is_some() {}
    // No stall of a job may outlast the daemon that would end it.
    server.sweep().await
}

/// Runs on the thread that serves clients, so systemd notices if that hangs.
async fn feed_watchdog() {
    let mut usec = 0;
    while sd_notify::watchdog_enabled(false, &mut usec) {
        let _ = sd_notify::notify(false, &[NotifyState::Watchdog]);
        tokio::time::sleep(Duration::from_micros(usec / 2)).await;
    }
}
