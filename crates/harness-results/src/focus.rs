//! Tells the hooks which part of the suite must run.

use std::path::Path;
use std::{fs, io};

use harness_core::record::{TestId, TestResult, TestStatus};
use harness_core::study::Focus;

/// Results that stand for something other than one test, which therefore cannot be run by itself.
const STAND_INS: [&str; 2] = ["(the file)", "(setup or teardown)"];

/// Writes `focus.json`, and returns the focus as the hooks will apply it.
pub(crate) fn install(folder: &Path, root: &Path, focus: &Focus) -> io::Result<Focus> {
    let mut focus = focus.clone();
    if focus.files.is_empty() {
        focus.files = focus.tests.iter().map(|test| test.file.clone()).collect();
    }
    let is_one_test = |test: &TestId| !test.file.is_empty() && !STAND_INS.iter().any(|name| test.name.ends_with(name));
    if !focus.tests.iter().all(is_one_test) {
        focus.tests.clear();
    }
    // A name may lead out of the root, and runners compare whole paths.
    let paths = focus.files.iter().filter_map(|file| root.join(file).canonicalize().ok()).filter(|path| path.is_file());
    let files: Vec<String> = paths.map(|path| path.to_string_lossy().into_owned()).collect();
    if files.is_empty() {
        return Ok(Focus::default());
    }
    fs::write(folder.join("focus.json"), serde_json::to_vec(&Focus { files, ..focus.clone() })?)?;
    Ok(focus)
}

/// Whether the test was skipped only because it is out of focus.
pub(crate) fn left_out(focus: &Focus, test: &TestResult) -> bool {
    let in_files = focus.files.is_empty() || focus.files.contains(&test.id.file);
    let in_tests = focus.tests.is_empty() || focus.tests.contains(&test.id);
    test.status == TestStatus::Skipped && !(in_files && in_tests)
}
