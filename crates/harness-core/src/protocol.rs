//! What `harnessctl` and `harnessd` say to each other: one JSON value a line,
//! one response to each request, [`Request::Hello`] first.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::profile::Io;
use crate::record::{Counters, Limit, Unenforced};
use crate::units::{Bytes, Span};

pub const VERSION: u32 = 1;

pub type SandboxId = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "kebab-case")]
pub enum Request {
    Hello {
        version: u32,
    },
    /// Gives the client a cgroup under which sandboxes can be made, before it starts any process.
    Settle,
    Create {
        spec: SandboxSpec,
    },
    /// Moves processes that have not yet done anything into the sandbox.
    Place {
        id: SandboxId,
        members: Vec<Member>,
    },
    /// Replaces the command's CPU quota.
    SetQuota {
        id: SandboxId,
        quota: Option<Quota>,
    },
    /// Clamps the command and the burner to almost no CPU. The answer comes at
    /// once; the daemon lifts the clamp after `length`. A length of zero lifts it now.
    Stall {
        id: SandboxId,
        length: Span,
    },
    Sample {
        id: SandboxId,
    },
    /// Lifts the CPU and IO limits and any stall, so that the command can end quickly.
    Lift {
        id: SandboxId,
    },
    /// Lifts the limits, kills what is left and removes the cgroups.
    Destroy {
        id: SandboxId,
    },
    /// Puts the owner in a job's sandbox and takes a place in the queue. `Destroy` ends the job and spares the owner.
    StartJob {
        spec: JobSpec,
    },
    /// Answers when the job may run, or after `patience`.
    WaitTurn {
        id: SandboxId,
        patience: Span,
    },
    /// The processes that `Destroy` would kill, and those that it would leave running.
    Processes {
        id: SandboxId,
    },
    List {
        /// The repository whose CI job asks. Other repositories' jobs are not named to it.
        #[serde(default)]
        project: Option<String>,
    },
    /// Ends a sandbox that another client owns.
    Stop {
        id: SandboxId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "response", rename_all = "kebab-case")]
pub enum Response {
    Hello {
        version: u32,
    },
    Created {
        sandbox: Sandbox,
    },
    Counters {
        counters: Counters,
    },
    Turn {
        ahead: u32,
    },
    Processes {
        pids: Vec<i32>,
        #[serde(default)]
        kept: Vec<i32>,
    },
    Listed {
        sandboxes: Vec<Listing>,
    },
    Done,
    Refused {
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub cpus: f64,
    pub period: Span,
}

/// A whole disk, by its device number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    pub major: u32,
    pub minor: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxSpec {
    /// Shown by `harnessctl status`.
    pub label: String,
    /// How many cores every member shares.
    pub cores: Option<u32>,
    /// The cores that the client itself may use; the daemon picks among them.
    pub allowed_cpus: Vec<usize>,
    /// The command's quota, and each copy's.
    pub quota: Option<Quota>,
    pub stalls: bool,
    /// Shared by every member.
    pub io: Io,
    /// The disks that the command uses: limited by `io`, and measured in any case.
    pub disks: Vec<Disk>,
    /// The command's memory and swap together, and each copy's.
    pub memory: Option<Bytes>,
    pub pids: Option<u32>,
    pub neighbour_workers: u32,
    /// How many jobs the neighbours count as when they compete with the command for CPU.
    pub neighbour_jobs: f64,
    pub neighbour_memory: Bytes,
    /// Copies of the command beside the first.
    pub copies: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub id: SandboxId,
    /// The cores chosen. The client sets each member's affinity to them, which needs no cgroup.
    pub cpus: Vec<usize>,
    /// What the spec asked for and the host could not give.
    pub unenforced: Vec<Unenforced>,
    /// The top cgroup in each hierarchy, for the client to clean up should the
    /// daemon die. Empty on a host without writable cgroups.
    pub cgroups: Vec<PathBuf>,
}

impl Sandbox {
    pub fn enforces(&self, limit: Limit) -> bool {
        self.unenforced.iter().all(|missing| missing.limit != limit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub pid: i32,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Command,
    /// Uses up the clamped quota during a stall. Its time is not the command's.
    Burner,
    Neighbour,
    /// A further copy of the command, counted from 1.
    Copy(u32),
}

/// A CI job: a sandbox without limits around its owner and all that the owner starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    pub label: String,
    /// An ancestor of the client, with the same user. Without it, the client itself.
    pub owner: Option<i32>,
    pub slots: Option<Slots>,
    /// The repository that it builds.
    #[serde(default)]
    pub project: Option<String>,
    #[serde(default)]
    pub leftovers: Leftovers,
}

/// What becomes of the processes that are still in a job when it ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Leftovers {
    #[default]
    KillAll,
    /// Those with this `NAME=value` in their environment are killed, and the others go on outside the job.
    KillMarked(String),
    Keep,
}

/// At most `count` jobs of a group run at once, in the order in which they came.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    pub group: String,
    pub count: u32,
}

/// A sandbox or a job, as one user may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub id: SandboxId,
    pub label: String,
    /// `None` for another user's job.
    pub owner: Option<Owner>,
    pub job: bool,
    pub slots: Option<Slots>,
    /// How many jobs must end before this one runs; 0 once it does.
    pub ahead: u32,
    pub started_unix_ms: u64,
    /// The cores that it is confined to; empty if it is not.
    pub cpus: Vec<usize>,
    pub cpu_usec: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub pid: i32,
    pub uid: u32,
}
