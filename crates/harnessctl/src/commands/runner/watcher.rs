//! The process that watches a hooked job from one hook to the other.
//!
//! It keeps the history in memory and hands it over on an abstract socket, so a job that is killed leaves no file.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use harness_core::protocol::SandboxId;
use harnessd::client::Daemon;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{getsockopt, sockopt};
use procfs::process::Process;
use serde::{Deserialize, Serialize};

use super::monitor::{self, History};
use super::recording::Record;
use harness_engine::messages::{receive, send};
use harness_engine::procs;

pub const ENTRY: &str = "__watch";
const POLL_INTERVAL_MS: u16 = 500;
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct Config {
    pub job: SandboxId,
    pub owner: i32,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    /// The watcher's own pid, so that it is not listed as a leftover while it exits.
    pub pid: i32,
    pub history: History,
    pub recording_error: Option<String>,
}

/// The start time tells a new worker from an old one with the same pid.
fn address(owner: &Process) -> Result<SocketAddr> {
    Ok(SocketAddr::from_abstract_name(format!("harness-job-{}-{}", owner.pid, owner.stat()?.starttime))?)
}

/// Whether the other end is this user's. An abstract socket has no permissions to see to that.
fn is_ours(stream: &UnixStream) -> bool {
    getsockopt(stream, sockopt::PeerCredentials).is_ok_and(|peer| peer.uid() == nix::unistd::geteuid().as_raw())
}

/// Returns once it watches, with what kept it from recording, if anything did.
pub fn start(config: &Config) -> Result<Option<String>> {
    let mut command = procs::helper("runner");
    // The runner waits for the hook's streams to close, and in the end kills whatever carries this variable.
    command.arg(ENTRY).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut process = command.env_remove("RUNNER_TRACKING_ID").process_group(0).spawn()?;
    send(process.stdin.take().expect("it is piped"), config)?;
    let answer: Option<Result<_, String>> = receive(&mut BufReader::new(process.stdout.take().expect("it is piped")));
    answer.context("the watcher died")?.map_err(|cause| anyhow!(cause))
}

/// Ends the watcher of this owner's job. `None` if there is none.
pub fn stop(owner: i32) -> Option<Results> {
    let stream = UnixStream::connect_addr(&address(&Process::new(owner).ok()?).ok()?).ok().filter(is_ours)?;
    stream.set_read_timeout(Some(TIMEOUT)).ok()?;
    receive(&mut BufReader::new(stream))
}

pub fn main() -> Result<i32> {
    let config = receive(&mut io::stdin().lock()).context("this is for harnessctl's own use")?;
    if let Err(error) = watch(&config) {
        send(io::stdout(), &Err::<(), _>(format!("{error:#}")))?;
    }
    Ok(0)
}

fn watch(config: &Config) -> Result<()> {
    let owner = Process::new(config.owner)?;
    let listener = UnixListener::bind_addr(&address(&owner)?).context("another watcher has this job")?;
    let daemon = Daemon::connect_in_place()?;
    let recorder = config.record.open().and_then(|recording| recording.start(config.owner, None));
    let describe = |error: &anyhow::Error| format!("{error:#}");
    let (caller, history) = monitor::during(&daemon, config.job, config.owner, || {
        send(io::stdout(), &Ok::<_, ()>(recorder.as_ref().err().map(describe)))?;
        await_caller(&listener, &owner)
    });
    let recording_error =
        recorder.ok().flatten().and_then(|mut recorder| recorder.finish().err()).as_ref().map(describe);
    // Ends our private daemon now, or the second hook would list it among the job's leftovers.
    drop(daemon);
    let results = Results { pid: std::process::id() as i32, history, recording_error };
    Ok(caller?.map_or(Ok(()), |caller| send(caller, &results))?)
}

/// `None` if the owner ends first.
fn await_caller(listener: &UnixListener, owner: &Process) -> Result<Option<UnixStream>> {
    while owner.is_alive() {
        if poll(&mut [PollFd::new(listener.as_fd(), PollFlags::POLLIN)], POLL_INTERVAL_MS) == Ok(1) {
            let (stream, _) = listener.accept()?;
            if is_ours(&stream) {
                return Ok(Some(stream));
            }
        }
    }
    Ok(None)
}
