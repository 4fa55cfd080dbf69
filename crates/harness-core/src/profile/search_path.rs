//! Finds a profile's text by its name or path.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::text::nearest;

const LARGEST_FILE: u64 = 1 << 20;

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../profiles/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in![
    "aws-t3-medium",
    "ci-saturated",
    "circleci-medium",
    "ebs-gp3",
    "github-private",
    "github-public",
    "github-slim",
    "gitlab-medium",
    "gitlab-small",
    "idle",
    "kubernetes-pod",
    "memory-tight",
    "slow-disk",
];

pub(super) struct Source {
    pub label: String,
    /// `None` for a built-in profile.
    pub path: Option<PathBuf>,
    pub text: String,
}

/// The folders that hold named profiles, nearest first. The built-in profiles come after them.
#[derive(Clone, Debug, Default)]
pub struct SearchPath(pub Vec<PathBuf>);

impl SearchPath {
    /// The project's folder, from the working directory up to the repository's root; the user's; the system's.
    pub fn from_env() -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let root = repository_root(&here);
        let project = here
            .ancestors()
            .take_while(|folder| folder.starts_with(root))
            .map(|folder| folder.join(".harness/profiles"));
        let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let user = config.or_else(|| Some(std::env::home_dir()?.join(".config")));
        let shared = user.into_iter().chain(["/etc".into()]).map(|folder| folder.join("harness/profiles"));
        Self(project.chain(shared).collect())
    }

    /// Every name that resolves.
    pub fn names(&self) -> BTreeSet<String> {
        let files = self.0.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let written = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
        BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(written).collect()
    }

    /// `asker` is the profile whose `extends` names it. A path is relative to that file,
    /// and a name skips it, so that a project's `idle` may extend the built-in one.
    pub(super) fn find(&self, name: &str, asker: Option<&Source>) -> Result<Source, String> {
        let asking_file = asker.and_then(|asker| asker.path.as_deref());
        if name.contains('/') || name.to_lowercase().ends_with(".toml") {
            return read(&asking_file.and_then(Path::parent).unwrap_or(Path::new("")).join(name));
        }
        let folders = if asker.is_some() && asking_file.is_none() { &[][..] } else { &self.0[..] };
        let files: Vec<PathBuf> = folders.iter().map(|folder| folder.join(format!("{name}.toml"))).collect();
        let after = files.iter().position(|file| Some(file.as_path()) == asking_file).map_or(0, |at| at + 1);
        if let Some(file) = files[after..].iter().find(|file| file.exists()) {
            return read(file);
        }
        if let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            return Ok(Source { label: format!("built-in profile {name}"), path: None, text: (*text).to_owned() });
        }
        if after > 0 {
            return Err(format!("`extends` makes a cycle: `{name}` extends itself; remove the line"));
        }
        let names = self.names();
        let meant = nearest(name, names.iter().map(String::as_str)).unwrap_or_default();
        Err(format!("no profile is named `{name}`; did you mean `{meant}`? `harnessctl profiles` lists them"))
    }
}

fn read(path: &Path) -> Result<Source, String> {
    let label = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {label}: {error}"))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(format!("{label} is over 1 MiB, the limit for a profile; is it the right file?"));
    }
    let text = String::from_utf8(bytes).map_err(|_| format!("{label} is not UTF-8 text; save it as UTF-8"))?;
    Ok(Source { label, path: Some(path.to_owned()), text })
}

/// The root of the repository that holds this folder, or the folder itself if none does.
pub fn repository_root(folder: &Path) -> &Path {
    folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
}
