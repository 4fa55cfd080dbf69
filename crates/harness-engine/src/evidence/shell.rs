//! A shell command of the user's, run outside the limits and bounded in time and output.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use crate::signals::{self, Stopwatch};

const MOST_OUTPUT: usize = 64 << 10;
const REAP_WITHIN: Duration = Duration::from_millis(200);
const CHECK_EVERY_MS: u8 = 10;

pub struct Finished {
    /// As a shell would give it; `None` if it had to be killed.
    pub status: Option<i32>,
    pub output: String,
}

pub fn command(script: &str, env: &BTreeMap<String, String>) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).envs(env);
    command
}

/// A process group that ends with this value, or with this process however that ends.
struct Group(Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut leader = command("read -r _; kill -s KILL 0", &BTreeMap::new());
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().map(Self)
    }

    fn id(&self) -> i32 {
        self.0.id() as i32
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.id()), Signal::SIGKILL);
        let _ = self.0.wait();
        // Its orphans come to us, as a subreaper. One that became root may not die at all.
        let start = Instant::now();
        while waitpid(Pid::from_raw(-self.id()), Some(WaitPidFlag::WNOHANG)).is_ok() && start.elapsed() < REAP_WITHIN {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

/// Keeps the start of its output, with standard error unless that goes to `errors`. What it leaves running is killed.
pub fn run(
    mut command: Command,
    errors: Option<File>,
    limit: Duration,
    cancelled: &dyn Fn() -> bool,
) -> io::Result<Finished> {
    let group = Group::new()?;
    let (mut pipe, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).process_group(group.id());
    command.stderr(errors.map_or_else(|| Stdio::from(writer), Stdio::from));
    let mut child = command.spawn()?;
    drop(command);

    let clock = Stopwatch::start();
    let (mut output, mut open, mut status) = (Vec::new(), true, None);
    while status.is_none() && clock.elapsed() < limit && !cancelled() && signals::interrupted().is_none() {
        match open {
            true => open = read_ready(&mut pipe, &mut output, CHECK_EVERY_MS) != Some(0),
            false => std::thread::sleep(Duration::from_millis(1)),
        }
        status = child.try_wait()?;
    }
    let _ = child.kill().and_then(|()| child.wait());
    drop(group);
    while output.len() <= MOST_OUTPUT && read_ready(&mut pipe, &mut output, 0).is_some_and(|length| length > 0) {}

    let cut = if output.len() > MOST_OUTPUT { "\n[the rest was dropped]" } else { "" };
    output.truncate(MOST_OUTPUT);
    let status = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    Ok(Finished { status, output: String::from_utf8_lossy(&output).into_owned() + cut })
}

/// How much was read; `None` if nothing came in time.
fn read_ready(pipe: &mut io::PipeReader, output: &mut Vec<u8>, wait_ms: u8) -> Option<usize> {
    poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], wait_ms).ok().filter(|ready| *ready > 0)?;
    let mut buffer = [0; 16 << 10];
    let length = pipe.read(&mut buffer).ok()?;
    if output.len() <= MOST_OUTPUT {
        output.extend(&buffer[..length]);
    }
    Some(length)
}
