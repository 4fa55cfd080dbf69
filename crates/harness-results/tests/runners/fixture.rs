use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs, io, thread};

use harness_core::points::Mark;
use harness_core::record::{Outcome, TestId, TestResult, TestStatus};
use harness_core::study::Focus;
use harness_results::{Collector, Results, Scanner};
use regex_lite::Regex;

/// Gets the test that is kept, and the marks so far.
type OnKept = Box<dyn Fn(&TestId, &str) + Sync>;

pub struct Fixture {
    folder: PathBuf,
    env: BTreeMap<OsString, OsString>,
    focus: Focus,
    on_kept: Option<OnKept>,
    tolerates_problems: bool,
}

pub struct Run {
    pub status: ExitStatus,
    pub console: String,
    pub tests: Vec<TestResult>,
    pub problems: Vec<String>,
    /// What a status of 0 comes to.
    pub outcome: Outcome,
    pub first_failure: Option<TestId>,
    pub marks: String,
    duration_ms: f64,
}

impl Fixture {
    /// `None`, after saying so, if the command `probe` finds the runner missing.
    pub fn new(name: &str, probe: &str) -> Option<Self> {
        let home = home();
        let probed = Command::new("sh").args(["-c", probe]).current_dir(&home).output();
        if !probed.is_ok_and(|output| output.status.success()) {
            let message =
                format!("the {name} fixture needs `{probe}` to succeed; tests/runners/install.sh installs it");
            assert!(env::var_os("CI").is_none_or(|ci| ci.is_empty()), "{message}");
            // Past the capture of a passing test's output.
            io::stderr().write_all(format!("SKIPPED: {message}\n").as_bytes()).unwrap();
            return None;
        }
        // Little else is inherited: runners change their output on CI, and this suite may itself run under harnessctl.
        let inherited = |name: &str| ["HOME", "CARGO_HOME"].contains(&name) || name.starts_with("RUSTUP_");
        let env = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(inherited)).collect();
        let path = format!(
            "{0}/node_modules/.bin:{0}/.venv/bin:{1}:{0}/.tools/bin",
            home.display(),
            env::var("PATH").unwrap()
        );
        let fixture =
            Self { folder: home.join(name), env, focus: Focus::default(), on_kept: None, tolerates_problems: false };
        Some(fixture.with("PATH", &path).with("NO_COLOR", "1").with("npm_config_update_notifier", "false"))
    }

    pub fn node(name: &str) -> Option<Self> {
        Self::new(name, "test -d node_modules && npm --version")
    }

    pub fn pytest() -> Option<Self> {
        Self::new("pytest", "test -x .venv/bin/pytest")
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// `folder` is in tests/runners.
    pub fn with_on_path(self, folder: &str) -> Self {
        let path = format!("{}:{}", home().join(folder).display(), self.env[OsStr::new("PATH")].display());
        self.with("PATH", &path)
    }

    pub fn focused_on(self, file: &str) -> Self {
        Self { focus: Focus { files: vec![file.to_owned()], ..Focus::default() }, ..self }
    }

    pub fn focused_on_tests(self, file: &str, names: &[&str], repeats: u32) -> Self {
        let tests = names.iter().map(|&name| TestId { file: file.into(), name: name.into() }).collect();
        Self { focus: Focus { files: vec![file.to_owned()], tests, repeats }, ..self }
    }

    pub fn keeping_failed_tests(self, on_kept: impl Fn(&TestId, &str) + Sync + 'static) -> Self {
        Self { on_kept: Some(Box::new(on_kept)), ..self }
    }

    pub fn tolerating_problems(self) -> Self {
        Self { tolerates_problems: true, ..self }
    }

    /// As under an outer harness.
    pub fn inside(mut self, outer: &Collector) -> Self {
        self.env.extend(outer.inject(&[], &self.env).env);
        self
    }

    pub fn run(&self, script: &str) -> Run {
        self.run_directly(&["sh", "-c", script])
    }

    pub fn run_directly(&self, argv: &[&str]) -> Run {
        let scratch = tempfile::Builder::new().prefix("with \"odd\" name ").tempdir().unwrap();
        let mut collector = Collector::new(scratch.path(), &self.folder, &[]).unwrap();
        collector.focus(&self.focus).unwrap();
        let injection = collector.inject(&Vec::from_iter(argv.iter().map(OsString::from)), &self.env);
        let mut command = self.command(&injection.argv, collector.marks_path());
        let started = unix_ms();
        let scanners = [(); 2].map(|()| Some(collector.scanner()));
        if self.on_kept.is_some() {
            collector.keep_failed_tests().unwrap();
        }
        let (status, console) = thread::scope(|scope| {
            let running = scope.spawn(|| execute(command.envs(injection.env), scanners));
            while let Some(on_kept) = self.on_kept.as_ref().filter(|_| !running.is_finished()) {
                if let Some(test) = collector.kept() {
                    on_kept(&test, &fs::read_to_string(collector.marks_path()).unwrap());
                    collector.let_go();
                }
                thread::sleep(Duration::from_millis(10));
            }
            running.join().unwrap()
        });
        let (marks, first_failure) = (fs::read_to_string(collector.marks_path()).unwrap(), collector.first_failure());
        let results = collector.finish(started);
        assert!(self.tolerates_problems || results.problems.is_empty(), "{:?}\n{console}", results.problems);
        let (outcome, Results { tests, problems, .. }) = (results.outcome(Outcome::Exited(0)), results);
        Run { status, console, tests, problems, outcome, first_failure, marks, duration_ms: unix_ms() - started }
    }

    /// Runs with and without the collector, and checks that only the timings differ.
    pub fn run_unchanged(&self, script: &str) -> Run {
        let run = self.run(script);
        let (status, console) = self.run_without_hooks(script);
        assert_eq!(run.status, status, "{}", run.console);
        let (with, without) = (timeless(&run.console), timeless(&console));
        let changed =
            Vec::from_iter(with.iter().chain(&without).filter(|line| with.contains(line) != without.contains(line)));
        assert!(with == without, "the console changed: {changed:#?}");
        run
    }

    pub fn run_without_hooks(&self, script: &str) -> (ExitStatus, String) {
        execute(&mut self.command(&["sh", "-c", script].map(OsString::from), Path::new("/dev/null")), [None, None])
    }

    fn command(&self, argv: &[OsString], trace: &Path) -> Command {
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(&self.folder).env_clear().envs(&self.env).env("TRACE", trace);
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

fn home() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/runners").canonicalize().unwrap()
}

fn unix_ms() -> f64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1e3
}

fn execute(command: &mut Command, [out, err]: [Option<Scanner>; 2]) -> (ExitStatus, String) {
    fn relay(mut stream: impl Read, mut scanner: Option<Scanner>) -> String {
        let (mut all, mut chunk) = (Vec::new(), [0; 4096]);
        while let length @ 1.. = stream.read(&mut chunk).unwrap() {
            scanner.iter_mut().for_each(|scanner| scanner.feed(&chunk[..length]));
            all.extend_from_slice(&chunk[..length]);
        }
        String::from_utf8_lossy(&all).into_owned()
    }
    let output = tempfile::Builder::new().prefix("output-").rand_bytes(8).tempdir().unwrap();
    let mut child = command.env("OUTPUT", output.path()).spawn().unwrap();
    let stderr = child.stderr.take().unwrap();
    let errors = thread::spawn(move || relay(stderr, err));
    let console = relay(child.stdout.take().unwrap(), out) + &errors.join().unwrap();
    (child.wait().unwrap(), console)
}

/// The lines without what differs between any two runs: numbers, temporary names and the order of files.
fn timeless(console: &str) -> Vec<String> {
    let noise =
        Regex::new(r"output-\w{8}|run ID \S+| ?0x[0-9a-f]+|^Time:.*|={2,}| *\(?[0-9][0-9.:]* ?(ms|m|s)?\)?").unwrap();
    let mut lines: Vec<_> = console.lines().map(|line| noise.replace_all(line, "").into_owned()).collect();
    // Rust prints its hint about backtraces with whichever thread panics first, and cargo may wait for another test's.
    let by_chance = ["note: run with `RUST_BACKTRACE", "Blocking waiting for file lock"];
    lines.retain(|line| !line.is_empty() && !by_chance.iter().any(|words| line.contains(words)));
    lines.sort();
    lines
}

impl Run {
    /// Checks every result, each written as `Status id`, and that each mark is of a test that was reported.
    #[track_caller]
    pub fn expect(&self, expected: &[&str]) -> &Self {
        let mut actual: Vec<_> = self.tests.iter().map(|test| format!("{:?} {}", test.status, test.id)).collect();
        let mut expected = expected.to_vec();
        actual.sort();
        expected.sort();
        assert_eq!(actual, expected, "{}", self.console);
        for mark in self.marks.lines().filter(|line| line.starts_with(['B', 'E', 'F'])) {
            let Some(Mark::Begin(id) | Mark::End(id) | Mark::Failed(id)) = Mark::parse(mark.as_bytes()) else {
                panic!("not a test's mark: {mark}")
            };
            assert!(self.tests.iter().any(|test| test.id == id), "{mark} is of no reported test");
        }
        self
    }

    /// Every failure in the fixtures says `boom`, but for those named here.
    #[track_caller]
    pub fn expect_reasons(&self, except: &[&str]) -> &Self {
        for test in self.tests.iter().filter(|test| test.status.is_failure() && !except.contains(&&*test.id.name)) {
            let headline = test.message.as_deref().and_then(|message| message.lines().next());
            assert!(headline.is_some_and(|line| line.contains("boom")), "{test:?}");
        }
        self
    }

    /// The marks enclose this test's own hooks and nothing else, and every test that passed has its marks and times.
    #[track_caller]
    pub fn expect_marks_around(&self, name: &str) -> &Self {
        let json = |id: &TestId| serde_json::to_string(&(&id.file, &id.name)).unwrap();
        let id = json(&self.tests.iter().find(|test| test.id.name == name).unwrap().id);
        assert!(self.marks.contains(&format!("B{id}\nbefore\nbody\nafter\nE{id}\n")), "{}", self.marks);
        for test in self.tests.iter().filter(|test| test.status == TestStatus::Passed) {
            assert!(
                ['B', 'E'].iter().all(|edge| self.marks.contains(&format!("{edge}{}", json(&test.id)))),
                "{test:?}"
            );
            let start = test.started_ms.unwrap();
            assert!(start > 0.0 && start + test.duration_ms.unwrap() < self.duration_ms, "{test:?}");
        }
        self
    }

    /// The letters of one test's marks, in order.
    pub fn edges(&self, name: &str) -> String {
        let ending = format!(",{}]", serde_json::to_string(name).unwrap());
        self.marks.lines().filter(|line| line.ends_with(&ending)).map(|line| &line[..1]).collect()
    }

    /// For a file that fails one test and is killed in the next.
    #[track_caller]
    pub fn expect_cut_short(&self, failed: &str, unfinished: &str) {
        self.expect(&[&format!("Failed {failed}"), &format!("Unfinished {unfinished}")]);
        assert_eq!(self.first_failure.as_ref().map(TestId::to_string).as_deref(), Some(failed));
    }
}
