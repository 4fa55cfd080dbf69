//! Sees that a test can never go on, without waiting for a time limit.

use std::time::Duration;

use harness_host::process;
use libc::pid_t;

use crate::calls::{Call, Timeout};
use crate::restart::{Dispositions, bit};
use crate::sleeper::{Alarm, alarm_of, call_of};

/// How long the command must have made no system call before we look.
pub const QUIET: Duration = Duration::from_millis(100);
/// A timer that is further off than this is a watchdog's, such as Go's ten minutes.
const WATCHDOG: Duration = Duration::from_secs(30);

/// `processes` are the test's own and all that it started, and have been `quiet` for so long. `patience` is longer
/// than a healthy run of the test, which may wait for a peer that we cannot see.
pub fn is_deadlocked(processes: &[pid_t], quiet: Duration, patience: Duration) -> bool {
    let mut only_each_other = true;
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
        only_each_other &= Dispositions::of(pid, pid).is_some_and(|signals| signals.caught & bit(libc::SIGALRM) == 0);
    }
    !processes.is_empty() && (only_each_other || quiet >= patience)
}
