//! The places in a project's code where one task hands over to another.

use std::collections::{HashMap, HashSet};

use harness_core::points::PointKind;
use harness_core::source::Frame;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Spawn,
    /// The first instruction of a new task.
    Start,
    Send,
    /// It waits for a channel, a condition or other tasks.
    Receive,
    /// It waits for one of several channels.
    Select,
    Lock,
    /// The part of an inlined lock that waits.
    Park,
    /// It looks at shared state or changes it, and never waits.
    Touch,
    /// It may wake another task, and never waits.
    Release,
    Sleep,
    /// It arms a timer that the task will wait for.
    Timer,
    /// It arms a timer that will start a task.
    Schedule,
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// First, because where one site ends and the next begins at one address, that is the order of events.
    After,
    Before,
}

impl Operation {
    /// A hold belongs where it lets another task overtake: after what lets that one go, and before what would stop it.
    pub fn point(self, side: Side) -> Option<PointKind> {
        use Operation::*;
        match (side, self) {
            (Side::Before, Start) => Some(PointKind::Born),
            (Side::Before, Receive | Select | Lock | Touch) => Some(PointKind::Line),
            (Side::After, Spawn | Send | Release | Timer | Schedule) => Some(PointKind::Line),
            (Side::After, Sleep) => Some(PointKind::Timer),
            (Side::After, Receive | Select) => Some(PointKind::Wake),
            (Side::After, Clock) => Some(PointKind::Clock),
            _ => None,
        }
    }
}

pub struct Site {
    pub operation: Operation,
    /// `None` inside a library, where only the stack tells which of the project's lines has called.
    pub frame: Option<Frame>,
    /// The instruction that carries out the operation.
    pub at: u64,
    /// The breakpoints on either side of it.
    pub before: u64,
    pub after: Option<u64>,
}

pub fn place(frame: &Frame) -> String {
    format!("{}:{}", frame.file, frame.line)
}

pub struct Sites {
    pub list: Vec<Site>,
    by_breakpoint: HashMap<u64, Vec<(Side, usize)>>,
}

impl Sites {
    pub fn new(list: Vec<Site>) -> Self {
        let mut by_breakpoint: HashMap<_, Vec<_>> = HashMap::new();
        let afters = list.iter().enumerate().filter_map(|(index, site)| Some((site.after?, Side::After, index)));
        let befores = list.iter().enumerate().map(|(index, site)| (site.before, Side::Before, index));
        for (address, side, index) in afters.chain(befores) {
            by_breakpoint.entry(address).or_default().push((side, index));
        }
        Self { list, by_breakpoint }
    }

    /// Whether any of these places is not a site of its own, and so must be a line that calls one in a library.
    pub fn may_call_library(&self, places: &HashSet<String>) -> bool {
        let own: HashSet<String> = self.list.iter().filter_map(|site| site.frame.as_ref().map(place)).collect();
        !places.is_subset(&own)
    }

    pub fn at(&self, breakpoint: u64) -> &[(Side, usize)] {
        self.by_breakpoint.get(&breakpoint).map_or(&[], Vec::as_slice)
    }
}
