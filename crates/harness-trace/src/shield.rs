//! Keeps ignored signals from interrupting a call.
//!
//! The kernel drops an ignored signal at once, unless its target is traced.
//! Then it wakes the thread, `epoll_wait` fails with EINTR and a pipe write
//! comes back short. Blocking those signals for the length of the call hides that.

use libc::pid_t;
use nix::unistd::Pid;
use procfs::FromRead;
use procfs::process::Stat;

use crate::ptrace;

const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

const IGNORED_BY_DEFAULT: u64 = bit(libc::SIGCHLD) | bit(libc::SIGURG) | bit(libc::SIGWINCH) | bit(libc::SIGCONT);

/// What to put back when the call returns.
pub enum Shield {
    ThreadMask(u64),
    /// The call installs a mask of its own, from this address.
    Argument {
        address: u64,
        mask: i64,
    },
}

impl Shield {
    /// `mask_address` is 0 unless the call brings a mask.
    pub fn raise(pid: pid_t, tid: pid_t, mask_address: u64) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
        let ignored = stat.sigignore | (IGNORED_BY_DEFAULT & !stat.sigcatch);
        if mask_address == 0 {
            let mask = ptrace::signal_mask(tid).ok()?;
            ptrace::set_signal_mask(tid, mask | ignored).ok()?;
            return Some(Self::ThreadMask(mask));
        }
        let mask = nix::sys::ptrace::read(Pid::from_raw(tid), mask_address as _).ok()?;
        nix::sys::ptrace::write(Pid::from_raw(tid), mask_address as _, mask | ignored as i64).ok()?;
        Some(Self::Argument { address: mask_address, mask })
    }

    pub fn lower(self, tid: pid_t) {
        // Either fails only if the thread has been killed.
        let _ = match self {
            Self::ThreadMask(mask) => ptrace::set_signal_mask(tid, mask),
            Self::Argument { address, mask } => nix::sys::ptrace::write(Pid::from_raw(tid), address as _, mask),
        };
    }
}
