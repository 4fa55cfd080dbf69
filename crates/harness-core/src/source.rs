//! What a test did in terms of its own source lines, and a failure explained in those terms.
//!
//! Times named `*_ms` are readings of the monotonic clock, which is the same in every process, unless they are lengths.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::points::PointKind;
use crate::record::TestId;

/// A call in the project's own source: not in a dependency, a runtime or a test runner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// From the repository's root.
    pub file: String,
    pub line: u32,
    /// Empty where the function has no name.
    #[serde(default)]
    pub function: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActivityKind {
    /// A sleep or a timer: only time ends it.
    Sleep,
    /// A wait for a lock, an event, a queue, a channel or a thread, with or without a time limit.
    Wait,
    File,
    Network,
    /// Starting a thread, a goroutine or a process, or the life of a child process.
    Spawn,
    /// A reading of a clock.
    Clock,
    /// Anything else that took time at this line.
    Work,
}

/// One stretch of time that a thread, or an operation in flight, spent on behalf of one source line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The test that was running in its process when it was started.
    #[serde(default)]
    pub test: Option<TestId>,
    pub pid: i32,
    /// The kernel's id of the thread that started it.
    pub tid: i32,
    /// The thread, goroutine or request, named as its runtime names it. The test's own is [`crate::points::OWN`].
    pub lane: String,
    pub kind: ActivityKind,
    pub start_ms: f64,
    /// `None` if it was not seen to end.
    #[serde(default)]
    pub end_ms: Option<f64>,
    /// The length of the sleep, or the time limit of the wait.
    #[serde(default)]
    pub limit_ms: Option<f64>,
    /// What it touches: an address, a path or a program.
    #[serde(default)]
    pub detail: Option<String>,
    /// Innermost first. It goes on across `await`, timers and the start of a thread.
    pub stack: Vec<Frame>,
}

/// A hold as it was delivered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lateness {
    pub pid: i32,
    pub tid: i32,
    /// The held thread runs the test.
    pub own: bool,
    pub kind: PointKind,
    /// See [`crate::points::Point::place`].
    pub place: String,
    /// The path or the address that the held call touches, in full.
    pub touches: Option<String>,
    pub start_ms: f64,
    pub length_ms: f64,
    /// Empty unless the program is native; other runtimes' hooks report an [`Activity`] that spans the hold.
    pub stack: Vec<Frame>,
}

/// A line with its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceLine {
    /// From the repository's root.
    pub file: String,
    pub line: u32,
    /// Without its indentation.
    pub text: String,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    SleepBeforeAssertion,
    /// A synchronous query for data that is still in flight.
    SynchronousQuery,
    TimeoutTooShort,
    ResponsesSwap,
    /// A timer or state that an earlier test left.
    LeftByEarlierTest,
    ServerNotReady,
    TwoClockReadings,
    TooMuchWork,
    /// Two threads, and nothing that orders them.
    Unordered,
}

/// One activity as a report draws it. Times count from the test's beginning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    pub lane: String,
    pub kind: ActivityKind,
    pub start_ms: f64,
    pub end_ms: f64,
    pub line: Option<SourceLine>,
    /// The part of it that a hold added.
    pub held_ms: f64,
}

/// A passing and a failing run of one test, side by side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub passing: Vec<Bar>,
    pub failing: Vec<Bar>,
    /// The moment in the failing run at which the order of events first differs.
    pub diverges_ms: Option<f64>,
}

/// Why a test fails. A line that could not be had is `None`, and `missing` says why; none is guessed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub kind: Option<FaultKind>,
    /// What was late.
    pub late: Option<SourceLine>,
    /// What did not wait for it.
    pub wait: Option<SourceLine>,
    /// The assertion that failed.
    pub fails: Option<SourceLine>,
    /// The first line of the assertion's message.
    pub message: String,
    /// What goes wrong, and the usual fix in this runner's idiom.
    pub advice: String,
    pub earlier_test: Option<TestId>,
    pub missing: Vec<String>,
    pub comparison: Option<Comparison>,
}
