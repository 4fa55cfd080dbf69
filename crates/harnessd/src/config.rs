//! The service's configuration file.

use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use harness_core::profile::Io;
use harness_core::record::{Limit, Unenforced};
use harness_core::units::{Bytes, Rate};
use serde::Deserialize;

pub const DEFAULT_PATH: &str = "/etc/harness/harnessd.toml";
const VERSION: u32 = 1;
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<u32>,
    /// Whether a job's label is shown to other users, and in the CI jobs of other repositories.
    pub share_job_labels: bool,
    pub per_user: PerUser,
    pub io_floor: IoFloor,
}

/// What one user may have at once.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PerUser {
    pub connections: u32,
    /// Copies and jobs count, queued ones too.
    pub sandboxes: u32,
    pub neighbours: u32,
    /// For the neighbours; the command's own memory is under the user's own limits.
    pub memory: Bytes,
}

impl Default for PerUser {
    fn default() -> Self {
        let memory = Bytes::mib(harness_host::machine::memory_bytes().map_or(1024, |bytes| (bytes / 2) >> 20));
        Self { connections: 512, sandboxes: 512, neighbours: 1024, memory }
    }
}

/// A tighter IO limit could stall every user through the filesystem's journal.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IoFloor {
    pub rate: Rate,
    pub iops: u32,
}

impl Default for IoFloor {
    fn default() -> Self {
        Self { rate: Rate(Bytes::mib(1)), iops: 50 }
    }
}

impl IoFloor {
    /// Why these limits are not allowed, if they are not.
    pub(crate) fn violation(self, io: Io) -> Option<Unenforced> {
        let slow = [io.read, io.write].into_iter().flatten().any(|rate| rate < self.rate);
        let few = [io.read_iops, io.write_iops].into_iter().flatten().any(|iops| iops < self.iops);
        (slow || few).then(|| Unenforced {
            limit: Limit::Io,
            cause: format!("the service's floor for IO limits is {} and {} IOPS", self.rate, self.iops),
            fix: format!("ask for at least that, or lower [io_floor] in {DEFAULT_PATH}"),
        })
    }
}

impl Config {
    /// Without a path, reads the default file if there is one.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let file = path.unwrap_or(Path::new(DEFAULT_PATH));
        let mut text = String::new();
        match std::fs::File::open(file).and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text)) {
            Err(error) if error.kind() == ErrorKind::NotFound && path.is_none() => Ok(Self::default()),
            Err(error) => Err(error).context(format!("cannot read {}", file.display())),
            Ok(_) => Self::parse(&text).with_context(|| format!("{} is not valid", file.display())),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() as u64 <= LARGEST_FILE, "it is over 1 MiB");
        let config: Self = toml::from_str(text)?;
        let version = config.version.unwrap_or(VERSION);
        ensure!(version == VERSION, "it has version {version}, and this harnessd reads version {VERSION}");
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config = Config::parse("\u{feff}[io_floor]\r\nrate = \"2 mib/s\"\r\n").unwrap();
        assert_eq!(config.io_floor, IoFloor { rate: Rate(Bytes::mib(2)), iops: 50 });
    }

    #[test]
    fn an_unknown_key_is_refused_with_its_line_and_the_valid_keys() {
        let error = Config::parse("[per_user]\nsandbox = 2\n").unwrap_err().to_string();
        assert!(error.contains("line 2") && error.contains("`sandboxes`"), "{error}");
    }
}
