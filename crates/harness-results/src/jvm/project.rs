//! Whether a command is likely to start a JVM, and which source files its classes may come from.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

const BUILD_FILES: [&str; 7] =
    ["pom.xml", "build.xml", "build.sbt", "build.gradle", "build.gradle.kts", "gradlew", "mvnw"];

/// Whether the command, or a script in its arguments, has the name of a program that runs on the JVM.
pub(super) fn names_a_jvm(argv: &[OsString]) -> bool {
    const PROGRAMS: [&str; 7] = ["java", "mvn", "mvnw", "gradle", "gradlew", "ant", "sbt"];
    let mut words = argv.iter().flat_map(|word| word.as_bytes().split(|byte| b" \t\n;&|(".contains(byte)));
    words.any(|word| PROGRAMS.iter().any(|program| Path::new(OsStr::from_bytes(word)).ends_with(program)))
}

/// Whether the folder has a JVM build file or sources, at its top or among the first entries of its source folders.
pub(super) fn is_jvm_project(root: &Path) -> bool {
    const ENTRIES_LOOKED_AT: usize = 200;
    let is_jvm = |path: &Path| {
        is_source(path) || is_among(path.file_name(), &BUILD_FILES) || is_among(path.extension(), &["class", "jar"])
    };
    if entries(root).take(ENTRIES_LOOKED_AT * 5).any(|entry| is_jvm(&entry.path())) {
        return true;
    }
    // Depth first, since packages are deep and narrow.
    let (mut folders, mut left) = (vec![root.join("test"), root.join("src")], ENTRIES_LOOKED_AT);
    while let Some(folder) = folders.pop() {
        for entry in entries(&folder).take(left) {
            left -= 1;
            if is_jvm(&entry.path()) {
                return true;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
    false
}

/// The repository's JVM source files, named from its root, with those beneath `working` first. They are listed once, so
/// that a test has the same name in every attempt.
pub(super) fn sources(repository: &Path, working: &Path) -> Arc<[PathBuf]> {
    static LISTED: Mutex<BTreeMap<PathBuf, Arc<[PathBuf]>>> = Mutex::new(BTreeMap::new());
    let mut listed = LISTED.lock().unwrap_or_else(PoisonError::into_inner);
    listed.entry(working.to_owned()).or_insert_with(|| list(repository, working).into()).clone()
}

fn list(repository: &Path, working: &Path) -> Vec<PathBuf> {
    // For a command that is run in a home folder, or in one that is a repository.
    const ENTRIES_LOOKED_AT: usize = 300_000;
    let (mut found, mut left) = (Vec::new(), ENTRIES_LOOKED_AT);
    for top in [working].into_iter().chain(Some(repository).filter(|repository| *repository != working)) {
        let mut folders = VecDeque::from([top.to_owned()]);
        while let Some(folder) = folders.pop_front() {
            for entry in entries(&folder).take(left) {
                left -= 1;
                let path = entry.path();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    found.extend(path.strip_prefix(repository).ok().filter(|path| is_source(path)).map(Path::to_owned));
                } else if path != working && !is_generated(&folder, &entry.file_name()) {
                    folders.push_back(path);
                }
            }
        }
    }
    found
}

/// A package may be named `build` too, but has no build file beside it.
fn is_generated(parent: &Path, name: &OsStr) -> bool {
    let is_output = is_among(Some(name), &["target", "build"]) && BUILD_FILES.iter().any(|it| parent.join(it).exists());
    is_output || name == "node_modules" || name.as_bytes().starts_with(b".")
}

fn is_source(path: &Path) -> bool {
    is_among(path.extension(), &["java", "kt", "scala", "groovy"])
}

fn is_among(name: Option<&OsStr>, list: &[&str]) -> bool {
    name.is_some_and(|name| list.iter().any(|it| name == *it))
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_are_found_in_any_layout_but_not_in_build_output() {
        let folder = tempfile::tempdir().unwrap();
        let sources = ["app/src/org/build/A.java", "lib/odd/place/B.kt"];
        for name in sources.iter().chain(&["app/pom.xml", "app/target/C.java", ".cache/D.java"]) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        assert_eq!(list(folder.path(), &folder.path().join("app")), sources.map(PathBuf::from));
    }

    #[test]
    fn a_jvm_is_named_by_a_whole_word() {
        let names = |script: &str| names_a_jvm(&["sh", "-c", script].map(OsString::from));
        assert!(names("cd api&&./gradlew test") && !names("vitest javascript"));
    }
}
