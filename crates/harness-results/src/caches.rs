//! Turns off the caches of task runners. One that is read would run no test, and one that is written would keep the
//! replay of a single file as a pass of the whole task.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use crate::hooks::set_in;

const OFF: &[(&str, &str)] = &[
    ("TURBO_CACHE", "local:,remote:"),
    ("NX_SKIP_NX_CACHE", "true"),
    ("NX_SKIP_REMOTE_CACHE", "true"),
    ("NX_NO_CLOUD", "true"),
    // The daemon would outlive the attempt, or work for it from outside its limits.
    ("NX_DAEMON", "false"),
];

/// Each overrules `TURBO_CACHE`, or is refused beside it. hooks/turbo.cjs deals with the options that do the same.
const CONFLICTING: &[&str] = &["TURBO_FORCE", "TURBO_REMOTE_ONLY", "TURBO_REMOTE_CACHE_READ_ONLY"];

pub(crate) fn variables(hooks: &Path, env: &BTreeMap<OsString, OsString>) -> Vec<(OsString, OsString)> {
    let emptied = CONFLICTING.iter().filter(|name| set_in(env, name).is_some()).map(|name| (*name, ""));
    let settings = OFF.iter().copied().chain(emptied).map(|(name, value)| (name.into(), value.into()));
    // Even when it skips its cache, Nx stores a task's output there, over that of the cached run.
    settings.chain([("NX_CACHE_DIRECTORY".into(), hooks.with_file_name("nx-cache").into())]).collect()
}
