//! Processes, named so that a recycled pid cannot stand in for one.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use harness_host::process::{lineage, stat, status};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::Signal;
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// A pid and its start time, which together name one process for a whole boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub pid: i32,
    pub started: u64,
}

impl Identity {
    pub fn of(pid: i32) -> Option<Self> {
        Some(Self { pid, started: stat(pid)?.starttime })
    }

    pub fn own() -> Option<Self> {
        Self::of(std::process::id() as i32)
    }

    /// `None` once it has exited.
    pub fn open(self) -> io::Result<Option<Process>> {
        match Process::open(self.pid) {
            Ok(process) => Ok((Self::of(self.pid) == Some(self) && process.is_alive()).then_some(process)),
            // The last two mean that the number now belongs to a thread.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EINVAL | libc::ENOENT)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// True when in doubt, because the sandboxes of a dead owner are killed.
    pub fn is_alive(self) -> bool {
        !matches!(self.open(), Ok(None))
    }

    /// This process and its ancestors, nearest first.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        let mut line = lineage(self.pid).map(|stat| Self { pid: stat.pid, started: stat.starttime });
        let ancestors = (line.next() == Some(self)).then_some(line);
        std::iter::once(self).chain(ancestors.into_iter().flatten())
    }
}

/// A process, held by a pidfd.
#[derive(Debug)]
pub struct Process {
    pub pid: i32,
    fd: OwnedFd,
}

impl Process {
    pub fn open(pid: i32) -> io::Result<Self> {
        // SAFETY: pidfd_open takes no pointers.
        let fd = nix::Error::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Self { pid, fd: unsafe { OwnedFd::from_raw_fd(fd as i32) } })
    }

    /// While this holds, what was read under `/proc/PID` was about this process.
    pub fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(self.fd.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(1)
    }

    pub fn identity(&self) -> Result<Identity> {
        Identity::of(self.pid).filter(|_| self.is_alive()).with_context(|| format!("process {} has exited", self.pid))
    }

    /// Whether its real, effective and saved user are all `uid`, which leaves out set-user-ID programs.
    pub fn belongs_to(&self, uid: u32) -> bool {
        let [uids] = status(self.pid, ["Uid:"]);
        !uids.is_empty() && uids.iter().all(|&other| other == uid) && self.is_alive()
    }

    /// Whether `NAME=value` is in the environment that it was started with.
    pub fn has_variable(&self, assignment: &str) -> bool {
        let environment = std::fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == assignment.as_bytes())
    }

    /// Whether it is in our pid namespace.
    pub fn shares_our_pids(&self) -> bool {
        status(self.pid, ["NSpid:"])[0].len() <= 1
    }

    /// A process that has exited, or that is not ours to signal, is left alone.
    pub fn signal(&self, signal: Signal) {
        let no_info = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: the descriptor is open, and the call accepts a null `info`.
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, self.fd.as_raw_fd(), signal as i32, no_info, 0) };
    }

    pub async fn exited(&self) {
        if let Ok(fd) = readiness(&self.fd) {
            let _ = fd.readable().await;
        }
        // Reached alive only when descriptors have run out.
        while self.is_alive() {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        }
    }
}

/// Puts a process's affinity back when dropped. Before Linux 6.2, any change of cpuset resets it.
pub struct Affinity(Pid, nix::Result<CpuSet>);

impl Affinity {
    pub fn of(pid: i32) -> Self {
        Self(Pid::from_raw(pid), sched_getaffinity(Pid::from_raw(pid)))
    }
}

impl Drop for Affinity {
    fn drop(&mut self) {
        if let Ok(before) = &self.1
            && sched_getaffinity(self.0).is_ok_and(|now| now != *before)
        {
            let _ = sched_setaffinity(self.0, before);
        }
    }
}

/// A handle through which tokio tells when `source` is readable.
pub fn readiness(source: &impl AsFd) -> io::Result<AsyncFd<OwnedFd>> {
    let fd = source.as_fd().try_clone_to_owned()?;
    // SAFETY: an `OwnedFd` keeps one open descriptor for as long as it lives.
    Ok(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?)
}

/// The process at the other end of a socket, as the kernel names it.
#[derive(Debug)]
pub struct Peer {
    pub process: Process,
    pub identity: Identity,
    pub uid: u32,
}

impl Peer {
    /// Unlike [`Self::of`], this reads nothing under `/proc`, and so never blocks.
    pub fn uid(socket: &impl AsFd) -> Result<u32> {
        Ok(getsockopt(socket, sockopt::PeerCredentials)?.uid())
    }

    pub fn of(socket: &impl AsFd) -> Result<Self> {
        let credentials = getsockopt(socket, sockopt::PeerCredentials)?;
        let (pid, uid) = (credentials.pid(), credentials.uid());
        let process = match getsockopt(socket, sockopt::PeerPidfd) {
            Ok(fd) => Process { pid, fd },
            // Before Linux 6.5 the pid may have been recycled; the check below confines that to the same user.
            Err(nix::Error::ENOPROTOOPT) => Process::open(pid).context("cannot hold the client by a pidfd")?,
            Err(error) => return Err(error).context("the client has exited"),
        };
        ensure!(process.belongs_to(uid), "the client has exited or changed its user");
        Ok(Self { identity: process.identity()?, process, uid })
    }
}

/// Keeps the command from inheriting any descriptor above standard error, so that it holds no pipe of the caller's open.
pub fn inherit_no_descriptors(command: &mut Command) -> io::Result<()> {
    // Not close_range, which needs Linux 5.9, and 5.11 for this.
    let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).filter(|&number| number > 2).collect();
    // SAFETY: `fcntl` is async-signal-safe, and this use of it takes no pointer and closes nothing before the exec.
    unsafe {
        command.pre_exec(move || {
            for &descriptor in &open {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        });
    }
    Ok(())
}

/// The listening socket that systemd passed, if any.
///
/// # Safety
/// Nothing in this process may own descriptor 3 yet, and no other thread may run, since this changes the environment.
pub unsafe fn activated_socket() -> io::Result<Option<OwnedFd>> {
    // SAFETY: systemd gave this descriptor to this process, and the caller says that nothing else owns it.
    Ok(sd_notify::listen_fds()?.next().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }))
}

/// Asks for the shortest time slice, with which Linux 6.12 and later run this
/// thread as soon as it wakes. Stalls then end on time on busy cores.
pub fn prefer_prompt_wake_ups() {
    // SAFETY: `sched_attr` is plain integers, and both calls are given its true size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of::<libc::sched_attr>(), 0) == 0 {
            attributes.sched_runtime = 100_000;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_with_another_start_time_is_a_dead_process() {
        let own = Identity::own().unwrap();
        assert!(own.is_alive());
        assert!(!Identity { started: own.started + 1, ..own }.is_alive());
    }
}
