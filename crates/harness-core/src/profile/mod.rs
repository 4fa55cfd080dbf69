//! Profiles: the conditions that a command runs under.

mod check;
mod error;
mod found;
mod layer;
mod resolve;
mod search_path;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use error::ProfileError;
pub use found::{Failure, Fingerprint, Found};
pub use resolve::{Resolved, resolve};
pub use search_path::{SearchPath, repository_root};

use crate::points::Hold;
use crate::protocol::Quota;
use crate::record::{Limit, TestId};
use crate::units::{Bytes, Rate, Span};

/// The newest format that this release reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 2;
pub const DEFAULT_PROFILE: &str = "ci-saturated";
/// The longest gap found reported for a loaded CI machine is 668 ms.
pub const DEFAULT_BOUND: Span = Span::ms(700);
const DEFAULT_PERIOD: Span = Span::ms(100);

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A key left out means no limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// Where its figures come from.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub extends: Option<String>,
    /// The realism bound: no stall or hold is longer.
    #[serde(skip_serializing_if = "is_default")]
    pub bound: Option<Span>,
    /// The quota and the neighbours apply only while this test runs. The name `*` is any test.
    #[serde(skip_serializing_if = "is_default")]
    pub load_during: Option<TestId>,
    #[serde(skip_serializing_if = "is_default")]
    pub watch_env: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cpu: Cpu,
    #[serde(skip_serializing_if = "is_default")]
    pub io: Io,
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Memory,
    #[serde(skip_serializing_if = "is_default")]
    pub pids: Pids,
    #[serde(rename = "neighbour", skip_serializing_if = "is_default")]
    pub neighbours: Vec<Neighbour>,
    #[serde(skip_serializing_if = "is_default")]
    pub stalls: Option<Stalls>,
    #[serde(rename = "hold", skip_serializing_if = "is_default")]
    pub holds: Vec<Hold>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    #[serde(rename = "probe", skip_serializing_if = "is_default")]
    pub probes: Vec<Probe>,
    #[serde(rename = "service", skip_serializing_if = "is_default")]
    pub services: Vec<Service>,
    /// Written by `hunt`, read by `verify` and `check`.
    #[serde(skip_serializing_if = "is_default")]
    pub found: Vec<Found>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cpu {
    /// What the command sees.
    #[serde(skip_serializing_if = "is_default")]
    pub cores: Option<u32>,
    /// CPUs' worth of time that it gets.
    #[serde(skip_serializing_if = "is_default")]
    pub quota: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub period: Option<Span>,
}

impl Cpu {
    pub fn as_quota(&self) -> Option<Quota> {
        Some(Quota { cpus: self.quota?, period: self.period.unwrap_or(DEFAULT_PERIOD) })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Io {
    #[serde(skip_serializing_if = "is_default")]
    pub read: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub write: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub read_iops: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub write_iops: Option<u32>,
}

impl Io {
    pub fn is_limited(&self) -> bool {
        !is_default(self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// Memory and swap together.
    #[serde(skip_serializing_if = "is_default")]
    pub max: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pids {
    #[serde(skip_serializing_if = "is_default")]
    pub max: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NeighbourKind {
    Cpu,
    Disk,
    Memory,
}

/// Workers that compete with the command as another job would.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Neighbour {
    pub kind: NeighbourKind,
    #[serde(default = "one")]
    pub workers: u32,
    /// The memory, or the file, that each worker churns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: Option<Bytes>,
    /// With `idle`, the mean lengths of bursts and of the pauses between them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub busy: Option<Span>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub idle: Option<Span>,
}

fn one() -> u32 {
    1
}

impl Neighbour {
    pub fn steady(kind: NeighbourKind, workers: u32) -> Self {
        Self { kind, workers, size: None, busy: None, idle: None }
    }

    pub fn worker_size(&self) -> Bytes {
        match self.kind {
            NeighbourKind::Cpu => Bytes(0),
            NeighbourKind::Disk => self.size.unwrap_or(Bytes::mib(16)),
            NeighbourKind::Memory => self.size.unwrap_or(Bytes::mib(128)),
        }
    }
}

/// Spells in which the whole command gets no CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stalls {
    #[serde(skip_serializing_if = "is_default")]
    pub shortest: Option<Span>,
    /// Without it, the profile's bound.
    #[serde(skip_serializing_if = "is_default")]
    pub longest: Option<Span>,
    /// The mean time from one stall to the next. With it, stalls come at random times instead of being aimed.
    #[serde(skip_serializing_if = "is_default")]
    pub every: Option<Span>,
    /// Stall only during this test.
    #[serde(skip_serializing_if = "is_default")]
    pub test: Option<TestId>,
}

/// A command that prints a number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub name: String,
    pub command: String,
}

/// A server that lives across attempts, in a sandbox of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub name: String,
    pub start: String,
    /// A command that succeeds once the service answers.
    pub ready: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cpu: Cpu,
    #[serde(default, skip_serializing_if = "is_default")]
    pub io: Io,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: Memory,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stalls: Option<Stalls>,
}

impl Profile {
    /// The longest that a stall or hold may be.
    pub fn realism_bound(&self) -> Span {
        let stalls = self.stalls.as_ref().and_then(|stalls| stalls.longest.or(stalls.shortest));
        let written = self.holds.iter().map(|hold| hold.delay).chain(stalls);
        self.bound.unwrap_or_else(|| written.fold(DEFAULT_BOUND, Span::max))
    }

    /// The same machine and environment with nothing competing for it.
    pub fn without_contention(&self) -> Self {
        let calm = |service: &Service| Service {
            cpu: Cpu::default(),
            io: Io::default(),
            memory: Memory::default(),
            stalls: None,
            ..service.clone()
        };
        Self {
            cpu: Cpu { cores: self.cpu.cores, ..Cpu::default() },
            env: self.env.clone(),
            watch_env: self.watch_env.clone(),
            probes: self.probes.clone(),
            services: self.services.iter().map(calm).collect(),
            ..Self::default()
        }
    }

    /// Whether anything in it slows the command down.
    pub fn contends(&self) -> bool {
        let calm = self.without_contention();
        self.cpu.quota.is_some()
            || self.io.is_limited()
            || self.memory != calm.memory
            || self.pids != calm.pids
            || self.services != calm.services
            || self.stalls.is_some()
            || !self.neighbours.is_empty()
            || !self.holds.is_empty()
    }

    pub fn remove(&mut self, limit: Limit) {
        match limit {
            Limit::Quota => self.cpu = Cpu { cores: self.cpu.cores, ..Cpu::default() },
            Limit::Stalls => self.stalls = None,
            Limit::Io => self.io = Io::default(),
            Limit::Memory => self.memory = Memory::default(),
            Limit::Pids => self.pids = Pids::default(),
        }
    }

    /// Every test that it names.
    pub fn tests_mut(&mut self) -> impl Iterator<Item = &mut TestId> {
        let held = self.holds.iter_mut().flat_map(|hold| &mut hold.test);
        let stalled = self.stalls.iter_mut().flat_map(|stalls| &mut stalls.test);
        let found = self.found.iter_mut().flat_map(|found| found.after.iter_mut().chain([&mut found.test]));
        held.chain(stalled).chain(&mut self.load_during).chain(found)
    }

    /// The text of a profile file. One that was read keeps its version, which says how its files are named.
    pub fn to_toml(&self) -> String {
        let versioned = Self { version: self.version.or(Some(FORMAT_VERSION)), ..self.clone() };
        toml::to_string(&versioned).expect("a profile holds nothing that TOML lacks")
    }
}
