//! The processes that run neighbours and the burner. Each waits for a request, by which time it is in the sandbox.

use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use harness_core::profile::Neighbour;
use harness_host::clock::monotonic;
use harness_load::{Placement, burn, start_neighbour};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use crate::messages::{receive, send};
use crate::procs;

pub const ENTRY: &str = "__load";

#[derive(Serialize, Deserialize)]
enum Request {
    Compete { neighbour: Neighbour, seed: u64, cpus: Vec<usize> },
    Burn(std::ops::Range<Duration>),
}

pub fn main() -> Result<i32> {
    // A closed pipe ends a worker too, but not one that is stopped.
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    let give_up = |error: io::Error| {
        let _ = send(io::stdout(), &error.to_string());
        std::process::exit(1);
    };
    while let Some(request) = receive(&mut io::stdin().lock()) {
        match request {
            Request::Burn(time) => send(io::stdout(), &burn(time))?,
            Request::Compete { neighbour, seed, cpus } => {
                // If the machine runs out of memory, we go first.
                let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
                start_neighbour(neighbour, seed, &Placement { cpus, folder: disk_folder() }, give_up)
                    .unwrap_or_else(give_up);
            }
        }
    }
    Ok(0)
}

/// A folder on the tests' disk; not the project's own if there is a choice, since file watchers would see the writes.
fn disk_folder() -> PathBuf {
    let disk = |path: &PathBuf| path.metadata().ok().map(|about| about.dev());
    let (here, temporary) = (PathBuf::from("."), std::env::temp_dir());
    let writable = nix::unistd::access(&here, nix::unistd::AccessFlags::W_OK).is_ok();
    if disk(&here) == disk(&temporary) || !writable { temporary } else { here }
}

/// Dropping it ends the process. It also ends with the thread that spawned it.
pub struct Worker {
    process: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    pub fn spawn() -> Result<Self> {
        let mut command = procs::helper(ENTRY);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut process = command.spawn().context("cannot start a neighbour")?;
        let (requests, answers) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        Ok(Self { process, requests, answers: BufReader::new(answers) })
    }

    pub fn pid(&self) -> i32 {
        self.process.id() as i32
    }

    /// One that is dead already is reported by [`Self::death`].
    pub fn compete(&self, neighbour: Neighbour, seed: u64, cpus: &[usize]) {
        let _ = send(&self.requests, &Request::Compete { neighbour, seed, cpus: cpus.to_vec() });
    }

    /// Returns the time for which the burner was kept off the CPU.
    pub fn burn(&mut self, length: Duration) -> Option<Duration> {
        let now = monotonic();
        send(&self.requests, &Request::Burn(now..now + length)).ok()?;
        receive(&mut self.answers)
    }

    /// Why it has ended, if it has.
    pub fn death(&mut self) -> Option<String> {
        let status = self.process.try_wait().ok()??;
        Some(receive(&mut self.answers).unwrap_or_else(|| status.to_string()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
