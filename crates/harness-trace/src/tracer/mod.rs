//! The loop that answers each stop of each traced thread.

mod holds;
mod marks;
mod system_calls;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use harness_core::points::{Census, Hold, PointKind};
use harness_core::record::{Delay, TestId};
use harness_core::secrets::Secrets;
use harness_core::source::{Activity, Lateness};
use harness_core::study::Study;
use harness_host::clock::monotonic;
use harness_host::process;
use harness_native::Native;
use libc::pid_t;
use nix::sys::ptrace::Options;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::bound::{Budgets, SharedBudget};
use crate::connections::Connections;
use crate::deadlock::{QUIET, is_deadlocked};
use crate::names::{is_node_or_launcher, is_shell, process_label};
use crate::ptrace::{self, Resume};
use crate::scopes::{Identity, Process, Scopes};
use crate::targets::Targets;
use holds::Passage;
use system_calls::CallState;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub holds: Vec<Hold>,
    /// The realism bound.
    pub bound: Duration,
    /// Stalls draw on the bound too, through a [`SharedBudget`].
    pub with_stalls: bool,
    pub study: Study,
    /// Count the points before the first test too, at some cost in speed.
    pub count_start_up: bool,
    /// Deliver no more holds in a test once it has failed.
    pub stop_at_failure: bool,
    /// A test whose every thread has waited this long, with no timer due, hangs. `None` never says so.
    pub patience: Option<Duration>,
    /// The attempt's private folder.
    pub scratch: PathBuf,
    /// The file of marks, to which those of native programs are added.
    pub marks: PathBuf,
}

pub enum Event {
    /// The first process ended, with this raw wait status.
    Ended(i32),
    /// The first process was stopped by a signal.
    Stopped,
    Held(Delay, Lateness),
    Counted(Census),
    /// What a native program did; other runtimes' hooks report this themselves.
    Did(Activity),
    /// A native test whose mark said that it ended has skipped itself.
    Skipped(TestId),
    /// A test under study can never go on.
    Deadlocked,
}

/// What to do with a thread whose stop has been looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Resume,
    /// Resume it with this signal.
    Deliver(i32),
    /// It stays stopped, and something else will resume it.
    Keep,
}

struct Thread {
    identity: Identity,
    started: bool,
    /// It was last resumed so as to stop at its next system call.
    watched: bool,
    calls: CallState,
}

/// Reaps every child of this process; yields events until none is left.
pub struct Tracer {
    first: pid_t,
    start: Duration,
    cwd: PathBuf,
    plan: Plan,
    /// `None` means all.
    studied: Option<HashSet<TestId>>,
    secrets: Arc<Secrets>,
    threads: HashMap<pid_t, Thread>,
    scopes: Scopes,
    native: Native,
    targets: Targets,
    connections: Connections,
    budgets: Budgets,
    /// The cost of stops that is not yet booked against the bound.
    unbooked: Duration,
    /// When each held thread is released.
    held: BTreeSet<(Duration, pid_t)>,
    /// The last stop or release of a thread that works for a test under study.
    last_activity: Duration,
    next_deadlock_check: Duration,
    events: VecDeque<Event>,
}

impl Tracer {
    /// Traces a child and all that it starts. They are killed if this thread ends.
    /// SIGCHLD must be blocked in every thread of this process.
    pub fn seize(child: Pid, plan: Plan) -> io::Result<Self> {
        let follow = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
        let stops = Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESECCOMP | Options::PTRACE_O_TRACESYSGOOD;
        nix::sys::ptrace::seize(child, follow | stops | Options::PTRACE_O_EXITKILL)?;
        let (now, cwd) = (monotonic(), std::env::current_dir()?);
        let mut tracer = Self {
            first: child.as_raw(),
            start: now,
            studied: plan.study.tests.as_ref().map(|tests| tests.iter().cloned().collect()),
            secrets: Secrets::current(),
            threads: HashMap::new(),
            scopes: Scopes::new(plan.holds.clone(), plan.count_start_up, now),
            native: Native::new(plan.study.clone(), &cwd),
            targets: Targets { root: plan.study.root.clone(), scratch: plan.scratch.canonicalize()? },
            connections: Connections::default(),
            budgets: match plan.with_stalls {
                true => Budgets::Shared(SharedBudget::open(&plan.scratch, plan.bound)?),
                false => Budgets::ByProcess(plan.bound, HashMap::new()),
            },
            unbooked: Duration::ZERO,
            held: BTreeSet::new(),
            last_activity: now,
            next_deadlock_check: now,
            events: VecDeque::new(),
            cwd,
            plan,
        };
        if let Some(thread) = tracer.thread(child.as_raw()) {
            thread.started = true;
        }
        Ok(tracer)
    }

    /// The times of delays count from now.
    pub fn start_clock(&mut self) {
        self.start = monotonic();
    }

    /// A new thread may report before its parent does, so whichever comes first introduces it.
    fn thread(&mut self, tid: pid_t) -> Option<&mut Thread> {
        if !self.threads.contains_key(&tid) {
            let [pid, parent] = process::status(tid, ["Tgid:", "PPid:"]).map(|line| Some(*line.first()? as pid_t));
            let (pid, parent) = pid.zip(parent)?;
            let processes = &mut self.scopes.processes;
            let ordinal = if pid == tid {
                let inherited = processes.get(&parent).cloned().unwrap_or_default();
                processes.insert(pid, Process { parent, threads_born: 0, ..inherited });
                self.native.fork(parent, pid);
                0
            } else {
                let process = processes.get_mut(&pid)?;
                process.threads_born += 1;
                process.threads_born
            };
            let identity = Identity { pid, tid, ordinal };
            self.threads.insert(tid, Thread { identity, started: false, watched: false, calls: CallState::default() });
        }
        self.threads.get_mut(&tid)
    }

    fn forget(&mut self, tid: pid_t) {
        let unfinished = self.threads.remove(&tid).and_then(|thread| thread.calls.activity);
        self.events.extend(unfinished.map(Event::Did));
        self.held.retain(|&(_, held)| held != tid);
        let ended = self.scopes.forget(tid, monotonic());
        self.report(ended);
    }

    fn report(&mut self, ended: Vec<Census>) {
        self.events.extend(ended.into_iter().map(Event::Counted));
    }

    fn on_death(&mut self, tid: pid_t, status: i32) {
        self.forget(tid);
        if self.scopes.processes.remove(&tid).is_some() {
            self.native.exit(tid);
        }
        if tid == self.first {
            let ended = self.scopes.end_all(monotonic());
            self.report(ended);
            self.events.extend(self.native.take_activities().into_iter().map(Event::Did));
            self.events.extend(self.native.skipped().iter().cloned().map(Event::Skipped));
            self.events.push_back(Event::Ended(status));
        }
    }

    fn on_stop(&mut self, tid: pid_t, status: i32) {
        const SYSTEM_CALL: i32 = libc::SIGTRAP | 0x80;
        let (event, signal) = (status >> 16, libc::WSTOPSIG(status));
        let Some(who) = self.thread(tid).map(|thread| thread.identity) else {
            tracing::debug!(tid, "a thread was killed before its first stop was answered");
            return ptrace::resume(tid, Resume::Freely, 0);
        };
        self.charge_stop(who);
        let answer = match (event, signal) {
            (libc::PTRACE_EVENT_SECCOMP, _) => self.on_written_mark(who),
            (0, SYSTEM_CALL) => self.on_system_call(who),
            (0, libc::SIGTRAP) => self.on_breakpoint(who),
            (0, signal) => {
                self.hide_interruption(who, Some(signal));
                Answer::Deliver(signal)
            }
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => self.on_birth_or_interrupt(who),
            (libc::PTRACE_EVENT_STOP, _) => {
                self.events.extend((tid == self.first).then_some(Event::Stopped));
                ptrace::resume(tid, Resume::Listening, 0);
                Answer::Keep
            }
            (libc::PTRACE_EVENT_EXEC, _) => self.on_exec(tid),
            _ => self.on_spawn(who),
        };
        match answer {
            Answer::Resume => self.resume(tid, 0),
            Answer::Deliver(signal) => self.resume(tid, signal),
            Answer::Keep => {}
        }
    }

    fn resume(&mut self, tid: pid_t, signal: i32) {
        let watched = self.threads.get_mut(&tid).is_some_and(|thread| {
            thread.watched = thread.calls.needs_next_stop()
                || self.scopes.watches(thread.identity)
                || (thread.watched && self.connections.any_backlog());
            if !thread.watched {
                thread.calls.leave();
            }
            thread.watched
        });
        ptrace::resume(tid, if watched { Resume::ToNextCall } else { Resume::Freely }, signal);
    }

    /// Makes the threads that work for a test under study, and that run freely, stop so that they can be watched.
    fn start_watching(&mut self, stopped: pid_t) {
        for (tid, thread) in self.threads.iter_mut().filter(|(tid, thread)| **tid != stopped && !thread.watched) {
            if thread.started && self.scopes.watches(thread.identity) {
                thread.watched = true;
                ptrace::interrupt(*tid);
            }
        }
    }

    fn on_birth_or_interrupt(&mut self, who: Identity) -> Answer {
        let is_newborn = self.thread(who.tid).is_some_and(|thread| !std::mem::replace(&mut thread.started, true));
        match (is_newborn, who.ordinal) {
            (false, _) => self.hide_interruption(who, None),
            // A forked process is named, and counted as born, once it runs its own program.
            (true, 0) => {}
            (true, _) => return self.at_point(who, Passage::new(PointKind::Born, "start")),
        }
        Answer::Resume
    }

    fn on_spawn(&mut self, who: Identity) -> Answer {
        if let Ok(child) = nix::sys::ptrace::getevent(Pid::from_raw(who.tid)) {
            self.thread(child as pid_t);
            self.native.spawned(who.pid, who.tid, child as pid_t);
        }
        self.at_point(who, Passage::new(PointKind::Spawned, "clone"))
    }

    /// Whichever thread called exec now has the process's id, and the others are gone.
    fn on_exec(&mut self, pid: pid_t) -> Answer {
        if let Ok(former) = nix::sys::ptrace::getevent(Pid::from_raw(pid)) {
            self.forget(former as pid_t);
        }
        self.forget(pid);
        self.scopes.forget_launcher(pid);
        let Some(thread) = self.thread(pid) else { return Answer::Resume };
        thread.started = true;
        let who = thread.identity;
        self.native.exec(pid);
        let argv: Vec<String> = process::arguments(pid).iter().map(|word| self.secrets.mask(word).into()).collect();
        if let Some(process) = self.scopes.processes.get_mut(&pid) {
            process.label = process_label(&argv, &self.plan.study.root);
            process.label_from_cwd = process_label(&argv, &self.cwd);
            process.is_node = is_node_or_launcher(&process.label);
            process.is_shell = is_shell(&process.label);
            process.multiplexes = self.native.multiplexes(pid);
            tracing::debug!(pid, label = process.label, "exec");
        }
        self.at_point(who, Passage::new(PointKind::Born, "start"))
    }

    /// Returns when to look again.
    fn look_for_deadlock(&mut self, now: Duration) -> Option<Duration> {
        let patience = self.plan.patience?;
        if !self.held.is_empty() || self.connections.any_backlog() {
            self.last_activity = now;
        }
        let due = self.next_deadlock_check.max(self.last_activity + QUIET);
        if now < due {
            return Some(due);
        }
        let quiet = now - self.last_activity;
        if self.scopes.families().any(|processes| is_deadlocked(&processes, quiet, patience)) {
            self.plan.patience = None;
            self.events.push_back(Event::Deadlocked);
        }
        self.next_deadlock_check = now + QUIET;
        Some(self.next_deadlock_check)
    }
}

impl Iterator for Tracer {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        loop {
            let now = monotonic();
            let alarms = [self.connections.flush(now), self.release(now), self.look_for_deadlock(now)];
            if let Some(event) = self.events.pop_front() {
                return Some(event);
            }
            match ptrace::wait(alarms.into_iter().flatten().min().map(|due| due.saturating_sub(now))).ok()? {
                Some((tid, status)) if libc::WIFSTOPPED(status) => self.on_stop(tid, status),
                Some((tid, status)) => self.on_death(tid, status),
                None => {}
            }
        }
    }
}
