//! Picks the reason out of what a failed Rust test printed.

use crate::ledger::add_line;

#[derive(Default)]
pub(super) struct PanicText {
    text: String,
    /// The line that announced the first panic.
    place: Option<String>,
    /// The runtime's hint about backtraces ends the panic's own words.
    complete: bool,
}

impl PanicText {
    pub fn push(&mut self, line: &str) {
        let line = line.trim();
        if self.place.is_none() && line.starts_with("thread '") && line.contains(" panicked at ") {
            self.text.clear();
            self.place = Some(line.to_owned());
        } else if line.starts_with("note: run with `RUST_BACKTRACE") {
            self.complete = true;
        } else if self.place.is_none() && line.starts_with("Error: ") {
            self.text = format!("{line}\n");
        } else if !self.complete {
            add_line(&mut self.text, line);
        }
    }

    pub fn finish(self) -> String {
        format!("{}\n{}", self.text.trim_end(), self.place.unwrap_or_default())
    }
}
