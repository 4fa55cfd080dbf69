//! The project's source files: which one a path means, and what its lines say.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use harness_core::record::TestId;
use harness_core::source::{Activity, Frame, SourceLine};
use walkdir::WalkDir;

use crate::message::pattern;

pattern!(
    FOREIGN,
    r"(^|/)(node_modules|site-packages|dist-packages|\.yarn|\.cargo|\.rustup|rustc|pkg/mod|lib/python[\d.]+|(go|go-[\d.]+|go/[\d.]+/\w+)/src/(runtime|testing|net|sync|os|reflect))/|^node:"
);
pattern!(SLEEP_HELPER, r"(?i)^(\w+[.:]+)*_?(sleep|delay|pause|wait|tick|timeout|snooze)(_?(ms|millis|for_?ms))?$");

const UNSEARCHED: &[&str] = &["node_modules", "target", "venv", "vendor", "site-packages", "__pycache__"];
const FILES_SEARCHED: usize = 200_000;
const SOURCE_BYTES: u64 = 8 << 20;
/// A minified line is no use to a reader.
const TEXT_CHARS: usize = 200;

pub(crate) struct Project<'a> {
    root: PathBuf,
    cwd: PathBuf,
    test: &'a TestId,
    /// The files in which the test was seen to run.
    seen: BTreeSet<&'a str>,
    test_file: OnceCell<Option<String>>,
    tree: OnceCell<Vec<String>>,
    texts: RefCell<HashMap<String, Rc<[String]>>>,
}

impl<'a> Project<'a> {
    pub fn new(root: &Path, cwd: &Path, test: &'a TestId, activities: &'a [Activity]) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let seen = activities.iter().flat_map(|activity| &activity.stack).map(|frame| frame.file.as_str()).collect();
        let (test_file, tree, texts) = Default::default();
        Self { root: real(root), cwd: real(cwd), test, seen, test_file, tree, texts }
    }

    /// The name from the root of a file of the project's own.
    fn name_of(&self, path: &Path) -> Option<String> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        let name = real.strip_prefix(&self.root).ok()?.to_str()?;
        (!FOREIGN.is_match(name)).then(|| name.to_owned())
    }

    /// `None` where the runner names a package or a binary instead.
    pub fn test_file(&self) -> Option<&str> {
        self.test_file.get_or_init(|| self.name_of(&self.cwd.join(&self.test.file))).as_deref()
    }

    pub fn is_test_file(&self, file: &str) -> bool {
        self.test_file().map_or_else(|| self.defines_test(file), |test_file| test_file == file)
    }

    fn defines_test(&self, file: &str) -> bool {
        let outermost = self.test.name.split(['/', '>']).next().unwrap_or_default().trim();
        let name = outermost.rsplit("::").next().unwrap_or_default();
        let starts = [format!("func {name}("), format!("fn {name}(")];
        self.text(file).iter().any(|line| starts.iter().any(|start| line.contains(start)))
    }

    /// The one file of the project's that a path in a message can mean.
    pub fn resolve(&self, path: &str) -> Option<String> {
        if !path.starts_with('/') {
            // A relative path starts at the working directory, or at a workspace's root above it.
            let bases = self.cwd.ancestors().take_while(|base| base.starts_with(&self.root));
            let direct = bases.map(|base| base.join(path)).find(|path| path.is_file());
            // Go names a file without its folder, and the same name may be in many.
            return match direct {
                Some(direct) if path.contains('/') || !path.ends_with(".go") => self.name_of(&direct),
                _ if FOREIGN.is_match(path) => None,
                _ => self.ending_in(path.trim_start_matches("./")).or_else(|| self.name_of(&direct?)),
            };
        }
        if Path::new(path).exists() || FOREIGN.is_match(path) {
            return self.name_of(Path::new(path));
        }
        // It was built or run elsewhere, so only its end is the same here.
        let mut endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        endings.find_map(|ending| [&self.root, &self.cwd].iter().find_map(|base| self.name_of(&base.join(ending))))
    }

    fn ending_in(&self, ending: &str) -> Option<String> {
        let matches =
            |file: &&str| file.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'));
        let only = |files: Vec<&str>| (files.len() == 1).then(|| files[0].to_owned());
        only(self.test_file().into_iter().filter(matches).collect())
            .or_else(|| only(self.seen.iter().copied().filter(matches).collect()))
            .or_else(|| {
                let all: Vec<&str> = self.tree().iter().map(String::as_str).filter(matches).collect();
                let those = |keep: &dyn Fn(&str) -> bool| only(all.iter().copied().filter(|file| keep(file)).collect());
                those(&|_| true)
                    .or_else(|| those(&|file| self.is_in_tests_package(file)))
                    .or_else(|| those(&|file| self.defines_test(file)))
            })
    }

    /// Go names a test's package by a path that ends in its folder.
    fn is_in_tests_package(&self, file: &str) -> bool {
        file.rsplit_once('/').is_some_and(|(folder, _)| Path::new(&self.test.file).ends_with(folder))
    }

    fn tree(&self) -> &[String] {
        self.tree.get_or_init(|| {
            let entries = WalkDir::new(&self.root).into_iter().filter_entry(|entry| {
                let name = entry.file_name().to_string_lossy();
                entry.depth() == 0 || !(name.starts_with('.') || UNSEARCHED.contains(&&*name))
            });
            let files = entries.flatten().take(FILES_SEARCHED).filter(|entry| entry.file_type().is_file());
            files.filter_map(|entry| Some(entry.path().strip_prefix(&self.root).ok()?.to_str()?.to_owned())).collect()
        })
    }

    /// No lines, if it cannot be read.
    pub fn text(&self, file: &str) -> Rc<[String]> {
        let read = || {
            let path = self.root.join(self.name_of(&self.root.join(file))?);
            let bytes = (path.metadata().ok()?.len() <= SOURCE_BYTES).then(|| fs::read(path).ok())??;
            Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(str::to_owned).collect())
        };
        self.texts.borrow_mut().entry(file.to_owned()).or_insert_with(|| read().unwrap_or_else(|| [].into())).clone()
    }

    pub fn line(&self, file: &str, line: u32) -> Option<SourceLine> {
        let text = self.text(file).get(line.checked_sub(1)? as usize)?.trim().chars().take(TEXT_CHARS).collect();
        Some(SourceLine { file: file.to_owned(), line, text })
    }

    pub fn line_of(&self, frame: &Frame) -> Option<SourceLine> {
        self.line(&frame.file, frame.line)
    }

    /// The innermost line, or the one that calls it if that is a `sleep` helper, which says nothing of its purpose.
    pub fn line_of_call(&self, stack: &[Frame]) -> Option<SourceLine> {
        above_sleep_helper(stack).iter().find_map(|frame| self.line_of(frame))
    }

    /// As [`Self::line_of_call`], but a line in the test's own file comes first.
    pub fn line_in_test(&self, stack: &[Frame]) -> Option<SourceLine> {
        let in_test = above_sleep_helper(stack).iter().find(|frame| self.is_test_file(&frame.file));
        in_test.and_then(|frame| self.line_of(frame)).or_else(|| self.line_of_call(stack))
    }
}

fn above_sleep_helper(stack: &[Frame]) -> &[Frame] {
    // In JavaScript the innermost function is the promise's executor, which has no name.
    let named = stack.iter().take(2).position(|frame| !frame.function.is_empty());
    match named {
        Some(at) if at + 1 < stack.len() && SLEEP_HELPER.is_match(&stack[at].function) => &stack[at + 1..],
        _ => stack,
    }
}
