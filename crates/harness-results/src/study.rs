//! The hooks that report source lines while a test is under study.

use std::path::Path;
use std::{fs, io};

use harness_core::source::Activity;
use harness_core::study::Study;

/// Puts `study.json` and the hooks that read it in the hooks' folder.
pub(crate) fn install(folder: &Path, study: &Study) -> io::Result<()> {
    fs::write(folder.join("study.json"), serde_json::to_vec(study)?)?;
    fs::write(folder.join("activities"), "")
}

/// One line of JSON for each.
pub(crate) fn activities(folder: &Path) -> Vec<Activity> {
    let text = fs::read_to_string(folder.join("activities")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
