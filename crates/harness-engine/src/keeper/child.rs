//! The command's process, from fork to exec. It does nothing until it is in the sandbox.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, Pid, fork, getpid, setpgid, setsid, tcsetpgrp};

use super::{Group, Launch};

pub const FILTER_REFUSED: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub struct Child {
    pub pid: Pid,
    gate: PipeWriter,
    /// Closes on exec; otherwise carries the reason why there was none.
    failure: PipeReader,
}

impl Child {
    /// The keeper must have one thread only.
    pub fn fork(launch: &Launch, mask: SigSet, socket: &UnixStream) -> Result<Self> {
        if launch.group == Group::Foreground {
            // The keeper plays the shell, or the kernel would ignore Ctrl-Z for an orphaned process group.
            setsid()?;
            // SAFETY: this request takes a number, not an address.
            nix::errno::Errno::result(unsafe { libc::ioctl(0, libc::TIOCSCTTY, 0) })
                .context("cannot take the terminal")?;
        }
        let (mut wait, gate) = io::pipe()?;
        let (failure, mut confess) = io::pipe()?;
        // SAFETY: with one thread, no lock can be held at the fork.
        match unsafe { fork() }.context("cannot start a process")? {
            ForkResult::Parent { child } => Ok(Self { pid: child, gate, failure }),
            ForkResult::Child => {
                drop(gate);
                // Our copy would hide the keeper's death from harnessctl.
                let _ = nix::unistd::close(socket.as_raw_fd());
                let prepared = prepare(launch).and_then(|()| wait.read_exact(&mut [0]));
                let status = if prepared.is_ok() { execute(launch, mask) } else { NOT_EXECUTABLE };
                let _ = confess.write_all(&[status]);
                // SAFETY: `_exit` is always safe; it skips destructors that belong to the keeper.
                unsafe { libc::_exit(status.into()) }
            }
        }
    }

    pub fn release(&mut self) -> io::Result<()> {
        self.gate.write_all(&[0])
    }

    /// To be asked once the process has ended.
    pub fn failure(&mut self) -> Option<u8> {
        let mut status = [0];
        self.failure.read_exact(&mut status).ok().map(|()| status[0])
    }
}

fn prepare(launch: &Launch) -> io::Result<()> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    if launch.group != Group::Shared {
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
    }
    if launch.group == Group::Foreground {
        tcsetpgrp(io::stdin(), getpid())?;
    }
    // A background process that touches its terminal stops for good. A new session would
    // also avoid that, but the scheduler would then shield it from the neighbours.
    if let (Group::Detached, Ok(terminal)) = (launch.group, File::open("/dev/tty")) {
        // SAFETY: this request takes no argument.
        unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) };
    }
    Ok(())
}

/// Returns only if the program could not be started.
fn execute(launch: &Launch, mask: SigSet) -> u8 {
    // After the move into the sandbox, which can reset it.
    if let Err(error) = harness_host::cores::keep_to(&launch.cpus) {
        let _ = writeln!(io::stderr(), "harness: cannot keep the command to cores {:?}: {error}", launch.cpus);
        return NOT_EXECUTABLE;
    }
    if let Some(Err(error)) = launch.isolation.as_deref().map(super::isolation::enter) {
        let _ = writeln!(io::stderr(), "harness: cannot isolate the command: {error}");
        return NOT_EXECUTABLE;
    }
    let mut command = Command::new(&launch.argv[0]);
    command.args(&launch.argv[1..]).envs(launch.env.iter().cloned());
    if launch.trace.is_some() && harness_trace::Filter::default().install().is_err() {
        return FILTER_REFUSED;
    }
    let _ = mask.thread_set_mask();
    let error = command.exec();
    let (status, cause) = match error.kind() {
        ErrorKind::NotFound => (NOT_FOUND, "not found; check its name and PATH".to_owned()),
        _ => (NOT_EXECUTABLE, error.to_string()),
    };
    let _ = writeln!(io::stderr(), "harness: cannot run {}: {cause}", launch.argv[0].display());
    status
}
