//! Run records on disk: a private folder for each run, with its record and a log for each attempt.

mod format;
mod retention;
mod writer;

use std::fs::{self, DirBuilder};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use harness_core::record::RunHeader;

pub use format::Overview;
pub use retention::Retention;
pub use writer::RunWriter;

use crate::{Summary, text};

const RECORD: &str = "record.jsonl";

/// Adds to an error what was being done, and to which path.
fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(Error) -> Error + 'a {
    move |error| Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    retention: Retention,
}

impl Store {
    /// The store under the user's state folder. Nothing is made until a run is.
    pub fn open_default() -> Result<Self> {
        let absolute = |path: &PathBuf| path.is_absolute();
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(absolute);
        let state = state.or_else(|| Some(std::env::home_dir().filter(absolute)?.join(".local/state")));
        let state = state.ok_or_else(|| Error::other("there is no home folder for run records; set XDG_STATE_HOME"))?;
        Ok(Self::at(&state.join("harness/runs")))
    }

    pub fn at(root: &Path) -> Self {
        Self { root: root.to_owned(), retention: Retention::default() }
    }

    pub fn keeping(self, retention: Retention) -> Self {
        Self { retention, ..self }
    }

    /// Starts a record, and removes the oldest ones past the bounds.
    pub fn create(&self, header: &RunHeader) -> Result<RunWriter> {
        let advise =
            |error: Error| Error::new(error.kind(), format!("{error}; set XDG_STATE_HOME to a writable folder"));
        self.start(header).map_err(advise)
    }

    fn start(&self, header: &RunHeader) -> Result<RunWriter> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.root).map_err(cannot("create", &self.root))?;
        self.retention.enforce(&self.root, &self.ids()?);
        let mut unix_ms = header.started_unix_ms;
        loop {
            let id = text::timestamp(unix_ms).replace(['-', ':', 'Z'], "").replace(['T', '.'], "-");
            let folder = self.root.join(&id);
            match DirBuilder::new().mode(0o700).create(&folder) {
                Ok(()) => return RunWriter::start(id, folder, header),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => unix_ms += 1,
                Err(error) => return Err(cannot("create", &folder)(error)),
            }
        }
    }

    /// The ids of the runs, oldest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.root) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(cannot("read", &self.root))?,
        };
        let is_id = |name: &String| name.len() == 19 && name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let mut ids: Vec<String> =
            entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).filter(is_id).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    /// Reads a run, given its id, its folder or its record file.
    pub fn load(&self, run: impl AsRef<Path>) -> Result<Summary> {
        format::load(&self.record_of(run.as_ref())?)
    }

    /// Reads a run's header and outcome without keeping its results.
    pub fn overview(&self, run: impl AsRef<Path>) -> Result<Overview> {
        format::overview(&self.record_of(run.as_ref())?)
    }

    fn record_of(&self, run: &Path) -> Result<PathBuf> {
        let places = [run.to_owned(), run.join(RECORD), self.root.join(run).join(RECORD)];
        places.into_iter().find(|path| path.is_file()).ok_or_else(|| {
            let cause = match run.is_dir() {
                true => format!("{} holds no {RECORD}; name the folder of one run", run.display()),
                false => format!("there is no run {}; `harnessctl report --list` shows past runs", run.display()),
            };
            Error::new(ErrorKind::NotFound, cause)
        })
    }
}
