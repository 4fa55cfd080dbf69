//! Starts our helper processes, and signals and kills others.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use harness_host::process::living;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// A task in a throttled fsync can take this long to die.
const KILL_DEADLINE: Duration = Duration::from_secs(2);

/// This program again, as the helper with that entry word. It works even if the file has been replaced meanwhile.
pub fn helper(entry: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("harnessctl").arg(entry);
    command
}

/// Processes that have ended meanwhile are passed over.
pub fn signal_all(pids: &[i32], signal: Signal) {
    for pid in pids {
        let _ = kill(Pid::from_raw(*pid), signal);
    }
}

/// Kills everything beneath a subreaper, again and again, since some of it may be forking.
pub fn kill_tree(root: i32) {
    let deadline = Instant::now() + KILL_DEADLINE;
    let mut empty_passes = 0;
    // One pass can miss a process that moves to the subreaper just then.
    while empty_passes < 2 && Instant::now() < deadline {
        let left = stop_tree(root, deadline);
        empty_passes = if left.is_empty() { empty_passes + 1 } else { 0 };
        signal_all(&left, Signal::SIGKILL);
        std::thread::sleep(Duration::from_micros(if left.is_empty() { 0 } else { 500 }));
    }
}

/// Each death makes room for another fork, so a command that forks without end must first be stopped as a whole.
fn stop_tree(root: i32, deadline: Instant) -> Vec<i32> {
    let mut stopped = BTreeSet::new();
    loop {
        let new: Vec<i32> = living(root).into_iter().filter(|pid| stopped.insert(*pid)).collect();
        signal_all(&new, Signal::SIGSTOP);
        if new.is_empty() || Instant::now() > deadline {
            return stopped.into_iter().collect();
        }
    }
}
