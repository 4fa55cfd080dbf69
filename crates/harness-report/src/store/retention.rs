//! Keeping the store within bounds.

use std::fs;
use std::path::Path;

use nix::fcntl::FlockArg;

use super::{RECORD, writer};

/// How much is kept of past runs. Runs in progress and the latest one stay whatever their size.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub runs: usize,
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { runs: 200, bytes: 2 << 30 }
    }
}

impl Retention {
    /// Removes the oldest runs. Measuring every folder is slow, so it removes a tenth more than it must, and measures
    /// again only when there are too many runs or the latest is larger than its share of the bytes.
    pub(super) fn enforce(self, root: &Path, ids: &[String]) {
        let Some((latest, older)) = ids.split_last() else { return };
        let mut bytes = size(&root.join(latest));
        if ids.len() < self.runs && bytes <= self.bytes / self.runs as u64 {
            return;
        }
        for (newer, id) in (1..).zip(older.iter().rev()) {
            let folder = root.join(id);
            bytes += size(&folder);
            if newer + 1 >= self.runs - self.runs / 10 || bytes > self.bytes {
                remove_if_finished(&folder);
            }
        }
    }
}

fn size(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

/// A writer takes the lock before it makes the record, so a folder with a record and no lock is finished.
fn remove_if_finished(folder: &Path) {
    if folder.join(RECORD).exists()
        && let Ok(_lock) = writer::lock(folder, FlockArg::LockExclusiveNonblock)
    {
        // One that cannot be removed must not stop the new run.
        let _ = fs::remove_dir_all(folder);
    }
}
