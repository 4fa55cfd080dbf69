//! The stops of a watched thread at the entry and the exit of each system call.

use std::time::Duration;

use harness_core::points::{OWN, PointKind};
use harness_core::source::{Activity, ActivityKind};
use harness_host::clock::monotonic;
use libc::pid_t;

use super::holds::Passage;
use super::{Answer, Event, Tracer};
use crate::calls::{self, Call, Timeout, is_wait_in_node};
use crate::connections::{Output, Side};
use crate::filter::AUDIT_ARCH;
use crate::ptrace::{self, CallInfo};
use crate::registers::CallRegisters;
use crate::restart::{self, Continued, Dispositions, INTERRUPTED};
use crate::scopes::{Identity, kernel_name, ms};
use crate::sleeper::{Alarm, read_alarm};
use crate::targets::Target;

/// Polls closer together than this are a loop that spins. Only the first few are points, since their number is chance.
const SPIN_INTERVAL: Duration = Duration::from_micros(500);
const POLLS_OF_A_SPIN: u32 = 2;

/// A call that has begun.
struct Pending {
    number: i64,
    /// `None` if its return is no point.
    call: Option<Call>,
    target: Target,
    since: Duration,
}

/// What the tracer must do before a thread may run freely.
enum Obligation {
    /// The call was skipped because its bytes are kept back, and must return this.
    Return(i64),
    /// The call cannot be kept back, so it waits until this socket's backlog is gone.
    AwaitBacklog(u64),
}

#[derive(Default)]
pub struct CallState {
    pending: Option<Pending>,
    /// The next entry is the pending call, made again.
    restarting: bool,
    continued: Option<Continued>,
    obligation: Option<Obligation>,
    /// The polls that it has made in quick succession, and the time of the last.
    spin: (u32, Duration),
    /// The pending call, for a replay that explains a native program.
    pub activity: Option<Activity>,
}

impl CallState {
    pub fn needs_next_stop(&self) -> bool {
        self.continued.is_some() || self.obligation.is_some()
    }

    /// The thread goes on unwatched, so the end of its call will not be seen.
    pub fn leave(&mut self) {
        (self.pending, self.restarting) = (None, false);
    }
}

impl Tracer {
    fn calls_of(&mut self, who: Identity) -> &mut CallState {
        &mut self.threads.get_mut(&who.tid).expect("a thread is introduced at its first stop").calls
    }

    pub(super) fn on_system_call(&mut self, who: Identity) -> Answer {
        match ptrace::call_info(who.tid) {
            Ok(info) if info.arch != AUDIT_ARCH => Answer::Resume,
            Ok(info) if info.is_entry() => self.on_entry(who, &info),
            Ok(info) => self.on_exit(who, info.number_or_result),
            // It has been killed.
            Err(_) => Answer::Resume,
        }
    }

    /// What a call is, as far as points go.
    fn classify(&self, who: Identity, number: i64, args: &[u64; 6]) -> (Option<Call>, Target) {
        let call = Call::decode(number, args);
        let target = match call {
            Some(Call::Receive { fd } | Call::Send { fd } | Call::Descriptor { fd }) => {
                self.targets.of_descriptor(who.tid, fd)
            }
            Some(Call::Path(address)) => self.targets.of_path(ptrace::read_text(who.tid, address).unwrap_or_default()),
            _ if number == libc::SYS_shutdown => self.targets.of_descriptor(who.tid, args[0] as i32),
            _ => Target::Irrelevant,
        };
        let is_node = self.scopes.processes.get(&who.pid).is_some_and(|process| process.is_node);
        let call = match (call, &target) {
            // Just before a file is closed is the same moment as just after its last write.
            (_, Target::File(_)) if number == libc::SYS_close => return (None, Target::Irrelevant),
            (Some(_), Target::File(_)) => Some(Call::Other),
            _ if is_node && !is_wait_in_node(number, args) => None,
            (Some(Call::Send { .. }), Target::Anonymous(_)) => Some(Call::Other),
            (Some(Call::Send { .. }), Target::Device) | (_, Target::Socket(_) | Target::Pipe) => call,
            (Some(Call::Receive { .. } | Call::Send { .. } | Call::Descriptor { .. } | Call::Path(_)), _) => None,
            _ => call,
        };
        (call, target)
    }

    fn on_entry(&mut self, who: Identity, info: &CallInfo) -> Answer {
        let (number, now, state) = (info.number_or_result, monotonic(), self.calls_of(who));
        let is_same = |pending: &Pending| [pending.number, libc::SYS_restart_syscall].contains(&number);
        if std::mem::take(&mut state.restarting) && state.pending.as_ref().is_some_and(is_same) {
            return Answer::Resume;
        }
        let (call, target) = self.classify(who, number, &info.args);
        let name = calls::name(number);
        if call.is_some_and(|call| call.timeout() == Timeout::Milliseconds(0)) {
            // A busy event loop only glances at its descriptors. The point is before the glance.
            let state = self.calls_of(who);
            state.pending = None;
            state.spin = (if now - state.spin.1 < SPIN_INTERVAL { state.spin.0 + 1 } else { 1 }, now);
            let is_point = state.spin.0 <= POLLS_OF_A_SPIN;
            return if is_point { self.at_point(who, Passage::new(PointKind::Poll, name)) } else { Answer::Resume };
        }
        if self.plan.study.activities {
            self.calls_of(who).activity = call.and_then(|call| self.activity(who, call, &target));
        }
        let answer = match (&target, call) {
            (Target::File(path), _) => {
                let touches = Some(path.clone());
                self.at_point(who, Passage { touches, ..Passage::new(PointKind::File, target.place(name)) })
            }
            (Target::Socket(inode), Some(Call::Send { .. } | Call::Other)) => self.on_send(who, info, *inode),
            (Target::Socket(inode), _) if number == libc::SYS_connect => {
                self.connections.opened(*inode, Side::Client);
                Answer::Resume
            }
            _ => Answer::Resume,
        };
        self.calls_of(who).pending = Some(Pending { number, call, target, since: now });
        answer
    }

    /// A send, or a shutdown, on a socket.
    fn on_send(&mut self, who: Identity, info: &CallInfo, inode: u64) -> Answer {
        let (number, fd) = (info.number_or_result, info.args[0] as i32);
        let Some(connection) = self.connections.get(who.pid, fd, inode) else { return Answer::Resume };
        let passage =
            Passage { touches: Some(connection.address), ..Passage::new(PointKind::Connection, connection.place) };
        let delayed = (number != libc::SYS_shutdown).then(|| self.delay_at(who, passage)).flatten();
        let Some(due) = delayed.or(self.connections.flows_at(inode)) else { return Answer::Resume };

        // A thread that runs freely could send past the backlog.
        let sees_all =
            self.threads.values().all(|thread| thread.identity.pid != who.pid || thread.watched || !thread.started);
        let kept = Output::of_call(who.tid, number, &info.args).filter(|_| sees_all).zip(CallRegisters::read(who.tid));
        if let Some((output, registers)) = kept {
            let length = output.len() as i64;
            if self.connections.keep(who.pid, fd, inode, output, due) {
                CallRegisters { number: -1, ..registers }.write(who.tid);
                self.calls_of(who).obligation = Some(Obligation::Return(length));
                return Answer::Resume;
            }
        }
        self.calls_of(who).obligation = Some(Obligation::AwaitBacklog(inode));
        self.keep_until(who, due)
    }

    pub(super) fn send_must_wait(&self, tid: pid_t) -> bool {
        let obligation = self.threads.get(&tid).and_then(|thread| thread.calls.obligation.as_ref());
        matches!(obligation, Some(Obligation::AwaitBacklog(inode)) if self.connections.flows_at(*inode).is_some())
    }

    fn on_exit(&mut self, who: Identity, mut result: i64) -> Answer {
        let (now, state) = (monotonic(), self.calls_of(who));
        if let Some(Obligation::Return(length)) = state.obligation.take()
            && let Some(registers) = CallRegisters::read(who.tid)
        {
            result = length;
            CallRegisters { result, ..registers }.write(who.tid);
        }
        if restart::is_restarting(result) {
            state.restarting = true;
            return Answer::Resume;
        }
        state.continued.take().into_iter().for_each(|continued| continued.finish(who.tid));
        if result == INTERRUPTED && state.pending.as_ref().is_some_and(|it| it.number != libc::SYS_rt_sigreturn) {
            // Another thread may take the signal that woke this one, so this one is sent through the kernel's signal
            // handling in any case. The interruption is hidden there.
            ptrace::interrupt(who.tid);
            return Answer::Resume;
        }
        let (activity, pending) = (state.activity.take(), state.pending.take());
        self.events.extend(activity.map(|activity| Event::Did(Activity { end_ms: Some(ms(now)), ..activity })));
        let Some(Pending { number, call: Some(call), target, since }) = pending else { return Answer::Resume };
        if [libc::SYS_accept, libc::SYS_accept4].contains(&number)
            && let Target::Socket(inode) = self.targets.of_descriptor(who.tid, result as i32)
        {
            self.connections.opened(inode, Side::Server);
        }
        let Some(kind) = call.point(result) else { return Answer::Resume };
        let place = target.place(calls::name(number));
        let touches = if let Target::File(path) = target { Some(path) } else { None };
        self.at_point(who, Passage { kind, place, touches, waited: now - since })
    }

    /// At a stop for a signal, or (`None`) for an interrupt of ours.
    pub(super) fn hide_interruption(&mut self, who: Identity, signal: Option<i32>) {
        let is_ours = || {
            signal.is_none_or(|signal| {
                Dispositions::of(who.pid, who.tid).is_some_and(|it| it.ignored & restart::bit(signal) != 0)
            })
        };
        if self.calls_of(who).continued.is_some() {
            // A handler must find the call as the program made it.
            if !is_ours() {
                self.calls_of(who).continued.take().into_iter().for_each(|continued| continued.finish(who.tid));
            }
            return;
        }
        let Some(registers) = CallRegisters::read(who.tid).filter(|registers| registers.number >= 0) else { return };
        let began = self.calls_of(who).pending.as_ref().map(|pending| pending.since);
        if restart::was_interrupted(&registers) && is_ours() {
            let continued = restart::continue_call(who.pid, who.tid, registers, began.map(|since| monotonic() - since));
            let state = self.calls_of(who);
            (state.restarting, state.continued) = (continued.is_some(), continued);
        } else if signal.is_none() && began.is_none() && restart::is_restarting(registers.result) {
            // It was waiting before the test began. The kernel may resume the wait by a call that does not say what for.
            let (call, target) = self.classify(who, registers.number, &registers.args);
            let state = self.calls_of(who);
            (state.pending, state.restarting) =
                (Some(Pending { number: registers.number, call, target, since: monotonic() }), true);
        }
    }

    /// `None` unless the call waits or touches a file or a peer on behalf of a native program's own source line.
    fn activity(&mut self, who: Identity, call: Call, target: &Target) -> Option<Activity> {
        let (kind, detail) = match (call, target) {
            // Goroutines wait in their runtime, and breakpoints report that.
            _ if self.native.multiplexes(who.pid) => return None,
            (_, Target::File(path)) => (ActivityKind::File, Some(path.clone())),
            (_, Target::Socket(_)) => (ActivityKind::Network, None),
            (Call::Sleep(_), _) => (ActivityKind::Sleep, None),
            (Call::FutexWait(_) | Call::Poll(_) | Call::Epoll(_) | Call::Reap | Call::Receive { .. }, _) => {
                (ActivityKind::Wait, None)
            }
            _ => return None,
        };
        let (test, is_own) = self.scopes.test_of(who)?;
        let stack = Some(self.native.stack(who.pid, who.tid)).filter(|stack| !stack.is_empty())?;
        let lane = if is_own { OWN.to_owned() } else { format!("{} (thread {})", kernel_name(who), who.ordinal) };
        let limit_ms = read_alarm(who.tid, call.timeout()).map(|(Alarm::After(limit) | Alarm::In(limit))| ms(limit));
        let (Identity { pid, tid, .. }, start_ms) = (who, ms(monotonic()));
        Some(Activity { test, pid, tid, lane, kind, start_ms, end_ms: None, limit_ms, detail, stack })
    }
}
