//! Cgroup v1 and v2 behind one interface.

pub mod counters;
pub mod cpu;
pub mod create;
pub mod host;
pub mod io;
pub mod limits;
pub mod memory;
mod quota_lock;
pub mod scope;
mod setters;
pub mod teardown;
pub mod tree;

use std::fmt::{self, Display};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::process::Process;

/// Starts the name of every cgroup that we make in someone else's.
const PREFIX: &str = "harness-";
/// On v2 a cgroup holds processes or limited children, never both. Processes
/// go in a leaf of this name, so that a nested run can put its sandbox beside them.
const LEAF: &str = "main";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Controller {
    Cpu,
    /// Only on v1; every v2 cgroup counts its CPU time.
    Cpuacct,
    Cpuset,
    Io,
    Memory,
    Pids,
}

impl Controller {
    const ALL: [Self; 6] = [Self::Cpu, Self::Cpuacct, Self::Cpuset, Self::Io, Self::Memory, Self::Pids];

    fn name(self, v2: bool) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cpuacct => "cpuacct",
            Self::Cpuset => "cpuset",
            Self::Io if v2 => "io",
            Self::Io => "blkio",
            Self::Memory => "memory",
            Self::Pids => "pids",
        }
    }
}

/// One cgroup's directory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        Self(self.0.join(name))
    }

    fn name(&self) -> &str {
        self.0.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// Itself and the cgroups above it, up to the mount point.
    fn ancestors(&self) -> impl Iterator<Item = Self> {
        self.0.ancestors().map(|path| Self(path.into())).take_while(|cgroup| cgroup.has("cgroup.procs"))
    }

    fn make(&self) -> Result<()> {
        fs::create_dir(&self.0).with_context(|| format!("cannot make {self}"))
    }

    fn has(&self, file: &str) -> bool {
        self.0.join(file).exists()
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.0.join(file)).ok().map(|text| text.trim_end().to_owned())
    }

    fn number(&self, file: &str) -> Option<u64> {
        self.read(file)?.parse().ok()
    }

    /// A value from a file of `key value` lines.
    fn field(&self, file: &str, key: &str) -> Option<u64> {
        self.read(file)?.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
    }

    fn write(&self, file: &str, value: impl Display) -> Result<()> {
        let (path, value) = (self.0.join(file), value.to_string());
        let written = fs::File::options().write(true).open(&path).and_then(|mut to| to.write_all(value.as_bytes()));
        written.with_context(|| format!("cannot write \"{value}\" to {}", path.display()))
    }

    /// Checks that the kernel kept a value that was written.
    fn read_back(&self, file: &str, value: impl Display) -> Result<()> {
        let value = value.to_string();
        let kept = self.read(file).unwrap_or_default();
        ensure!(kept.lines().any(|line| line == value), "{self}/{file} holds \"{kept}\" after \"{value}\" was written");
        Ok(())
    }

    /// The controllers named in a v2 list such as `cgroup.controllers`.
    fn controllers(&self, file: &str) -> Vec<Controller> {
        let names = self.read(file).unwrap_or_default();
        Controller::ALL.into_iter().filter(|known| names.split(' ').any(|name| name == known.name(true))).collect()
    }

    /// Gives this v2 cgroup's children the controllers.
    fn enable(&self, controllers: &[Controller]) -> Result<()> {
        let enabled = self.controllers("cgroup.subtree_control");
        let new = controllers.iter().filter(|controller| !enabled.contains(controller));
        let words: String = new.map(|controller| format!("+{} ", controller.name(true))).collect();
        if words.is_empty() { Ok(()) } else { self.write("cgroup.subtree_control", words) }
    }

    fn admit(&self, pid: i32) -> Result<()> {
        self.write("cgroup.procs", pid)
    }

    /// `cgroup.procs` takes only a number. If the process outlives the write, the number was still its own;
    /// if not, any other process that had taken it goes to `elsewhere`, out of reach of limits and kills.
    pub fn admit_held(&self, process: &Process, elsewhere: &Self) -> Result<()> {
        let moved = if process.is_alive() { self.admit(process.pid) } else { Ok(()) };
        if process.is_alive() {
            return moved;
        }
        if self.pids().contains(&process.pid) {
            elsewhere.admit(process.pid)?;
        }
        bail!("process {} exited before it could join {self}", process.pid)
    }

    /// The processes in it and beneath it.
    fn all_pids(&self) -> Vec<i32> {
        self.subtree().iter().flat_map(Self::pids).collect()
    }

    /// Processes in another pid namespace read as 0 and are left out.
    fn pids(&self) -> Vec<i32> {
        let listed = self.read("cgroup.procs").unwrap_or_default();
        listed.lines().filter_map(|pid| pid.parse().ok()).filter(|&pid| pid > 0).collect()
    }

    /// Itself and all beneath it, parents first; empty if it is gone.
    fn subtree(&self) -> Vec<Self> {
        let (mut found, mut pending) = (Vec::new(), vec![self.clone()]);
        while let Some(cgroup) = pending.pop() {
            let Ok(entries) = fs::read_dir(&cgroup.0) else { continue };
            let children = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(children.map(|entry| Self(entry.path())));
            found.push(cgroup);
        }
        found
    }
}

impl Display for Cgroup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
