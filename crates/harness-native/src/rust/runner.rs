//! Follows libtest as it runs tests.
//!
//! Its structures have no fixed layout and most of its functions may be inlined, so this relies on three that are not,
//! and finds a test's name in its description by what it looks like.

use std::collections::HashMap;
use std::rc::Rc;

use harness_core::record::TestId;
use libc::pid_t;
use memchr::memmem;

use super::cargo::{Naming, Runs};
use super::{Program, plain_name, scan};
use crate::dwarf::demangle;
use crate::elf::{Elf, u64_at};
use crate::runtime::{Runtime, Step, Story};
use crate::sites::Sites;
use crate::tracee::{R8, R9, RCX, RDX, RSI, RSP, Thread};
use crate::x86;

/// The size of `TestDesc`, which holds a test's name.
const DESCRIPTION_SIZE: usize = 128;
/// Several times the size of libtest's frames above a test.
const STACK_SEARCHED: usize = 16 << 10;
/// The first byte of a `TestResult`.
const RESULT_OK: u8 = 0;
const RESULT_BENCH: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The main thread takes up a test. One argument is its description.
    Scheduled,
    /// The test's thread is about to call its function.
    Begins,
    /// The main thread hands the description and the result to a formatter.
    Reported,
}

/// `None` unless the file has all three kinds.
pub fn moments(elf: &Elf) -> Option<HashMap<u64, Moment>> {
    memmem::find(elf.section(".strtab")?.data, b"OutputFormatter")?;
    let cues = ["8run_test", "__rust_begin_short_backtrace", "12write_result"].map(memmem::Finder::new);
    let mut moments = HashMap::new();
    for symbol in elf.functions().filter(|symbol| cues.iter().any(|cue| cue.find(symbol.name).is_some())) {
        let moment = match &*plain_name(&demangle(&String::from_utf8_lossy(symbol.name))) {
            "test::run_test" => Moment::Scheduled,
            "test::__rust_begin_short_backtrace" => Moment::Begins,
            name if name.ends_with(" as test::formatters::OutputFormatter::write_result") => Moment::Reported,
            _ => continue,
        };
        moments.insert(x86::next_stop(elf, symbol.code.start)?, moment);
    }
    let all = [Moment::Scheduled, Moment::Begins, Moment::Reported];
    all.iter().all(|kind| moments.values().any(|moment| moment == kind)).then_some(moments)
}

/// The address and the length of a test's name.
type Name = [u64; 2];

/// The tests in one process.
pub struct Runner {
    program: Rc<Program>,
    naming: Naming,
    /// Scheduled, and not yet begun or reported.
    waiting: HashMap<Name, String>,
    running: HashMap<Name, TestId>,
}

impl Runner {
    pub fn new(program: Rc<Program>, pid: pid_t, runs: &Runs) -> Self {
        Self { program, naming: Naming::new(pid, runs), waiting: HashMap::new(), running: HashMap::new() }
    }

    /// The name in the description that `register` points to: the first path in the program's own data that follows
    /// the tag of `StaticTestName`. That tag is zero, or a value that no string's capacity can have.
    fn name(&self, thread: &Thread, register: usize) -> Option<(Name, &str)> {
        words(thread, thread.registers.general[register], DESCRIPTION_SIZE)?.windows(3).find_map(|words| {
            let is_tag = words[0] as u8 == 0 || words[0] > i64::MAX as u64;
            let text = self.program.elf.bytes(words[1].checked_sub(thread.bias)?).get(..words[2] as usize)?;
            let text = str::from_utf8(text).ok().filter(|text| is_tag && !text.is_empty())?;
            let is_path = text.chars().all(|letter| letter.is_alphanumeric() || "_:#".contains(letter));
            is_path.then_some(([words[1], words[2]], text))
        })
    }

    fn step(&mut self, moment: Moment, thread: &Thread) -> Option<(TestId, Step)> {
        match moment {
            Moment::Scheduled => {
                // It is the fifth argument, unless the optimiser has dropped or split one before it.
                let (name, text) = [R8, RCX, R9].into_iter().find_map(|register| self.name(thread, register))?;
                self.waiting.insert(name, text.into());
                None
            }
            Moment::Begins => {
                // A caller's frame holds the description. The function would not do: tests with the same code share it.
                let pieces = (0..STACK_SEARCHED).step_by(DESCRIPTION_SIZE - 8);
                let stack =
                    pieces.map_while(|at| words(thread, thread.registers.general[RSP] + at as u64, DESCRIPTION_SIZE));
                let mut pairs = stack.flat_map(|words| Vec::from_iter(words.windows(2).map(|it| [it[0], it[1]])));
                let (name, text) = pairs.find_map(|pair| self.waiting.remove_entry(&pair))?;
                let test = self.naming.identify(&text);
                self.running.insert(name, test.clone());
                Some((test, Step::Began))
            }
            Moment::Reported => {
                let (name, _) = self.name(thread, RSI)?;
                self.waiting.remove(&name);
                let step = match thread.memory.word(thread.registers.general[RDX])? as u8 {
                    RESULT_OK | RESULT_BENCH => Step::Passed,
                    _ => Step::Failed,
                };
                Some((self.running.remove(&name)?, step))
            }
        }
    }
}

fn words(thread: &Thread, address: u64, size: usize) -> Option<Vec<u64>> {
    Some(thread.memory.read(address, size)?.chunks(8).filter_map(|word| u64_at(word, 0)).collect())
}

impl Runtime for Runner {
    fn runner_breakpoints(&self) -> Vec<u64> {
        self.program.moments.keys().copied().collect()
    }

    fn steps(&mut self, address: u64, thread: &Thread) -> Option<Vec<(TestId, Step)>> {
        let moment = *self.program.moments.get(&address)?;
        Some(Vec::from_iter(self.step(moment, thread)))
    }

    fn sites(&self, _: &Thread) -> Rc<Sites> {
        self.program.sites.get_or_init(|| Rc::new(scan::sites(&self.program))).clone()
    }

    fn task(&self, thread: &Thread) -> u64 {
        thread.tid as u64
    }

    fn story(&self) -> Option<&dyn Story> {
        None
    }
}
