//! Gives a checkout what git does not track and the tests need: installed packages, `.env`, generated files.
//!
//! A link to the user's `node_modules` would not do. A workspace's packages would resolve through it to the new
//! sources, and runners would write their caches into it. So folders and symbolic links are made anew. The files of
//! installed packages, which nothing edits in place, are hard links; all others are copies.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::Move;
use crate::git::{self, GitError};

/// Built from the new sources. The old code must build its own.
const BUILT: [&str; 9] = ["target", "dist", "build", "out", "lib", ".next", ".nuxt", ".output", ".svelte-kit"];
/// Not needed, or able to replay a result of the new code.
const CACHES: [&str; 14] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".turbo",
    ".nx",
    ".gradle",
    ".cache",
    ".vite",
    ".vite-temp",
    ".harness",
    "coverage",
    "test-results",
    "playwright-report",
];
/// The most that is copied of one ignored file or folder that holds no installed packages.
const COPY_LIMIT: u64 = 256 << 20;
/// Larger files are not searched for paths into the user's tree.
const SCRIPT_LIMIT: u64 = 1 << 20;

/// Returns what was left out and may be missed.
pub(super) fn provide(moved: &Move) -> Result<Vec<PathBuf>, GitError> {
    let others = ["ls-files", "-z", "--others", "--exclude-standard", "--directory"];
    let mut entries = git::fields(&moved.from, &[&others[..], &["--ignored"]].concat())?;
    entries
        .extend(git::fields(&moved.from, &others)?.into_iter().filter(|path| holds_packages(&moved.from.join(path))));
    let mut left_out = Vec::new();
    for entry in entries.iter().map(|entry| PathBuf::from_iter(entry.components())) {
        let (from, to) = (moved.from.join(&entry), moved.to.join(&entry));
        let name = entry.file_name().and_then(OsStr::to_str).unwrap_or("");
        let in_old_tree = to.parent().is_some_and(Path::is_dir) && to.symlink_metadata().is_err();
        if !in_old_tree || CACHES.contains(&name) || name.ends_with(".tsbuildinfo") {
            continue;
        }
        if !holds_packages(&from) && (BUILT.contains(&name) || from.join(".git").exists() || is_too_large(&from)) {
            left_out.push(entry);
        } else {
            mirror(moved, &entry, Kind::Project).map_err(GitError::file("copy", &from))?;
        }
    }
    Ok(left_out)
}

fn holds_packages(path: &Path) -> bool {
    path.ends_with("node_modules") || path.join("pyvenv.cfg").exists() || path.join("conda-meta").exists()
}

fn is_too_large(path: &Path) -> bool {
    let mut total = 0;
    let mut walk = ignore::WalkBuilder::new(path);
    let entries = walk.standard_filters(false).filter_entry(|entry| !holds_packages(entry.path())).build();
    entries.flatten().filter_map(|entry| entry.metadata().ok()).any(|metadata| {
        total += metadata.len();
        total > COPY_LIMIT
    })
}

/// Whose files a folder holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Project,
    Packages,
    /// The launchers and records that an installer writes, which hold absolute paths.
    Installer,
}

impl Kind {
    fn of(self, path: &Path, name: &str) -> Self {
        let points_at_sources = name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("_editable_");
        match (self, name) {
            (_, "node_modules" | "site-packages") | (Self::Packages, ".pnpm") => Self::Packages,
            (Self::Packages, _) if name.starts_with('.') || points_at_sources => Self::Installer,
            (Self::Project, _) if holds_packages(path) => Self::Installer,
            _ => self,
        }
    }
}

fn mirror(moved: &Move, entry: &Path, around: Kind) -> io::Result<()> {
    let (from, to) = (moved.from.join(entry), moved.to.join(entry));
    let name = entry.file_name().and_then(OsStr::to_str).unwrap_or("");
    let metadata = match from.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        metadata => metadata?,
    };
    let kind = around.of(&from, name);
    if metadata.is_symlink() {
        symlink(link_target(moved, entry, &from.read_link()?), to)?;
    } else if metadata.is_dir() {
        let is_cache = CACHES.contains(&name) && (name.starts_with('.') || kind == Kind::Project);
        // A folder that cannot be read, such as a database's volume, is of no use to the tests either.
        let Some(children) = from.read_dir().ok().filter(|_| !is_cache) else { return Ok(()) };
        fs::create_dir(to)?;
        for child in children {
            mirror(moved, &entry.join(child?.file_name()), kind)?;
        }
    } else if metadata.is_file() && (kind != Kind::Packages || fs::hard_link(&from, &to).is_err()) {
        if kind == Kind::Installer && metadata.len() <= SCRIPT_LIMIT {
            let contents = fs::read(&from)?;
            fs::write(&to, if contents.contains(&0) { contents } else { moved.text(&contents) })?;
            fs::set_permissions(&to, metadata.permissions())?;
        } else {
            fs::copy(&from, &to)?;
        }
        // Older than the sources that were just written, so a build tool makes it again.
        fs::File::open(&to)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}

/// A link into the user's tree leads into the checkout, and one that leaves the tree leads where it did.
fn link_target(moved: &Move, link: &Path, target: &Path) -> PathBuf {
    let ups = target.components().take_while(|part| *part == Component::ParentDir).count();
    match link.parent() {
        Some(folder) if ups > folder.components().count() => moved.from.join(folder).join(target),
        _ => moved.word(target.as_os_str()).into(),
    }
}
