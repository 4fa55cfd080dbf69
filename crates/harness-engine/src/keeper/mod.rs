//! The keeper: a process between `harnessctl` and the command, outside the sandbox.
//!
//! As a subreaper it keeps every descendant of one attempt in one tree, with or
//! without cgroups. It is the tracer when there are holds. When its socket closes,
//! however that happens, it kills the tree and removes the attempt's scratch folder.

mod child;
mod handle;
pub mod isolation;
mod process;

use std::ffi::OsString;
use std::path::PathBuf;

use harness_core::points::Census;
use harness_core::record::{Delay, TestId};
use harness_core::source::{Activity, Lateness};
use serde::{Deserialize, Serialize};

pub use handle::{CannotTrace, Keeper};
pub use process::main;

pub const ENTRY: &str = "__keeper";

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<OsString>,
    /// On top of the environment that `harnessctl` was given.
    pub env: Vec<(OsString, OsString)>,
    pub cpus: Vec<usize>,
    pub group: Group,
    /// With the attempt's scratch folder, the command gets a view of the machine that is its own.
    pub isolation: Option<PathBuf>,
    pub trace: Option<harness_trace::Plan>,
}

/// The command's place in job control.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Group {
    /// Our own process group and terminal.
    Shared,
    /// A group of its own with no terminal, as on CI.
    Detached,
    /// The foreground of the pseudo-terminal on its standard input.
    Foreground,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Ready {
        scratch: PathBuf,
    },
    /// The command's process exists, and waits to be let go.
    Forked {
        pid: i32,
    },
    CannotTrace(String),
    Stopped,
    Held(Delay, Lateness),
    Counted(Census),
    Did(Activity),
    Skipped(TestId),
    Deadlocked,
    /// `status` is a raw wait status. `started` is false if the program could not be executed.
    Ended {
        status: i32,
        cpu_usec: u64,
        started: bool,
    },
    /// No process is left.
    Alone,
}
