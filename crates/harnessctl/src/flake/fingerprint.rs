//! Tells whether a project's source has changed since a profile was saved, and whether in more than its numbers.

use std::path::Path;

use harness_core::profile::Fingerprint;
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

const SOURCE: &str = "js jsx mjs cjs ts tsx mts cts vue svelte py go rs java kt scala c cc cpp h hpp rb sh sql";
/// An upgrade of a dependency can be the fix.
const LOCK_FILES: &str =
    "package-lock.json pnpm-lock.yaml yarn.lock uv.lock poetry.lock requirements.txt Cargo.lock go.mod";
const GENERATED: &str = "node_modules target dist build coverage venv __pycache__ site-packages test-results";
/// A tree with more entries than this gets no fingerprint.
const MOST_ENTRIES: usize = 200_000;
const LARGEST_FILE: u64 = 8 << 20;

fn is_listed(list: &str, word: &std::ffi::OsStr) -> bool {
    list.split(' ').any(|listed| word == listed)
}

/// What stands before a comment on this line.
pub fn without_comment(line: &str) -> &str {
    let line = line.trim();
    if ["//", "# ", "/*", "* ", "*/"].iter().any(|start| line.starts_with(start)) || line == "#" {
        return "";
    }
    [" // ", " # "].iter().filter_map(|start| line.find(start)).min().map_or(line, |at| line[..at].trim_end())
}

pub fn fingerprint(root: &Path) -> Option<Fingerprint> {
    let is_ours = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !entry.file_type().is_dir() || !(is_hidden || is_listed(GENERATED, entry.file_name()))
    };
    let (mut code, mut shape, mut files) = (Xxh3::new(), Xxh3::new(), 0);
    for (count, entry) in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_ours).flatten().enumerate()
    {
        (count < MOST_ENTRIES).then_some(())?;
        let is_lock = is_listed(LOCK_FILES, entry.file_name());
        let is_source = entry.path().extension().is_some_and(|extension| is_listed(SOURCE, extension));
        if !(is_lock || is_source)
            || !entry.metadata().is_ok_and(|about| about.is_file() && about.len() <= LARGEST_FILE)
        {
            continue;
        }
        let bytes = std::fs::read(entry.path()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(without_comment);
        let mut tokens: Vec<u8> = lines.flat_map(str::bytes).filter(|byte| !byte.is_ascii_whitespace()).collect();
        code.update(&tokens);
        tokens.retain(|byte| is_lock || !(byte.is_ascii_digit() || b"._".contains(byte)));
        shape.update(&tokens);
        files += 1;
    }
    let [code, shape] = [code, shape].map(|hash| format!("{:016x}", hash.digest()));
    (files > 0).then_some(Fingerprint { code, shape })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(source: &str) -> Fingerprint {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("test_a.py"), source).unwrap();
        fingerprint(folder.path()).unwrap()
    }

    #[test]
    fn comments_and_line_ends_are_no_change_and_numbers_keep_the_shape() {
        let old = of("sleep(0.1)\nassert out\n");
        assert_eq!(old, of("\u{feff}# fixed\r\nsleep(0.1)  # really\r\n\r\nassert out\r\n"));
        let longer = of("sleep(2)\nassert out\n");
        assert!(longer.code != old.code && longer.shape == old.shape);
        assert_ne!(of("done.wait(1)\nassert out\n").shape, old.shape);
    }
}
