//! Finds the project's files from the paths that a Go binary records.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use harness_core::source::Frame;
use libc::pid_t;

use super::table::{FileId, Position, Table};
use crate::project::Project;
use crate::tracee;

pub struct Sources {
    project: Rc<Project>,
    /// Where a module may be, or above these.
    folders: [PathBuf; 3],
    /// Import paths and their folders, for a build with `-trimpath`.
    modules: OnceCell<Vec<(String, PathBuf)>>,
    /// The folder of the standard library, which may lie under the root.
    standard: OnceCell<Option<String>>,
    names: RefCell<HashMap<FileId, Option<Rc<str>>>>,
}

impl Sources {
    pub fn new(project: Rc<Project>, pid: pid_t) -> Self {
        let folders = [tracee::link(pid, "cwd"), tracee::link(pid, "exe"), project.cwd.clone()];
        Self { project, folders, modules: OnceCell::new(), standard: OnceCell::new(), names: RefCell::default() }
    }

    /// The path from the root, if the file is the project's own.
    pub fn name(&self, table: &Table, file: FileId) -> Option<Rc<str>> {
        self.names.borrow_mut().entry(file).or_insert_with(|| self.find(table, table.path(file)).map(Rc::from)).clone()
    }

    pub fn frame(&self, table: &Table, position: &Position) -> Option<Frame> {
        let file = self.name(table, position.file)?.to_string();
        let function = position.function.rsplit('/').next()?.into();
        Some(Frame { file, line: position.line, function })
    }

    fn find(&self, table: &Table, path: &str) -> Option<String> {
        if !path.starts_with('/') {
            let in_module = |(import, folder): &(String, PathBuf)| {
                self.project.name(&folder.join(path.strip_prefix(import.as_str())?))
            };
            return self.modules.get_or_init(|| self.modules()).iter().find_map(in_module);
        }
        let standard = self.standard.get_or_init(|| {
            let main = table.functions().find(|function| function.name() == "runtime.main")?;
            Some(table.path(main.file(main.entry)?).strip_suffix("runtime/proc.go")?.into())
        });
        let is_standard = standard.as_ref().is_some_and(|folder| !folder.is_empty() && path.starts_with(folder));
        (!is_standard).then(|| self.project.name(Path::new(path)))?
    }

    fn modules(&self) -> Vec<(String, PathBuf)> {
        let mut modules = Vec::new();
        for folder in self.folders.iter().flat_map(|folder| self.project.up_from(folder)) {
            let text = fs::read_to_string(folder.join("go.mod")).unwrap_or_default();
            let name = text.lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next());
            modules.extend(name.map(|name| (format!("{}/", name.trim_matches('"')), folder.into())));
            // A tree laid out for GOPATH.
            if name.is_none() && folder.join("src").is_dir() {
                modules.push((String::new(), folder.join("src")));
            }
        }
        modules
    }
}
