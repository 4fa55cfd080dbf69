//! Reads the lines that the hooks append as tests begin and end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use harness_core::record::TestId;
use serde::Deserialize;

use crate::ledger::{Event, Ledger, Step};
use crate::runners::RunnerState;

const LINE_LIMIT: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Test { file: String, name: String, step: Step, at: f64, message: Option<String> },
    Runner { runner: String, version: Option<String>, state: RunnerState },
}

pub(crate) struct Journal {
    reader: BufReader<File>,
    /// The start of a line whose end is not written yet.
    line: Vec<u8>,
    damage: Option<String>,
}

impl Journal {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { reader: BufReader::new(File::create_new(path)?), line: Vec::new(), damage: None })
    }

    /// Takes in what has been written since the last call.
    pub fn catch_up(&mut self, ledger: &mut Ledger) {
        loop {
            let room = LINE_LIMIT - self.line.len() as u64;
            if let Err(error) = self.reader.by_ref().take(room).read_until(b'\n', &mut self.line) {
                self.damage.get_or_insert(error.to_string());
                return;
            }
            if !self.line.ends_with(b"\n") && (self.line.len() as u64) < LINE_LIMIT {
                return;
            }
            match serde_json::from_slice(&self.line) {
                Ok(Line::Test { file, name, step, at, message }) => {
                    ledger.record(Event { at_unix_ms: Some(at), message, ..Event::new(TestId { file, name }, step) });
                }
                Ok(Line::Runner { runner, version, state }) => ledger.runners.note(&runner, version.as_deref(), state),
                Err(error) => _ = self.damage.get_or_insert(format!("a line is malformed or over 1 MiB: {error}")),
            }
            self.line.clear();
        }
    }

    /// Reads to the end, and says what was wrong, if anything.
    pub fn finish(mut self, ledger: &mut Ledger) -> Option<String> {
        self.catch_up(ledger);
        let cause = self.damage.or((!self.line.is_empty()).then(|| "its last line is truncated".into()))?;
        Some(format!("the test runner's report is incomplete ({cause}); check for a full disk"))
    }
}
