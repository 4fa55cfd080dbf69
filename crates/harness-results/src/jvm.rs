//! The Java agent that reports JUnit's tests.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

/// The variables that make each JVM of the command load the agent.
pub(crate) fn variables(_folder: &Path, _env: &BTreeMap<OsString, OsString>) -> Vec<(OsString, OsString)> {
    Vec::new()
}
