//! Follows package `testing` as it runs top-level tests.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use harness_core::record::TestId;
use harness_core::source::Frame;
use libc::pid_t;

use super::layout::TestLayout;
use super::table::Table;
use super::{Program, beginning, calls, scan};
use crate::elf::Elf;
use crate::runtime::{Runtime, Step, Story};
use crate::sites::{Site, Sites};
use crate::tracee::{R14, RAX, RBX, Thread};
use crate::x86;

const RUNNER: &str = "testing.tRunner";

/// The first argument at each of these but [`Self::Resumes`] is the test.
#[derive(Clone, Copy)]
enum Moment {
    Begins,
    /// `t.Parallel` returns.
    Resumes,
    Reports,
    /// It reports a panic, after which the process ends.
    Panics,
}

/// Package `testing` in one binary.
pub struct Testing {
    moments: HashMap<u64, Moment>,
    run: u64,
    parallel: Option<u64>,
    layout: OnceCell<Option<TestLayout>>,
}

impl Testing {
    pub fn find(elf: &Elf, table: &Table) -> Option<Self> {
        table.mentions(RUNNER).then_some(())?;
        let package = Vec::from_iter(table.functions().filter(|function| function.name().starts_with("testing.")));
        let named = |name: &str| package.iter().copied().find(|function| function.name() == name);
        let mut moments = HashMap::from([
            (beginning(elf, named(RUNNER)?)?, Moment::Begins),
            (beginning(elf, named("testing.(*T).report")?)?, Moment::Reports),
        ]);
        let flush = named("testing.(*common).flushToParent")?.entry;
        for deferred in package.iter().filter(|function| function.name().starts_with(RUNNER)) {
            moments.extend(calls(elf, *deferred, flush).map(|call| (call.ip(), Moment::Panics)));
        }
        let parallel = named("testing.(*T).Parallel");
        let returns = parallel.into_iter().flat_map(|function| super::code(elf, function));
        moments
            .extend(returns.filter(|it| it.mnemonic() == iced_x86::Mnemonic::Ret).map(|it| (it.ip(), Moment::Resumes)));
        let run = named("testing.(*T).Run")?.entry;
        Some(Self { moments, run, parallel: parallel.map(|function| function.entry), layout: OnceCell::new() })
    }
}

/// The tests in one process.
pub struct Runner {
    program: Rc<Program>,
    /// `go test` prints each package's name. A binary that is run by itself does not, so its tests have no file.
    names_package: bool,
    /// By goroutine.
    running: HashMap<u64, Running>,
}

struct Running {
    id: TestId,
    /// It calls `t.Parallel`, and so really begins when that returns.
    waiting: bool,
}

impl Runner {
    pub fn new(program: Rc<Program>, pid: pid_t) -> Option<Self> {
        program.testing.as_ref()?;
        let names_package = harness_host::process::arguments(pid).iter().any(|word| word == "-test.paniconexit0");
        Some(Self { program, names_package, running: HashMap::new() })
    }

    fn step(&mut self, moment: Moment, thread: &Thread) -> Option<Vec<(TestId, Step)>> {
        let Program { elf, table, testing, .. } = &*self.program;
        let (testing, memory) = (testing.as_ref()?, thread.memory);
        let layout = testing.layout.get_or_init(|| TestLayout::read(elf, table.function_at(testing.run)?, thread));
        let (layout, [test, closure, goroutine]) =
            (layout.as_ref()?, [RAX, RBX, R14].map(|at| thread.registers.general[at]));
        let field = |offset: u64| memory.word(test.wrapping_add(offset));
        let is_set = |offset: u64| field(offset).is_some_and(|word| word as u8 != 0);
        let name = || memory.text(field(layout.name)?, field(layout.name + 8)?);
        if !matches!(moment, Moment::Resumes) && field(layout.level)? != 1 {
            return None;
        }
        match moment {
            Moment::Begins => {
                let function = table.function_at(memory.word(closure)?.wrapping_sub(thread.bias))?;
                let file = if self.names_package { package(function.name()) } else { String::new() };
                let id = TestId { file, name: name()?.replace('/', " > ") };
                let waiting = testing.parallel.is_some_and(|parallel| calls(elf, function, parallel).next().is_some());
                self.running.insert(goroutine, Running { id: id.clone(), waiting });
                (!waiting).then(|| vec![(id, Step::Began)])
            }
            Moment::Resumes => {
                let running = self.running.get_mut(&goroutine)?;
                std::mem::take(&mut running.waiting).then(|| vec![(running.id.clone(), Step::Began)])
            }
            Moment::Reports | Moment::Panics => {
                // A subtest's panic is reported from the subtest's goroutine.
                let name = name()?.replace('/', " > ");
                let by_name =
                    || self.running.iter().find(|(_, it)| it.id.name == name).map(|(goroutine, _)| *goroutine);
                let own = Some(goroutine).filter(|it| self.running.contains_key(it)).or_else(by_name)?;
                let Running { id, waiting } = self.running.remove(&own)?;
                let end = match () {
                    () if is_set(layout.failed) => Step::Failed,
                    () if is_set(layout.skipped) => Step::Skipped,
                    () => Step::Passed,
                };
                Some(waiting.then(|| (id.clone(), Step::Began)).into_iter().chain([(id, end)]).collect())
            }
        }
    }
}

/// The import path of the package that a test function tests, as in `example.com/a%2ev2_test.TestName`.
fn package(function: &str) -> String {
    let last = function.rfind('/').unwrap_or(0);
    let path = &function[..function[last..].find('.').map_or(function.len(), |dot| last + dot)];
    path.strip_suffix("_test").unwrap_or(path).replace("%2e", ".")
}

impl Runtime for Runner {
    fn runner_breakpoints(&self) -> Vec<u64> {
        self.program.testing.iter().flat_map(|testing| testing.moments.keys().copied()).collect()
    }

    fn steps(&mut self, address: u64, thread: &Thread) -> Option<Vec<(TestId, Step)>> {
        let moment = *self.program.testing.as_ref()?.moments.get(&address)?;
        Some(self.step(moment, thread).unwrap_or_default())
    }

    fn sites(&self, thread: &Thread) -> Rc<Sites> {
        self.program.sites.get_or_init(|| Rc::new(scan::sites(&self.program, thread))).clone()
    }

    fn task(&self, thread: &Thread) -> u64 {
        thread.registers.general[R14]
    }

    fn story(&self) -> Option<&dyn Story> {
        Some(&*self.program)
    }
}

impl Story for Program {
    fn lane(&self, thread: &Thread) -> String {
        self.lane(thread).unwrap_or_else(|| "goroutine".into())
    }

    fn duration(&self, site: &Site, thread: &Thread) -> Option<Duration> {
        let callee = self.table.function_at(x86::instructions(&self.elf, site.at).next()?.near_branch_target())?;
        let nanoseconds = thread.registers.general[scan::duration_register(callee.name())] as i64;
        Some(Duration::from_nanos(nanoseconds.max(0) as u64))
    }

    fn stack(&self, site: &Site, thread: &Thread) -> Vec<Frame> {
        self.stack(thread, Some(site.at))
    }
}
