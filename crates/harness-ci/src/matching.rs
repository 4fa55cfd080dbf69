//! Finds the local test, and the local file, that a log's failure speaks of.

use std::collections::HashSet;
use std::path::Path;

use harness_core::record::TestId;

use crate::failure::{Failure, Runner, THE_FILE, THE_HOOKS, common_ending, components, places};

const GO_PACKAGE: &str = "(the package)";

impl Failure {
    /// The tests that fit best: usually one, several for namesakes or a failed hook, and none if it did not run here.
    pub fn matches<'a>(&self, tests: impl IntoIterator<Item = &'a TestId>) -> Vec<TestId> {
        let (logged, context) = (Name::of(&self.test.name), self.context());
        let mut stand_in = None;
        let ranked = tests.into_iter().filter(|test| !self.contradicts(&test.file)).filter_map(|test| {
            if test.name == GO_PACKAGE && test.file == self.test.file {
                stand_in = Some(self.test.clone());
            }
            let local = Name::of(&test.name);
            let in_file = test.file == self.test.file || mentions(&self.test, &test.file);
            let fit = logged.fit(&local).filter(|fit| *fit > Fit::Inside || in_file)?;
            // A JUnit report may have the suites in the class's name.
            let named_suites = local.titles.iter().filter(|title| context.contains(**title)).count();
            let suites = (common_ending(&logged.titles, &local.titles), named_suites);
            let rank = (in_file, fit, suites, self.closeness(&test.file, &context), logged.project == local.project);
            Some((rank, test.clone()))
        });
        let found = best(ranked);
        // Plain `go test` does not name the tests that pass.
        if found.is_empty() { Vec::from_iter(stand_in) } else { found }
    }

    /// Both name a source file, and not the same one. A log of mocha's names none, so its file is only a guess.
    fn contradicts(&self, local: &str) -> bool {
        let other_file = is_script(&self.test.file) && components(&self.test.file).last() != components(local).last();
        let other_package = self.runner == Runner::Go && !self.test.file.is_empty() && self.test.file != local;
        !local.is_empty() && (other_package || (other_file && self.runner != Runner::Mocha))
    }

    /// The words that may name its package or folder.
    fn context(&self) -> HashSet<String> {
        let files = places(&self.message).into_iter().map(|place| place.file);
        let texts = files.chain([self.prefix.clone(), self.test.file.clone(), self.test.name.clone()]);
        texts.flat_map(|text| Vec::from_iter(words(&text).map(String::from))).collect()
    }

    /// Packages of a workspace may have files of the same name. More is closer.
    fn closeness(&self, local: &str, context: &HashSet<String>) -> (usize, usize) {
        let shared = common_ending(&components(&self.test.file), &components(local));
        (shared, words(local).filter(|word| context.contains(*word)).count())
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn is_script(file: &str) -> bool {
    regex!(r"\.(?:[cm]?[jt]sx?|py)$").is_match(file)
}

/// Whether the logged test names this file, as a path, a module or a class.
fn mentions(logged: &TestId, file: &str) -> bool {
    let name = components(file).pop().unwrap_or("");
    let stem = regex!(r"\.(?:[cm]?[jt]sx?|py|java|kt|rs)\)?$").replace(name, "");
    let stem = if stem.len() == name.len() { words(name).last().unwrap_or("") } else { &stem };
    let suites = logged.name.rsplit_once(" > ").map_or("", |(suites, _)| suites);
    let stem = Vec::from_iter(words(stem));
    !stem.is_empty()
        && [&logged.file, suites]
            .iter()
            .any(|text| Vec::from_iter(words(text)).windows(stem.len()).any(|at| at == stem))
}

/// The items of the highest rank.
fn best<R: Ord + Copy, T>(ranked: impl Iterator<Item = (R, T)>) -> Vec<T> {
    let ranked = Vec::from_iter(ranked);
    let top = ranked.iter().map(|(rank, _)| *rank).max();
    ranked.into_iter().filter(|(rank, _)| Some(*rank) == top).map(|(_, item)| item).collect()
}

/// How a logged name fits a local one, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The log names a file or a suite that failed as a whole, and the local test is in it.
    Inside,
    /// The log goes on to a step or a subtest.
    Enclosing,
    /// The same method, with its parameters written another way.
    Method,
    Title,
}

struct Name<'a> {
    titles: Vec<&'a str>,
    project: Option<&'a str>,
}

impl<'a> Name<'a> {
    fn of(name: &'a str) -> Self {
        let parts = regex!(r"(?s)^(.*?)(?: @[^ ]+)*(?: \[([^\[\]]+)\])?(?: #[0-9]+)?$").captures(name);
        let part = |at| parts.as_ref().and_then(|parts| parts.get(at)).map(|part| part.as_str());
        let titles = regex!(" [>›] |::").split(part(1).unwrap_or(name)).map(str::trim).collect();
        Self { titles, project: part(2) }
    }

    fn fit(&self, local: &Name) -> Option<Fit> {
        let (&title, suites) = self.titles.split_last()?;
        let local_title = *local.titles.last()?;
        // JUnit writers join a test's suites and its title with spaces, or a Go test and its subtests with slashes.
        if title == local_title || [" ", "/"].iter().any(|joint| title == local.titles.join(joint)) {
            Some(Fit::Title)
        } else if matches!(title, THE_FILE | THE_HOOKS) {
            local.titles.starts_with(suites).then_some(Fit::Inside)
        } else if local.titles.starts_with(&self.titles) {
            Some(Fit::Inside)
        } else if self.titles.starts_with(&local.titles) {
            Some(Fit::Enclosing)
        } else {
            (self.method().unwrap_or(title) == local.method().unwrap_or(local_title)).then_some(Fit::Method)
        }
    }

    /// Reads Java's `addsTax()`, `counts{int}[2]` or `counts(int) > [2] 2`.
    fn method(&self) -> Option<&'a str> {
        let call = regex!(r"^([A-Za-z_][A-Za-z0-9_]*)(?:[({].*[)}](?:\[[0-9]+\])*|\[[0-9]+\])$");
        self.titles.iter().rev().take(2).find_map(|title| Some(call.captures(title)?.get(1)?.as_str()))
    }
}

/// The files below `directory`, relative to it, that may hold these tests. Empty unless each test has one, as for Go
/// and Rust, whose runners select packages. The choice is made by names alone, so run the whole suite if it is wrong.
pub fn candidate_files(failures: &[Failure], directory: &Path) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(directory);
    walk.require_git(false).filter_entry(|entry| entry.file_name() != "node_modules");
    let paths = walk.build().flatten().map(ignore::DirEntry::into_path);
    let files: Vec<_> = paths
        .filter_map(|path| Some(path.strip_prefix(directory).ok()?.to_str()?.to_owned()))
        .filter(|file| is_script(file) || file.ends_with(".java") || file.ends_with(".kt"))
        .collect();
    let mut candidates = Vec::new();
    for failure in failures {
        let found = failure.files_among(&files);
        if found.is_empty() {
            return Vec::new();
        }
        candidates.extend(found);
    }
    candidates.sort();
    candidates.dedup();
    candidates
}

impl Failure {
    fn files_among(&self, files: &[String]) -> Vec<String> {
        if matches!(self.runner, Runner::Go | Runner::Cargo) {
            return Vec::new();
        }
        let (context, logged) = (self.context(), components(&self.test.file));
        let modules = Vec::from_iter(self.test.file.split(['.', '$']));
        let named = files.iter().filter(|file| {
            let name = file.rsplit('/').next().unwrap_or(file);
            match name.rsplit_once('.') {
                Some((module, "py" | "java" | "kt")) if !is_script(&self.test.file) => modules.contains(&module),
                _ => logged.last() == Some(&name),
            }
        });
        best(named.map(|file| (self.closeness(file, &context), file.clone())))
    }
}
