//! The profiles that `hunt --save` writes, one for each finding.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, bail, ensure};
use harness_core::lock;
use harness_core::record::Finding;
use harness_core::secrets::Secrets;
use tempfile::NamedTempFile;

use crate::progress;

/// A file that begins with this may be replaced.
const SIGNATURE: &str = "# Written by `harnessctl hunt`.";
const USAGE: &str = "Replay it with `run --profile`, and prove a fix with `verify --profile`.";
/// The highest number that a file's name gets.
const MOST_FILES: u32 = 100_000;

pub enum Saved {
    File(PathBuf),
    /// The first finding's profile so far. It is printed once, when the hunt is over.
    Stdout(Mutex<String>),
}

impl Saved {
    /// Fails now, rather than after the hunt, if the file cannot be written. `-` is standard output.
    pub fn at(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout(Mutex::default()));
        }
        let names_file = path.file_name().is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(names_file, "cannot save to {}: it is a folder; name a file", path.display());
        check_replaceable(path)?;
        // Missing folders are made only when there is something to put in them.
        let existing = folder_of(path).ancestors().find(|folder| folder.symlink_metadata().is_ok());
        draft(path, existing.unwrap_or(Path::new(".")))?;
        Ok(Self::File(path.to_owned()))
    }

    /// The first finding goes to the file that the user named, and the others to
    /// `NAME-2.toml` and so on, passing over files that no hunt wrote. Returns the paths.
    pub fn write(&self, findings: &[Finding]) -> Result<Vec<PathBuf>> {
        match (self, findings.first()) {
            (_, None) => Ok(Vec::new()),
            (Self::Stdout(kept), Some(first)) => {
                *lock(kept) = text_of(first)?;
                Ok(vec!["-".into()])
            }
            (Self::File(named), Some(_)) => {
                let stem = named.file_stem().unwrap_or_default().to_string_lossy();
                let numbered = (2..=MOST_FILES).map(|number| named.with_file_name(format!("{stem}-{number}.toml")));
                let paths = [named.clone()].into_iter().chain(numbered.filter(|path| check_replaceable(path).is_ok()));
                findings.iter().zip(paths).map(|(finding, path)| save(finding, &path).map(|()| path)).collect()
            }
        }
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        if let Self::Stdout(kept) = self
            && let Err(error) = progress::print(&lock(kept))
        {
            progress::say(&format!("harness: cannot write the profile to standard output: {error}"));
        }
    }
}

fn text_of(finding: &Finding) -> Result<String> {
    Ok(format!("{SIGNATURE} {USAGE}\n{}", Secrets::current().mask_all(&finding.profile)?.to_toml()))
}

fn save(finding: &Finding, path: &Path) -> Result<()> {
    let failed = || format!("cannot save to {}", path.display());
    // Something else may have taken the name during the hunt.
    check_replaceable(path)?;
    fs::create_dir_all(folder_of(path)).with_context(failed)?;
    let mut file = draft(path, folder_of(path))?;
    file.write_all(text_of(finding)?.as_bytes()).with_context(failed)?;
    file.persist(path).map(drop).with_context(failed)
}

/// Passes if nothing is there, or an empty file, or a profile that a hunt saved.
fn check_replaceable(path: &Path) -> Result<()> {
    let failed = || format!("cannot save to {}", path.display());
    let what = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error).with_context(failed),
        Ok(about) if about.is_dir() => "a folder",
        Ok(about) if about.is_symlink() => "a link",
        Ok(about) if !about.is_file() => "a device, a pipe or a socket",
        Ok(_) => {
            let mut start = Vec::new();
            File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).with_context(failed)?;
            let start = String::from_utf8_lossy(&start);
            if start.is_empty() || start.trim_start_matches('\u{feff}').starts_with(SIGNATURE) {
                return Ok(());
            }
            "not a profile that a hunt saved"
        }
    };
    bail!("{}: it is {what}, and would be replaced; name a new file, or - for standard output", failed())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A temporary file in `folder`, which can replace `path` in one step.
fn draft(path: &Path, folder: &Path) -> Result<NamedTempFile> {
    let draft = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder);
    draft.map_err(|error| anyhow!("cannot save to {}: {}", path.display(), error.kind()))
}
