//! Runs git.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness_core::text::one_line;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git ({0}); install it")]
    Missing(io::Error),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error(
        "git knows no commit `{0}` here; check the name, or fetch it (`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)"
    )]
    UnknownRevision(String),
    #[error(
        "`{0}` and HEAD have no common ancestor in this clone; fetch the history with `git fetch --unshallow` \
         (`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)"
    )]
    NoMergeBase(String),
    #[error("cannot {verb} {}: {cause}", path.display())]
    File { verb: &'static str, path: PathBuf, cause: io::Error },
}

impl GitError {
    pub(crate) fn file(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { verb, path: path.into(), cause }
    }
}

/// Finds the repository from the folder alone. In a git hook, variables would point every folder at one repository.
pub(crate) fn git(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).args(arguments).stdin(Stdio::null()).env("GIT_OPTIONAL_LOCKS", "0");
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>, GitError> {
    let output = command.output().map_err(GitError::Missing)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let words = Vec::from_iter(command.get_args().map(OsStr::to_string_lossy));
    let message = one_line(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: "));
    Err(GitError::Failed { command: one_line(&words.join(" ")), message })
}

pub(crate) fn line(directory: &Path, arguments: &[&str]) -> Result<String, GitError> {
    Ok(String::from_utf8_lossy(&output(&mut git(directory, arguments))?).trim_end_matches('\n').into())
}

/// The fields of a command that was given `-z`.
pub(crate) fn fields(directory: &Path, arguments: &[&str]) -> Result<Vec<PathBuf>, GitError> {
    let listing = output(&mut git(directory, arguments))?;
    Ok(listing
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
        .map(|field| OsStr::from_bytes(field).into())
        .collect())
}

pub(crate) fn root(directory: &Path) -> Result<PathBuf, GitError> {
    line(directory, &["rev-parse", "--show-toplevel"]).map(PathBuf::from)
}

pub(crate) fn commit(directory: &Path, revision: &str) -> Result<String, GitError> {
    root(directory)?;
    line(directory, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
        .map_err(|_| GitError::UnknownRevision(one_line(revision)))
}
