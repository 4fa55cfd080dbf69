//! The system calls that wait or wake, and what their arguments and results mean.

use harness_core::points::PointKind;
use libc::c_long;

/// Where a call keeps its time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    None,
    Milliseconds(i32),
    /// The address of a `timespec` that is a length.
    Length(u64),
    /// The address of a `timeval` that is a length.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    Timeval(u64),
    /// The address of a `timespec` that is a reading of this clock.
    Deadline(u64, libc::clockid_t),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Sleep(Timeout),
    /// `poll` or `select`, which the kernel restarts after an ignored signal.
    Poll(Timeout),
    /// It is not restarted. `mask` is the address of the signal mask that it installs, or 0.
    Epoll {
        timeout: Timeout,
        mask: u64,
    },
    /// For a signal, a semaphore or asynchronous IO; it is not restarted.
    Await,
    FutexWait(Timeout),
    FutexWake,
    Reap,
    Receive {
        fd: i32,
    },
    Send {
        fd: i32,
    },
    Fsync,
    /// The kernel resumes a timed wait that a signal interrupted.
    Restart,
}

#[cfg(target_arch = "x86_64")]
const LEGACY: &[c_long] = &[libc::SYS_poll, libc::SYS_select, libc::SYS_epoll_wait];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY: &[c_long] = &[];

/// Most of the stops that a Node suite would make, and there they say nothing: its locks are the compiler's and the
/// collector's, and its reads load modules, but for those of [`STREAM_READ`] bytes.
pub const FREQUENT: &[c_long] = &[libc::SYS_futex, libc::SYS_read, libc::SYS_readv];
/// What Node asks for when it reads a socket or a pipe.
pub const STREAM_READ: u64 = 64 << 10;

pub fn is_frequent(number: c_long, args: &[u64; 6]) -> bool {
    FREQUENT.contains(&number) && (number, args[2]) != (libc::SYS_read, STREAM_READ)
}

const COMMON: &[c_long] = &[
    libc::SYS_write,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_ppoll,
    libc::SYS_pselect6,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_restart_syscall,
    libc::SYS_wait4,
    libc::SYS_waitid,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_connect,
    libc::SYS_writev,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
    SENDFILE,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_io_getevents,
];

/// libc does not name it on aarch64.
const SENDFILE: c_long = if cfg!(target_arch = "x86_64") { 40 } else { 71 };

/// With [`FREQUENT`], the numbers that [`Call::decode`] knows.
pub fn watched() -> impl Iterator<Item = c_long> {
    COMMON.iter().chain(LEGACY).copied()
}

impl Call {
    pub fn decode(number: c_long, args: &[u64; 6]) -> Option<Self> {
        let length = |address| if address == 0 { Timeout::None } else { Timeout::Length(address) };
        let milliseconds = |ms: u64| if (ms as i32) < 0 { Timeout::None } else { Timeout::Milliseconds(ms as i32) };
        let fd = args[0] as i32;
        Some(match number {
            libc::SYS_futex => match args[1] as i32 & libc::FUTEX_CMD_MASK {
                libc::FUTEX_WAIT => Self::FutexWait(length(args[3])),
                libc::FUTEX_WAIT_BITSET if args[3] == 0 => Self::FutexWait(Timeout::None),
                libc::FUTEX_WAIT_BITSET => {
                    let wall = args[1] as i32 & libc::FUTEX_CLOCK_REALTIME != 0;
                    let clock = if wall { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
                    Self::FutexWait(Timeout::Deadline(args[3], clock))
                }
                libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET | libc::FUTEX_WAKE_OP => Self::FutexWake,
                _ => return None,
            },
            libc::SYS_nanosleep => Self::Sleep(length(args[0])),
            libc::SYS_clock_nanosleep if args[1] as i32 & libc::TIMER_ABSTIME != 0 => {
                Self::Sleep(Timeout::Deadline(args[2], args[0] as i32))
            }
            libc::SYS_clock_nanosleep => Self::Sleep(length(args[2])),
            libc::SYS_epoll_pwait => Self::Epoll { timeout: milliseconds(args[3]), mask: args[4] },
            libc::SYS_epoll_pwait2 => Self::Epoll { timeout: length(args[3]), mask: args[4] },
            libc::SYS_ppoll => Self::Poll(length(args[2])),
            libc::SYS_pselect6 => Self::Poll(length(args[4])),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => Self::Epoll { timeout: milliseconds(args[3]), mask: 0 },
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => Self::Poll(milliseconds(args[2])),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => Self::Poll(if args[4] == 0 { Timeout::None } else { Timeout::Timeval(args[4]) }),
            libc::SYS_restart_syscall => Self::Restart,
            libc::SYS_wait4 | libc::SYS_waitid => Self::Reap,
            libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg => {
                Self::Receive { fd }
            }
            libc::SYS_accept | libc::SYS_accept4 | libc::SYS_connect => Self::Receive { fd },
            libc::SYS_write
            | libc::SYS_writev
            | libc::SYS_sendto
            | libc::SYS_sendmsg
            | libc::SYS_sendmmsg
            | SENDFILE => Self::Send { fd },
            libc::SYS_fsync | libc::SYS_fdatasync => Self::Fsync,
            libc::SYS_rt_sigtimedwait | libc::SYS_semop | libc::SYS_semtimedop | libc::SYS_io_getevents => Self::Await,
            _ => return None,
        })
    }

    pub fn timeout(self) -> Timeout {
        match self {
            Self::Sleep(timeout) | Self::Poll(timeout) | Self::FutexWait(timeout) | Self::Epoll { timeout, .. } => {
                timeout
            }
            _ => Timeout::None,
        }
    }

    /// The point that a thread reaches when this call returns `result`.
    pub fn point(self, result: i64) -> Option<PointKind> {
        const TIMED_OUT: i64 = -(libc::ETIMEDOUT as i64);
        match (self, result) {
            (Self::Sleep(_) | Self::Poll(_) | Self::Epoll { .. }, 0) | (Self::FutexWait(_), TIMED_OUT) => {
                Some(PointKind::Timer)
            }
            (_, ..0) | (Self::Reap, 0) => None,
            (Self::Send { .. }, _) => Some(PointKind::Notify),
            (Self::Fsync, _) => Some(PointKind::Fsync),
            _ => Some(PointKind::Wake),
        }
    }

    pub fn is_io(self) -> bool {
        !matches!(self, Self::FutexWait(_) | Self::FutexWake)
    }
}
