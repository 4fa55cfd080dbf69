//! An attempt's log: the first and the last of its output, with secrets masked, in constant memory.
//!
//! The log takes output in pieces that no secret straddles, and masks only the pieces that it keeps. The middle of a
//! long output is therefore never searched.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use harness_core::lock;
use harness_core::secrets::Secrets;

const KEPT_AT_EACH_END: usize = 8 << 20;
/// How much of the end a failure's message quotes.
const QUOTED: usize = 4 << 10;
/// Smaller pieces are joined.
const SMALL_PIECE: usize = 32 << 10;

pub struct Log {
    secrets: Arc<Secrets>,
    file: Option<io::Result<File>>,
    /// How much more the log's first part takes.
    room: usize,
    /// The end of the first part.
    quote: Vec<u8>,
    /// The latest pieces after the first part, not yet masked.
    tail: VecDeque<Vec<u8>>,
    tail_bytes: usize,
    dropped_bytes: u64,
}

impl Log {
    pub fn create(path: Option<&Path>, secrets: Arc<Secrets>) -> Self {
        let file = path.map(|path| File::options().create(true).write(true).truncate(true).mode(0o600).open(path));
        let (quote, tail) = Default::default();
        Self { secrets, file, room: KEPT_AT_EACH_END, quote, tail, tail_bytes: 0, dropped_bytes: 0 }
    }

    fn store(&mut self, bytes: &[u8]) {
        self.quote.extend_from_slice(&bytes[bytes.len().saturating_sub(QUOTED)..]);
        self.quote.drain(..self.quote.len().saturating_sub(QUOTED));
        if let Some(Ok(file)) = &mut self.file
            && let Err(error) = file.write_all(bytes)
        {
            self.file = Some(Err(error));
        }
    }

    fn add(&mut self, mut piece: Vec<u8>) {
        if self.room > 0 {
            let masked = self.secrets.mask_bytes(&piece);
            let (first, rest) = masked.split_at(self.room.min(masked.len()));
            self.room -= first.len();
            self.store(first);
            piece = rest.to_vec();
        }
        self.tail_bytes += piece.len();
        match self.tail.back_mut() {
            Some(last) if last.len() < SMALL_PIECE => last.extend(piece),
            _ => self.tail.push_back(piece),
        }
        while let Some(oldest) = self.tail.front().map(Vec::len)
            && self.tail_bytes - oldest >= KEPT_AT_EACH_END
        {
            self.tail.pop_front();
            self.tail_bytes -= oldest;
            self.dropped_bytes += oldest as u64;
        }
    }

    /// Returns the last lines, and why the log is incomplete if it is.
    pub fn finish(&mut self) -> (String, Option<String>) {
        let mut tail = std::mem::take(&mut self.tail);
        for piece in &mut tail {
            *piece = self.secrets.mask_bytes(piece).into_owned();
        }
        let mut excess = tail.iter().map(Vec::len).sum::<usize>().saturating_sub(KEPT_AT_EACH_END);
        let left_out = self.dropped_bytes + excess as u64;
        if left_out > 0 {
            self.store(format!("\n[harness: {left_out} bytes left out]\n").as_bytes());
        }
        for piece in tail {
            let skipped = excess.min(piece.len());
            excess -= skipped;
            self.store(&piece[skipped..]);
        }
        self.tail_bytes = 0;
        let problem = self.file.take().and_then(Result::err).map(|error| format!("the log is incomplete: {error}"));
        (String::from_utf8_lossy(&self.quote).into_owned(), problem)
    }
}

/// One stream's way into the log. It holds back an unfinished line, which may end in half a secret, until dropped.
pub struct LogWriter {
    log: Arc<Mutex<Log>>,
    secrets: Arc<Secrets>,
    unfinished: Vec<u8>,
}

impl LogWriter {
    pub fn new(log: &Arc<Mutex<Log>>) -> Self {
        Self { log: Arc::clone(log), secrets: Arc::clone(&lock(log).secrets), unfinished: Vec::new() }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.unfinished.extend_from_slice(bytes);
        let complete = self.secrets.complete_part(&self.unfinished);
        if complete > 0 {
            let rest = self.unfinished.split_off(complete);
            lock(&self.log).add(std::mem::replace(&mut self.unfinished, rest));
        }
    }
}

impl Drop for LogWriter {
    fn drop(&mut self) {
        lock(&self.log).add(std::mem::take(&mut self.unfinished));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "Zq8xW3vK9pLm";

    fn log_of(output: &[u8]) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = Arc::new(Mutex::new(Log::create(Some(file.path()), Secrets::from_env([("T", SECRET)]).into())));
        let mut writer = LogWriter::new(&log);
        output.chunks(70_001).for_each(|chunk| writer.write(chunk));
        drop(writer);
        assert_eq!(lock(&log).finish().1, None);
        std::fs::read(file.path()).unwrap()
    }

    fn logged(size: usize) -> (Vec<u8>, Vec<u8>) {
        let output = b"0123456789\n".repeat(size / 11);
        let log = log_of(&output);
        (output, log)
    }

    #[test]
    fn no_part_of_a_secret_is_left_where_the_log_is_cut() {
        let dots = |count| ".".repeat(count);
        let edge = dots(KEPT_AT_EACH_END - SECRET.len() / 2);
        let log = log_of([&edge, SECRET, &dots(1 << 20), SECRET, &edge].concat().as_bytes());
        let rest = String::from_utf8(log).unwrap().replace('.', "");
        assert!(rest.starts_with("${T}\n[harness: ") && rest.ends_with(" left out]\n${T}"), "{rest}");
    }

    #[test]
    fn output_within_the_limit_is_logged_whole() {
        for size in [0, 100, 2 * KEPT_AT_EACH_END] {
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
