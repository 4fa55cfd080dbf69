//! `cargo test` and nextest. nextest quotes the output of the test binaries, so one reader reads both.

use harness_core::record::TestId;

use super::report::{FAILURE_LIMIT, Flow, Message, Reader, Sink, boxed};
use super::{Format, id};
use crate::failure::Runner;

pub(super) const FORMAT: Format = Format {
    runner: Runner::Cargo,
    opener: concat!(
        r"Running .+[/\\]deps[/\\].+\)$|test .+ \.\.\. FAILED$|---- .+ stdout ----$",
        r"|(?:TRY [0-9]+ )?(?:FAIL|TIMEOUT|TMT|SIG[A-Z]+|ABORT|ABRT|SEGV) \[ *[0-9.]+s\] "
    ),
    reader: boxed::<Rust>,
};

/// Lines that follow a panic's own words.
const ENDINGS: [&str; 3] = ["note: run with `RUST_BACKTRACE", "stack backtrace:", "error: test run failed"];

#[derive(Default)]
struct Rust {
    target: String,
    under_nextest: bool,
    /// Named as failed, with their output still to come.
    failed: Vec<TestId>,
    output: Option<Output>,
}

/// What one failed test printed.
struct Output {
    test: TestId,
    text: Message,
    /// The line that announced the first panic.
    panic: Option<String>,
    complete: bool,
}

impl Output {
    fn push(&mut self, line: &str) {
        let panics = line.starts_with("thread '") && line.contains(" panicked at ");
        if self.panic.is_none() && (panics || line.starts_with("Error: ")) {
            self.text = Message::default();
        }
        if panics && self.panic.is_none() {
            self.panic = Some(line.into());
        } else if ENDINGS.iter().any(|ending| line.starts_with(ending)) {
            self.complete = true;
        } else if !self.complete {
            self.text.push(line);
        }
    }
}

impl Rust {
    fn identify(&self, name: &str) -> TestId {
        let name = name.strip_suffix(" - should panic").unwrap_or(name);
        // A documentation test is `src/lib.rs - item (line 3)`.
        let (file, name) = name.split_once(" - ").unwrap_or((&self.target, name));
        id(file, name.replace("::", " > "))
    }

    fn quote(&mut self, test: Option<TestId>, sink: &mut Sink) {
        let next = test.map(|test| Output { test, text: Message::default(), panic: None, complete: false });
        if let Some(Output { test, text, panic, .. }) = std::mem::replace(&mut self.output, next) {
            self.failed.retain(|failed| *failed != test);
            sink.add(test, format!("{}\n{}", text.text(), panic.unwrap_or_default()).trim().into());
        }
    }
}

impl Reader for Rust {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let line = line.trim();
        let status = regex!(r"^(?:TRY [0-9]+ )?([A-Za-z/+ -]+) \[[ >]*[0-9.]+s\] (?:\(.*?\) +)?([^ ]+) +(.+)$");
        if let Some(status) = line.contains("s] ").then(|| status.captures(line)).flatten() {
            self.under_nextest = true;
            let failed = regex!("FAIL$|^(?:TIMEOUT|TMT|SIG[A-Z]+|ABORT|ABRT|SEGV)$").is_match(&status[1]);
            self.quote(failed.then(|| id(&status[2], status[3].replace("::", " > "))), sink);
        } else if let Some(binary) = regex!(r"^Running (unittests )?(.+) \(.*deps[/\\](.+)-[^-]+\)$").captures(line) {
            self.flush(sink);
            let target = binary.get(1).map_or(binary[2].into(), |_| format!("{} ({})", &binary[3], &binary[2]));
            (self.target, self.under_nextest) = (target, false);
        } else if self.under_nextest {
            self.output.iter_mut().for_each(|output| output.push(line));
        } else if let Some(name) = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")) {
            self.quote(Some(self.identify(name)), sink);
        } else if line == "failures:" {
            self.quote(None, sink);
        } else if let Some(output) = &mut self.output {
            output.push(line);
        } else if let Some(name) = line.strip_prefix("test ").and_then(|rest| rest.strip_suffix(" ... FAILED")) {
            if self.failed.len() <= FAILURE_LIMIT {
                self.failed.push(self.identify(name));
            }
        } else if line.starts_with("test result: ") {
            return Flow::Ended;
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        self.quote(None, sink);
        self.failed.drain(..).for_each(|test| sink.add(test, String::new()));
    }
}
