//! Marks, hand-overs and stacks in Go, Rust and C programs, which have no hook to report them.
//!
//! The tracer calls [`Native`] while the thread in question is in a ptrace stop. Breakpoints in a test runner's own
//! functions give each test's beginning and end. While a test is under study, more of them go where the project's code
//! hands over to another goroutine or thread. All of this is for x86-64; elsewhere nothing is reported.

mod activities;
mod breakpoints;
mod elf;
mod go;
mod process;
mod project;
mod runtime;
mod sites;
mod tracee;
mod watch;
mod x86;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use harness_core::points::Mark;
use harness_core::record::TestId;
use harness_core::source::{Activity, Frame};
use harness_core::study::Study;
use libc::pid_t;

use crate::breakpoints::Breakpoints;
use crate::elf::Elf;
use crate::process::{Gathered, TestProcess};
use crate::project::Project;
use crate::runtime::Runtime;
use crate::tracee::{Memory, Registers, Thread};

pub struct Native {
    study: Study,
    project: Rc<Project>,
    programs: HashMap<FileVersion, Program>,
    processes: HashMap<pid_t, Process>,
    gathered: Gathered,
}

/// Device, inode, and the time of the last change.
type FileVersion = (u64, u64, i64, i64);

#[derive(Clone, Default)]
enum Program {
    #[default]
    Other,
    /// Without a table that can be read, it is only known to be Go.
    Go(Rc<Elf>, Option<Rc<go::Program>>),
}

#[derive(Default)]
struct Process {
    program: Program,
    /// It is a test binary or descends from one. A test binary that a test starts is only that test's helper.
    in_test_binary: bool,
    /// Opened when first needed.
    memory: Option<Memory>,
    breakpoints: Option<Breakpoints>,
    /// `None` in a forked copy, whose breakpoints are only passed.
    tests: Option<TestProcess>,
    /// The threads that were last stopped at a point.
    points: HashMap<pid_t, AtPoint>,
}

/// A thread at a point is already past the replaced instruction, which may have left the point's line or function.
struct AtPoint {
    before: Registers,
    after: Registers,
    site: u64,
}

impl Native {
    pub fn new(study: Study, cwd: &Path) -> Self {
        let project = Rc::new(Project::new(&study.root, cwd));
        Self { study, project, programs: HashMap::new(), processes: HashMap::new(), gathered: Gathered::default() }
    }

    /// At the stop after an `execve`.
    pub fn exec(&mut self, pid: pid_t) {
        let in_test_binary = self.processes.get(&pid).is_some_and(|process| process.in_test_binary);
        self.exit(pid);
        let program = cfg!(target_arch = "x86_64").then(|| self.program(pid)).flatten().unwrap_or_default();
        let mut process = Process { program, in_test_binary, ..Process::default() };
        if !in_test_binary {
            process.follow_tests(pid);
        }
        self.processes.insert(pid, process);
    }

    fn program(&mut self, pid: pid_t) -> Option<Program> {
        let path = PathBuf::from(format!("/proc/{pid}/exe"));
        let file = fs::metadata(&path).ok()?;
        let read = || match Elf::open(&path).map(Rc::new) {
            Some(elf) if go::is_go(&elf) => {
                Program::Go(elf.clone(), go::Program::read(elf, self.project.clone(), pid).map(Rc::new))
            }
            _ => Program::Other,
        };
        Some(
            self.programs.entry((file.dev(), file.ino(), file.ctime(), file.ctime_nsec())).or_insert_with(read).clone(),
        )
    }

    /// For every new process, before anything else is said of it.
    pub fn fork(&mut self, parent: pid_t, child: pid_t) {
        let Some(Process { program, in_test_binary, breakpoints, .. }) = self.processes.get(&parent) else { return };
        let (program, in_test_binary, breakpoints) = (program.clone(), *in_test_binary, breakpoints.clone());
        self.processes.insert(child, Process { program, in_test_binary, breakpoints, ..Process::default() });
    }

    pub fn exit(&mut self, pid: pid_t) {
        if let Some(mut tests) = self.processes.remove(&pid).and_then(|process| process.tests) {
            self.gathered.activities.extend(tests.journal.take());
        }
    }

    /// At a stop for SIGTRAP. `None` if the signal is the program's own. Otherwise resume the thread without it.
    pub fn trap(&mut self, pid: pid_t, tid: pid_t) -> Option<Vec<Mark>> {
        let process = self.processes.get_mut(&pid)?;
        let breakpoints = process.breakpoints.as_mut()?;
        let mut before = Registers::get(tid)?;
        before.ip = before.ip.wrapping_sub(1);
        let address = before.ip.wrapping_sub(breakpoints.bias);
        if !breakpoints.is_ours(address) || !tracee::hit_int3(tid) {
            return None;
        }
        let memory = open(&mut process.memory, tid)?;
        let thread = Thread { tid, registers: before, memory, bias: breakpoints.bias };
        let hit = match &mut process.tests {
            Some(tests) => tests.hit(address, &thread, breakpoints, &self.study, &mut self.gathered),
            None => {
                breakpoints.lift(memory, address);
                Default::default()
            }
        };
        let after = breakpoints.pass(memory, &before);
        after.set(tid);
        process.points.extend(hit.at.map(|site| (tid, AtPoint { before, after, site })));
        Some(hit.marks)
    }

    /// Whether the process runs its work on any of its threads, so that a thread's identity means nothing.
    pub fn multiplexes(&self, pid: pid_t) -> bool {
        self.processes.get(&pid).is_some_and(|process| matches!(process.program, Program::Go(..)))
    }

    /// The project's own frames of a stopped thread or its goroutine, innermost first.
    pub fn stack(&mut self, pid: pid_t, tid: pid_t) -> Vec<Frame> {
        self.inspect(pid, tid, |program, thread, site| match program {
            Program::Go(_, go) => Some(go.as_ref()?.stack(thread, site)),
            Program::Other => None,
        })
        .unwrap_or_default()
    }

    /// The goroutine that a stopped thread is running, named as in an [`Activity`].
    pub fn lane(&mut self, pid: pid_t, tid: pid_t) -> Option<String> {
        self.inspect(pid, tid, |program, thread, _| match program {
            Program::Go(_, go) => go.as_ref()?.lane(thread),
            _ => None,
        })
    }

    fn inspect<T>(
        &mut self,
        pid: pid_t,
        tid: pid_t,
        look: impl FnOnce(&Program, &Thread, Option<u64>) -> Option<T>,
    ) -> Option<T> {
        let process = self.processes.get_mut(&pid)?;
        let Program::Go(elf, _) = &process.program else { return None };
        let bias = tracee::entry(tid)?.wrapping_sub(elf.entry);
        let now = Registers::get(tid)?;
        let point = process.points.get(&tid).filter(|point| point.after == now);
        let registers = point.map_or(now, |point| point.before);
        let thread = Thread { tid, registers, memory: open(&mut process.memory, tid)?, bias };
        look(&process.program, &thread, point.map(|point| point.site))
    }

    /// Call it when the attempt is over: those that are still open come without an end.
    pub fn take_activities(&mut self) -> Vec<Activity> {
        let running = self.processes.values_mut().filter_map(|process| process.tests.as_mut());
        let mut all = std::mem::take(&mut self.gathered.activities);
        all.extend(running.flat_map(|tests| tests.journal.take()));
        all.sort_by(|a, b| a.start_ms.total_cmp(&b.start_ms));
        all
    }

    /// The tests whose [`Mark::End`] means that they skipped themselves.
    pub fn skipped(&self) -> &[TestId] {
        &self.gathered.skipped
    }
}

impl Process {
    /// Plants the test runner's breakpoints, if the program has one.
    fn follow_tests(&mut self, pid: pid_t) -> Option<()> {
        let (elf, runtime): (_, Box<dyn Runtime>) = match &self.program {
            Program::Go(elf, go) => (elf, Box::new(go::Runner::new(go.clone()?, pid)?)),
            Program::Other => return None,
        };
        let mut breakpoints = Breakpoints::new(elf.clone(), tracee::entry(pid)?.wrapping_sub(elf.entry));
        breakpoints.plant(open(&mut self.memory, pid)?, runtime.runner_breakpoints());
        (self.breakpoints, self.tests) = (Some(breakpoints), Some(TestProcess::new(pid, runtime)));
        self.in_test_binary = true;
        Some(())
    }
}

fn open(memory: &mut Option<Memory>, pid: pid_t) -> Option<&Memory> {
    if memory.is_none() {
        *memory = Memory::open(pid);
    }
    memory.as_ref()
}
