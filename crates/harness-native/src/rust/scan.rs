//! Finds the hand-overs in a Rust program: the calls from the project's lines to the libraries that threads meet by.

use std::collections::HashMap;

use harness_core::source::Frame;
use iced_x86::{Instruction, Mnemonic, OpKind};

use super::{Program, plain_name};
use crate::dwarf::{Lines, OwnCode, demangle};
use crate::elf::{Elf, u64_at};
use crate::sites::{Operation, Site, Sites};
use crate::x86;

const LIBRARIES: &[&str] = &[
    "std::sync::",
    "std::thread::",
    "std::time::",
    "core::sync::atomic::",
    "tokio::sync::",
    "tokio::task::",
    "tokio::runtime::",
    "tokio::time::instant::",
    "crossbeam",
    "flume::",
    "futures_channel::",
    "lock_api::",
    "parking_lot::",
];

fn operation(demangled: &str) -> Option<Operation> {
    let in_library = |path: &str| LIBRARIES.iter().any(|library| path.starts_with(library));
    if let Some((_, dropped)) = demangled.strip_prefix("core::ptr::drop_").and_then(|rest| rest.split_once('<')) {
        let kind = dropped.split(['<', '>']).next().filter(|kind| in_library(kind))?;
        return ["Guard", "Sender"].iter().any(|end| kind.ends_with(end)).then_some(Operation::Release);
    }
    let name = Some(plain_name(demangled)).filter(|name| in_library(name))?;
    let (owner, method) = name.rsplit_once("::")?;
    Some(match method {
        "spawn" | "spawn_blocking" | "spawn_scoped" => Operation::Spawn,
        "send" | "blocking_send" | "send_timeout" | "unbounded_send" => Operation::Send,
        "try_send" | "notify_one" | "notify_all" | "notify_waiters" | "unpark" | "add_permits" => Operation::Release,
        "recv" | "recv_timeout" | "blocking_recv" | "join" | "park" | "park_timeout" => Operation::Receive,
        "next" if owner.contains("Iter") => Operation::Receive,
        "lock" | "read" | "write" | "blocking_lock" | "call_once" => Operation::Lock,
        "try_recv" | "try_lock" | "try_read" | "try_write" | "is_finished" | "load" | "store" | "swap" => {
            Operation::Touch
        }
        "sleep" => Operation::Sleep,
        "now" | "elapsed" => Operation::Clock,
        _ if method.starts_with("wait") => Operation::Receive,
        _ if method.starts_with("fetch_") || method.starts_with("compare_exchange") => Operation::Touch,
        _ => return None,
    })
}

pub fn sites(program: &Program) -> Sites {
    let Some(lines) = Lines::read(program.elf.clone(), program.project.clone()) else { return Sites::new(Vec::new()) };
    let elf = &*program.elf;
    let names: HashMap<u64, &[u8]> = elf.functions().map(|symbol| (symbol.code.start, symbol.name)).collect();
    let pointers: HashMap<u64, u64> = elf.relocations().collect();
    let mut operations = HashMap::new();
    let mut operation_at = |target: u64| {
        *operations.entry(target).or_insert_with(|| operation(&demangle(str::from_utf8(names.get(&target)?).ok()?)))
    };
    let mut sites = Vec::new();
    for function in lines.own_code() {
        let code = x86::instructions(elf, function.code.start).take_while(|it| it.ip() < function.code.end);
        let code = Vec::from_iter(code);
        for (index, call) in code.iter().enumerate().filter(|(_, it)| it.mnemonic() == Mnemonic::Call) {
            let called = target(call, &code[..index], elf, &pointers).filter(|_| x86::can_emulate(call));
            let Some(operation) = called.and_then(&mut operation_at) else { continue };
            let Some(frame) = frame(&function, call.ip(), &lines) else { continue };
            let after = x86::next_stop(elf, call.next_ip());
            sites.push(Site { operation, frame: Some(frame), at: call.ip(), before: call.ip(), after });
        }
    }
    Sites::new(sites)
}

/// A call to another crate goes through a table, often by way of a register that was loaded just before.
fn target(call: &Instruction, before: &[Instruction], elf: &Elf, pointers: &HashMap<u64, u64>) -> Option<u64> {
    const NEAR: usize = 8;
    let loaded = |it: &Instruction| {
        let address = it.is_ip_rel_memory_operand().then(|| it.ip_rel_memory_address())?;
        pointers.get(&address).copied().or_else(|| u64_at(elf.bytes(address), 0))
    };
    match call.op0_kind() {
        OpKind::NearBranch64 => Some(call.near_branch64()),
        OpKind::Register => {
            let load =
                before.iter().rev().take(NEAR).find(|it| it.op0_register().full_register() == call.op0_register())?;
            x86::address_taken(load).or_else(|| loaded(load))
        }
        _ => loaded(call),
    }
}

/// The line table is enough, and quick, unless the call is in library code that was inlined.
fn frame(function: &OwnCode, address: u64, lines: &Lines) -> Option<Frame> {
    let row = function.rows.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
    match &function.rows[row].1 {
        Some((file, line)) => Some(Frame { file: file.to_string(), line: *line, function: String::new() }),
        None => lines.frames(address).into_iter().next(),
    }
}
