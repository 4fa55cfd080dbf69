//! Another revision of the project in a temporary folder, in which the user's test command can run.
//!
//! It is a repository of its own that borrows the user's objects. Unlike `git worktree add`, that writes nothing to the
//! user's repository and runs none of its hooks, so a run that is killed leaves nothing there.

mod installed;
mod python;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::git::{self, GitError, git};

/// Removed on drop.
pub struct Checkout {
    _scratch: TempDir,
    moved: Move,
    directory: PathBuf,
    commit: String,
    left_out: Vec<PathBuf>,
}

/// From the root of the user's tree to that of the checkout.
struct Move {
    from: PathBuf,
    to: PathBuf,
}

impl Move {
    /// With every path into the user's tree turned into the checkout.
    fn text(&self, text: &[u8]) -> Vec<u8> {
        let (from, to) = (self.from.as_os_str().as_bytes(), self.to.as_os_str().as_bytes());
        let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte) || !byte.is_ascii();
        let (mut moved, mut done) = (Vec::new(), 0);
        for at in memchr::memmem::find_iter(text, from) {
            if !text.get(at + from.len()).is_some_and(in_name) && !text[..at].last().is_some_and(in_name) {
                moved.extend([&text[done..at], to].concat());
                done = at + from.len();
            }
        }
        moved.extend(&text[done..]);
        moved
    }

    fn word(&self, word: &OsStr) -> OsString {
        OsString::from_vec(self.text(word.as_bytes()))
    }
}

impl Checkout {
    /// `directory` is the user's working directory, anywhere in the repository.
    pub fn new(directory: &Path, revision: &str) -> Result<Self, GitError> {
        let commit = git::commit(directory, revision)?;
        let from = git::root(directory)?;
        let parent = scratch_parent(&from);
        let scratch =
            TempDir::with_prefix_in("harness-checkout-", &parent).map_err(GitError::file("write in", &parent))?;
        let place = scratch.path().canonicalize().map_err(GitError::file("resolve", scratch.path()))?;
        let moved = Move { to: place.join(from.file_name().unwrap_or(OsStr::new("root"))), from };
        check_out(&moved.from, &commit, &moved.to)?;
        let left_out = installed::provide(&moved)?;
        let directory = moved.to.join(git::line(directory, &["rev-parse", "--show-prefix"])?).components().collect();
        Ok(Self { _scratch: scratch, moved, directory, commit, left_out })
    }

    /// Where to run the command. It does not exist if the revision lacks the user's working directory.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn root(&self) -> &Path {
        &self.moved.to
    }

    pub fn commit(&self) -> &str {
        &self.commit
    }

    /// Ignored files and folders that it lacks, from the root: what was built from the new sources, and what is too large.
    pub fn left_out(&self) -> &[PathBuf] {
        &self.left_out
    }

    /// The command, with its paths into the user's tree turned into the checkout.
    pub fn command(&self, argv: &[OsString]) -> Vec<OsString> {
        argv.iter().map(|word| self.moved.word(word)).collect()
    }

    /// The variables to set on top of `env` for the user's command `argv`, so that it finds the old sources.
    pub fn environment(&self, argv: &[OsString], env: &BTreeMap<OsString, OsString>) -> BTreeMap<OsString, OsString> {
        let moved = env.iter().map(|(name, value)| (name.clone(), self.moved.word(value)));
        let mut changed: BTreeMap<_, _> = moved.filter(|(name, value)| env[name] != *value).collect();
        let users = changed.get(OsStr::new("PYTHONPATH")).or(env.get(OsStr::new("PYTHONPATH")));
        let editable = python::editable_sources(&self.moved, argv, env);
        if !editable.is_empty() {
            let paths = Vec::from_iter(users.cloned().into_iter().chain(editable.into_iter().map(OsString::from)));
            changed.insert("PYTHONPATH".into(), paths.join(OsStr::new(":")));
        }
        changed.insert("PWD".into(), self.directory.clone().into());
        // In a shared target folder, cargo would later take the old code's build for the user's own.
        changed.insert("CARGO_TARGET_DIR".into(), self.moved.to.join("target").into());
        changed
    }
}

/// Installed packages are hard links, which need the project's own file system.
fn scratch_parent(root: &Path) -> PathBuf {
    let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
    let cache = std::env::home_dir().map(|home| home.join(".cache"));
    let mut places = [Some(std::env::temp_dir()), cache, Some("/var/tmp".into())].into_iter().flatten();
    let usable = |place: &PathBuf| {
        device(place) == device(root) && !place.starts_with(root) && tempfile::tempfile_in(place).is_ok()
    };
    places.find(usable).unwrap_or_else(std::env::temp_dir)
}

fn check_out(repository: &Path, commit: &str, to: &Path) -> Result<(), GitError> {
    fs::create_dir_all(to).map_err(GitError::file("create", to))?;
    let format = git::line(repository, &["rev-parse", "--show-object-format"])?;
    git::line(to, &["init", "--quiet", "--template=", &format!("--object-format={format}")])?;
    let theirs = |name| git::line(repository, &["rev-parse", "--git-path", name]).map(|path| repository.join(path));
    let write = |name, contents: &[u8]| {
        let path = to.join(".git").join(name);
        fs::write(&path, contents).map_err(GitError::file("write", &path))
    };
    write("objects/info/alternates", theirs("objects")?.as_os_str().as_bytes())?;
    write("HEAD", format!("{commit}\n").as_bytes())?;
    if let Ok(boundary) = fs::read(theirs("shallow")?) {
        write("shallow", &boundary)?;
    }
    // The user's repository writes the files, since it has the filters and can fetch what a partial clone lacks.
    let settings =
        ["core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null"];
    let mut read_tree = git(repository, &settings.map(|setting| ["-c", setting]).concat());
    read_tree.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]);
    git::output(read_tree.env("GIT_INDEX_FILE", to.join(".git/index")).env("GIT_WORK_TREE", to))?;
    for entry in git::fields(to, &["ls-files", "--stage", "-z"])? {
        let submodule = entry.to_str().and_then(|entry| entry.strip_prefix("160000 ")?.split_once(" 0\t"));
        if let Some((commit, path)) = submodule.filter(|(_, path)| repository.join(path).join(".git").exists()) {
            check_out(&repository.join(path), commit, &to.join(path))?;
        }
    }
    Ok(())
}
