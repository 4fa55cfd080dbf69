//! The least tracer that can drive [`Native`].

use std::collections::HashSet;
use std::fs;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use harness_core::points::{Mark, PointKind};
use harness_core::record::TestId;
use harness_core::source::{Activity, Frame};
use harness_core::study::{Places, Study};
use harness_native::Native;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

#[derive(Default)]
pub struct Trace {
    pub marks: Vec<Mark>,
    /// The stack at each point.
    pub stacks: Vec<(Mark, Vec<Frame>)>,
    /// The stack at each SIGTRAP that was the program's own.
    pub own_traps: Vec<Vec<Frame>>,
    /// The time waited before each timer point.
    pub slept: Vec<Duration>,
    pub activities: Vec<Activity>,
    pub skipped: Vec<TestId>,
    pub traps: usize,
    pub console: String,
    pub status: Option<i32>,
}

pub fn study(root: &Path, tests: &[TestId], places: Places) -> Study {
    Study { root: root.into(), tests: Some(tests.into()), places, activities: false }
}

/// A thread that comes to `hold.0` stays there until the mark `hold.1` has been seen.
pub type Hold = (Mark, Mark);

pub fn trace(command: &mut Command, study: Study, hold: Option<Hold>) -> Trace {
    let mut console = tempfile::tempfile().unwrap();
    command.stdout(console.try_clone().unwrap()).stderr(console.try_clone().unwrap());
    // SAFETY: it makes one system call.
    unsafe { command.pre_exec(|| Ok(ptrace::traceme()?)) };
    let mut native = Native::new(study.clone(), &study.root);
    let root = Pid::from_raw(command.spawn().unwrap().id() as i32);
    waitpid(root, None).unwrap();
    let births = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    ptrace::setoptions(root, births | Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_EXITKILL).unwrap();
    native.exec(root.as_raw());
    ptrace::cont(root, None).unwrap();

    let (mut trace, mut held, mut half_born) = (Trace::default(), Vec::new(), HashSet::new());
    // Other tests of this binary trace commands of their own.
    while let Ok(stop) = waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
        let tid = stop.pid().unwrap();
        let mut deliver = None;
        match stop {
            WaitStatus::Exited(..) | WaitStatus::Signaled(..) => {
                native.exit(tid.as_raw());
                if let WaitStatus::Exited(_, status) = stop
                    && tid == root
                {
                    trace.status = Some(status);
                }
            }
            WaitStatus::PtraceEvent(_, _, libc::PTRACE_EVENT_EXEC) => native.exec(tid.as_raw()),
            WaitStatus::PtraceEvent(_, _, libc::PTRACE_EVENT_CLONE) => {
                let child = Pid::from_raw(ptrace::getevent(tid).unwrap_or(0) as i32);
                native.spawned(status(tid, "Tgid:"), tid.as_raw(), child.as_raw());
                if !meet(&mut half_born, child) {
                    _ = ptrace::cont(child, None);
                }
            }
            WaitStatus::Stopped(_, Signal::SIGSTOP) if status(tid, "Tgid:") == tid.as_raw() => {
                native.fork(status(tid, "PPid:"), tid.as_raw());
            }
            WaitStatus::Stopped(_, Signal::SIGSTOP) if meet(&mut half_born, tid) => continue,
            WaitStatus::Stopped(_, Signal::SIGSTOP) => {}
            WaitStatus::Stopped(_, Signal::SIGTRAP) => {
                let pid = status(tid, "Tgid:");
                let marks = native.trap(pid, tid.as_raw());
                deliver = marks.is_none().then_some(Signal::SIGTRAP);
                trace.own_traps.extend(deliver.map(|_| native.stack(pid, tid.as_raw())));
                trace.traps += 1;
                let marks = marks.unwrap_or_default();
                for point in marks.iter().filter(|mark| matches!(mark, Mark::Point(..))) {
                    trace.stacks.push((point.clone(), native.stack(pid, tid.as_raw())));
                }
                let timers = marks.iter().filter(|mark| matches!(mark, Mark::Point(PointKind::Timer, _)));
                trace.slept.extend(timers.map(|_| native.waited(pid, tid.as_raw())));
                trace.marks.extend(marks.iter().cloned());
                match &hold {
                    Some((_, until)) if trace.marks.contains(until) => {
                        held.drain(..).for_each(|tid| _ = ptrace::cont(tid, None));
                    }
                    Some((at, _)) if marks.contains(at) => {
                        held.push(tid);
                        continue;
                    }
                    _ => {}
                }
            }
            WaitStatus::Stopped(_, signal) => deliver = Some(signal),
            _ => {}
        }
        _ = ptrace::cont(tid, deliver);
    }
    console.rewind().unwrap();
    console.read_to_string(&mut trace.console).unwrap();
    Trace { activities: native.take_activities(), skipped: native.skipped().into(), ..trace }
}

/// A new thread and its parent both stop, in either order, and it must not run before both have. True for the first.
fn meet(half_born: &mut HashSet<Pid>, child: Pid) -> bool {
    !half_born.remove(&child) && half_born.insert(child)
}

/// A number from the thread's status, or 0 if it is gone.
fn status(tid: Pid, key: &str) -> i32 {
    let text = fs::read_to_string(format!("/proc/{tid}/status")).unwrap_or_default();
    text.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok()).unwrap_or(0)
}
