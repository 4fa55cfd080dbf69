//! `--on-failure`: run at most once in an attempt, beside the command.

use std::process::Command;
use std::thread::JoinHandle;
use std::time::Duration;

use harness_core::record::{OnFailure, TestId};

use super::shell::{self, Ran};

const LIMIT: Duration = Duration::from_secs(30);

pub struct Hook {
    unstarted: Option<Command>,
    running: Option<JoinHandle<OnFailure>>,
    ended: Option<OnFailure>,
}

impl Hook {
    pub fn new(command: Command) -> Self {
        Self { unstarted: Some(command), running: None, ended: None }
    }

    pub fn start(&mut self, test: Option<TestId>, at_ms: f64, after_exit: bool) {
        let Some(mut command) = self.unstarted.take() else { return };
        let name = test.iter().flat_map(|test| test.to_string().chars().take(4000).collect::<Vec<_>>());
        command.env("HARNESS_FAILED_TEST", name.filter(|c| *c != '\0').collect::<String>());
        self.running = Some(std::thread::spawn(move || {
            let ran = shell::run(command, None, LIMIT, &|| false);
            let Ran { status, output } =
                ran.unwrap_or_else(|error| Ran { status: Some(126), output: format!("cannot run sh: {error}") });
            OnFailure { at_ms, after_exit, test, status, output }
        }));
    }

    pub fn wait(&mut self) {
        if let Some(running) = self.running.take() {
            self.ended = running.join().ok();
        }
    }

    pub fn finish(mut self) -> Option<OnFailure> {
        let overtaken = self.running.as_ref().is_some_and(|running| !running.is_finished());
        self.wait();
        let mut capture = self.ended?;
        if overtaken && !capture.after_exit {
            capture.output.insert_str(0, "[the command ended first, so its servers may have gone meanwhile]\n");
        }
        Some(capture)
    }
}
