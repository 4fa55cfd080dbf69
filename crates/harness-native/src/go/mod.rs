//! Go programs. Arguments are in registers, the first in RAX, and R14 holds the goroutine.

mod layout;
mod runner;
mod scan;
mod sources;
mod stack;
mod table;

use std::cell::OnceCell;
use std::rc::Rc;

use iced_x86::Instruction;
use libc::pid_t;

use self::layout::GoroutineLayout;
pub use self::runner::Runner;
use self::sources::Sources;
use self::table::{Function, Table};
use crate::elf::Elf;
use crate::project::Project;
use crate::sites::Sites;
use crate::x86;

/// One Go binary, for all the processes that run it.
pub struct Program {
    elf: Rc<Elf>,
    table: Table,
    sources: Sources,
    /// `None` unless it is a test binary.
    testing: Option<runner::Testing>,
    goroutines: OnceCell<Option<GoroutineLayout>>,
    sites: OnceCell<Rc<Sites>>,
}

pub fn is_go(elf: &Elf) -> bool {
    elf.section(".go.buildinfo").is_some()
}

impl Program {
    /// `None` for a version of Go whose table is unknown.
    pub fn read(elf: Rc<Elf>, project: Rc<Project>, pid: pid_t) -> Option<Self> {
        let table = Table::find(elf.clone())?;
        let testing = runner::Testing::find(&elf, &table);
        let sources = Sources::new(project, pid);
        Some(Self { elf, table, sources, testing, goroutines: OnceCell::new(), sites: OnceCell::new() })
    }

    pub fn has_tests(&self) -> bool {
        self.testing.is_some()
    }
}

fn code(elf: &Elf, function: Function) -> impl Iterator<Item = Instruction> {
    x86::instructions(elf, function.entry).take_while(move |it| it.ip() < function.end)
}

fn calls(elf: &Elf, caller: Function, callee: u64) -> impl Iterator<Item = Instruction> {
    code(elf, caller).filter(move |it| it.is_call_near() && it.near_branch_target() == callee)
}

/// A place for a breakpoint where the function still has its arguments. It is past the check for room on the stack,
/// which runs again whenever the stack grows or the goroutine is preempted there.
fn beginning(elf: &Elf, function: Function) -> Option<u64> {
    const LONGEST_CHECK: usize = 5;
    let head = Vec::from_iter(code(elf, function).take(LONGEST_CHECK));
    let check =
        head.windows(2).find(|pair| pair[0].memory_base() == iced_x86::Register::R14 && pair[1].is_jcc_short_or_near());
    x86::next_stop(elf, check.map_or(function.entry, |pair| pair[1].next_ip()))
}
