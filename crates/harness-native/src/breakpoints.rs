//! The breakpoints in one process. Addresses are the linker's.

use std::collections::HashMap;
use std::rc::Rc;

use crate::elf::Elf;
use crate::tracee::{Memory, Registers};
use crate::x86::{self, INT3};

const PAGE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Planted,
    /// A thread may have hit it just before it went, and not have been heard yet.
    Lifted,
}

#[derive(Clone)]
pub struct Breakpoints {
    elf: Rc<Elf>,
    pub bias: u64,
    /// Shared with forked children until either changes it.
    states: Rc<HashMap<u64, State>>,
}

impl Breakpoints {
    pub fn new(elf: Rc<Elf>, bias: u64) -> Self {
        Self { elf, bias, states: Rc::default() }
    }

    pub fn is_ours(&self, address: u64) -> bool {
        self.states.contains_key(&address)
    }

    /// Each address must be that of an instruction for which [`x86::can_emulate`] holds.
    pub fn plant(&mut self, memory: &Memory, addresses: impl IntoIterator<Item = u64>) {
        let states = Rc::make_mut(&mut self.states);
        let is_new = |address: &u64| states.insert(*address, State::Planted) != Some(State::Planted);
        let mut new: Vec<u64> = addresses.into_iter().filter(is_new).collect();
        new.sort_unstable();
        // One write for each page. The bytes between breakpoints are written as they are, which no thread can notice.
        for group in new.chunk_by(|a, b| a / PAGE == b / PAGE) {
            let (first, last) = (group[0], group[group.len() - 1]);
            let Some(mut code) = memory.read(first + self.bias, (last - first + 1) as usize) else { continue };
            group.iter().for_each(|address| code[(address - first) as usize] = INT3);
            memory.write(first + self.bias, &code);
        }
    }

    pub fn lift(&mut self, memory: &Memory, address: u64) {
        Rc::make_mut(&mut self.states).insert(address, State::Lifted);
        memory.write(address + self.bias, self.elf.bytes(address).get(..1).unwrap_or_default());
    }

    /// The registers with which a thread goes on, given those that it had before it ran into the breakpoint.
    pub fn pass(&mut self, memory: &Memory, registers: &Registers) -> Registers {
        let address = registers.ip - self.bias;
        let replaced = x86::decode(self.elf.bytes(address), registers.ip).next();
        replaced.and_then(|it| x86::emulate(&it, registers, memory)).unwrap_or_else(|| {
            // The instruction faults. Let it, in the program's own way.
            self.lift(memory, address);
            *registers
        })
    }
}
