//! A saved flake: a profile that also holds its command, its failure and a fingerprint of the source.
//!
//! In a run, files are named from the working directory, as the runner names them. In a saved profile they are named
//! from the repository's root, so that it works from any folder.

mod assertion;
mod fingerprint;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use harness_core::profile::{Failure, Fingerprint, Found, Profile, repository_root};
use harness_core::secrets::Secrets;
use harness_core::source::Explanation;
use harness_search::{Assertion, CodeChange, SourceFacts};

pub use fingerprint::fingerprint;

/// Where the command runs.
pub struct Workplace {
    pub cwd: PathBuf,
    pub root: PathBuf,
}

impl Workplace {
    pub fn current() -> Result<Self> {
        let cwd = std::env::current_dir().context("the working directory is gone")?;
        Ok(Self { root: repository_root(&cwd).to_owned(), cwd })
    }

    fn read(&self, file: &str) -> Option<String> {
        std::fs::read(self.root.join(file)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Completes a finding's profile for saving.
    pub fn store(&self, profile: &mut Profile, command: &[OsString], failure: Failure, source: Option<Fingerprint>) {
        rename_files(profile, &self.cwd, &self.root);
        for hold in &mut profile.holds {
            let text = |(file, line): (&str, u32)| {
                Some(self.read(file)?.lines().nth(line.checked_sub(1)? as usize)?.trim().to_owned())
            };
            hold.text = hold.source_place().and_then(text).filter(|text| !text.is_empty());
        }
        for found in &mut profile.found {
            found.command = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
            found.directory = Some(relative(&self.cwd, &self.root));
            (found.failure, found.source) = (Some(failure.clone()), source.clone());
        }
    }

    pub fn failure(&self, explanation: &Explanation, hangs: bool) -> Failure {
        let failure = Failure { message: explanation.message.clone(), hangs, ..Failure::default() };
        let Some((line, source)) = explanation.fails.as_ref().and_then(|line| Some((line, self.read(&line.file)?)))
        else {
            return failure;
        };
        let (copies, assertions) = assertion::count(&source, &line.text);
        Failure { assertion: Some(line.clone()), copies, assertions, ..failure }
    }

    /// Aims a saved profile at this folder, and at the source as it is now.
    pub fn restore(&self, profile: &mut Profile) {
        if profile.found.iter().all(|found| found.directory.is_none()) {
            return;
        }
        let secrets = Secrets::current();
        profile
            .tests_mut()
            .for_each(|test| (test.file, test.name) = (secrets.unmask(&test.file), secrets.unmask(&test.name)));
        rename_files(profile, &self.root, &self.cwd);
        for hold in &mut profile.holds {
            let Some(((file, line), text)) = hold.source_place().zip(hold.text.as_deref()) else { continue };
            if let Some(moved) = self.read(file).and_then(|source| assertion::nearest_line(&source, line, text)) {
                hold.place = Some(format!("{file}:{moved}"));
            }
        }
    }

    pub fn source_facts(&self, found: &Found, command: &[OsString]) -> SourceFacts {
        let change = match found.source.as_ref().and_then(|old| Some((old, fingerprint(&self.root)?))) {
            None => CodeChange::Unknown,
            Some((old, new)) if old.code == new.code => CodeChange::None,
            Some((old, new)) if old.shape == new.shape => CodeChange::OnlyNumbers,
            Some(_) => CodeChange::Code,
        };
        let now = |failure: &Failure| Some(assertion::find(&self.read(&failure.assertion.as_ref()?.file)?, failure));
        let masked = command.iter().map(|word| Secrets::current().mask(&word.to_string_lossy()).into_owned());
        SourceFacts {
            change,
            assertion: found.failure.as_ref().and_then(now).unwrap_or(Assertion::Unknown),
            other_command: !masked.eq(found.command.iter().cloned()),
        }
    }
}

fn relative(path: &Path, base: &Path) -> String {
    let relative = pathdiff::diff_paths(path, base).unwrap_or_else(|| path.to_owned());
    if relative.as_os_str().is_empty() { ".".to_owned() } else { relative.to_string_lossy().into_owned() }
}

/// A test's "file" may be a package or a class, which has the same name everywhere.
fn rename_files(profile: &mut Profile, from: &Path, to: &Path) {
    for test in profile.tests_mut() {
        if let Some(path) = from.join(&test.file).canonicalize().ok().filter(|path| path.is_file() && from != to) {
            test.file = relative(&path, to);
        }
    }
}

/// The saved command, and the folder to run it in.
pub fn saved_command(profile: &Profile, location: &str) -> Result<(Vec<OsString>, PathBuf)> {
    let Some(found) = profile.found.first().filter(|found| !found.command.is_empty()) else {
        bail!("{location} holds no command; give one after --, as in `-- pnpm test`");
    };
    let secrets = Secrets::current();
    let command: Vec<String> = found.command.iter().map(|word| secrets.unmask(word)).collect();
    if let Some(placeholder) = command.iter().find_map(|word| secrets.still_masked(word)) {
        bail!(
            "the command in {location} was saved without a secret ({placeholder}); export it, or give the command after --"
        );
    }
    let directory = Workplace::current()?.root.join(found.directory.as_deref().unwrap_or("."));
    Ok((command.into_iter().map(OsString::from).collect(), directory))
}

/// How long a test that takes `undelayed` may wait, with every thread asleep and no timer due, before it has hung.
pub fn patience(undelayed: Duration) -> Duration {
    2 * undelayed + Duration::from_secs(2)
}

/// For a saved hang: how long its test may wait before it has hung again.
pub fn hang_patience(profile: &Profile) -> Option<Duration> {
    let found = profile.found.iter().find(|found| found.failure.as_ref().is_some_and(|failure| failure.hangs))?;
    Some(patience(found.duration.unwrap_or_default().0))
}
