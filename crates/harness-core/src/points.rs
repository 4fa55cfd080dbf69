//! Scheduling points: the places where the tracer can keep a thread waiting.

use serde::{Deserialize, Serialize};

use crate::record::TestId;
use crate::units::Span;

/// The file that a runner's hook appends to as each test begins and ends.
///
/// A line is `B` (begins), `E` (ends) or `F` (ends, and has failed), then the JSON array `[file, name]`. The test's own
/// thread writes it with one `pwrite` at [`MARK_OFFSET`]. The file is opened for appending, so the offset only tells
/// the tracer to look.
///
/// During a [`crate::study::Study`], any thread may write two more kinds of line in the same way. `P` and
/// `["line", place]` or `["clock", place]` is a point, at which the tracer may hold the thread. `N` and `[name]` gives
/// the name by which the thread's runtime knows it.
pub const MARKS_ENV: &str = "HARNESS_MARKS";
pub const MARK_OFFSET: u64 = 0x4841_524B;

/// The name of the process, and of the thread, that runs the test.
pub const OWN: &str = "test";
/// Matches every process or thread.
pub const ANY: &str = "*";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    Begin(TestId),
    End(TestId),
    /// The end of a test that has failed.
    Failed(TestId),
    Point(PointKind, String),
    ThreadName(String),
}

impl Mark {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let (letter, array) = line.split_first()?;
        let test = || serde_json::from_slice(array).ok().map(|(file, name)| TestId { file, name });
        match letter {
            b'B' => test().map(Self::Begin),
            b'E' => test().map(Self::End),
            b'F' => test().map(Self::Failed),
            b'P' => serde_json::from_slice(array).ok().map(|(kind, place)| Self::Point(kind, place)),
            b'N' => serde_json::from_slice(array).ok().map(|(name,)| Self::ThreadName(name)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PointKind {
    /// The thread is about to run for the first time, or to run a new program.
    Born,
    /// It has started a thread or a process.
    Spawned,
    /// It wakes because its sleep or timeout ran out.
    Timer,
    /// It wakes because what it waited for has happened.
    Wake,
    /// Its busy event loop glances at its descriptors without waiting.
    Poll,
    /// It has woken another thread.
    Notify,
    /// It has finished an fsync.
    Fsync,
    /// It is about to open, read, write, rename, remove or look at a file.
    File,
    /// It has made any other system call, such as `listen` or a write to an eventfd.
    Call,
    /// It sends on a connection. A hold keeps back the bytes, and the thread runs on.
    Connection,
    /// It is at a line of the project's source where it hands over to another thread, or could lose its core to one.
    Line,
    /// It has read a clock.
    Clock,
}

/// Keeps one thread waiting at some of its scheduling points.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// Points count from this test's beginning to its end; without it, from the command's start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<TestId>,
    /// The program and its first operand, as in `node server/api.mjs`; or [`OWN`], or [`ANY`].
    pub process: String,
    /// `main`, `thread N` by order of birth, or `new N` among those born in the test; or [`OWN`], or [`ANY`].
    pub thread: String,
    /// Without it, points of every kind count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<PointKind>,
    /// The first occurrence held, counting from 1.
    #[serde(default = "first")]
    pub from: u32,
    /// The last occurrence held; without it, all that follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u32>,
    pub delay: Span,
}

fn first() -> u32 {
    1
}

impl Hold {
    /// Whether points of this kind count towards `from` and `to`.
    pub fn counts(&self, kind: PointKind) -> bool {
        self.at.is_none_or(|wanted| wanted == kind)
    }

    /// The places among a thread's points of those that are held.
    pub fn places(&self, thread: &ThreadPoints) -> Vec<usize> {
        let counted = (0..thread.points.len()).filter(|at| self.counts(thread.points[*at].kind));
        counted.take(self.to.unwrap_or(u32::MAX) as usize).skip(self.from.saturating_sub(1) as usize).collect()
    }
}

/// One point that a thread passed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub kind: PointKind,
    /// Since the test's beginning.
    pub at_ms: f32,
    /// How long the thread had been asleep.
    pub waited_ms: f32,
    /// It waited on a file, socket, child or timer rather than on a lock.
    pub io: bool,
}

/// The points of one thread, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadPoints {
    pub process: String,
    pub thread: String,
    /// The thread's own name, for people.
    pub comm: String,
    pub relation: Relation,
    /// The first points only; `total` counts them all.
    pub points: Vec<Point>,
    pub total: u32,
}

impl ThreadPoints {
    /// A hold at all of this thread's points of one kind, or of any.
    pub fn hold(&self, test: Option<&TestId>, at: Option<PointKind>, delay: Span) -> Hold {
        let (process, thread) = (self.process.clone(), self.thread.clone());
        Hold { test: test.cloned(), process, thread, at, from: 1, to: None, delay }
    }

    /// A hold at the one point in this place.
    pub fn hold_at(&self, test: Option<&TestId>, place: usize, delay: Span) -> Hold {
        let kind = self.points[place].kind;
        let occurrence = self.points[..=place].iter().filter(|point| point.kind == kind).count() as u32;
        Hold { from: occurrence, to: Some(occurrence), ..self.hold(test, Some(kind), delay) }
    }
}

/// How a thread stands to the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    /// It runs the test.
    Own,
    /// It belongs to the test's process or to one that descends from it.
    Family,
    /// It belongs to the runner or to a shared server.
    Outside,
}

/// The points passed during one test, or (`test` is `None`) from the command's start until its first test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Census {
    pub test: Option<TestId>,
    /// Since the command's start.
    pub began_ms: f32,
    pub duration_ms: f32,
    pub threads: Vec<ThreadPoints>,
}

impl Census {
    /// The one thread that a hold names.
    pub fn thread_of(&self, hold: &Hold) -> Option<&ThreadPoints> {
        self.threads.iter().find(|thread| thread.process == hold.process && thread.thread == hold.thread)
    }
}
