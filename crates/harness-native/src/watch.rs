//! Watches the sites of one process while a test is under study.
//!
//! Only the breakpoint before each operation is planted at first. The one after it is planted when a task goes in, and
//! counts only for such a task, since other paths may join there. A breakpoint that is of no more use is lifted when it
//! is next hit, so a hot site costs a few stops and a cold one none.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use harness_core::points::Mark;
use harness_core::study::{Places, Study};

use crate::activities::Journal;
use crate::breakpoints::Breakpoints;
use crate::runtime::Runtime;
use crate::sites::{Side, Site, Sites, place};
use crate::tracee::Thread;

/// How often a site reports in a test under [`Places::All`]. Races are mostly at a first passage, and a loop's later
/// turns would only slow the test.
const FIRST_PASSES: u32 = 4;
/// A site inside a library stands for all the lines that call it.
const FIRST_PASSES_IN_LIBRARY: u32 = 64;
/// How often a site is followed in a test for the sake of activities.
const FOLLOWED_PASSES: u32 = 256;
/// How many tasks on other paths may stop at a breakpoint that waits for a blocked one.
const STRAYS: u32 = 32;

pub struct Watch {
    sites: Rc<Sites>,
    /// `None` means all.
    places: Option<HashSet<String>>,
    activities: bool,
    /// For each site: how many passes report a point, and how many stop at all.
    limits: Vec<(u32, u32)>,
    /// The breakpoints of the sites that stop at all. After the first test, only those that were lifted.
    unplanted: Vec<u64>,
    passes: HashMap<usize, Passes>,
}

#[derive(Default)]
struct Passes {
    count: u32,
    strays: u32,
    /// The tasks that are in the operation, with the place that each will report and when it went in.
    inside: HashMap<u64, (Option<String>, Instant)>,
}

/// What a stop at a breakpoint gave.
#[derive(Default)]
pub struct Hit {
    pub marks: Vec<Mark>,
    /// The instruction that the last of the marks stands for.
    pub at: Option<u64>,
    /// How long the task was in the operation that it has just left.
    pub waited: Duration,
}

impl Watch {
    pub fn new(sites: Rc<Sites>, study: &Study, runtime: &dyn Runtime) -> Self {
        let places = match &study.places {
            Places::All => None,
            Places::Only(places) => Some(HashSet::from_iter(places.iter().cloned())),
        };
        let activities = study.activities && runtime.story().is_some();
        let limit = |site: &Site| {
            let points = match (&places, &site.frame) {
                (None, Some(_)) => FIRST_PASSES,
                (None, None) => FIRST_PASSES_IN_LIBRARY,
                (Some(places), Some(frame)) if !places.contains(&place(frame)) => 0,
                (Some(places), None) if !sites.may_call_library(places) => 0,
                (Some(_), _) => u32::MAX,
            };
            (points, points.max(if activities { FOLLOWED_PASSES } else { 0 }))
        };
        let limits = Vec::from_iter(sites.list.iter().map(limit));
        let wanted = sites.list.iter().zip(&limits).filter(|(_, (_, stops))| *stops > 0);
        let unplanted = wanted.map(|(site, _)| site.before).collect();
        Self { sites, places, activities, limits, unplanted, passes: HashMap::new() }
    }

    /// A test under study begins.
    pub fn rearm(&mut self, breakpoints: &mut Breakpoints, thread: &Thread) {
        self.passes.values_mut().for_each(|passes| (passes.count, passes.strays) = (0, 0));
        breakpoints.plant(thread.memory, self.unplanted.drain(..));
    }

    pub fn lift(&mut self, address: u64, breakpoints: &mut Breakpoints, thread: &Thread) {
        breakpoints.lift(thread.memory, address);
        if self.sites.at(address).iter().any(|&(side, index)| side == Side::Before && self.limits[index].1 > 0) {
            self.unplanted.push(address);
        }
    }

    /// No test is under study any more.
    pub fn rest(&mut self) {
        self.passes.clear();
    }

    pub fn hit(
        &mut self,
        address: u64,
        thread: &Thread,
        runtime: &dyn Runtime,
        breakpoints: &mut Breakpoints,
        journal: &mut Journal,
    ) -> Hit {
        let (sites, task) = (self.sites.clone(), runtime.task(thread));
        let (mut hit, mut useful) = (Hit::default(), false);
        for &(side, index) in sites.at(address) {
            let (site, (points, stops)) = (&sites.list[index], self.limits[index]);
            let passes = self.passes.entry(index).or_default();
            let reported = match side {
                Side::After => {
                    let Some((reported, since)) = passes.inside.remove(&task) else {
                        passes.strays += 1;
                        useful |= !passes.inside.is_empty() && (passes.strays < STRAYS || points == u32::MAX);
                        continue;
                    };
                    journal.leave(task, site);
                    hit.waited = since.elapsed();
                    reported
                }
                Side::Before if passes.count >= stops => continue,
                Side::Before => {
                    passes.count = (passes.count + 1).min(u32::MAX - 1);
                    let caller = || runtime.story()?.stack(site, thread).first().map(place);
                    let reported = (passes.count <= points).then(|| site.frame.as_ref().map(place).or_else(caller));
                    let reported =
                        reported.flatten().filter(|it| self.places.as_ref().is_none_or(|all| all.contains(it)));
                    let story = runtime.story().filter(|_| self.activities);
                    let followed = story.is_some_and(|story| journal.enter(task, site, story, thread));
                    let reports_after = reported.is_some() && site.operation.point(Side::After).is_some();
                    if let Some(after) = site.after.filter(|_| followed || reports_after) {
                        passes.inside.insert(task, (reported.clone(), Instant::now()));
                        breakpoints.plant(thread.memory, [after]);
                    }
                    reported
                }
            };
            useful = true;
            if let Some((kind, place)) = site.operation.point(side).zip(reported) {
                hit.marks.push(Mark::Point(kind, place));
                hit.at = Some(site.at);
            }
        }
        if !useful {
            self.lift(address, breakpoints, thread);
        }
        hit
    }
}
