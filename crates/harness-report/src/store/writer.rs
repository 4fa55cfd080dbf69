//! The record of a run in progress.

use std::fs::{self, File, OpenOptions};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use harness_core::record::{Attempt, Conclusion, Outcome, RunHeader};
use nix::fcntl::{Flock, FlockArg};
use serde::Serialize;

use super::format::{LONGEST_LINE, Line, Opening, VERSION};
use super::{RECORD, cannot};
use crate::results::{Names, Results};
use crate::summary::{Summary, log_path};

/// Once a run's logs reach this, those of further passing attempts are dropped.
const LOG_BYTES: u64 = 512 << 20;

#[derive(Debug)]
pub struct RunWriter {
    id: String,
    folder: PathBuf,
    /// Tells retention that the run is in progress, and goes with the process however that ends.
    _lock: Flock<File>,
    record: File,
    /// The length of the record's whole lines.
    written: u64,
    /// Lines that a full disk refused. They go out with the next.
    pending: Vec<u8>,
    names: Names,
    log_bytes: u64,
}

pub(super) fn lock(folder: &Path, how: FlockArg) -> Result<Flock<File>> {
    Flock::lock(File::open(folder)?, how).map_err(|(_, errno)| Error::from(errno))
}

impl RunWriter {
    pub(super) fn start(id: String, folder: PathBuf, header: &RunHeader) -> Result<Self> {
        let open = || {
            let _lock = lock(&folder, FlockArg::LockExclusive).map_err(cannot("lock", &folder))?;
            let path = folder.join(RECORD);
            let record = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
            let record = record.map_err(cannot("create", &path))?;
            let (folder, pending, names) = (folder.clone(), Vec::new(), Names::new());
            let mut writer = Self { id, folder, _lock, record, written: 0, pending, names, log_bytes: 0 };
            writer.write(&Opening { version: VERSION, header: header.clone() })?;
            Ok(writer)
        };
        open().inspect_err(|_| drop(fs::remove_dir_all(&folder)))
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the caller writes an attempt's output.
    pub fn log_path(&self, number: u32) -> PathBuf {
        log_path(&self.folder, number)
    }

    /// After an error the record is still whole, and the next call tries a failed write again.
    pub fn append(&mut self, attempt: &Attempt) -> Result<()> {
        self.account_for_log(attempt);
        let known = self.names.len();
        let (attempt, results) = Results::split(attempt, &mut self.names);
        let names: Vec<_> = self.names[known..].iter().cloned().collect();
        let written = self.write(&Line::Attempt { attempt, names, results });
        if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidInput) {
            self.names.truncate(known);
        }
        written
    }

    /// The last conclusion stands.
    pub fn conclude(&mut self, conclusion: &Conclusion) -> Result<()> {
        self.write::<Line>(&Line::Conclusion(conclusion.clone()))
    }

    fn account_for_log(&mut self, attempt: &Attempt) {
        let log = self.log_path(attempt.number);
        if self.log_bytes >= LOG_BYTES && attempt.outcome == Outcome::Exited(0) {
            let _ = fs::remove_file(log);
        } else {
            self.log_bytes += fs::metadata(log).map_or(0, |log| log.len());
        }
    }

    fn write<T: Serialize>(&mut self, line: &T) -> Result<()> {
        let line = serde_json::to_vec(line)?;
        if line.len() >= LONGEST_LINE {
            let cause =
                format!("an entry is left out, since it is larger than the limit of {} MiB", LONGEST_LINE >> 20);
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
        self.pending.extend(line);
        self.pending.push(b'\n');
        // What a failed write leaves is a prefix of what the next one writes over it.
        self.record.write_all_at(&self.pending, self.written).map_err(cannot("write", &self.folder.join(RECORD)))?;
        self.written += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }
}

impl Summary {
    /// Lets reports quote and point to the logs of the attempts added from now on.
    pub fn stored_by(&mut self, writer: &RunWriter) {
        self.folder = Some(writer.folder.clone());
    }
}

impl Drop for RunWriter {
    fn drop(&mut self) {
        // The last chance for lines that the disk refused; the caller has had that error already.
        let _ = self.record.write_all_at(&self.pending, self.written);
    }
}

#[cfg(test)]
mod tests {
    use harness_core::record::{Machine, RunKind};

    use super::*;
    use crate::store::Store;

    #[test]
    fn a_line_that_a_full_disk_refused_is_written_once_there_is_room() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path());
        let header = RunHeader {
            kind: RunKind::Hunt,
            command: Vec::new(),
            directory: String::new(),
            profile_name: String::new(),
            profile: Default::default(),
            seed: 0,
            started_unix_ms: 0,
            machine: Machine::default(),
            shard: None,
        };
        let mut writer = store.create(&header).unwrap();
        let (id, full) = (writer.id().to_owned(), OpenOptions::new().write(true).open("/dev/full").unwrap());
        let roomy = std::mem::replace(&mut writer.record, full);
        let conclusion = Conclusion { headline: "kept".into(), ..Conclusion::default() };
        assert_eq!(writer.conclude(&conclusion).unwrap_err().kind(), std::io::ErrorKind::StorageFull);

        roomy.write_all_at(&writer.pending[..9], writer.written).unwrap();
        assert_eq!(store.load(&id).unwrap().conclusion(), None);
        writer.record = roomy;
        drop(writer);
        assert_eq!(store.load(&id).unwrap().conclusion(), Some(&conclusion));
    }
}
