//! Starts our helper processes, and signals and kills others.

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
    let start = Instant::now();
    let mut empty_passes = 0;
    // One pass can miss a process that moves to the subreaper just then.
    while empty_passes < 2 && start.elapsed() < KILL_DEADLINE {
        let left = living(root);
        empty_passes = if left.is_empty() { empty_passes + 1 } else { 0 };
        signal_all(&left, Signal::SIGKILL);
        std::thread::sleep(Duration::from_micros(if left.is_empty() { 0 } else { 500 }));
    }
}
