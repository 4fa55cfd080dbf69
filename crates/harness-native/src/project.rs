//! Tells the project's own source files from those of its dependencies and its toolchain.

use std::path::{Path, PathBuf};

/// Folders under the root that hold other people's code.
const FOREIGN: &[&str] = &["/vendor/", "/pkg/mod/", "/node_modules/", "/registry/src/", "/git/checkouts/", "/rustlib/"];

pub struct Project {
    root: PathBuf,
    pub cwd: PathBuf,
}

impl Project {
    pub fn new(root: &Path, cwd: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        Self { root: real(root), cwd: real(cwd) }
    }

    /// The path from the root, if the file is the project's own. `path` is absolute.
    pub fn name(&self, path: &Path) -> Option<String> {
        let real = path.canonicalize().ok()?;
        let name = real.strip_prefix(&self.root).ok()?.to_str()?;
        let framed = format!("/{name}");
        (!FOREIGN.iter().any(|folder| framed.contains(folder))).then(|| name.into())
    }

    /// `folder` and those above it, as far as the root.
    pub fn up_from<'a>(&self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        folder.ancestors().take_while(|folder| folder.starts_with(&self.root))
    }
}
