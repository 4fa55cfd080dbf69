//! What a system call does, and what its arguments and its result mean.

use std::collections::HashMap;
use std::sync::LazyLock;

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
    /// It is not restarted.
    Epoll(Timeout),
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
    /// An operation on the file whose path is at this address.
    Path(u64),
    /// Any other operation on an open file.
    Descriptor {
        fd: i32,
    },
    Other,
}

/// libc does not name it on aarch64.
const SENDFILE: c_long = if cfg!(target_arch = "x86_64") { 40 } else { 71 };

/// Calls on a file, and the argument that holds its path.
const BY_PATH: &[(usize, &str)] = &[
    (0, "open creat stat lstat access mkdir rmdir unlink rename link symlink readlink chmod chown truncate statfs"),
    (1, "openat openat2 newfstatat fstatat statx faccessat faccessat2 mkdirat unlinkat renameat renameat2 linkat"),
    (1, "readlinkat fchmodat fchownat utimensat inotify_add_watch"),
    (2, "symlinkat"),
];
const BY_DESCRIPTOR: &str =
    "close pread64 pwrite64 preadv pwritev getdents64 ftruncate fallocate flock copy_file_range";
/// Calls that no other thread or process can notice, and that a runtime makes all the time.
const PRIVATE: &str = "mmap munmap mremap mprotect madvise brk membarrier pkey_alloc pkey_mprotect rt_sigaction \
    rt_sigprocmask rt_sigreturn sigaltstack tgkill getpid getppid gettid getuid geteuid getgid getegid getcwd getrandom \
    getrusage getcpu sysinfo uname times prlimit64 capget prctl arch_prctl rseq set_robust_list set_tid_address \
    sched_yield sched_getaffinity sched_getparam sched_getscheduler clock_gettime clock_getres gettimeofday fcntl ioctl \
    lseek fstat epoll_ctl epoll_create1 eventfd2 pipe2 socket socketpair dup dup2 dup3 close_range getsockopt \
    setsockopt getsockname getpeername clone clone3 fork vfork execve exit";

pub fn name(number: c_long) -> &'static str {
    syscalls::Sysno::new(number as usize).map_or("call", |call| call.name())
}

#[derive(Clone, Copy)]
enum Class {
    Path(usize),
    Descriptor,
    Private,
}

static CLASSES: LazyLock<HashMap<&str, Class>> = LazyLock::new(|| {
    let by_path = BY_PATH.iter().map(|(argument, names)| (*names, Class::Path(*argument)));
    let lists = by_path.chain([(BY_DESCRIPTOR, Class::Descriptor), (PRIVATE, Class::Private)]);
    lists.flat_map(|(names, class)| names.split_whitespace().map(move |name| (name, class))).collect()
});

/// What Node asks for when it reads a socket or a pipe.
const STREAM_READ: u64 = 64 << 10;

/// In Node, locks are the compiler's and the collector's, and only reads of [`STREAM_READ`] bytes wait for a peer.
pub fn is_wait_in_node(number: c_long, args: &[u64; 6]) -> bool {
    ![libc::SYS_futex, libc::SYS_read, libc::SYS_readv].contains(&number)
        || (number, args[2]) == (libc::SYS_read, STREAM_READ)
}

impl Call {
    /// `None` for a call that is no point.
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
            libc::SYS_epoll_pwait => Self::Epoll(milliseconds(args[3])),
            libc::SYS_epoll_pwait2 => Self::Epoll(length(args[3])),
            libc::SYS_ppoll => Self::Poll(length(args[2])),
            libc::SYS_pselect6 => Self::Poll(length(args[4])),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => Self::Epoll(milliseconds(args[3])),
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
            _ => match CLASSES.get(name(number)) {
                Some(Class::Path(argument)) => Self::Path(args[*argument]),
                Some(Class::Descriptor) => Self::Descriptor { fd },
                Some(Class::Private) => return None,
                None => Self::Other,
            },
        })
    }

    pub fn timeout(self) -> Timeout {
        match self {
            Self::Sleep(timeout) | Self::Poll(timeout) | Self::FutexWait(timeout) | Self::Epoll(timeout) => timeout,
            _ => Timeout::None,
        }
    }

    /// The point that a thread reaches when this call returns `result`.
    pub fn point(self, result: i64) -> Option<PointKind> {
        const TIMED_OUT: i64 = -(libc::ETIMEDOUT as i64);
        match (self, result) {
            (Self::Sleep(_) | Self::Poll(_) | Self::Epoll(_), 0) | (Self::FutexWait(_), TIMED_OUT) => {
                Some(PointKind::Timer)
            }
            (Self::FutexWake, _) => Some(PointKind::Notify),
            (Self::Path(_) | Self::Descriptor { .. } | Self::Other, _) => Some(PointKind::Call),
            (_, ..0) | (Self::Reap, 0) => None,
            (Self::Send { .. }, _) => Some(PointKind::Notify),
            (Self::Fsync, _) => Some(PointKind::Fsync),
            _ => Some(PointKind::Wake),
        }
    }
}
