//! The tests that a branch added or edited.
//!
//! Each changed test file is parsed as it was at the merge base and as it is on disk, and each test's tokens are
//! compared, with those of the hooks and helpers around it. So a comment, a new layout or a move changes no test.

mod languages;
mod outline;

use std::fs;
use std::path::{Path, PathBuf};

use harness_core::record::TestId;
use harness_core::text::one_line;

use self::languages::Language;
use self::outline::Outline;
use crate::failure::components;
use crate::git::{self, GitError};

/// What differs between the merge base and the files on disk, committed or not.
pub struct Changes {
    base: String,
    files: Vec<ChangedFile>,
}

struct ChangedFile {
    /// From the working directory.
    path: String,
    language: Language,
    /// Its name in a [`TestId`], where that is known.
    unit: Option<String>,
    source: String,
    /// Each declared test, as a pattern for its names, and whether it was added or edited.
    tests: Vec<(String, bool)>,
}

impl Changes {
    /// Looks at the files below `directory`, and runs nothing but git.
    pub fn since(directory: &Path, reference: &str) -> Result<Self, GitError> {
        let tip = git::commit(directory, reference)?;
        let base = git::line(directory, &["merge-base", &tip, "HEAD"]);
        let base = base.map_err(|_| GitError::NoMergeBase(one_line(reference)))?;
        let mut files = Vec::new();
        for (old, new) in changed_paths(directory, &base)? {
            let Some((path, language)) = new.to_str().and_then(|path| Some((path, Language::of(path)?))) else {
                continue;
            };
            let on_disk = directory.join(path);
            if !on_disk.is_file() {
                continue;
            }
            let source = text(&fs::read(&on_disk).map_err(GitError::file("read", &on_disk))?);
            let named_as_tests = language.names_tests(path);
            if !named_as_tests && !language.may_declare_tests(&source) {
                continue;
            }
            let before = match old {
                Some(old) => {
                    git::output(git::git(directory, &["cat-file", "blob"]).arg(format!("{base}:./{}", old.display())))?
                }
                None => Vec::new(),
            };
            let (before, after) = (Outline::of(language, &text(&before)), Outline::of(language, &source));
            let tests = after.tests_compared_with(&before);
            // Tests that a helper or a macro makes have no declaration of their own.
            let undeclared =
                tests.is_empty() && after.differs_from(&before) && (named_as_tests || language == Language::Rust);
            if undeclared || tests.iter().any(|(_, changed)| *changed) {
                let unit = match language {
                    Language::Go => go_package(&on_disk),
                    Language::Rust => None,
                    _ => Some(path.to_owned()),
                };
                files.push(ChangedFile { path: path.into(), language, unit, source, tests });
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self { base, files })
    }

    /// The merge base's commit.
    pub fn base(&self) -> &str {
        &self.base
    }

    /// The files with an added or edited test, from the working directory.
    pub fn files(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    /// The same files as results name them, to narrow an attempt. Empty if one has no such name, as in Rust.
    pub fn focus(&self) -> Vec<String> {
        let mut units =
            Option::<Vec<_>>::from_iter(self.files.iter().map(|file| file.unit.clone())).unwrap_or_default();
        units.sort();
        units.dedup();
        units
    }

    /// Those of the tests that were added or edited. One of a changed file whose declaration is not found counts.
    pub fn select<'a>(&self, tests: impl IntoIterator<Item = &'a TestId>) -> Vec<TestId> {
        let files = Vec::from_iter(self.files.iter().map(ChangedFile::matcher));
        tests.into_iter().filter(|test| files.iter().any(|changed| changed(test))).cloned().collect()
    }

    /// The files none of whose added or edited tests is among these: the command does not run them.
    pub fn files_not_run<'a>(&self, tests: impl IntoIterator<Item = &'a TestId>) -> Vec<String> {
        let tests = Vec::from_iter(tests);
        let not_run = self.files.iter().filter(|file| !tests.iter().copied().any(file.matcher()));
        not_run.map(|file| file.path.clone()).collect()
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Each file's path at the base, if it had one, and its path now.
fn changed_paths(directory: &Path, base: &str) -> Result<Vec<(Option<PathBuf>, PathBuf)>, GitError> {
    let diff = ["diff", "--name-status", "-z", "--relative", "--find-renames", "--diff-filter=d", base, "--"];
    let mut fields = git::fields(directory, &diff)?.into_iter();
    let mut paths = Vec::new();
    while let (Some(status), Some(path)) = (fields.next(), fields.next()) {
        match status.to_string_lossy().chars().next() {
            Some('A') => paths.push((None, path)),
            Some('R' | 'C') => paths.extend(fields.next().map(|new| (Some(path), new))),
            _ => paths.push((Some(path.clone()), path)),
        }
    }
    let untracked = git::fields(directory, &["ls-files", "-z", "--others", "--exclude-standard"])?;
    paths.extend(untracked.into_iter().map(|path| (None, path)));
    paths.retain(|(_, path)| !path.iter().any(|part| part == "node_modules" || part == "site-packages"));
    Ok(paths)
}

/// The import path of the file's package.
fn go_package(file: &Path) -> Option<String> {
    let folder = file.canonicalize().ok()?.parent()?.to_owned();
    let (root, manifest) =
        folder.ancestors().find_map(|root| Some((root, fs::read_to_string(root.join("go.mod")).ok()?)))?;
    let module = regex!(r#"(?m)^\s*module\s+"?([^\s"]+)"#).captures(&manifest)?;
    Some(format!("{}/{}", &module[1], folder.strip_prefix(root).ok()?.to_str()?).trim_end_matches('/').into())
}

impl ChangedFile {
    /// Tells whether a test is an added or edited one of this file.
    fn matcher(&self) -> impl Fn(&TestId) -> bool {
        let patterns = self.tests.iter().map(|(pattern, _)| pattern);
        let declared = regex::RegexSetBuilder::new(patterns).size_limit(1 << 28).build().unwrap_or_default();
        move |test| {
            let Some(name) = self.name_within(test) else { return false };
            let matches = declared.matches(name);
            if matches.matched_any() { matches.iter().any(|at| self.tests[at].1) } else { self.may_make(name) }
        }
    }

    /// The part of the test's name that this file gives, unless the test is known to be of another file.
    fn name_within<'a>(&self, test: &'a TestId) -> Option<&'a str> {
        let stem = Path::new(&self.path).file_stem()?.to_str()?;
        let ours = match self.language {
            Language::Go => test.file.is_empty() || self.unit.as_ref().is_none_or(|package| *package == test.file),
            Language::Java | Language::OtherJvm => test.file.split(['/', '.', '$']).any(|part| part == stem),
            Language::Rust => {
                return self
                    .rust_modules()
                    .iter()
                    .try_fold(&*test.name, |name, module| name.strip_prefix(module)?.strip_prefix(" > "));
            }
            _ => test.file == self.path,
        };
        ours.then_some(&test.name)
    }

    /// The modules from the crate's root to the file.
    fn rust_modules(&self) -> Vec<&str> {
        let parts = components(self.path.trim_end_matches(".rs"));
        let is_top = |at: &usize| matches!(parts[*at], "src" | "tests" | "benches" | "examples");
        let top = (0..parts.len() - 1).rfind(|&at| parts[at] == "src").or_else(|| (0..parts.len() - 1).rfind(is_top));
        let below = match top.map(|at| &parts[at..]) {
            Some(["src", "bin", _, rest @ ..] | ["src", rest @ ..] | [_, _, rest @ ..]) => rest,
            _ => &[],
        };
        below.iter().copied().filter(|module| !matches!(*module, "mod" | "lib" | "main")).collect()
    }

    /// Whether a test with no declaration here can come from this file. A package or a crate has other files too.
    fn may_make(&self, name: &str) -> bool {
        let written =
            |word: &str| self.source.split(|c: char| !c.is_alphanumeric() && c != '_').any(|token| token == word);
        match self.language {
            Language::Go => {
                name == "(the package)"
                    || name.split(" > ").take(2).last().is_some_and(|test| test.starts_with("Test") && written(test))
            }
            Language::Rust => name.split(" > ").all(written),
            _ => true,
        }
    }
}
