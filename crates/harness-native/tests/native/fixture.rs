use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use harness_core::points::{Mark, PointKind};
use harness_core::record::{TestId, TestStatus};
use harness_core::source::Frame;
use harness_results::Collector;

use crate::tracer::Trace;

pub struct Fixture {
    pub root: PathBuf,
    /// The file whose lines have names.
    source: &'static str,
}

impl Fixture {
    /// `None`, after saying so, if the command `probe` finds a tool missing.
    pub fn new(name: &str, source: &'static str, probe: &str) -> Option<Self> {
        if !Command::new("sh").args(["-c", probe]).output().is_ok_and(|output| output.status.success()) {
            assert!(env::var_os("CI").is_none_or(|ci| ci.is_empty()), "`{probe}` failed");
            // Past the capture of a passing test's output.
            io::stderr().write_all(format!("SKIPPED: `{probe}` failed\n").as_bytes()).unwrap();
            return None;
        }
        Some(Self { root: Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name), source })
    }

    /// `$OUT` is a folder for what it builds.
    pub fn command(&self, script: &str) -> Command {
        let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join("native");
        fs::create_dir_all(&out).unwrap();
        let inherited = |name: &str| ["HOME", "PATH", "CARGO_HOME"].contains(&name) || name.starts_with("RUSTUP_");
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.root).env_clear();
        command.envs(env::vars().filter(|(name, _)| inherited(name))).env("CARGO_TARGET_DIR", &out).env("OUT", &out);
        // A held thread keeps its right to run goroutines.
        command.env("GOMAXPROCS", "4");
        command
    }

    pub fn build(&self, script: &str) {
        let output = self.command(script).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// The place of the line that ends in `@name`.
    pub fn place(&self, name: &str) -> String {
        let text = fs::read_to_string(self.root.join(self.source)).unwrap();
        let index = text.lines().position(|line| line.ends_with(&format!("@{name}"))).unwrap();
        format!("{}:{}", self.source, index + 1)
    }

    pub fn point(&self, kind: PointKind, name: &str) -> Mark {
        Mark::Point(kind, self.place(name))
    }

    #[track_caller]
    pub fn expect_points(&self, trace: &Trace, kind: PointKind, names: &str) {
        for name in names.split(' ') {
            assert!(trace.marks.contains(&self.point(kind, name)), "no {kind:?} at {name}: {:#?}", trace.marks);
        }
    }

    /// The stack has these lines in this order, and the first is innermost.
    #[track_caller]
    pub fn expect_stack(&self, stack: &[Frame], names: &[&str]) {
        let wanted = Vec::from_iter(names.iter().map(|name| self.place(name)));
        let places = Vec::from_iter(stack.iter().map(|frame| format!("{}:{}", frame.file, frame.line)));
        assert_eq!(places.first(), wanted.first(), "{stack:#?}");
        assert_eq!(Vec::from_iter(places.into_iter().filter(|place| wanted.contains(place))), wanted, "{stack:#?}");
    }
}

pub fn test(file: &str, name: &str) -> TestId {
    TestId { file: file.into(), name: name.into() }
}

impl Trace {
    pub fn stack_at(&self, point: &Mark) -> &[Frame] {
        &self.stacks.iter().find(|(mark, _)| mark == point).unwrap().1
    }

    /// Each test that began once and then ended, with its result.
    pub fn marked(&self) -> Vec<(TestId, TestStatus)> {
        let (mut running, mut results) = (Vec::new(), Vec::new());
        for mark in &self.marks {
            let (id, status) = match mark {
                Mark::Begin(id) => {
                    running.push(id);
                    continue;
                }
                Mark::End(id) if self.skipped.contains(id) => (id, TestStatus::Skipped),
                Mark::End(id) => (id, TestStatus::Passed),
                Mark::Failed(id) => (id, TestStatus::Failed),
                _ => continue,
            };
            running.remove(running.iter().position(|it| *it == id).expect("it began"));
            results.push((id.clone(), status));
        }
        assert!(running.is_empty(), "{running:?} did not end: {}", self.console);
        results.sort_by(|a, b| a.0.cmp(&b.0));
        results
    }

    /// What the readers of the console make of the same run.
    pub fn printed(&self) -> Vec<(TestId, TestStatus)> {
        let scratch = tempfile::tempdir().unwrap();
        let collector = Collector::new(scratch.path(), scratch.path(), &[]).unwrap();
        collector.scanner().feed(self.console.as_bytes());
        let mut results = Vec::from_iter(collector.finish(0.0).tests.into_iter().map(|test| (test.id, test.status)));
        results.sort_by(|a, b| a.0.cmp(&b.0));
        results
    }
}
