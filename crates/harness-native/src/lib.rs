//! Marks, hand-overs and stacks in Go, Rust and C programs, which have no hook to report them.
//!
//! The tracer calls [`Native`] while the thread in question is in a ptrace stop. Breakpoints in a test runner's own
//! functions give each test's beginning and end. While a test is under study, more of them go where the project's code
//! hands over to another goroutine or thread. All of this is for x86-64; elsewhere nothing is reported.

mod activities;
mod breakpoints;
mod dwarf;
mod elf;
mod focus;
mod go;
mod process;
mod project;
mod runtime;
mod rust;
mod sites;
mod tracee;
mod unwind;
mod watch;
mod x86;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use harness_core::points::Mark;
use harness_core::record::TestId;
use harness_core::source::{Activity, Frame};
use harness_core::study::Study;
use libc::pid_t;

use crate::breakpoints::Breakpoints;
use crate::elf::Elf;
pub use crate::focus::narrow;
use crate::process::{Gathered, TestProcess};
use crate::project::Project;
use crate::runtime::Runtime;
use crate::tracee::{Memory, Registers, Thread};
use crate::unwind::{AddressSpace, Modules};

pub struct Native {
    study: Study,
    project: Rc<Project>,
    programs: HashMap<FileVersion, Program>,
    processes: HashMap<pid_t, Process>,
    modules: Modules,
    cargo_runs: rust::Runs,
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
    RustTests(Rc<rust::Program>),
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
    address_space: AddressSpace,
    /// For each thread, the lines that started it.
    origins: HashMap<pid_t, Vec<Frame>>,
}

/// A thread at a point is already past the replaced instruction, which may have left the point's line or function.
struct AtPoint {
    before: Registers,
    after: Registers,
    site: u64,
    waited: Duration,
}

impl Native {
    pub fn new(study: Study, cwd: &Path) -> Self {
        let project = Rc::new(Project::new(&study.root, cwd));
        let (programs, processes, cargo_runs, gathered) = Default::default();
        Self { study, modules: Modules::new(project.clone()), project, programs, processes, cargo_runs, gathered }
    }

    /// At the stop after an `execve`.
    pub fn exec(&mut self, pid: pid_t) {
        let in_test_binary = self.processes.get(&pid).is_some_and(|process| process.in_test_binary);
        self.exit(pid);
        let program = cfg!(target_arch = "x86_64").then(|| self.program(pid)).flatten().unwrap_or_default();
        let mut process = Process { program, in_test_binary, ..Process::default() };
        if !in_test_binary {
            process.follow_tests(pid, &self.cargo_runs);
        }
        self.processes.insert(pid, process);
    }

    fn program(&mut self, pid: pid_t) -> Option<Program> {
        let path = PathBuf::from(format!("/proc/{pid}/exe"));
        let file = fs::metadata(&path).ok()?;
        let version = (file.dev(), file.ino(), file.ctime(), file.ctime_nsec());
        if let Some(known) = self.programs.get(&version) {
            return Some(known.clone());
        }
        let program = match Elf::open(&path).map(Rc::new) {
            Some(elf) if go::is_go(&elf) => {
                Program::Go(elf.clone(), go::Program::read(elf, self.project.clone(), pid).map(Rc::new))
            }
            Some(elf) => rust::Program::read(elf, self.project.clone(), pid)
                .map_or(Program::Other, |it| Program::RustTests(it.into())),
            None => Program::Other,
        };
        // `go test` deletes each binary after one run, and a mapping would keep it on the disk.
        if !matches!(&program, Program::Go(_, Some(go)) if go.has_tests()) {
            self.programs.insert(version, program.clone());
        }
        Some(program)
    }

    /// For every new process, before anything else is said of it.
    pub fn fork(&mut self, parent: pid_t, child: pid_t) {
        let Some(Process { program, in_test_binary, breakpoints, .. }) = self.processes.get(&parent) else { return };
        let (program, in_test_binary, breakpoints) = (program.clone(), *in_test_binary, breakpoints.clone());
        self.processes.insert(child, Process { program, in_test_binary, breakpoints, ..Process::default() });
    }

    /// At the stop of a thread that has started another. The new thread's stack then goes on with these lines.
    pub fn spawned(&mut self, pid: pid_t, parent: pid_t, child: pid_t) {
        /// A chain of threads that start one another must not make stacks without end.
        const MOST_FRAMES: usize = 32;
        if self.study.activities && !self.multiplexes(pid) {
            let mut origin = self.stack(pid, parent);
            origin.truncate(MOST_FRAMES);
            self.processes.entry(pid).or_default().origins.insert(child, origin);
        }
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
        process.points.extend(hit.at.map(|site| (tid, AtPoint { before, after, site, waited: hit.waited })));
        Some(hit.marks)
    }

    /// How long the thread, or its goroutine, had slept or waited when it came to its latest `Timer` or `Wake` point.
    pub fn waited(&self, pid: pid_t, tid: pid_t) -> Duration {
        self.processes.get(&pid).and_then(|process| process.points.get(&tid)).map_or(Duration::ZERO, |it| it.waited)
    }

    /// Whether the process runs its work on any of its threads, so that a thread's identity means nothing.
    pub fn multiplexes(&self, pid: pid_t) -> bool {
        self.processes.get(&pid).is_some_and(|process| matches!(process.program, Program::Go(..)))
    }

    /// The project's own frames of a stopped thread or its goroutine, innermost first.
    /// The last are the lines that started it, where those are known.
    pub fn stack(&mut self, pid: pid_t, tid: pid_t) -> Vec<Frame> {
        let Some(process) = self.processes.get_mut(&pid) else { return Vec::new() };
        let mut frames = process.stack(tid, &mut self.modules).unwrap_or_default();
        frames.extend(process.origins.get(&tid).into_iter().flatten().cloned());
        frames
    }

    /// The goroutine that a stopped thread is running, named as in an [`Activity`].
    pub fn lane(&mut self, pid: pid_t, tid: pid_t) -> Option<String> {
        let process = self.processes.get_mut(&pid)?;
        let Program::Go(elf, Some(go)) = &process.program else { return None };
        let (registers, _) = process.position(tid)?;
        go.lane(&Thread { tid, registers, memory: open(&mut process.memory, tid)?, bias: bias(elf, tid)? })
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
    fn follow_tests(&mut self, pid: pid_t, runs: &rust::Runs) -> Option<()> {
        let (elf, runtime): (_, Box<dyn Runtime>) = match &self.program {
            Program::Go(elf, go) => (elf, Box::new(go::Runner::new(go.clone()?, pid)?)),
            Program::RustTests(rust) => (&rust.elf, Box::new(rust::Runner::new(rust.clone(), pid, runs))),
            Program::Other => return None,
        };
        let mut breakpoints = Breakpoints::new(elf.clone(), bias(elf, pid)?);
        breakpoints.plant(open(&mut self.memory, pid)?, runtime.runner_breakpoints());
        (self.breakpoints, self.tests) = (Some(breakpoints), Some(TestProcess::new(pid, runtime)));
        self.in_test_binary = true;
        Some(())
    }

    /// The thread's registers, and its site if it is at a point.
    fn position(&self, tid: pid_t) -> Option<(Registers, Option<u64>)> {
        let now = Registers::get(tid)?;
        let point = self.points.get(&tid).filter(|point| point.after == now);
        Some(point.map_or((now, None), |point| (point.before, Some(point.site))))
    }

    fn stack(&mut self, tid: pid_t, modules: &mut Modules) -> Option<Vec<Frame>> {
        if let Program::Go(elf, go) = &self.program {
            let (registers, site) = self.position(tid)?;
            let thread = Thread { tid, registers, memory: open(&mut self.memory, tid)?, bias: bias(elf, tid)? };
            return Some(go.as_ref()?.stack(&thread, site));
        }
        self.address_space.runs_own_code(tid, modules).then_some(())?;
        let (registers, site) = self.position(tid)?;
        let site = site.zip(self.breakpoints.as_ref()).map(|(site, breakpoints)| site + breakpoints.bias);
        Some(self.address_space.stack(tid, registers, site, open(&mut self.memory, tid)?, modules))
    }
}

fn bias(elf: &Elf, pid: pid_t) -> Option<u64> {
    Some(tracee::entry(pid)?.wrapping_sub(elf.entry))
}

fn open(memory: &mut Option<Memory>, pid: pid_t) -> Option<&Memory> {
    if memory.is_none() {
        *memory = Memory::open(pid);
    }
    memory.as_ref()
}
