//! Finds in the command's output what no hook can tell: that a cache answered, or that a runner ran without its hook.

use std::sync::{Arc, LazyLock, Mutex};

use regex::bytes::{Regex, RegexBuilder};

use crate::runners::{RunnerState, Runners};

/// Longer than any notice, so that one which spans two chunks of output is still found.
const OVERLAP: usize = 256;

#[derive(Clone, Copy)]
enum Notice {
    CacheHit,
    FoundNoTests,
    Ran,
}

/// The tool, what it means, and a pattern in which `~` is any blanks and colours and a group is the tool's version.
const NOTICES: &[(&str, Notice, &str)] = &[
    ("Turborepo", Notice::CacheHit, r"Cached:~[1-9][0-9]* cached~,~[0-9]+ total"),
    ("Nx", Notice::CacheHit, r"Nx read the output from the cache instead of running the command for [1-9]"),
    ("Gradle", Notice::CacheHit, r"> Task [:\w-]*:test~(?:UP-TO-DATE|FROM-CACHE)"),
    ("Bazel", Notice::CacheHit, r"\(cached\)~PASSED~in "),
    ("Turborepo", Notice::FoundNoTests, r"No tasks were executed as part of this run"),
    ("Nx", Notice::FoundNoTests, r"NX~No tasks were run"),
    ("vitest", Notice::FoundNoTests, r"No test files found, exiting with code"),
    ("jest", Notice::FoundNoTests, r"No tests found(?:, exiting with code| related to files changed)"),
    ("vitest", Notice::Ran, r" RUN ~v([0-9][0-9.]*)[ \x1b]"),
    ("jest", Notice::Ran, r"Test Suites: ~[0-9]+ (?:passed|failed|skipped)"),
    ("pytest", Notice::Ran, r" -- Python [0-9.a-z]+, pytest-([0-9.]+),"),
    // With `-q` there is only the summary.
    ("pytest", Notice::Ran, r"[0-9] (?:passed|failed|skipped|warnings?)~in [0-9]+\.[0-9][0-9]s"),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile =
        |pattern: &str| RegexBuilder::new(&pattern.replace('~', r"(?: |\x1b\[[0-9;]*m)*")).unicode(false).build();
    NOTICES.iter().map(|(_, _, pattern)| compile(pattern).expect("the patterns are valid")).collect()
});

/// What all streams have shown so far: for each of [`NOTICES`] that was seen, the version in it, which may be empty.
#[derive(Clone, Default)]
pub(crate) struct Notices(Arc<Mutex<[Option<String>; NOTICES.len()]>>);

impl Notices {
    pub fn reader(&self) -> Reader {
        Reader { notices: self.clone(), window: Vec::new() }
    }

    /// Returns the tool whose cache answered, if any did. A test may print another runner's output, so a runner that
    /// was only seen to run counts only where nothing `has_results`.
    pub fn apply(&self, runners: &mut Runners, has_results: bool) -> Option<&'static str> {
        let mut cache = None;
        for (&(tool, notice, _), version) in NOTICES.iter().zip(harness_core::lock(&self.0).iter()) {
            match (notice, version.as_deref()) {
                (_, None) => {}
                (Notice::CacheHit, _) => cache = Some(tool),
                (Notice::FoundNoTests, _) => runners.note(tool, None, RunnerState::Reporting),
                (Notice::Ran, _) if has_results => {}
                (Notice::Ran, version) => runners.note(tool, version, RunnerState::Started),
            }
        }
        cache
    }
}

/// Reads one output stream.
pub(crate) struct Reader {
    notices: Notices,
    window: Vec<u8>,
}

impl Reader {
    pub fn feed(&mut self, output: &[u8]) {
        self.window.extend_from_slice(output);
        for (at, pattern) in PATTERNS.iter().enumerate().filter(|(_, pattern)| pattern.is_match(&self.window)) {
            let version = pattern.captures(&self.window).and_then(|found| found.get(1));
            let version = String::from_utf8_lossy(version.map_or(&[], |version| version.as_bytes()));
            harness_core::lock(&self.notices.0)[at].get_or_insert(version.into_owned());
        }
        self.window.drain(..self.window.len().saturating_sub(OVERLAP));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache_in(output: &str, chunk: usize) -> Option<&'static str> {
        let notices = Notices::default();
        let mut reader = notices.reader();
        output.as_bytes().chunks(chunk).for_each(|chunk| reader.feed(chunk));
        notices.apply(&mut Runners::default(), false)
    }

    #[test]
    fn a_cache_hit_is_found_in_colour_and_across_chunks_and_a_miss_is_not() {
        for chunk in [1, 7, 4096] {
            assert_eq!(cache_in("Cached:    \x1b[1m10 cached\x1b[0m, 12 total\n", chunk), Some("Turborepo"));
            assert_eq!(cache_in("> Task :app:test UP-TO-DATE\n", chunk), Some("Gradle"));
            assert_eq!(cache_in("Cached:    0 cached, 1 total\n> Task :testClasses UP-TO-DATE\n", chunk), None);
        }
    }
}
