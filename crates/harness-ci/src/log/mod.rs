//! Reads the failed tests out of a CI log or a JUnit report.
//!
//! CI systems and task runners put a prefix before each line, and interleave the lines of several runners. No list of
//! prefixes is kept. A runner's report is recognised by a line that opens it, whatever stands before that on the line is
//! its prefix, and the later lines with the same prefix belong to it.

mod go;
mod javascript;
mod jvm;
mod lines;
mod node;
mod prefix;
mod pytest;
mod report;
mod rust;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use encoding_rs_io::DecodeReaderBytesBuilder;
use harness_core::record::TestId;
use harness_core::text::one_line;
use harness_results::{JUNIT_SIZE_LIMIT, read_junit};
use regex::{Regex, RegexSet};

use self::prefix::Prefix;
use self::report::{Failures, Flow, Reader};
use crate::failure::{Failure, Runner};

/// The most reports that are followed at once; the oldest gives way.
const OPEN_LIMIT: usize = 64;

/// The failed tests of a log, in its order.
#[derive(Clone, Debug, PartialEq)]
pub struct Log {
    /// Never empty.
    pub failures: Vec<Failure>,
    /// What the user should know: failures past the limit, a truncated report.
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot read {name}: {cause}")]
    Unreadable { name: String, cause: io::Error },
    #[error("{name} is a {format} archive; unpack it and give the failed job's log")]
    Archive { name: String, format: &'static str },
    #[error("{name} is a JUnit report of more than {} MiB; give the log, or a report of one suite", JUNIT_SIZE_LIMIT >> 20)]
    TooLarge { name: String },
    #[error("{name} is empty; save the failed job's log again")]
    Empty { name: String },
    #[error("found no failed test in the JUnit report {name}{problems}; give the report of the run that failed")]
    NoneInReport { name: String, problems: String },
    #[error(
        "found no failed test in {name}; give the whole log of the failed job, from vitest, jest, mocha, node --test, \
         Playwright, pytest, go test, cargo test, nextest, Surefire or Gradle, or its JUnit report, or name the test \
         with --test"
    )]
    NoneInLog { name: String },
}

/// Reads a log or a JUnit report from a file, or from standard input if the path is `-`.
pub fn read_log(path: &Path) -> Result<Log, LogError> {
    if path == Path::new("-") {
        return parse_log(io::stdin().lock(), "standard input");
    }
    let name = one_line(&path.to_string_lossy());
    match File::open(path) {
        Ok(file) => parse_log(file, &name),
        Err(cause) => Err(LogError::Unreadable { name, cause }),
    }
}

/// The input is UTF-8, or UTF-16 with a byte-order mark. Errors call it `name`.
pub fn parse_log(input: impl Read, name: &str) -> Result<Log, LogError> {
    let name = name.to_owned();
    let unreadable = |cause| LogError::Unreadable { name: name.clone(), cause };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut head = Vec::new();
    text.by_ref().take(1024).read_to_end(&mut head).map_err(unreadable)?;
    let input = BufReader::with_capacity(1 << 16, head.chain(text));
    let start = head.trim_ascii_start().to_ascii_lowercase();
    if head.is_empty() {
        Err(LogError::Empty { name })
    } else if let Some(format) = archive_format(&head) {
        Err(LogError::Archive { name, format })
    } else if [&b"<?xml"[..], b"<testsuite", b"<!--"].iter().any(|opening| start.starts_with(opening)) {
        let mut report = Vec::new();
        input.take(JUNIT_SIZE_LIMIT + 1).read_to_end(&mut report).map_err(unreadable)?;
        read_report(&report, name)
    } else {
        let log = read_console(input).map_err(unreadable)?;
        if log.failures.is_empty() { Err(LogError::NoneInLog { name }) } else { Ok(log) }
    }
}

fn archive_format(head: &[u8]) -> Option<&'static str> {
    match head {
        [b'P', b'K', 3, 4, ..] => Some("zip"),
        [0x1f, 0x8b, ..] => Some("gzip"),
        _ => None,
    }
}

fn read_report(report: &[u8], name: String) -> Result<Log, LogError> {
    if report.len() as u64 > JUNIT_SIZE_LIMIT {
        return Err(LogError::TooLarge { name });
    }
    let results = read_junit(report);
    let mut failures = Failures::default();
    for test in results.tests.into_iter().filter(|test| test.status.is_failure()) {
        failures.add(Failure::new(Runner::Junit, test.id, test.message.unwrap_or_default().replace('\r', "\n")));
    }
    let mut log = failures.into_log();
    if log.failures.is_empty() {
        let problems = results.problems.iter().map(|problem| format!(", which {}", one_line(problem))).collect();
        return Err(LogError::NoneInReport { name, problems });
    }
    log.notes.extend(results.problems.iter().map(|problem| format!("{name} {}", one_line(problem))));
    Ok(log)
}

/// A kind of report.
struct Format {
    runner: Runner,
    /// Matches a line at which reading can begin, from the end of its prefix on.
    opener: &'static str,
    reader: fn() -> Box<dyn Reader>,
}

/// Where two openers match one line, the earlier wins.
const FORMATS: [Format; 12] = [
    go::JSON,
    go::CONSOLE,
    javascript::VITEST,
    javascript::JEST,
    javascript::PLAYWRIGHT,
    javascript::MOCHA,
    node::TAP,
    node::SPEC,
    pytest::FORMAT,
    rust::FORMAT,
    jvm::SUREFIRE,
    jvm::GRADLE,
];

static ANY_OPENER: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(FORMATS.iter().map(|format| format!(r"(?:^|[ \t])(?:{})", format.opener))).expect("valid openers")
});
static OPENERS: [OnceLock<Regex>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];

/// The format that the line opens, and the text before its opener.
fn opening(line: &str) -> Option<(usize, &str)> {
    if !ANY_OPENER.is_match(line) {
        return None;
    }
    let format = ANY_OPENER.matches(line).iter().next()?;
    let opener = OPENERS[format].get_or_init(|| Regex::new(&ANY_OPENER.patterns()[format]).expect("valid opener"));
    Some((format, line[..opener.find(line)?.start()].trim_end()))
}

/// A report that has begun and not ended.
struct Open {
    format: usize,
    prefix: Prefix,
    reader: Box<dyn Reader>,
}

#[derive(Default)]
struct Console {
    open: Vec<Open>,
    failures: Failures,
}

fn read_console(input: impl BufRead) -> io::Result<Log> {
    let mut console = Console::default();
    lines::for_each(input, |line| console.read(line))?;
    while !console.open.is_empty() {
        console.close(0);
    }
    Ok(console.failures.into_log())
}

impl Console {
    fn read(&mut self, line: &str) {
        let owners = self.open.iter().enumerate().filter_map(|(at, open)| Some((at, open.prefix.strip(line)?)));
        let mut owner = owners.min_by_key(|(_, rest)| rest.len());
        if let Some((format, prefix)) = opening(line) {
            let rest = &line[prefix.len()..];
            let same_prefix = owner.filter(|(_, own)| own.len() <= rest.len()).map(|(at, _)| at);
            if same_prefix.is_none_or(|at| self.open[at].format != format) {
                if let Some(at) = same_prefix.or((self.open.len() == OPEN_LIMIT).then_some(0)) {
                    self.close(at);
                }
                self.open.push(Open { format, prefix: Prefix::new(prefix), reader: (FORMATS[format].reader)() });
                owner = Some((self.open.len() - 1, rest));
            }
        }
        let Some((at, rest)) = owner else { return };
        let Open { format, prefix, reader } = &mut self.open[at];
        if reader.read(rest, &mut self.failures.sink(FORMATS[*format].runner, prefix.text())) == Flow::Ended {
            self.close(at);
        }
    }

    fn close(&mut self, at: usize) {
        let Open { format, prefix, mut reader } = self.open.remove(at);
        reader.flush(&mut self.failures.sink(FORMATS[format].runner, prefix.text()));
    }
}

fn id(file: &str, name: impl Into<String>) -> TestId {
    let file = file.replace('\\', "/");
    TestId { file: file.trim_start_matches("file://").trim_start_matches("./").to_owned(), name: name.into() }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
