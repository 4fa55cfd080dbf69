//! The stack of the goroutine that a thread is running.

use harness_core::points::OWN;
use harness_core::source::Frame;

use super::Program;
use super::layout::GoroutineLayout;
use crate::tracee::{R14, RSP, Thread};

const DEEPEST: usize = 128;

impl Program {
    /// Innermost first, and last the line that started the goroutine. `at` stands in for the thread's own address.
    pub fn stack(&self, thread: &Thread, at: Option<u64>) -> Vec<Frame> {
        let (registers, memory) = (&thread.registers, thread.memory);
        let word = |base: u64, offset: u64| memory.word(base.wrapping_add(offset));
        let mut addresses = self.unwind(thread, registers.ip, registers.general[RSP]);
        if let Some((first, at)) = addresses.first_mut().zip(at) {
            *first = at;
        }
        if let Some((layout, (running, current))) =
            self.layout(thread).and_then(|it| Some((it, goroutines(it, thread)?)))
        {
            if running != current {
                let saved = word(current, layout.saved).zip(word(current, layout.saved + 8));
                addresses = saved.map(|(sp, ip)| self.unwind(thread, ip, sp)).unwrap_or_default();
            }
            addresses.extend(word(current, layout.started_by).map(|address| address.wrapping_sub(thread.bias + 1)));
        }
        let positions = addresses.into_iter().filter_map(|at| Some(self.table.function_at(at)?.positions(at)));
        let mut frames = Vec::from_iter(positions.flatten().filter_map(|it| self.sources.frame(&self.table, &it)));
        // The compiler wraps the call of a `go` statement in a function that has the same line.
        frames.dedup_by(|outer, inner| (&outer.file, outer.line) == (&inner.file, inner.line));
        frames
    }

    /// An address in the instruction that each function on the stack is carrying out.
    fn unwind(&self, thread: &Thread, ip: u64, mut sp: u64) -> Vec<u64> {
        let mut addresses = Vec::new();
        let mut address = ip.wrapping_sub(thread.bias);
        while let Some(function) = self.table.function_at(address).filter(|_| addresses.len() < DEEPEST) {
            addresses.push(address);
            let is_bottom = matches!(
                function.name(),
                "runtime.goexit" | "runtime.mstart" | "runtime.systemstack" | "runtime.mcall"
            );
            let Some(size) = function.stack_size(address).filter(|_| !is_bottom) else { break };
            let Some(caller) = thread.memory.word(sp.wrapping_add(size)) else { break };
            (address, sp) = (caller.wrapping_sub(thread.bias + 1), sp + size + 8);
        }
        addresses
    }

    /// The name of the thread's goroutine.
    pub fn lane(&self, thread: &Thread) -> Option<String> {
        let layout = self.layout(thread)?;
        let (_, current) = goroutines(layout, thread)?;
        let start = thread.memory.word(current + layout.started_at)?.wrapping_sub(thread.bias);
        let function = self.table.function_at(start)?.name().rsplit('/').next()?;
        let id = thread.memory.word(current + layout.id)?;
        Some(if function.starts_with("testing.(*T).Run.") {
            OWN.into()
        } else {
            format!("goroutine {id} ({function})")
        })
    }

    fn layout(&self, thread: &Thread) -> Option<&GoroutineLayout> {
        // The descriptions are whole only once the loader has run, and it has if the thread is in Go's code.
        if self.goroutines.get().is_none() {
            self.table.function_at(thread.registers.ip.wrapping_sub(thread.bias))?;
        }
        let allocate = || self.table.functions().find(|function| function.name() == "runtime.malg");
        self.goroutines.get_or_init(|| GoroutineLayout::read(&self.elf, allocate()?, thread)).as_ref()
    }
}

/// The goroutine whose stack the thread is on, and the program's goroutine that it works for. They differ while the
/// runtime works on a stack of its own.
fn goroutines(layout: &GoroutineLayout, thread: &Thread) -> Option<(u64, u64)> {
    let (registers, memory) = (&thread.registers, thread.memory);
    let word = |base: u64, offset: u64| memory.word(base.checked_add(offset)?);
    let holds_stack = |g: &u64| {
        let bounds = word(*g, layout.stack).zip(word(*g, layout.stack + 8));
        bounds.is_some_and(|(low, high)| (low..high).contains(&registers.general[RSP]))
    };
    // Assembly may use R14 for something else.
    let running = Some(registers.general[R14])
        .filter(holds_stack)
        .or_else(|| memory.word(registers.thread_pointer.wrapping_sub(8)).filter(holds_stack))?;
    let current = word(word(running, layout.thread)?, layout.current).filter(|g| *g != 0)?;
    Some((running, current))
}
