//! Runs `harnessctl` as a user would, in a folder of its own.
#![allow(dead_code, reason = "each test target uses a part")]

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

/// Only there so that a broken test ends; no passing test comes near it.
const PATIENCE: Duration = Duration::from_secs(120);

/// The binary under test. The guest has it at another path.
pub fn binary() -> PathBuf {
    std::env::var_os("HARNESSCTL").map_or_else(|| env!("CARGO_BIN_EXE_harnessctl").into(), PathBuf::from)
}

/// A working directory on a real disk, with its own state, configuration and temporary folders.
pub struct Project(tempfile::TempDir);

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// What `--json report.json` wrote, or null.
    pub json: Value,
}

impl Project {
    pub fn new() -> Self {
        let project = Self(tempfile::Builder::new().prefix("harness-test-").tempdir_in("/var/tmp").unwrap());
        fs::create_dir(project.path("tmp")).unwrap();
        project
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Builds `tests/programs/NAME.rs`, and returns its path. The guest has no compiler and finds it beside the binary.
    pub fn compile(&self, name: &str) -> String {
        let (ready, built) = (binary().with_file_name(format!("program-{name}")), self.path(name));
        if ready.exists() {
            return ready.display().to_string();
        }
        let source = format!("{}/tests/programs/{name}.rs", env!("CARGO_MANIFEST_DIR"));
        assert!(Command::new("rustc").args(["--edition=2024", &source, "-o"]).arg(&built).status().unwrap().success());
        built.display().to_string()
    }

    /// Copies the README's example here, and returns the name of one of its files.
    pub fn example(&self, name: &str) -> String {
        self.write("outbox.py", include_str!("../../../../examples/flaky/outbox.py"));
        self.write("test_flaky.py", include_str!("../../../../examples/flaky/test_flaky.py"));
        self.write("test_fixed.py", include_str!("../../../../examples/flaky/test_fixed.py"));
        name.to_owned()
    }

    /// Any program, with the environment that keeps `harnessctl` inside this project.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.root())
            .stdin(Stdio::null())
            .env("HARNESSCTL", binary())
            .env("TMPDIR", self.path("tmp"));
        command.env("XDG_STATE_HOME", self.path("state")).env("XDG_CONFIG_HOME", self.path("config"));
        // SAFETY: `signal` and `prctl` are async-signal-safe, and no handler is installed.
        unsafe {
            command.pre_exec(|| {
                // A suite that runs in the background, or under `nohup`, inherits these ignored.
                for ignored in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTSTP] {
                    libc::signal(ignored, libc::SIG_DFL);
                }
                // A test that panics must not leave a load running.
                Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)
            });
        }
        command
    }

    /// `harnessctl WORDS -- COMMAND`. `words` is split at spaces.
    pub fn command(&self, words: &str, command: &[&str]) -> Command {
        let mut all = self.program(binary());
        all.args(words.split_whitespace()).args((!command.is_empty()).then_some("--")).args(command);
        all
    }

    pub fn harnessctl(&self, words: &str, command: &[&str]) -> Finished {
        self.finish(self.command(words, command).output().unwrap())
    }

    /// `harnessctl WORDS --json report.json -- sh -c SCRIPT`.
    pub fn shell(&self, words: &str, script: &str) -> Finished {
        self.harnessctl(&format!("{words} --json report.json"), &["sh", "-c", script])
    }

    /// Like [`Self::shell`], but returns as soon as the script has printed a line, with that line.
    pub fn start(&self, words: &str, script: &str) -> (Child, String) {
        let mut command = self.command(&format!("{words} --json report.json"), &["sh", "-c", script]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (child, line.trim().to_owned())
    }

    pub fn finish(&self, output: Output) -> Finished {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let json = serde_json::from_str(&self.read("report.json")).unwrap_or_default();
        Finished {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            json,
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "`{words}` is not in:\n{}", self.stderr);
        self
    }

    pub fn attempt(&self, index: usize) -> &Value {
        &self.json["attempts"][index]
    }
}

/// No window of twice the bound holds more delay than the bound.
#[track_caller]
pub fn assert_within_bound(attempt: &Value, bound_ms: f64) {
    let extent =
        |delay: &Value| Some((delay["at_ms"].as_f64()?, delay["at_ms"].as_f64()? + delay["length_ms"].as_f64()?));
    let delays: Vec<(f64, f64)> =
        attempt["delays"].as_array().unwrap().iter().map(|delay| extent(delay).unwrap()).collect();
    for &(start, _) in &delays {
        let is_delayed = |ms: &u32| delays.iter().any(|(from, to)| (*from..*to).contains(&(start + f64::from(*ms))));
        // A millisecond's rounding for each delay.
        assert!((0..2 * bound_ms as u32).filter(is_delayed).count() <= bound_ms as usize + delays.len(), "{delays:?}");
    }
}

/// Waits for a state that has no event of its own.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never saw that {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}

/// The kernel's letter for a process's state; `None` once it has ended.
pub fn state(pid: u32) -> Option<char> {
    let stat = procfs::process::Process::new(pid as i32).ok()?.stat().ok()?;
    Some(stat.state).filter(|state| !matches!(state, 'Z' | 'X'))
}

/// The children of `parent` whose command line has `word`, such as `__daemon`, `__keeper` or `__load`.
pub fn children(parent: u32, word: &str) -> Vec<u32> {
    let matches = |process: procfs::process::Process| {
        let chosen =
            process.stat().ok()?.ppid == parent as i32 && process.cmdline().ok()?.iter().any(|arg| arg.contains(word));
        chosen.then_some(process.pid as u32)
    };
    procfs::process::all_processes().unwrap().flatten().filter_map(matches).collect()
}

/// Says loudly that a test did not run, and fails on CI.
#[track_caller]
pub fn skip(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI skips no test, but {why}");
    // Past the test runner's capture.
    std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {why}\n").as_bytes()).unwrap();
}
