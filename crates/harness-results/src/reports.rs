//! Finds the JUnit files that an attempt wrote.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::ledger::{Ledger, Numbering};
use crate::runners::RunnerState;
use crate::{Results, junit};

const SIZE_LIMIT_MIB: u64 = 128;
/// The largest report that is read, in bytes.
pub const JUNIT_SIZE_LIMIT: u64 = SIZE_LIMIT_MIB << 20;

/// The tests of one JUnit report. A problem is worded to follow the report's name, as in "is truncated".
pub fn read_junit(bytes: &[u8]) -> Results {
    let mut ledger = Ledger::default();
    let problem = junit::read(bytes, &mut Numbering::default(), &mut ledger).err().map(|problem| problem.to_string());
    Results { tests: ledger.close(0.0), problems: Vec::from_iter(problem), ..Results::default() }
}

/// In a `--junit` pattern, stands for the value of `HARNESS_COPY`.
const COPY: &str = "{copy}";

/// The `--junit` patterns of one among several copies, or (`None`) of a command that runs alone.
pub fn patterns_of_copy(patterns: &[String], copy: Option<u32>) -> io::Result<Vec<String>> {
    if let Some(shared) = patterns.iter().find(|pattern| copy.is_some() && !pattern.contains(COPY)) {
        let message = format!(
            "--junit {shared}: the copies would overwrite each other's reports and lose failures; have the command \
             put $HARNESS_COPY in the report's path, and write {COPY} in its place, as in --junit 'report-{COPY}.xml'"
        );
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let for_one = |pattern: &String| match copy {
        Some(copy) => pattern.replace(COPY, &copy.to_string()),
        None => pattern.replace("*{copy}", COPY).replace("{copy}*", COPY).replace(COPY, "*"),
    };
    Ok(patterns.iter().map(for_one).collect())
}

/// Changes whenever a file is written or replaced, whatever its modification time is set to.
type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

pub(crate) struct Reports {
    cwd: PathBuf,
    globs: Vec<String>,
    older: BTreeMap<PathBuf, Stamp>,
}

impl Reports {
    pub fn before_attempt(cwd: &Path, globs: &[String]) -> io::Result<Self> {
        let mut older = BTreeMap::new();
        for glob in globs {
            older.extend(matches(cwd, glob)?);
        }
        Ok(Self { cwd: cwd.into(), globs: globs.into(), older })
    }

    /// Whether the user has named any.
    pub fn are_expected(&self) -> bool {
        !self.globs.is_empty()
    }

    /// Returns the problems.
    pub fn read_new(&self, ledger: &mut Ledger) -> Vec<String> {
        let mut problems = Vec::new();
        let mut written = BTreeMap::new();
        for glob in &self.globs {
            let mut files = matches(&self.cwd, glob).unwrap_or_default();
            files.retain(|(path, stamp)| self.older.get(path) != Some(stamp));
            if files.is_empty() {
                problems.push(format!("the attempt wrote no report that matches --junit {glob}"));
            }
            written.extend(files);
        }
        let mut numbering = Numbering::default();
        for path in written.keys() {
            let problem = match read(path) {
                Ok(bytes) => junit::read(&bytes, &mut numbering, ledger).err().map(|problem| problem.to_string()),
                Err(error) => Some(format!("cannot be read: {error}")),
            };
            if problem.is_none() {
                ledger.runners.note("a JUnit report", None, RunnerState::Reporting);
            }
            let name = path.strip_prefix(&self.cwd).unwrap_or(path).display();
            problems.extend(problem.map(|problem| format!("the report {name} {problem}")));
        }
        problems
    }
}

fn matches(cwd: &Path, glob: &str) -> io::Result<Vec<(PathBuf, Stamp)>> {
    let pattern = Path::new(&glob::Pattern::escape(&cwd.to_string_lossy())).join(glob);
    let paths = glob::glob(&pattern.to_string_lossy()).map_err(|error| {
        let message = format!("--junit {glob}: {}; write a pattern such as 'reports/**/*.xml'", error.msg);
        io::Error::new(io::ErrorKind::InvalidInput, message)
    })?;
    let stamped = |path: PathBuf| path.metadata().ok().filter(Metadata::is_file).map(|file| (path, stamp(&file)));
    Ok(paths.flatten().filter_map(stamped).collect())
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > JUNIT_SIZE_LIMIT {
        return Err(io::Error::other(format!(
            "it is over {SIZE_LIMIT_MIB} MiB; split it, or leave the tests' output out"
        )));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}
