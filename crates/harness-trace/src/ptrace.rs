//! The ptrace and wait calls that nix lacks, or that it cannot make for real-time signals.
//! All of them are the same on every architecture.

use std::io::IoSliceMut;
use std::time::Duration;

use libc::pid_t;
use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::time::TimeSpec;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

const GET_SYSCALL_INFO: u32 = 0x420E;

/// The kernel's `ptrace_syscall_info`.
#[derive(Default)]
#[repr(C)]
pub struct CallInfo {
    op: u8,
    flags: [u8; 3],
    pub arch: u32,
    pointers: [u64; 2],
    /// The call's number at its entry, and its result at its exit.
    pub number_or_result: i64,
    pub args: [u64; 6],
    tail: u64,
}

impl CallInfo {
    pub fn is_entry(&self) -> bool {
        self.op == 1
    }
}

#[derive(Clone, Copy)]
pub enum Resume {
    /// Until the next mark, signal, fork or exec.
    Freely,
    /// Until the current call returns, or else the next begins.
    ToNextCall,
    /// It stays in its group stop, and SIGCONT can end that.
    Listening,
}

/// # Safety
/// `address` and `data` must be what `request` expects, and any memory they name must be valid for it.
unsafe fn ptrace(request: u32, tid: pid_t, address: usize, data: usize) -> nix::Result<()> {
    // SAFETY: the caller's promise.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, request, tid, address, data) }).map(drop)
}

/// A thread may be killed at any moment, and its death is reported anyway, so failure is of no interest.
pub fn resume(tid: pid_t, how: Resume, signal: i32) {
    let request = match how {
        Resume::Freely => libc::PTRACE_CONT,
        Resume::ToNextCall => libc::PTRACE_SYSCALL,
        Resume::Listening => libc::PTRACE_LISTEN,
    };
    // SAFETY: these requests touch none of our memory.
    let _ = unsafe { ptrace(request as _, tid, 0, signal as usize) };
}

pub fn call_info(tid: pid_t) -> nix::Result<CallInfo> {
    let mut info = CallInfo::default();
    // SAFETY: the kernel writes at most the given size into `info`.
    unsafe { ptrace(GET_SYSCALL_INFO, tid, size_of::<CallInfo>(), &raw mut info as usize) }?;
    Ok(info)
}

/// Makes a running thread stop, or a stopped one stop again before it returns to its own code.
pub fn interrupt(tid: pid_t) {
    // It fails only if the thread has been killed.
    let _ = nix::sys::ptrace::interrupt(Pid::from_raw(tid));
}

/// The start of a string that ends with a NUL.
pub fn read_text(tid: pid_t, address: u64) -> Option<String> {
    let mut bytes = [0; 512];
    let remote = RemoteIoVec { base: address as usize, len: bytes.len() };
    // A read that runs off the end of a mapping comes back short.
    let read = process_vm_readv(Pid::from_raw(tid), &mut [IoSliceMut::new(&mut bytes)], &[remote]).ok()?;
    Some(String::from_utf8_lossy(bytes[..read].split(|byte| *byte == 0).next()?).into_owned())
}

pub fn read_memory(tid: pid_t, address: u64, into: &mut [u8]) -> Option<()> {
    let remote = RemoteIoVec { base: address as usize, len: into.len() };
    let read = process_vm_readv(Pid::from_raw(tid), &mut [IoSliceMut::new(into)], &[remote]).ok()?;
    (read == remote.len).then_some(())
}

/// A thread that has stopped or ended, with its raw status.
type Stop = nix::Result<Option<(pid_t, i32)>>;

fn wait_with(flags: i32) -> Stop {
    let mut status = 0;
    // SAFETY: `status` is a valid place for the result.
    match Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::WUNTRACED | flags) }) {
        Ok(0) | Err(Errno::EINTR) => Ok(None),
        result => result.map(|tid| Some((tid, status))),
    }
}

/// May return `None` before `limit` has passed. SIGCHLD must be blocked in every thread of this process.
pub fn wait(limit: Option<Duration>) -> Stop {
    let Some(limit) = limit else { return wait_with(0) };
    let stop = wait_with(libc::WNOHANG)?;
    if stop.is_none() {
        let (child, limit) = (SigSet::from(Signal::SIGCHLD), TimeSpec::from(limit));
        // SAFETY: both arguments are valid for the call, and no signal information is asked for.
        unsafe { libc::sigtimedwait(child.as_ref(), std::ptr::null_mut(), limit.as_ref()) };
    }
    Ok(stop)
}

/// Reaps every child of this process without tracing any. Yields each raw wait status of `first`, until none is left.
pub fn reap(first: Pid) -> impl Iterator<Item = i32> {
    let stops = std::iter::from_fn(|| wait_with(0).ok()).flatten();
    stops.filter_map(move |(pid, status)| (pid == first.as_raw()).then_some(status))
}
