#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs;

use harness_results::{Collector, Results};
use tempfile::TempDir;

/// An attempt whose scratch folder is also its working directory.
pub fn attempt(globs: &[&str]) -> (TempDir, Collector) {
    let folder = tempfile::Builder::new().prefix("[a] *").tempdir().unwrap();
    let globs = Vec::from_iter(globs.iter().map(|glob| glob.to_string()));
    let collector = Collector::new(folder.path(), folder.path(), &globs).unwrap();
    (folder, collector)
}

pub fn from_junit(report: impl AsRef<[u8]>) -> Results {
    let (folder, collector) = attempt(&["*.xml"]);
    fs::write(folder.path().join("report.xml"), report).unwrap();
    collector.finish(0.0)
}

pub fn from_journal(lines: impl AsRef<[u8]>) -> Results {
    let (_folder, collector) = attempt(&[]);
    fs::write(collector.marks_path().with_file_name("journal"), lines).unwrap();
    collector.finish(0.0)
}

/// Feeds each stream whole before the next, in pieces of `chunk` bytes.
pub fn from_console(streams: &[&[u8]], chunk: usize) -> Results {
    let (_folder, collector) = attempt(&[]);
    for stream in streams {
        let mut scanner = collector.scanner();
        stream.chunks(chunk).for_each(|piece| scanner.feed(piece));
    }
    collector.finish(0.0)
}

pub fn listed(results: &Results) -> Vec<String> {
    results.tests.iter().map(|test| format!("{:?} {}", test.status, test.id)).collect()
}
