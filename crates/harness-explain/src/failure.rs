//! Finds the assertion that failed.

use harness_core::source::SourceLine;

use crate::message::{pattern, references};
use crate::project::Project;

// Go prints what a test logs in the same form as what it reports.
pattern!(ONLY_LOGS, r"\.Logf?\(");
/// More than a runner prints of any one failure.
const REFERENCES_READ: usize = 200;

pub(crate) fn place(message: &str, project: &Project) -> Option<SourceLine> {
    let mut innermost = None;
    for reference in references(message).iter().take(REFERENCES_READ) {
        let line = project.resolve(&reference.path).and_then(|file| project.line(&file, reference.line));
        let Some(line) = line.filter(|line| !ONLY_LOGS.is_match(&line.text)) else { continue };
        if project.is_test_file(&line.file) {
            return Some(line);
        }
        innermost.get_or_insert(line);
    }
    innermost
}
