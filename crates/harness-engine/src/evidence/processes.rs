//! Processes as they are now: what they run, listen on and wait for.

use std::fs;

use harness_core::record::{Process, Thread};
use harness_core::secrets::Secrets;

use super::sockets::{self, Role, Sockets};

/// More than anyone reads, and few enough that a fork bomb is killed without delay.
const MOST_PROCESSES: usize = 200;
const MOST_THREADS: usize = 200;
const LONGEST_COMMAND: usize = 300;

/// Empty for a process that has exited, or is in the middle of an exec.
pub fn command_line(pid: i32) -> String {
    harness_host::process::arguments(pid).join(" ").trim_end().to_owned()
}

/// A command line fit for the record. It is masked before it is cut, since half a secret would not be recognised.
pub fn recordable(command: &str) -> String {
    Secrets::current().mask(command).chars().take(LONGEST_COMMAND).collect()
}

/// Those that are gone are left out.
pub fn describe(pids: &[i32]) -> Vec<Process> {
    let sockets = Sockets::new();
    pids.iter().filter_map(|pid| describe_one(*pid, &sockets)).take(MOST_PROCESSES).collect()
}

fn describe_one(pid: i32, sockets: &Sockets) -> Option<Process> {
    let process = procfs::process::Process::new(pid).ok()?;
    let stat = process.stat().ok()?;
    let (mut listening, mut servers) = (Vec::new(), Vec::new());
    for role in sockets::held_by(pid).filter_map(|inode| sockets.role(inode)) {
        match role {
            Role::Listener(address) => listening.push(address.clone()),
            Role::Client { address, .. } => servers.push(address.as_str()),
            Role::Other => {}
        }
    }
    listening.sort();
    listening.dedup();
    servers.sort_unstable();
    servers.dedup();
    servers.truncate(4);
    let threads = process.tasks().ok()?.flatten().take(MOST_THREADS).filter_map(|task| {
        let stat = task.stat().ok()?;
        let waiting = matches!(stat.state, 'S' | 'D').then(|| waits_on(pid, task.tid, sockets, &servers));
        Some(Thread { tid: task.tid, name: stat.comm, state: stat.state, waits_on: waiting.flatten() })
    });
    let command = Some(recordable(&command_line(pid))).filter(|command| !command.is_empty()).unwrap_or(stat.comm);
    Some(Process { pid, parent: stat.ppid, command, listening, threads: threads.collect() })
}

enum Wait {
    /// On the descriptor in the call's first argument.
    Descriptor(&'static str),
    Events,
    Other(&'static str),
}

fn wait_in(call: libc::c_long) -> Option<Wait> {
    use libc::*;
    #[allow(non_upper_case_globals)]
    Some(match call {
        SYS_read | SYS_readv | SYS_pread64 | SYS_recvfrom | SYS_recvmsg => Wait::Descriptor("a read from"),
        SYS_write | SYS_writev | SYS_pwrite64 | SYS_sendto | SYS_sendmsg => Wait::Descriptor("a write to"),
        SYS_accept | SYS_accept4 => Wait::Descriptor("a connection to"),
        SYS_fsync | SYS_fdatasync => Wait::Descriptor("a flush of"),
        SYS_flock | SYS_fcntl => Wait::Descriptor("a lock on"),
        SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_ppoll | SYS_pselect6 | SYS_io_uring_enter => Wait::Events,
        #[cfg(target_arch = "x86_64")]
        SYS_epoll_wait | SYS_poll | SYS_select => Wait::Events,
        SYS_connect => Wait::Other("a server to take its connection"),
        SYS_futex => Wait::Other("a lock or another thread (futex)"),
        SYS_wait4 | SYS_waitid => Wait::Other("a child process"),
        SYS_nanosleep | SYS_clock_nanosleep => Wait::Other("a timer"),
        SYS_rt_sigsuspend | SYS_rt_sigtimedwait => Wait::Other("a signal"),
        _ => return None,
    })
}

/// From the system call that the thread is in, or failing that from the kernel function that it sleeps in.
fn waits_on(pid: i32, tid: i32, sockets: &Sockets, servers: &[&str]) -> Option<String> {
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/task/{tid}/{file}")).ok();
    let from_call = || {
        let call = read("syscall")?;
        let mut fields = call.split_whitespace();
        Some(match wait_in(fields.next()?.parse().ok()?)? {
            Wait::Descriptor(action) => {
                let descriptor = u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok()?;
                format!("{action} {}", target(pid, descriptor as u32, sockets)?)
            }
            Wait::Events if servers.is_empty() => "events or a timer".into(),
            Wait::Events => format!("events or a timer, connected to {}", servers.join(", ")),
            Wait::Other(what) => what.into(),
        })
    };
    from_call().or_else(|| read("wchan").filter(|function| function != "0"))
}

fn target(pid: i32, descriptor: u32, sockets: &Sockets) -> Option<String> {
    let link = fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok()?;
    Some(match sockets::inode(&link).and_then(|inode| sockets.role(inode)) {
        Some(Role::Listener(address) | Role::Client { address, .. }) => address.clone(),
        _ => link.to_string_lossy().into_owned(),
    })
}
