//! Finds the hand-overs in a Go program by reading the machine code of the project's functions.

use std::collections::{HashMap, HashSet};

use harness_core::source::Frame;
use iced_x86::{Instruction, Mnemonic, OpKind};

use super::table::Function;
use super::{Program, beginning, code};
use crate::sites::{Operation, Site, Sites};
use crate::tracee::{RAX, RBX, RCX, Thread};
use crate::x86;

/// What a call to this function does. Those with small letters are what is left when the public one is inlined.
fn operation(function: &str) -> Option<Operation> {
    let (package, name) = function.rsplit('/').next()?.split_once('.')?;
    let is_standard = !function.split_once('/').is_some_and(|(host, _)| host.contains('.'));
    Some(match (package, name) {
        ("errgroup", "(*Group).Go") => Operation::Spawn,
        ("errgroup", "(*Group).Wait") => Operation::Receive,
        _ if !is_standard => return None,
        ("runtime", "newproc") | ("sync", "(*WaitGroup).Go") => Operation::Spawn,
        ("runtime", "chansend1") => Operation::Send,
        ("runtime", "chanrecv1" | "chanrecv2") | ("sync", "(*WaitGroup).Wait" | "(*Cond).Wait") => Operation::Receive,
        ("runtime", "selectgo") => Operation::Select,
        ("runtime", "selectnbrecv") | ("time", "(*Timer).Stop" | "(*Ticker).Stop" | "stopTimer") => Operation::Touch,
        ("runtime", "closechan" | "selectnbsend") => Operation::Release,
        ("sync", "(*Mutex).Lock" | "(*RWMutex).Lock" | "(*RWMutex).RLock" | "(*Once).Do" | "(*Once).doSlow") => {
            Operation::Lock
        }
        ("sync", "(*Mutex).lockSlow" | "runtime_SemacquireMutex" | "runtime_SemacquireRWMutexR") => Operation::Park,
        ("sync", "(*WaitGroup).Add" | "(*Mutex).TryLock" | "(*RWMutex).TryLock" | "(*RWMutex).TryRLock") => {
            Operation::Touch
        }
        ("sync", "(*Mutex).Unlock" | "(*RWMutex).Unlock" | "(*RWMutex).RUnlock" | "(*WaitGroup).Done")
        | ("sync", "(*Mutex).unlockSlow" | "(*RWMutex).rUnlockSlow" | "(*Cond).Signal" | "(*Cond).Broadcast")
        | ("sync", "runtime_notifyListNotifyOne" | "runtime_notifyListNotifyAll") => Operation::Release,
        ("sync", _) if name.starts_with("(*Map).") => Operation::Touch,
        ("atomic", _) => Operation::Touch,
        ("time", "Sleep") => Operation::Sleep,
        ("time", "After" | "NewTimer" | "Tick" | "NewTicker" | "(*Timer).Reset" | "(*Ticker).Reset")
        | ("context", "WithTimeout" | "WithTimeoutCause") => Operation::Timer,
        ("time", "AfterFunc") => Operation::Schedule,
        ("time", "Now" | "Since" | "Until") => Operation::Clock,
        _ => return None,
    })
}

/// The register in which this function takes its length of time.
pub fn duration_register(function: &str) -> usize {
    match function {
        _ if function.starts_with("context.") => RCX,
        _ if function.ends_with(".Reset") => RBX,
        _ => RAX,
    }
}

pub fn sites(program: &Program, thread: &Thread) -> Sites {
    let mut scan = Scan { program, thread, callees: HashMap::new(), started: HashSet::new(), sites: Vec::new() };
    for function in program.table.functions() {
        if scan.is_own(function) {
            scan.own_function(function);
        } else if function.name().starts_with("context.With") && function.name().contains(".func") {
            scan.cancel_function(function);
        }
    }
    Sites::new(scan.sites)
}

struct Scan<'a> {
    program: &'a Program,
    thread: &'a Thread<'a>,
    callees: HashMap<u64, (&'a str, Option<Operation>)>,
    /// The functions that are known to begin a goroutine.
    started: HashSet<u64>,
    sites: Vec<Site>,
}

impl<'a> Scan<'a> {
    fn is_own(&self, function: Function) -> bool {
        let Program { table, sources, .. } = self.program;
        function.file(function.entry).is_some_and(|file| sources.name(table, file).is_some())
    }

    fn callee(&mut self, call: &Instruction) -> (&'a str, Option<Operation>) {
        let (table, target) = (&self.program.table, call.near_branch_target());
        *self.callees.entry(target).or_insert_with(|| {
            let name = table.function_at(target).map_or("", |function| function.name());
            (name, operation(name))
        })
    }

    fn own_function(&mut self, function: Function) {
        let code = Vec::from_iter(code(&self.program.elf, function));
        for (index, it) in code.iter().enumerate() {
            let is_atomic =
                it.has_lock_prefix() || (it.mnemonic() == Mnemonic::Xchg && it.op0_kind() == OpKind::Memory);
            let called = if it.is_call_near() { self.callee(it) } else { ("", None) };
            if !is_atomic && called.1.is_none() && !is_cancel(called.0) {
                continue;
            }
            let Some((frame, inlined)) = self.own_frame(function, it.ip()) else { continue };
            let (operation, before) = match (called.1, inlined) {
                (Some(Operation::Touch), Some(Operation::Release)) => (Operation::Release, Some(it.ip())),
                (Some(operation), _) => (operation, Some(it.ip())),
                (None, _) if !is_atomic => (Operation::Release, Some(it.ip())),
                (None, Some(Operation::Release)) => (Operation::Release, x86::previous_stop(&code[..index])),
                (None, _) => (Operation::Touch, x86::previous_stop(&code[..index])),
            };
            if matches!(operation, Operation::Spawn | Operation::Schedule) {
                self.goroutine(&code[..index], &frame);
            }
            if let Some(before) = before {
                self.add(operation, Some(frame), it, before);
            }
        }
    }

    /// A project calls a context's cancel function through a variable, so the site is in that function.
    fn cancel_function(&mut self, function: Function) {
        for it in code(&self.program.elf, function).filter(Instruction::is_call_near) {
            if is_cancel(self.callee(&it).0) {
                self.add(Operation::Release, None, &it, it.ip());
            }
        }
    }

    fn add(&mut self, operation: Operation, frame: Option<Frame>, it: &Instruction, before: u64) {
        let after = x86::next_stop(&self.program.elf, it.next_ip());
        self.sites.push(Site { operation, frame, at: it.ip(), before, after });
    }

    /// The project's innermost line at `address`, and what the library function that is inlined at that line does.
    fn own_frame(&self, function: Function, address: u64) -> Option<(Frame, Option<Operation>)> {
        let Program { table, sources, .. } = self.program;
        let positions = function.positions(address);
        let (depth, frame) = positions.iter().enumerate().find_map(|(at, it)| Some((at, sources.frame(table, it)?)))?;
        Some((frame, positions[..depth].last().and_then(|inlined| operation(inlined.function))))
    }

    /// Adds the beginning of the goroutine that is started after `code`. Its function is the last one whose address,
    /// or whose closure's, was taken with no other call between than the runtime's own for making a closure.
    fn goroutine(&mut self, code: &[Instruction], frame: &Frame) {
        let (Program { elf, table, .. }, Thread { memory, bias, .. }) = (self.program, self.thread);
        let entered_at = |address: u64| table.function_at(address).filter(|function| function.entry == address);
        for it in code.iter().rev() {
            if it.is_call_near_indirect() || (it.is_call_near() && !is_housekeeping(self.callee(it))) {
                return;
            }
            let Some(address) = x86::address_taken(it) else { continue };
            let in_closure = || entered_at(memory.word(address + bias)?.wrapping_sub(*bias));
            let Some(function) = entered_at(address).or_else(in_closure) else { continue };
            if let Some(at) = beginning(elf, function).filter(|at| self.is_own(function) && self.started.insert(*at)) {
                let frame = Some(frame.clone());
                self.sites.push(Site { operation: Operation::Start, frame, at, before: at, after: None });
            }
            return;
        }
    }
}

fn is_cancel(function: &str) -> bool {
    matches!(function, "context.(*cancelCtx).cancel" | "context.(*timerCtx).cancel")
}

fn is_housekeeping((name, operation): (&str, Option<Operation>)) -> bool {
    operation.is_none() && (name.starts_with("runtime.") || !name.contains('.'))
}
