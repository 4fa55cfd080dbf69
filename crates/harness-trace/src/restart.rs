//! Hides the interruptions that tracing causes.
//!
//! The kernel drops an ignored signal at once, unless its target is traced. Then the signal wakes the thread, as the
//! tracer's own interrupt does: `epoll_wait` and its like fail with EINTR, and a write to a pipe comes back short. We
//! have the kernel make such a call again, for the time or the bytes that are left. If a signal handler runs first, the
//! kernel gives EINTR after all, as it would untraced.

use std::time::Duration;

use libc::pid_t;
use procfs::FromRead;
use procfs::process::Stat;

use crate::calls::{Call, Timeout};
use crate::registers::CallRegisters;

pub const INTERRUPTED: i64 = -(libc::EINTR as i64);
/// The kernel's ERESTARTNOHAND: make the call again unless a handler runs.
const AGAIN_UNLESS_HANDLED: i64 = -514;

/// Whether this result is one of the kernel's own, which say that the call will be made again.
pub fn is_restarting(result: i64) -> bool {
    (-516..=-512).contains(&result)
}

pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

const IGNORED_BY_DEFAULT: u64 = bit(libc::SIGCHLD) | bit(libc::SIGURG) | bit(libc::SIGWINCH) | bit(libc::SIGCONT);

/// The signals that a thread's process ignores, and those that it has handlers for.
pub struct Dispositions {
    pub ignored: u64,
    pub caught: u64,
}

impl Dispositions {
    pub fn of(pid: pid_t, tid: pid_t) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
        Some(Self { ignored: stat.sigignore | (IGNORED_BY_DEFAULT & !stat.sigcatch), caught: stat.sigcatch })
    }
}

/// A call that is being made again with other arguments. Its thread must stop at its calls until it is finished.
pub struct Continued {
    args: [u64; 6],
    written: i64,
}

impl Continued {
    /// Gives the program its own arguments back, and the count of all that was written.
    pub fn finish(self, tid: pid_t) {
        if let Some(now) = CallRegisters::read(tid) {
            let result = if self.written > 0 { self.written + now.result.max(0) } else { now.result };
            CallRegisters { args: self.args, result, ..now }.write(tid);
        }
    }
}

fn is_short_write(call: &CallRegisters) -> bool {
    call.number == libc::SYS_write && call.result > 0 && (call.result as u64) < call.args[2]
}

pub fn was_interrupted(call: &CallRegisters) -> bool {
    call.number >= 0 && (call.result == INTERRUPTED || is_short_write(call))
}

/// Arranges for an interrupted call to go on. The thread must pass through the kernel's signal handling next.
/// `elapsed` is the time since the call began, if that was seen.
pub fn continue_call(pid: pid_t, tid: pid_t, call: CallRegisters, elapsed: Option<Duration>) -> Option<Continued> {
    let mut again = CallRegisters { result: AGAIN_UNLESS_HANDLED, ..call };
    let mut written = 0;
    match (Call::decode(call.number, &call.args), elapsed) {
        _ if is_short_write(&call) => {
            written = call.result;
            (again.args[1], again.args[2]) = (call.args[1] + written as u64, call.args[2] - written as u64);
        }
        (Some(Call::Epoll(Timeout::Milliseconds(limit))), Some(elapsed)) => {
            again.args[3] = (limit as u64).saturating_sub(elapsed.as_millis() as u64);
        }
        // Waiting for the whole time again would make its timers late. A program with any handler expects EINTR here.
        (Some(Call::Epoll(limit)), None) if limit != Timeout::None && Dispositions::of(pid, tid)?.caught != 0 => {
            return None;
        }
        _ => {}
    }
    again.write(tid).then_some(Continued { args: call.args, written })
}
