//! Scheduling points: the places where the tracer can keep a thread waiting.

use std::collections::HashMap;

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
/// Matches every process, thread or place.
pub const ANY: &str = "*";
/// Matches every thread but the one that runs the test.
pub const OTHERS: &str = "others";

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

impl PointKind {
    /// Whether a thread waits, starts or wakes another here. A hold with neither `at` nor `place` counts only these.
    pub fn is_wait_or_wake(self) -> bool {
        self <= Self::Fsync
    }
}

/// Keeps threads waiting at some of their scheduling points.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// Points count from this test's beginning to its end; without it, from the command's start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<TestId>,
    /// The program and its first operand, as in `node server/api.mjs`; or [`OWN`], or [`ANY`].
    pub process: String,
    /// `main`, `thread N` by order of birth, or `new N` among those born in the test; or [`OWN`], [`OTHERS`] or [`ANY`].
    pub thread: String,
    /// Without it, points of every kind count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<PointKind>,
    /// A [`Point::place`], or [`ANY`] for each place by itself. Occurrences there count over all the threads named.
    /// Without it, each thread's occurrences count by themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The text of the line that `place` names, by which the line is found again after it has moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The first occurrence held, counting from 1.
    #[serde(default = "first")]
    pub from: u32,
    /// The last occurrence held; without it, all that follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u32>,
    pub delay: Span,
    /// It applies to this repeat of the test in a warm runner; 0 is the test's first run.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub repeat: u32,
}

fn first() -> u32 {
    1
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Hold {
    /// At every wait and wake of the threads named.
    pub fn new(test: Option<&TestId>, process: &str, thread: &str, delay: Span) -> Self {
        let (test, process, thread) = (test.cloned(), process.to_owned(), thread.to_owned());
        Self { test, process, thread, at: None, place: None, text: None, from: 1, to: None, delay, repeat: 0 }
    }

    pub fn names(&self, process: &str, thread: &str) -> bool {
        [process, ANY].contains(&self.process.as_str())
            && ([thread, ANY].contains(&self.thread.as_str()) || (self.thread == OTHERS && thread != OWN))
    }

    /// Whether such a point counts towards `from` and `to`.
    pub fn counts(&self, kind: PointKind, place: &str) -> bool {
        let is_wanted_kind = match (self.at, &self.place) {
            (Some(wanted), _) => wanted == kind,
            (None, None) => kind.is_wait_or_wake(),
            // A connection and a source line must be asked for by name.
            (None, Some(wanted)) => kind != PointKind::Connection && (wanted != ANY || source_line(place).is_none()),
        };
        let is_line =
            matches!(kind, PointKind::Born | PointKind::Wake | PointKind::Timer) && source_line(place).is_some();
        is_wanted_kind
            && (self.place.is_some() || !is_line)
            && self.place.as_deref().is_none_or(|wanted| wanted == ANY || wanted == place)
    }

    pub fn covers(&self, occurrence: u32) -> bool {
        (self.from..=self.to.unwrap_or(u32::MAX)).contains(&occurrence)
    }

    /// The file and the line, if the place is a source line.
    pub fn source_place(&self) -> Option<(&str, u32)> {
        source_line(self.place.as_deref().filter(|_| self.at != Some(PointKind::Connection))?)
    }
}

fn source_line(place: &str) -> Option<(&str, u32)> {
    let (file, line) = place.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}

/// Counts the occurrences of points for one hold, in one run of a test.
#[derive(Default)]
pub struct Occurrences(HashMap<CountedBy, u32>);

#[derive(PartialEq, Eq, Hash)]
enum CountedBy {
    Thread(usize),
    Place(PointKind, String),
}

impl Occurrences {
    /// Notes a point of a thread that the hold names, and says whether it is held. `thread` tells threads apart.
    pub fn is_held(&mut self, hold: &Hold, thread: usize, kind: PointKind, place: &str) -> bool {
        if !hold.counts(kind, place) {
            return false;
        }
        let key = match hold.place {
            None => CountedBy::Thread(thread),
            Some(_) => CountedBy::Place(kind, place.to_owned()),
        };
        hold.covers(*self.0.entry(key).and_modify(|count| *count += 1).or_insert(1))
    }
}

/// One point that a thread passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub kind: PointKind,
    /// A source line as `path:line`, or else the system call and the sort of thing that it touches, as in
    /// `unlinkat *.log` or `request 127.0.0.1:5432`. It leaves out whatever differs from run to run.
    pub place: String,
    /// Since the test's beginning.
    pub at_ms: f32,
    /// How long the thread had been asleep.
    pub waited_ms: f32,
}

/// The points of one thread, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadPoints {
    pub process: String,
    /// A Go program has two: [`OWN`] for the test's goroutine, and [`OTHERS`] for the rest.
    pub thread: String,
    /// As its runtime or the kernel names it.
    pub name: String,
    pub relation: Relation,
    /// The first few hundred.
    pub points: Vec<Point>,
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

/// The points passed during one run of a test, or (`test` is `None`) from the command's start until its first test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census {
    pub test: Option<TestId>,
    /// See [`Hold::repeat`].
    pub repeat: u32,
    /// The runner marked the test's end as a failure.
    pub failed: bool,
    /// On the monotonic clock.
    pub began_ms: f64,
    pub duration_ms: f64,
    pub threads: Vec<ThreadPoints>,
}

impl Census {
    /// Every point with its thread, in order of time.
    pub fn in_order(&self) -> Vec<(&ThreadPoints, &Point)> {
        self.in_order_among(|_| true).into_iter().map(|(thread, point)| (&self.threads[thread], point)).collect()
    }

    fn in_order_among(&self, chosen: impl Fn(&ThreadPoints) -> bool) -> Vec<(usize, &Point)> {
        let threads = self.threads.iter().enumerate().filter(|(_, thread)| chosen(thread));
        let mut all: Vec<_> = threads.flat_map(|(at, thread)| thread.points.iter().map(move |it| (at, it))).collect();
        all.sort_by(|a, b| a.1.at_ms.total_cmp(&b.1.at_ms));
        all
    }

    /// The points at which this hold would have applied, in order of time.
    pub fn held_by(&self, hold: &Hold) -> Vec<(&ThreadPoints, &Point)> {
        let mut occurrences = Occurrences::default();
        let named = self.in_order_among(|thread| hold.names(&thread.process, &thread.thread)).into_iter();
        let held = named.filter(|(thread, point)| occurrences.is_held(hold, *thread, point.kind, &point.place));
        held.map(|(thread, point)| (&self.threads[thread], point)).collect()
    }

    /// A hold at one of this census's points alone, named by its place.
    pub fn hold_at(&self, thread: &ThreadPoints, point: &Point, delay: Span) -> Hold {
        let name = match point.kind {
            // Any thread may send on a connection, and any thread of a pool may take a file operation.
            PointKind::Connection => ANY,
            _ if point.is_file_operation() && ![OWN, ANY].contains(&thread.thread.as_str()) => OTHERS,
            _ => &thread.thread,
        };
        let (at, place) = (Some(point.kind), Some(point.place.clone()));
        let all = Hold { at, place, ..Hold::new(self.test.as_ref(), &thread.process, name, delay) };
        let named = self.threads.iter().filter(|other| all.names(&other.process, &other.thread));
        let alike = named.flat_map(|other| &other.points).filter(|other| all.counts(other.kind, &other.place));
        let occurrence = 1 + alike.filter(|other| other.at_ms < point.at_ms).count() as u32;
        Hold { from: occurrence, to: Some(occurrence), ..all }
    }
}

impl Point {
    /// A runtime's hook or a breakpoint reports it, and only where a hold or a census asks for that.
    pub fn is_source_line(&self) -> bool {
        self.kind != PointKind::Connection && source_line(&self.place).is_some()
    }

    /// Just before it, or just after.
    pub fn is_file_operation(&self) -> bool {
        matches!(self.kind, PointKind::File | PointKind::Call) && self.place.contains('*')
    }
}
