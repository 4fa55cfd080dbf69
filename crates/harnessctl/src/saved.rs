//! The profiles that `hunt --save` writes, one for each finding.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use harness_core::record::Finding;
use tempfile::NamedTempFile;

const HEADING: &str =
    "# Written by `harnessctl hunt`. Replay it with `run --profile`, and prove a fix with `verify --profile`.\n";

pub struct Saved(PathBuf);

impl Saved {
    /// Fails now, rather than after the hunt, if the file cannot be written.
    pub fn at(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "cannot write {}: it is a folder; name a file", path.display());
        draft(path)?;
        Ok(Self(path.to_owned()))
    }

    /// The first finding goes to the file that the user named, and the others to
    /// `NAME-2.toml` and so on, passing over files that no hunt wrote. Returns the paths.
    pub fn write(&self, findings: &[Finding]) -> Result<Vec<PathBuf>> {
        let stem = self.0.file_stem().unwrap_or_default().to_string_lossy();
        let numbered = (2..).map(|number| self.0.with_file_name(format!("{stem}-{number}.toml")));
        let is_free =
            |path: &PathBuf| !path.exists() || fs::read_to_string(path).is_ok_and(|text| text.starts_with(HEADING));
        let paths = std::iter::once(self.0.clone()).chain(numbered.filter(is_free));
        let write = |(finding, path): (&Finding, PathBuf)| {
            let mut file = draft(&path)?;
            let written =
                write!(file, "{HEADING}{}", finding.profile.to_toml()).and_then(|()| Ok(file.persist(&path)?));
            written.with_context(|| format!("cannot write {}", path.display()))?;
            Ok(path)
        };
        findings.iter().zip(paths).map(write).collect()
    }
}

/// Beside its destination, so that it can replace it in one step.
fn draft(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder);
    draft.map_err(|error| anyhow::anyhow!("cannot write {}: {}", path.display(), error.kind()))
}
