//! The values of a profile's `watch_env` that each process really received. No other value is kept.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;

use harness_core::record::WatchedEnv;

use super::processes::{command_line, recordable};

const MOST_PROCESSES: usize = 200;

pub struct Environments {
    names: Vec<String>,
    /// Until its exec, the command's process looks like this, and does not have its environment yet.
    keeper: String,
    /// A process and its command line, which an exec changes.
    already_read: HashSet<(i32, String)>,
    /// Seen once with no environment, as any process is for a moment during its exec.
    empty: HashSet<i32>,
    found: BTreeSet<WatchedEnv>,
}

impl Environments {
    pub fn new(root: i32, names: Vec<String>) -> Self {
        Self {
            names,
            keeper: command_line(root),
            already_read: HashSet::new(),
            empty: HashSet::new(),
            found: BTreeSet::new(),
        }
    }

    pub fn scan(&mut self, pids: &[i32]) {
        if self.names.is_empty() || self.found.len() >= MOST_PROCESSES {
            return;
        }
        let previous = std::mem::take(&mut self.already_read);
        for &pid in pids {
            let process = (pid, command_line(pid));
            if previous.contains(&process) || self.read(pid, &process.1).is_some() {
                self.already_read.insert(process);
            }
        }
    }

    /// `None` if the process must be looked at again.
    fn read(&mut self, pid: i32, command: &str) -> Option<()> {
        let environ = fs::read(format!("/proc/{pid}/environ")).ok()?;
        let changing = command.is_empty() || command == self.keeper || command_line(pid) != command;
        if changing || (environ.is_empty() && self.empty.insert(pid)) {
            return None;
        }
        if let Some(values) = pick(&environ, &self.names) {
            self.found.insert(WatchedEnv { process: recordable(command), values });
        }
        Some(())
    }

    pub fn finish(self) -> Vec<WatchedEnv> {
        self.found.into_iter().collect()
    }
}

/// `None` if the process has written its title over its environment, as Postgres and nginx do.
fn pick(environ: &[u8], names: &[String]) -> Option<BTreeMap<String, Option<String>>> {
    let environ = String::from_utf8_lossy(environ);
    let variables: Vec<_> = environ.split_terminator('\0').map(|entry| entry.split_once('=')).collect::<Option<_>>()?;
    let value = |name: &String| variables.iter().find(|(own, _)| own == name).map(|(_, value)| (*value).to_owned());
    Some(names.iter().map(|name| (name.clone(), value(name))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overwritten_environment_is_not_read_as_unset() {
        let names = ["A".to_owned()];
        assert_eq!(pick(b"AB=1\0A=x=y\0", &names).unwrap()["A"].as_deref(), Some("x=y"));
        assert_eq!(pick(b"", &names).unwrap()["A"], None);
        assert_eq!(pick(b"checkpointer\0\0\0\0B=2\0", &names), None);
    }
}
