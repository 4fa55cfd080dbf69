//! Process trees, through `/proc`.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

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

pub fn threads(pid: i32) -> Vec<i32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Each process beneath `root` with its threads, parents first.
pub fn tree(root: i32) -> Vec<(i32, Vec<i32>)> {
    let mut found = vec![(root, threads(root))];
    let mut next = 0;
    while let Some((pid, tids)) = found.get(next) {
        let lists = tids.iter().filter_map(|tid| fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).ok());
        let children = lists.collect::<Vec<_>>().join(" ");
        found.extend(children.split_whitespace().filter_map(|word| word.parse().ok()).map(|pid| (pid, threads(pid))));
        next += 1;
    }
    found.split_off(1)
}

pub fn descendants(root: i32) -> Vec<i32> {
    tree(root).into_iter().map(|(pid, _)| pid).collect()
}

/// The kernel's letter for a thread's state.
pub fn state(pid: i32, tid: i32) -> Option<char> {
    let stat = fs::read(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
    let name_end = stat.iter().rposition(|byte| *byte == b')')?;
    stat.get(name_end + 2).map(|letter| char::from(*letter))
}

/// Processes that have ended meanwhile are passed over.
pub fn signal_all(pids: &[i32], signal: Signal) {
    for pid in pids {
        let _ = kill(Pid::from_raw(*pid), signal);
    }
}

/// The processes beneath `root` that have not ended.
pub fn living(root: i32) -> Vec<i32> {
    let alive =
        |(pid, tids): &(i32, Vec<i32>)| tids.iter().any(|tid| state(*pid, *tid).is_some_and(|state| state != 'Z'));
    tree(root).into_iter().filter(alive).map(|(pid, _)| pid).collect()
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
