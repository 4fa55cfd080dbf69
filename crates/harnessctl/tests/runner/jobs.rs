//! Jobs that run until the test lets them end, on a queue that no other test shares.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use crate::support::{Project, binary, until};

/// Says that it has started, and ends with the status that it then reads.
const SCRIPT: &str = "echo started; read status; exit $status";

pub struct Machine {
    pub project: Project,
    pub cgroups: bool,
}

/// A process whose output, both streams, is in a file.
pub struct Job<'a> {
    pub child: Child,
    project: &'a Project,
    log: String,
}

impl Machine {
    pub fn new() -> Self {
        Self { project: Project::new(), cgroups: true }
    }

    pub fn without_cgroups() -> Self {
        Self { cgroups: false, ..Self::new() }
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.project.program(program);
        command.env("HARNESS_SOCKET", "").env("HARNESS_STATE_DIR", self.project.path("queue"));
        command.envs((!self.cgroups).then_some(("HARNESS_CGROUPS", "off")));
        // These tests may themselves be a job's.
        let is_from_ci = |name: &str| ["GITHUB_", "RUNNER_", "CI_"].iter().any(|prefix| name.starts_with(prefix));
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_from_ci(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command
    }

    /// `harnessctl runner exec WORDS -- sh -c SCRIPT`.
    pub fn exec(&self, words: &str, script: &str) -> Command {
        let mut command = self.program(binary());
        command.args(["runner", "exec"]).args(words.split_whitespace()).args(["--", "sh", "-c", script]);
        command
    }

    pub fn spawn(&self, name: &str, command: &mut Command) -> Job<'_> {
        let log = format!("{name}.log");
        let file = File::create(self.project.path(&log)).unwrap();
        let child = command.stdin(Stdio::piped()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Job { child, project: &self.project, log }
    }

    /// Returns once the job has started or is in the queue.
    pub fn submit(&self, name: &str, words: &str) -> Job<'_> {
        let job = self.spawn(name, &mut self.exec(&format!("--label {name} {words}"), SCRIPT));
        until(&format!("{name} started or queued"), || job.has_started() || job.said().contains("waiting for a slot"));
        job
    }
}

impl Job<'_> {
    pub fn said(&self) -> String {
        self.project.read(&self.log)
    }

    pub fn has_started(&self) -> bool {
        self.said().lines().any(|line| line == "started")
    }

    #[track_caller]
    pub fn await_words(&self, words: &str) {
        until(&format!("{} has `{words}`", self.log), || self.said().contains(words));
    }

    pub fn tell(&self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn wait(&mut self) -> Option<i32> {
        drop(self.child.stdin.take());
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn end(&mut self) {
        self.tell("0");
        assert_eq!(self.wait(), Some(0), "{}", self.said());
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}:\n{}", self.log, self.said());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
