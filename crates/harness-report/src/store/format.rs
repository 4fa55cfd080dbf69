//! The record file: JSON lines that are only ever appended. The first holds the version and the header.

use std::fs::File;
use std::io::{BufRead, BufReader, Error, ErrorKind, Read, Result};
use std::path::Path;

use harness_core::record::{Attempt, Conclusion, Outcome, RunHeader, TestId};
use harness_core::secrets::Secrets;
use harness_core::stats::Tally;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::cannot;
use crate::results::Results;
use crate::{Summary, text};

/// The format that is written. Format 1 has no explanations, margins or masking, and is read too.
pub const VERSION: u32 = 2;
/// In bytes. One line holds an attempt with all its tests.
pub const LONGEST_LINE: usize = 128 << 20;

/// Strict, or a JSON export would read as a run without attempts.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opening {
    pub version: u32,
    pub header: RunHeader,
}

/// All that the first line of any format must have.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// Generic so that a reader can pass over the parts that it has no use for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Line<A = Attempt, N = Vec<TestId>, R = Results> {
    /// `names` are the tests that no earlier line has named; they take the next indices.
    Attempt {
        attempt: A,
        names: N,
        results: R,
    },
    Conclusion(Conclusion),
}

struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    line: Vec<u8>,
    number: usize,
    version: u32,
    /// The writer was killed in the middle of the last line, or is writing it now.
    torn: bool,
}

impl<'a> Reader<'a> {
    fn open(path: &'a Path) -> Result<(Self, RunHeader)> {
        let file = BufReader::with_capacity(1 << 16, File::open(path).map_err(cannot("read", path))?);
        let mut reader = Self { path, file, line: Vec::new(), number: 0, version: VERSION, torn: false };
        let opening: Versioned = reader.next()?.ok_or_else(|| reader.damaged("it has no header"))?;
        if !(1..=VERSION).contains(&opening.version) {
            let (path, version) = (path.display(), opening.version);
            let cause =
                format!("{path} is in format {version} and this release reads up to {VERSION}; upgrade harnessctl");
            return Err(Error::new(ErrorKind::InvalidData, cause));
        }
        let opening: Opening = reader.parse()?;
        reader.version = opening.version;
        let header = reader.masked(opening.header)?;
        Ok((reader, header))
    }

    /// Format 1 was stored with its secrets, which must not reach an export.
    fn masked<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        if self.version == 1 { Ok(Secrets::current().mask_all(&value)?) } else { Ok(value) }
    }

    fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.line.clear();
        self.number += 1;
        let mut limited = self.file.by_ref().take(LONGEST_LINE as u64);
        limited.read_until(b'\n', &mut self.line).map_err(cannot("read", self.path))?;
        if self.line.len() == LONGEST_LINE && !self.line.ends_with(b"\n") {
            return Err(self.damaged(&format!("the line is longer than the limit of {} MiB", LONGEST_LINE >> 20)));
        }
        match self.parse() {
            Err(_) if !self.line.ends_with(b"\n") => {
                self.torn = !self.line.is_empty();
                Ok(None)
            }
            parsed => parsed.map(Some),
        }
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        serde_json::from_slice(line).map_err(|error| self.damaged(&error.to_string()))
    }

    fn damaged(&self, cause: &str) -> Error {
        let (path, number, cause) = (self.path.display(), self.number, text::clip(&text::line(cause), 200));
        let message = format!("{path} is damaged at line {number}, or is not a run record ({cause})");
        Error::new(ErrorKind::InvalidData, format!("{message}; name a run's folder just as harnessctl wrote it"))
    }
}

pub fn load(path: &Path) -> Result<Summary> {
    let (mut reader, header) = Reader::open(path)?;
    let mut summary = Summary::new(header);
    summary.folder = std::path::absolute(path)?.parent().map(Path::to_owned);
    while let Some(line) = reader.next::<Line>()? {
        match line {
            Line::Attempt { attempt, names, mut results } => {
                summary.names.extend(names);
                if !results.is_sound(summary.names.len()) {
                    return Err(reader.damaged("its results do not fit its tests"));
                }
                results.shrink();
                summary.insert(reader.masked(attempt)?, reader.masked(results)?);
            }
            Line::Conclusion(conclusion) => summary.conclude(reader.masked(conclusion)?),
        }
    }
    if reader.torn {
        summary.notes.push(format!("{} is cut off, so its last entry is left out", path.display()));
    }
    Ok(summary)
}

/// What a list of runs shows of each.
#[derive(Clone, Debug)]
pub struct Overview {
    pub header: RunHeader,
    /// Without the idle attempts that were added for comparison.
    pub tally: Tally,
    pub headline: Option<String>,
}

pub fn overview(path: &Path) -> Result<Overview> {
    #[derive(Deserialize)]
    struct Ending {
        idle: bool,
        outcome: Outcome,
    }
    let (mut reader, header) = Reader::open(path)?;
    let mut overview = Overview { header, tally: Tally::default(), headline: None };
    while let Some(line) = reader.next::<Line<Ending, IgnoredAny, IgnoredAny>>()? {
        match line {
            Line::Attempt { attempt, .. } if attempt.idle || !attempt.outcome.counts() => {}
            Line::Attempt { attempt, .. } => overview.tally.add(attempt.outcome.failed()),
            Line::Conclusion(conclusion) => overview.headline = Some(conclusion.headline),
        }
    }
    Ok(overview)
}
