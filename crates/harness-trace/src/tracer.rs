//! The loop that answers each stop of each traced thread.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use harness_core::budget::DelayBudget;
use harness_core::points::{Census, Hold, Mark, PointKind};
use harness_core::record::Delay;
use harness_host::process;
use libc::pid_t;
use nix::sys::ptrace::Options;
use nix::unistd::Pid;

use crate::calls::{Call, Timeout, is_frequent};
use crate::inject::Injection;
use crate::names::{process_label, skips_frequent_calls};
use crate::ptrace::{self, Resume};
use crate::scopes::{Due, Identity, Process, Scopes};
use crate::shield::Shield;

const LONGEST_MARK: u64 = 64 << 10;
/// Polls closer together than this are a loop that spins. Only the first few are points, since their number is chance.
const SPIN: (u32, Duration) = (2, Duration::from_micros(500));

pub struct Plan {
    pub holds: Vec<Hold>,
    /// The realism bound.
    pub bound: Duration,
    /// Count the points before the first test too, at some cost in speed.
    pub count_start_up: bool,
}

pub enum Event {
    /// The first process ended, with this raw wait status.
    Ended(i32),
    /// The first process was stopped by a signal.
    Stopped,
    Held(Delay),
    Counted(Census),
}

struct Thread {
    identity: Identity,
    started: bool,
    /// The call that it is in, or was in last, and since when.
    call: Option<(Call, Duration)>,
    shield: Option<Shield>,
    /// The hold that applies when its call returns.
    due: Option<Due>,
    injection: Option<Injection>,
    /// The polls that it has made in quick succession, and the time of the last.
    spin: (u32, Duration),
}

/// Reaps every child of this process; yields events until none is left.
pub struct Tracer {
    first: pid_t,
    traced: bool,
    start: Instant,
    cwd: PathBuf,
    threads: HashMap<pid_t, Thread>,
    scopes: Scopes,
    budget: DelayBudget,
    /// When each held thread is released.
    held: BTreeSet<(Duration, pid_t)>,
    events: VecDeque<Event>,
}

impl Tracer {
    /// Traces a child and all that it starts. They are killed if this thread ends.
    /// SIGCHLD must be blocked in every thread of this process.
    pub fn seize(child: Pid, plan: Plan) -> nix::Result<Self> {
        let follow = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
        let stops = Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESECCOMP | Options::PTRACE_O_TRACESYSGOOD;
        nix::sys::ptrace::seize(child, follow | stops | Options::PTRACE_O_EXITKILL)?;
        let (scopes, budget) = (Scopes::new(plan.holds, plan.count_start_up), DelayBudget::new(plan.bound));
        let mut tracer = Self { traced: true, scopes, budget, ..Self::reaper(child) };
        if let Some(thread) = tracer.thread(child.as_raw()) {
            thread.started = true;
        }
        Ok(tracer)
    }

    /// Traces nothing, and reports only that the child stops or ends.
    pub fn reaper(child: Pid) -> Self {
        Self {
            first: child.as_raw(),
            traced: false,
            start: Instant::now(),
            cwd: std::env::current_dir().unwrap_or_default(),
            threads: HashMap::new(),
            scopes: Scopes::new(Vec::new(), false),
            budget: DelayBudget::new(Duration::ZERO),
            held: BTreeSet::new(),
            events: VecDeque::new(),
        }
    }

    /// Times in events count from now.
    pub fn start_clock(&mut self) {
        self.start = Instant::now();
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
                0
            } else {
                let process = processes.get_mut(&pid)?;
                process.threads_born += 1;
                process.threads_born
            };
            let identity = Identity { pid, tid, ordinal };
            let (call, shield, due, injection, spin) = Default::default();
            self.threads.insert(tid, Thread { identity, started: false, call, shield, due, injection, spin });
        }
        self.threads.get_mut(&tid)
    }

    fn forget(&mut self, tid: pid_t) {
        self.threads.remove(&tid);
        self.held.retain(|&(_, held)| held != tid);
        let ended = self.scopes.forget(tid, self.start.elapsed());
        self.report(ended);
    }

    fn report(&mut self, ended: Vec<Census>) {
        self.events.extend(ended.into_iter().map(Event::Counted));
    }

    fn on_status(&mut self, tid: pid_t, status: i32) {
        if !libc::WIFSTOPPED(status) {
            self.forget(tid);
            self.scopes.processes.remove(&tid);
            if tid == self.first {
                let ended = self.scopes.end_all(self.start.elapsed());
                self.report(ended);
                self.events.push_back(Event::Ended(status));
            }
            return;
        }
        if !self.traced {
            self.events.extend((tid == self.first).then_some(Event::Stopped));
            return;
        }
        const CALL_EXIT: i32 = libc::SIGTRAP | 0x80;
        // `None` means that the thread vanished meanwhile, or that there is nothing to do but let it go on.
        let answered = match (status >> 16, libc::WSTOPSIG(status)) {
            (libc::PTRACE_EVENT_SECCOMP, _) => self.on_call_entry(tid),
            (0, CALL_EXIT) => self.on_call_exit(tid),
            (0, signal) => return self.resume(tid, signal),
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => self.on_trap(tid),
            (libc::PTRACE_EVENT_STOP, _) => {
                self.events.extend((tid == self.first).then_some(Event::Stopped));
                return ptrace::resume(tid, Resume::Listening, 0);
            }
            (libc::PTRACE_EVENT_EXEC, _) => self.on_exec(tid),
            _ => self.on_spawn(tid),
        };
        if answered.is_none() {
            self.resume(tid, 0);
        }
    }

    fn resume(&self, tid: pid_t, signal: i32) {
        let injecting = self.threads.get(&tid).is_some_and(|thread| thread.injection.is_some());
        ptrace::resume(tid, if injecting { Resume::ToCallExit } else { Resume::Freely }, signal);
    }

    fn on_trap(&mut self, tid: pid_t) -> Option<()> {
        let thread = self.thread(tid)?;
        let newborn = !std::mem::replace(&mut thread.started, true);
        // A forked process is named, and counted as born, once it has run its own program or made a call.
        (newborn && thread.identity.ordinal > 0).then_some(())?;
        self.at_point(tid, PointKind::Born, Duration::ZERO, false)
    }

    fn on_spawn(&mut self, tid: pid_t) -> Option<()> {
        let child = nix::sys::ptrace::getevent(Pid::from_raw(tid)).ok()?;
        self.thread(child as pid_t);
        self.at_point(tid, PointKind::Spawned, Duration::ZERO, false)
    }

    /// Whichever thread called exec now has the process's id, and the others are gone.
    fn on_exec(&mut self, pid: pid_t) -> Option<()> {
        let former = nix::sys::ptrace::getevent(Pid::from_raw(pid)).ok()?;
        self.forget(former as pid_t);
        self.forget(pid);
        self.thread(pid)?.started = true;
        let argv = process::arguments(pid);
        let process = self.scopes.processes.get_mut(&pid)?;
        process.label = process_label(&argv, &self.cwd);
        process.counts_frequent = !skips_frequent_calls(&process.label);
        if process.counts_frequent && !std::mem::replace(&mut process.stops_frequent, true) {
            self.thread(pid)?.injection = Some(Injection::Due);
        }
        self.at_point(pid, PointKind::Born, Duration::ZERO, false)
    }

    fn on_call_entry(&mut self, tid: pid_t) -> Option<()> {
        let info = ptrace::call_info(tid).ok()?;
        if is_frequent(info.number_or_result, &info.args) {
            let pid = self.thread(tid)?.identity.pid;
            self.scopes.processes.get(&pid).filter(|process| process.counts_frequent)?;
        }
        if info.number_or_result == libc::SYS_pwrite64 {
            self.on_mark(tid, info.args[1], info.args[2]);
            return None;
        }
        let call = Call::decode(info.number_or_result, &info.args)?;
        let (counting, now) = (self.scopes.any_open(), self.start.elapsed());
        if call.timeout() == Timeout::Milliseconds(0) {
            // A busy event loop only glances at its descriptors, and one stop is enough for that.
            let spin = &mut self.thread(tid)?.spin;
            *spin = (if now - spin.1 < SPIN.1 { spin.0 + 1 } else { 1 }, now);
            (spin.0 <= SPIN.0).then_some(())?;
            return self.at_point(tid, PointKind::Poll, Duration::ZERO, true);
        }
        if call == Call::FutexWake {
            // The commonest call of all. Counted on the way in, it needs a second stop only if it is held.
            let who = self.thread(tid)?.identity;
            self.thread(tid)?.due = Some(self.scopes.pass(who, PointKind::Notify, Duration::ZERO, false, now)?);
            ptrace::resume(tid, Resume::ToCallExit, 0);
            return Some(());
        }
        let thread = self.thread(tid)?;
        let file_type = |fd| Some(std::fs::metadata(format!("/proc/{tid}/fd/{fd}")).ok()?.file_type());
        let mask_address = match call {
            Call::Fsync if !counting => return None,
            Call::Epoll { mask, .. } => Some(mask),
            Call::Await => Some(0),
            Call::Receive { fd } => match file_type(fd)? {
                kind if kind.is_socket() => Some(0),
                kind if kind.is_fifo() => None,
                _ => return None,
            },
            Call::Send { fd } => {
                file_type(fd).filter(|kind| kind.is_socket() || kind.is_fifo() || kind.is_char_device())?;
                Some(0)
            }
            _ => None,
        };
        thread.shield = mask_address.and_then(|address| Shield::raise(thread.identity.pid, tid, address));
        if call != Call::Restart {
            thread.call = Some((call, now));
        }
        ptrace::resume(tid, Resume::ToCallExit, 0);
        Some(())
    }

    fn on_call_exit(&mut self, tid: pid_t) -> Option<()> {
        let thread = self.threads.get_mut(&tid)?;
        if let Some(injection) = thread.injection.take() {
            thread.injection = injection.step(tid);
            return None;
        }
        if let Some(due) = thread.due.take() {
            return self.hold(tid, due);
        }
        if let Some(shield) = thread.shield.take() {
            shield.lower(tid);
        }
        let (call, since) = thread.call.filter(|_| self.scopes.any_open())?;
        let kind = call.point(ptrace::call_info(tid).ok()?.number_or_result)?;
        self.at_point(tid, kind, self.start.elapsed() - since, call.is_io())
    }

    fn on_mark(&mut self, tid: pid_t, address: u64, length: u64) -> Option<()> {
        let mut line = vec![0; length.min(LONGEST_MARK) as usize];
        ptrace::read_memory(tid, address, &mut line)?;
        let (owner, now) = (self.thread(tid)?.identity, self.start.elapsed());
        let ended = match Mark::parse(&line)? {
            Mark::Begin(test) => self.scopes.begin(test, owner, now),
            Mark::End(test) | Mark::Failed(test) => self.scopes.end(&test, now),
            Mark::Point(..) | Mark::ThreadName(_) => Vec::new(),
        };
        self.report(ended);
        Some(())
    }

    /// Returns `Some` if the thread is held.
    fn at_point(&mut self, tid: pid_t, kind: PointKind, waited: Duration, io: bool) -> Option<()> {
        let due = self.scopes.pass(self.threads.get(&tid)?.identity, kind, waited, io, self.start.elapsed())?;
        self.hold(tid, due)
    }

    /// Returns `Some` if the realism bound has room for it.
    fn hold(&mut self, tid: pid_t, Due { hold, wanted, name }: Due) -> Option<()> {
        let now = self.start.elapsed();
        // Scraps of the budget would only keep it empty.
        let length = Some(self.budget.available(now, wanted)).filter(|length| *length >= wanted / 2)?;
        self.budget.spend(now, length);
        self.held.insert((now + length, tid));
        let (at_ms, length_ms) = (now.as_secs_f64() * 1e3, length.as_secs_f64() * 1e3);
        self.events.push_back(Event::Held(Delay { at_ms, length_ms, target: Some(name), hold: Some(hold) }));
        Some(())
    }

    /// Releases the threads that are due, and returns the time until the next one is.
    fn release(&mut self) -> Option<Duration> {
        loop {
            let &(until, tid) = self.held.first()?;
            match until.checked_sub(self.start.elapsed()) {
                Some(left) => return Some(left),
                None => self.resume(tid, 0),
            }
            self.held.pop_first();
        }
    }
}

impl Iterator for Tracer {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        while self.events.is_empty() {
            let limit = self.release();
            if let Some((tid, status)) = ptrace::wait(limit).ok()? {
                self.on_status(tid, status);
            }
        }
        self.events.pop_front()
    }
}
