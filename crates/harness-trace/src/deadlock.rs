//! Sees that a test can never go on, without waiting for a time limit.

use std::time::Duration;

use harness_host::process;
use libc::pid_t;

use crate::calls::{Call, Timeout};
use crate::connections::reaches_outside;
use crate::restart::{Dispositions, bit};
use crate::sleeper::{Alarm, alarm_of, call_of};

/// How long the command must have made no system call before we look.
pub const QUIET: Duration = Duration::from_millis(100);
/// The same where threads wait on pipes and sockets whose other ends are their own, or their runner's.
const QUIET_WITH_DESCRIPTORS: Duration = Duration::from_millis(300);
/// A timer that is further off than this is a watchdog's, such as Go's ten minutes.
const WATCHDOG: Duration = Duration::from_secs(30);

/// `processes` are the test's own and all that it started, and have been `quiet` for so long. `patience` is longer
/// than a healthy run of the test, which may wait for a peer that we cannot see.
pub fn is_deadlocked(processes: &[pid_t], quiet: Duration, patience: Duration) -> bool {
    let (mut only_each_other, mut has_alarm) = (true, false);
    for &pid in processes {
        for tid in process::threads(pid).into_iter().filter(|tid| process::state(pid, *tid) != Some('Z')) {
            let Some(call) = call_of(pid, tid).filter(|_| process::state(pid, tid) == Some('S')) else { return false };
            let is_due = |(Alarm::After(left) | Alarm::In(left))| left < WATCHDOG;
            if matches!(call, Call::Sleep(_) | Call::Restart) || alarm_of(pid, tid).is_some_and(is_due) {
                return false;
            }
            only_each_other &= matches!(call, Call::FutexWait(Timeout::None) | Call::Reap);
        }
        // A pending alarm cannot be seen from outside, but its handler can.
        has_alarm |= Dispositions::of(pid, pid).is_none_or(|signals| signals.caught & bit(libc::SIGALRM) != 0);
    }
    let is_self_contained = || {
        quiet >= QUIET_WITH_DESCRIPTORS
            && !has_alarm
            && !reaches_outside(processes)
            && !processes.iter().any(has_event_source)
    };
    !processes.is_empty() && ((only_each_other && !has_alarm) || quiet >= patience || is_self_contained())
}

/// Whether a descriptor of this process can become ready with no peer's doing.
fn has_event_source(pid: &pid_t) -> bool {
    let links = std::fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|it| it.path().read_link());
    let mut names = links.map(|link| link.to_string_lossy().into_owned());
    names.any(|name| {
        ["timerfd", "signalfd", "inotify", "io_uring"]
            .iter()
            .any(|kind| name.starts_with("anon_inode:") && name.contains(kind))
    })
}
