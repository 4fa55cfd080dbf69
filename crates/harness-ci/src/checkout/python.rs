//! Editable installs of the project in Python environments outside its tree, which the checkout cannot copy.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use super::Move;

/// Folders below the home directory in which tools keep environments that are not on `PATH`.
const MANAGED: [&str; 4] =
    [".cache/pypoetry/virtualenvs", ".local/share/virtualenvs", ".pyenv/versions", ".virtualenvs"];

/// The checkout's folders that must come before those installs on Python's path.
pub(super) fn editable_sources(moved: &Move, argv: &[OsString], env: &BTreeMap<OsString, OsString>) -> Vec<PathBuf> {
    let variable = |name: &str| env.get(OsStr::new(name)).cloned().unwrap_or_default();
    let (home, search_path) = (PathBuf::from(variable("HOME")), variable("PATH"));
    let programs = std::env::split_paths(&search_path)
        .chain(argv.first().and_then(|program| Some(Path::new(program).parent()?.into())));
    let prefixes = programs.filter_map(|bin| Some(bin.parent()?.to_owned())).chain([home.join(".local")]);
    let prefixes = prefixes.chain(MANAGED.iter().flat_map(|folder| children(&home.join(folder))));
    let pythons = prefixes
        .filter(|prefix| prefix.is_absolute() && !prefix.starts_with(&moved.from))
        .flat_map(|prefix| children(&prefix.join("lib")));
    let pythons =
        pythons.filter(|folder| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python")));
    let files = pythons
        .flat_map(|python| ["site-packages", "dist-packages"].map(|site| children(&python.join(site))))
        .flatten();
    let sources = files.flat_map(|file| sources_named_in(&file));
    let mut found =
        Vec::from_iter(sources.filter_map(|source| Some(moved.to.join(source.strip_prefix(&moved.from).ok()?))));
    found.sort();
    found.dedup();
    found
}

fn children(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A `.pth` file lists folders to search. The finder that setuptools writes maps each package to its own folder.
fn sources_named_in(file: &Path) -> Vec<PathBuf> {
    let name = file.file_name().and_then(OsStr::to_str).unwrap_or("");
    let text = || fs::read_to_string(file).unwrap_or_default();
    if name.ends_with(".pth") {
        text().lines().map(|line| line.trim().into()).collect()
    } else if name.starts_with("__editable__") && name.ends_with(".py") {
        let text = text();
        let packages = regex!(r"'[A-Za-z0-9_]+': '(/[^']+)'").captures_iter(&text);
        packages.filter_map(|package| Some(Path::new(&package[1]).parent()?.into())).collect()
    } else {
        Vec::new()
    }
}
