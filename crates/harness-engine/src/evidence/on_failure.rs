//! `--on-failure`: run at most once in an attempt, beside the command.

use std::process::Command;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use harness_core::record::{OnFailure, TestId};

use super::shell::{self, Finished};

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Hook {
    /// Starts the hook with a record of the failure, to which it adds its status and output. `None` once used.
    trigger: Option<Sender<OnFailure>>,
    thread: Option<JoinHandle<Option<OnFailure>>>,
    ended: Option<OnFailure>,
}

impl Hook {
    pub fn new(command: Command) -> std::io::Result<Self> {
        let (trigger, triggered) = channel();
        let thread = std::thread::Builder::new().spawn(move || Some(capture(command, triggered.recv().ok()?)))?;
        Ok(Self { trigger: Some(trigger), thread: Some(thread), ended: None })
    }

    pub fn start(&mut self, test: Option<TestId>, at_ms: f64, after_exit: bool) {
        if let Some(trigger) = self.trigger.take() {
            let _ = trigger.send(OnFailure { at_ms, after_exit, test, status: None, output: String::new() });
        }
    }

    pub fn is_running(&self) -> bool {
        self.trigger.is_none() && self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Returns at once if it has not started.
    pub fn wait(&mut self) {
        if let Some(thread) = self.thread.take_if(|_| self.trigger.is_none()) {
            self.ended = thread.join().ok().flatten();
        }
    }

    pub fn finish(mut self) -> Option<OnFailure> {
        let outlasted_command = self.thread.as_ref().is_some_and(|thread| !thread.is_finished());
        self.wait();
        let mut capture = self.ended?;
        if outlasted_command && !capture.after_exit {
            capture.output.insert_str(0, "[the command ended first, so its servers may have gone meanwhile]\n");
        }
        Some(capture)
    }
}

fn capture(mut command: Command, failure: OnFailure) -> OnFailure {
    let name = failure.test.as_ref().map(TestId::to_string).unwrap_or_default();
    command.env("HARNESS_FAILED_TEST", name.chars().take(4000).filter(|c| *c != '\0').collect::<String>());
    let finished = shell::run(command, None, TIMEOUT, &|| false);
    let Finished { status, output } =
        finished.unwrap_or_else(|error| Finished { status: Some(126), output: format!("cannot run sh: {error}") });
    OnFailure { status, output, ..failure }
}
