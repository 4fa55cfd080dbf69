//! GitHub's `Runner.Worker`, the process that runs one job and calls the hooks.
//!
//! It tells a hook nothing about the job's status. Its diagnostic log does, and is flushed at every line.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::time::UNIX_EPOCH;

use harness_host::process::lineage;

/// A longer line of the log is read in pieces. Those that tell the status are short.
const LONGEST_LINE: usize = 64 << 10;

/// The nearest among our ancestors, so that a hook may be called from another script.
pub fn find() -> Option<i32> {
    lineage(std::process::id() as i32).find(|process| process.comm == "Runner.Worker").map(|process| process.pid)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// There is no log, or none that we understand.
    #[default]
    Unknown,
    Passing,
    Failed,
    /// By a user, or for running past `timeout-minutes`.
    Cancelled,
}

#[derive(Debug, Default, PartialEq)]
pub struct State {
    pub status: Status,
    /// When the first step that failed ran, in seconds since 1970.
    pub failed_step: Option<RangeInclusive<f64>>,
    step_began: f64,
}

impl State {
    fn take(&mut self, line: &str) -> Option<()> {
        let (header, message) = line.strip_prefix('[')?.trim_end().split_once("] ")?;
        let (time, source) = header.split_once(" INFO ")?;
        let time = || Some(humantime::parse_rfc3339_weak(time).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs_f64());
        match (source, message) {
            ("Worker", "Cancellation/Shutdown message received.") => self.status = Status::Cancelled,
            ("StepsRunner", "Starting the step.") => self.step_began = time()?,
            ("StepsRunner", "Update job result with current step result 'Failed'.") => {
                // The log's times are cut to whole seconds.
                self.failed_step.get_or_insert(self.step_began..=time()? + 1.0);
            }
            ("StepsRunner", _) if self.status != Status::Cancelled => {
                self.status = match message.strip_prefix("Current state: job state = ")? {
                    "''" | "'Succeeded'" | "'SucceededWithIssues'" => Status::Passing,
                    "'Failed'" => Status::Failed,
                    "'Canceled'" => Status::Cancelled,
                    _ => Status::Unknown,
                };
            }
            _ => {}
        }
        Some(())
    }
}

/// Follows the log that a worker has open.
pub struct Log {
    file: Option<BufReader<File>>,
    line: Vec<u8>,
    state: State,
}

impl Log {
    pub fn of(worker: i32) -> Self {
        let is_log = |path: &std::path::PathBuf| {
            let target = fs::read_link(path).unwrap_or_default();
            target.to_string_lossy().contains("/_diag/Worker_") && target.extension().is_some_and(|it| it == "log")
        };
        let open = fs::read_dir(format!("/proc/{worker}/fd")).into_iter().flatten().flatten();
        let file = open.map(|entry| entry.path()).find(is_log).and_then(|path| File::open(path).ok());
        Self { file: file.map(BufReader::new), line: Vec::new(), state: State::default() }
    }

    pub fn is_found(&self) -> bool {
        self.file.is_some()
    }

    /// As far as the worker has written.
    pub fn state(&mut self) -> &State {
        while let Some(file) = &mut self.file {
            let room = LONGEST_LINE - self.line.len();
            let read = file.take(room as u64).read_until(b'\n', &mut self.line);
            if read.is_err() || !(self.line.ends_with(b"\n") || self.line.len() == LONGEST_LINE) {
                break;
            }
            self.state.take(&String::from_utf8_lossy(&std::mem::take(&mut self.line)));
        }
        &self.state
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(messages: &[&str]) -> State {
        let mut state = State::default();
        for (second, message) in messages.iter().enumerate() {
            state.take(&format!("[1970-01-01 00:01:{second:02}Z INFO StepsRunner] {message}\n"));
        }
        state
    }

    #[test]
    fn the_first_failed_step_is_the_one_that_counts() {
        let (begin, fail) = ("Starting the step.", "Update job result with current step result 'Failed'.");
        let state = after(&[begin, begin, "x", fail, "Current state: job state = 'Failed'", begin, fail]);
        assert_eq!((state.status, state.failed_step), (Status::Failed, Some(61.0..=64.0)));
    }

    #[test]
    fn a_steps_name_is_no_status() {
        let name = "Processing step: DisplayName='] Current state: job state = 'Failed''";
        assert_eq!(after(&["Current state: job state = ''", name]).status, Status::Passing);
        assert_eq!(after(&[name]).status, Status::Unknown);
    }
}
