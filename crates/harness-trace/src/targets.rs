//! What a system call touches, and a name for it that is the same in every run.

use std::path::{Path, PathBuf};

use libc::pid_t;

/// Files that a runtime loads, whose timing says nothing of the test.
const SYSTEM_FOLDERS: [&str; 8] = ["/proc/", "/sys/", "/dev/", "/usr/", "/lib", "/etc/", "/bin/", "/opt/"];
const PACKAGE_FOLDERS: [&str; 5] = ["node_modules", "site-packages", "__pycache__", "/lib/python", "/lib/jvm"];
const CODE: [&str; 9] = ["py", "pyc", "so", "node", "class", "jar", "cjs", "mjs", "map"];

pub enum Target {
    /// With its inode.
    Socket(u64),
    /// A pipe, or a device such as a terminal.
    Pipe,
    Device,
    /// An eventfd, a timerfd or the like, by the kernel's name for it.
    Anonymous(String),
    File(String),
    /// Code, or a file of the system's or of our own.
    Irrelevant,
}

pub struct Targets {
    pub root: PathBuf,
    /// The folder of our hooks and marks.
    pub scratch: PathBuf,
}

impl Targets {
    pub fn of_descriptor(&self, tid: pid_t, fd: i32) -> Target {
        let Ok(link) = std::fs::read_link(format!("/proc/{tid}/fd/{fd}")) else { return Target::Irrelevant };
        let link = link.to_string_lossy();
        let inside = |text: &str| text.trim_matches(['[', ']']).to_owned();
        match link.split_once(':') {
            Some(("socket", inode)) => inside(inode).parse().map_or(Target::Irrelevant, Target::Socket),
            Some(("pipe", _)) => Target::Pipe,
            Some(("anon_inode", name)) => Target::Anonymous(inside(name)),
            _ if link.starts_with("/dev/") && !link.starts_with("/dev/shm/") => Target::Device,
            _ => self.of_path(link.into_owned()),
        }
    }

    pub fn of_path(&self, path: String) -> Target {
        let is_in = |folder: &Path| Path::new(&path).starts_with(folder);
        let is_system = !is_in(&self.root) && SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        let is_code = PACKAGE_FOLDERS.iter().any(|folder| path.contains(folder))
            || extension(&path).is_some_and(|extension| CODE.contains(&extension));
        if path.is_empty() || is_system || is_code || is_in(&self.scratch) {
            Target::Irrelevant
        } else {
            Target::File(path)
        }
    }
}

impl Target {
    /// The place of a call that touches this.
    pub fn place(&self, call: &str) -> String {
        match self {
            Self::Socket(_) => format!("{call} socket"),
            Self::Pipe => format!("{call} pipe"),
            Self::Device => format!("{call} device"),
            Self::Anonymous(name) => format!("{call} {name}"),
            // A temporary file's name is never the same twice, but its extension is.
            Self::File(path) => extension(path).map_or_else(|| format!("{call} *"), |it| format!("{call} *.{it}")),
            Self::Irrelevant => call.to_owned(),
        }
    }
}

/// Only a short word, since `mktemp` puts random letters after a dot.
fn extension(path: &str) -> Option<&str> {
    let extension = Path::new(path).extension()?.to_str()?;
    (extension.len() <= 5 && extension.bytes().all(|byte| byte.is_ascii_lowercase())).then_some(extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(path: &str) -> String {
        Targets { root: "/usr/src/app".into(), scratch: "/tmp/ours".into() }.of_path(path.into()).place("open")
    }

    #[test]
    fn a_temporary_file_has_the_same_place_in_every_run() {
        assert_eq!(place("/tmp/a1Xb/audit-17.log"), place("/tmp/Zk9q/audit-42.log"));
        assert_eq!(place("/tmp/tmp.Hq3ZbA81xW"), "open *");
    }

    #[test]
    fn the_projects_data_is_a_place_wherever_it_lies_and_code_is_none() {
        assert_eq!(place("/usr/src/app/data.json"), "open *.json");
        for path in ["/usr/lib/locale/x", "/usr/src/app/node_modules/a/b.json", "/usr/src/app/a.py", "/tmp/ours/marks"]
        {
            assert_eq!(place(path), "open");
        }
    }
}
