//! An attempt's log: the first and the last of its output, in constant memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const KEPT_AT_EACH_END: usize = 8 << 20;
const QUOTED: usize = 4 << 10;

pub struct Log {
    file: Option<io::Result<File>>,
    total: u64,
    /// The last bytes. It stays small until the log's first part is full.
    tail: VecDeque<u8>,
}

impl Log {
    pub fn create(path: Option<&Path>) -> Self {
        let file = path.map(|path| File::options().create(true).write(true).truncate(true).mode(0o600).open(path));
        Self { file, total: 0, tail: VecDeque::new() }
    }

    fn store(&mut self, bytes: &[u8]) {
        if let Some(Ok(file)) = &mut self.file
            && let Err(error) = file.write_all(bytes)
        {
            self.file = Some(Err(error));
        }
    }

    fn unwritten(&self) -> u64 {
        self.total.saturating_sub(KEPT_AT_EACH_END as u64)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let room = (KEPT_AT_EACH_END as u64).saturating_sub(self.total) as usize;
        self.store(&bytes[..room.min(bytes.len())]);
        self.total += bytes.len() as u64;
        let keep = (self.unwritten().min(KEPT_AT_EACH_END as u64) as usize).max(QUOTED);
        let bytes = &bytes[bytes.len().saturating_sub(keep)..];
        self.tail.drain(..(self.tail.len() + bytes.len()).saturating_sub(keep));
        self.tail.extend(bytes);
    }

    /// Returns the last lines, and why the log is incomplete if it is.
    pub fn finish(&mut self) -> (String, Option<String>) {
        let tail = Vec::from(std::mem::take(&mut self.tail));
        let kept = self.unwritten().min(tail.len() as u64);
        if self.unwritten() > kept {
            self.store(format!("\n[harness: {} bytes left out]\n", self.unwritten() - kept).as_bytes());
        }
        self.store(&tail[tail.len() - kept as usize..]);
        let problem = self.file.take().and_then(Result::err).map(|error| format!("the log is incomplete: {error}"));
        (String::from_utf8_lossy(&tail[tail.len().saturating_sub(QUOTED)..]).into_owned(), problem)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(size: usize) -> (Vec<u8>, Vec<u8>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let output = b"0123456789a".repeat(size / 11);
        let mut log = Log::create(Some(file.path()));
        output.chunks(70_001).for_each(|chunk| log.write(chunk));
        assert_eq!(log.finish().1, None);
        (output, std::fs::read(file.path()).unwrap())
    }

    #[test]
    fn output_within_the_limit_is_logged_whole() {
        for size in [0, 100, KEPT_AT_EACH_END + 100, 2 * KEPT_AT_EACH_END] {
            let (output, log) = logged(size);
            assert!(output == log, "{size} bytes");
        }
    }

    #[test]
    fn longer_output_keeps_both_ends() {
        let (output, log) = logged(3 * KEPT_AT_EACH_END);
        assert!(
            log.starts_with(&output[..KEPT_AT_EACH_END]) && log.ends_with(&output[output.len() - KEPT_AT_EACH_END..])
        );
        assert!(log.len() < 2 * KEPT_AT_EACH_END + 100);
    }
}
