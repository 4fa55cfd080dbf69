//! What a run leaves behind. Times named `*_ms` count from the attempt's start
//! unless they are lengths. A measure that the host cannot give is `None`, never zero.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::profile::Profile;
use crate::source::Explanation;
use crate::stats::Tally;

/// A test's identity across attempts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestId {
    /// The file relative to the working directory, or the package or suite where the runner names no file.
    #[serde(default)]
    pub file: String,
    /// Enclosing suites and the test's own name, joined by ` > `.
    pub name: String,
}

impl TestId {
    /// Stands for the command itself where no test explains its result.
    pub fn whole_command() -> Self {
        Self { file: String::new(), name: "(the command)".into() }
    }

    /// In a profile, stands for every test.
    pub fn any() -> Self {
        Self { file: String::new(), name: crate::points::ANY.into() }
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.file.as_str() {
            "" => f.write_str(&self.name),
            file => write!(f, "{file} > {}", self.name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestStatus {
    Passed,
    /// Failed, then passed on the runner's own retry.
    Retried,
    Failed,
    Skipped,
    /// Began, and the attempt ended first.
    Unfinished,
}

impl TestStatus {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Retried)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub id: TestId,
    pub status: TestStatus,
    pub started_ms: Option<f64>,
    pub duration_ms: Option<f64>,
    /// The failure, its most telling line first.
    pub message: Option<String>,
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Exited(i32),
    Signalled(i32),
    /// It failed after the kernel killed one of its processes for memory; holds its shell status.
    OutOfMemory(i32),
    /// It ran past `--timeout`.
    TimedOut,
    /// The budget ran out.
    CutShort,
    /// The harness got this signal.
    Interrupted(i32),
    /// The user suspended it, so its timing means nothing; holds its shell status.
    Suspended(i32),
    /// It exited with 0, but a cache that could not be turned off answered for some or all of its tests.
    Cached,
    /// It exited with 0, but its test runner ran no test.
    NoTestRan,
    /// It exited with 0, but its test runner skipped every test.
    AllSkipped,
}

impl Outcome {
    /// Whether it is a pass or a failure at all.
    pub fn counts(self) -> bool {
        self.why_not_counted().is_none()
    }

    pub fn why_not_counted(self) -> Option<&'static str> {
        match self {
            Self::Exited(_) | Self::Signalled(_) | Self::OutOfMemory(_) | Self::TimedOut => None,
            Self::CutShort => Some("cut short by the budget"),
            Self::Interrupted(_) => Some("interrupted"),
            Self::Suspended(_) => Some("suspended"),
            Self::Cached => Some("a cache replayed the result"),
            Self::NoTestRan => Some("no test ran"),
            Self::AllSkipped => Some("every test was skipped"),
        }
    }

    pub fn failed(self) -> bool {
        self.counts() && self != Self::Exited(0)
    }

    /// The status that a shell would see; for a result from a cache, the one that means inconclusive.
    pub fn status(self) -> i32 {
        match self {
            Self::Exited(status) | Self::OutOfMemory(status) | Self::Suspended(status) => status,
            Self::Signalled(signal) | Self::Interrupted(signal) => 128 + signal,
            Self::TimedOut | Self::CutShort => 124,
            Self::NoTestRan | Self::AllSkipped => 0,
            Self::Cached => 3,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Quota,
    Stalls,
    Io,
    Memory,
    Pids,
}

impl Limit {
    /// The profile key that asks for it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Quota => "cpu.quota",
            Self::Stalls => "stalls",
            Self::Io => "io",
            Self::Memory => "memory",
            Self::Pids => "pids",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Quota => "a CPU quota",
            Self::Stalls => "stalls",
            Self::Io => "IO limits",
            Self::Memory => "a memory limit",
            Self::Pids => "a process limit",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unenforced {
    pub limit: Limit,
    pub cause: String,
    pub fix: String,
}

/// The kernel's counters for the command, without the burner or the neighbours. All but memory only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub cpu_usec: Option<u64>,
    /// Throttled by the quota or by stalls, summed over cores.
    pub throttled_usec: Option<u64>,
    /// Runnable and waiting for a core, summed over threads.
    pub run_delay_usec: Option<u64>,
    /// Pressure: the time in which some task waited for the resource.
    pub cpu_pressure_usec: Option<u64>,
    pub io_pressure_usec: Option<u64>,
    pub memory_pressure_usec: Option<u64>,
    /// What reached the disk, not the page cache.
    pub disk_read_bytes: Option<u64>,
    pub disk_write_bytes: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub memory_peak_bytes: Option<u64>,
    pub oom_kills: Option<u64>,
    /// Forks refused by the process limit.
    pub forks_refused: Option<u64>,
    pub neighbour_cpu_usec: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub at_ms: f64,
    pub counters: Counters,
}

/// A stall or a hold that was delivered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delay {
    pub at_ms: f64,
    pub length_ms: f64,
    /// `None` for a stall of the command.
    pub target: Option<String>,
    /// For a hold, its index among the profile's holds.
    pub hold: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub command: String,
    /// Addresses that it listens on.
    pub listening: Vec<String>,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub tid: i32,
    pub name: String,
    /// The kernel's letter: `R`, `S`, `D`, `T` or `Z`.
    pub state: char,
    pub waits_on: Option<String>,
}

/// The output of `--on-failure`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnFailure {
    pub at_ms: f64,
    /// The command had ended already, so its servers may have been gone.
    pub after_exit: bool,
    pub test: Option<TestId>,
    /// `None` if it had to be killed.
    pub status: Option<i32>,
    pub output: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProbeReadings {
    pub name: String,
    pub before: Option<f64>,
    /// Time and value.
    pub during: Vec<(f64, f64)>,
    pub after: Option<f64>,
    pub error: Option<String>,
}

/// A server that the command talked to and that was not limited.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OutsideServer {
    pub address: String,
    pub process: Option<String>,
}

/// The watched variables that one process received; `None` is unset.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WatchedEnv {
    pub process: String,
    pub values: BTreeMap<String, Option<String>>,
}

/// The real state of the machine around an attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// Every process as it was just before a timeout killed it.
    pub hung: Vec<Process>,
    /// What outlived the command and was killed.
    pub leftovers: Vec<Process>,
    pub on_failure: Option<OnFailure>,
    pub probes: Vec<ProbeReadings>,
    pub outside: Vec<OutsideServer>,
    pub watched_env: Vec<WatchedEnv>,
}

/// One execution of the command. Under `--copies`, each copy is an attempt with its own number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// From 1, in the order of their starts.
    pub number: u32,
    pub seed: u64,
    /// It ran without contention, for comparison.
    pub idle: bool,
    /// Its index among copies that ran together.
    pub copy: Option<u32>,
    /// What it ran under, in a few words.
    pub conditions: String,
    pub started_unix_ms: u64,
    pub duration_ms: f64,
    pub outcome: Outcome,
    pub unenforced: Vec<Unenforced>,
    pub totals: Counters,
    pub timeline: Vec<Sample>,
    pub delays: Vec<Delay>,
    /// Never empty: [`TestId::whole_command`] stands in where no runner reported, or none explains a failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestResult>,
    pub evidence: Evidence,
    /// What the user should know: a malformed report, a neighbour that died.
    pub notes: Vec<String>,
}

impl Attempt {
    /// Whether a known runner ran no test or skipped them all. A command with no runner is itself the test.
    pub fn ran_no_test(&self) -> bool {
        matches!(self.outcome, Outcome::NoTestRan | Outcome::AllSkipped)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    Run,
    Hunt,
    Verify,
    Job,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cores: u32,
    pub memory_bytes: u64,
    pub kernel: String,
}

/// What is known when a run starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunHeader {
    pub kind: RunKind,
    pub command: Vec<String>,
    pub directory: String,
    pub profile_name: String,
    pub profile: Profile,
    pub seed: u64,
    pub started_unix_ms: u64,
    pub machine: Machine,
    /// Index from 1, and count.
    pub shard: Option<(u32, u32)>,
}

/// A test that `hunt` reproduced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub test: TestId,
    /// The cause in one sentence.
    pub sentence: String,
    /// The shortest delay that was seen to break it; `None` where steady load did.
    pub margin_ms: Option<f64>,
    /// The delay was shrunk, so `margin_ms` is its margin. Otherwise the margin is at most that.
    #[serde(default)]
    pub shrunk: bool,
    #[serde(default)]
    pub explanation: Option<Explanation>,
    pub with_delay: Tally,
    pub without_delay: Tally,
    /// The conditions that reproduce it.
    pub profile: Profile,
}

/// How much delay a test can take, as far as a hunt knows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Margin {
    /// It fails from this many milliseconds on; the delay was shrunk.
    Measured(f64),
    /// It failed under this many, and less was not tried.
    AtMost(f64),
    /// In an undelayed attempt, another thread's work ended this long before a timer of the test's did.
    Predicted(f64),
}

/// What `hunt` or `verify` concluded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conclusion {
    pub headline: String,
    /// Smallest margin first.
    pub findings: Vec<Finding>,
    /// Tests that fail with no contention, and how often.
    pub fail_idle: Vec<(TestId, Tally)>,
    /// Smallest first.
    pub margins: Vec<(TestId, Margin)>,
    /// Tests that can race and that the hunt did not get to delay.
    pub unreached: Vec<TestId>,
    /// From `verify --before`: the failures under the saved conditions, of the old code and of the new.
    pub before_and_after: Option<(Tally, Tally)>,
    /// Further lines: what was covered, what was left out and why.
    pub details: Vec<String>,
}
