//! Counts points for each test and thread, and says which threads to watch and which hold applies at a point.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use harness_core::points::{Census, Hold, OTHERS, OWN, Occurrences, Point, PointKind, Relation, ThreadPoints};
use harness_core::record::TestId;
use libc::pid_t;

/// These bound a census, whatever the program does. A loop leaves room for what comes after it.
const POINTS_KEPT: usize = 400;
const POINTS_KEPT_AT_ONE_PLACE: u32 = 60;
const THREADS_KEPT: usize = 64;

/// What a stop costs the stopped thread on a virtual machine, where it is dearest.
pub const STOP_COST: Duration = Duration::from_micros(20);
/// A test is watched until its stops have cost it this much, plus a fifth of its time. Then it runs on freely, so
/// that tracing never makes a test with many calls several times slower.
const ALLOWANCE: Duration = Duration::from_millis(150);
/// The same for a whole command, which has its runtime's start-up to get through.
const ALLOWANCE_OF_COMMAND: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Process {
    pub parent: pid_t,
    pub label: String,
    /// The label as profiles of version 1 have it, with paths from the working directory.
    pub label_from_cwd: String,
    pub threads_born: u32,
    pub is_node: bool,
    pub is_shell: bool,
    /// Its goroutines move between its threads.
    pub multiplexes: bool,
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub pid: pid_t,
    pub tid: pid_t,
    /// 0 for the main thread.
    pub ordinal: u32,
}

/// On whose behalf a thread passes a point.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Thread,
    TestGoroutine,
    Goroutine,
    /// Go's runtime sleeps, polls and wakes its threads in every test alike, so a census leaves that out.
    Scheduler,
}

/// A hold that applies at a point.
pub struct Due {
    pub hold: usize,
    pub wanted: Duration,
    /// The thread's name, for people.
    pub name: String,
    pub own: bool,
    /// The process that runs the test; 0 outside tests.
    pub runner: pid_t,
}

/// A thread as one scope knows it.
struct Member {
    seen: ThreadPoints,
    by_place: HashMap<(PointKind, String), u32>,
    /// The holds that name it.
    holds: Vec<usize>,
    /// Its process and that process's ancestors.
    lineage: Vec<pid_t>,
    in_census: bool,
}

/// One run of a test under study, or the command as a whole.
struct Scope {
    test: Option<TestId>,
    repeat: u32,
    owner: Option<Identity>,
    began: Duration,
    lost_to_stops: Duration,
    holds: Vec<(usize, Occurrences)>,
    /// Each process's name here.
    processes: HashMap<pid_t, String>,
    threads_before: HashMap<pid_t, u32>,
    namesakes: HashMap<String, u32>,
    /// `None` for a thread that has nothing to do with this test.
    relations: HashMap<pid_t, Option<Relation>>,
    index: HashMap<pid_t, usize>,
    members: Vec<Member>,
    /// Those that are in the census.
    counted: usize,
    is_watched: bool,
}

pub struct Scopes {
    holds: Vec<Hold>,
    holds_by_test: HashMap<Option<TestId>, Vec<usize>>,
    open: Vec<Scope>,
    runs: HashMap<TestId, u32>,
    /// The threads that run tests, and their processes.
    runners: HashSet<pid_t>,
    pub processes: HashMap<pid_t, Process>,
    /// The names that runtimes have given their threads.
    pub thread_names: HashMap<pid_t, String>,
}

impl Scopes {
    /// `count_start_up` counts the points before the first test even if no hold is there.
    pub fn new(holds: Vec<Hold>, count_start_up: bool, now: Duration) -> Self {
        let mut holds_by_test: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, hold) in holds.iter().enumerate() {
            holds_by_test.entry(hold.test.clone()).or_default().push(index);
        }
        let (open, runs, runners, processes, thread_names) = Default::default();
        let mut scopes = Self { holds, holds_by_test, open, runs, runners, processes, thread_names };
        if count_start_up || scopes.holds_by_test.contains_key(&None) {
            scopes.open(None, 0, None, now);
        }
        scopes
    }

    fn open(&mut self, test: Option<TestId>, repeat: u32, owner: Option<Identity>, began: Duration) {
        let holds = self.holds_by_test.get(&test).into_iter().flatten();
        // A test that its runner retries, or runs twice, meets the same holds each time.
        let is_repeated = self.is_repeated(&test);
        let holds = holds.filter(|index| !is_repeated || self.holds[**index].repeat == repeat);
        self.open.push(Scope {
            holds: holds.map(|index| (*index, Occurrences::default())).collect(),
            test,
            repeat,
            owner,
            began,
            lost_to_stops: Duration::ZERO,
            processes: HashMap::new(),
            threads_before: self.processes.iter().map(|(pid, process)| (*pid, process.threads_born)).collect(),
            namesakes: HashMap::new(),
            relations: HashMap::new(),
            index: HashMap::new(),
            members: Vec::new(),
            counted: 0,
            is_watched: true,
        });
    }

    fn multiplexes(&self, pid: pid_t) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.multiplexes)
    }

    /// Notes that a thread runs tests, which ends its previous test and the start-up.
    pub fn enter(&mut self, owner: Identity, now: Duration) -> Vec<Census> {
        let (start_up_is_held, multiplexes) = (self.holds_by_test.contains_key(&None), self.multiplexes(owner.pid));
        self.runners.extend([owner.pid, owner.tid]);
        let is_over = |other: Identity| other.tid == owner.tid && !multiplexes;
        self.close(now, false, |scope| scope.owner.map_or(!start_up_is_held, is_over))
    }

    /// Puts a test under study. Returns whether each of its repeats has holds of its own.
    pub fn begin(&mut self, test: TestId, owner: Identity, now: Duration) -> bool {
        let repeat = *self.runs.entry(test.clone()).and_modify(|runs| *runs += 1).or_default();
        let test = Some(test);
        let is_repeated = self.is_repeated(&test);
        self.open(test, repeat, Some(owner), now);
        is_repeated
    }

    fn is_repeated(&self, test: &Option<TestId>) -> bool {
        self.holds_by_test.get(test).into_iter().flatten().any(|index| self.holds[*index].repeat > 0)
    }

    pub fn end(&mut self, test: &TestId, failed: bool, now: Duration) -> Vec<Census> {
        self.close(now, failed, |scope| scope.test.as_ref() == Some(test))
    }

    pub fn drop_holds(&mut self, test: TestId) {
        self.holds_by_test.remove(&Some(test));
    }

    pub fn end_all(&mut self, now: Duration) -> Vec<Census> {
        self.close(now, false, |_| true)
    }

    /// The thread has ended, or has become another program.
    pub fn forget(&mut self, tid: pid_t, now: Duration) -> Vec<Census> {
        self.runners.remove(&tid);
        self.thread_names.remove(&tid);
        for scope in &mut self.open {
            scope.relations.remove(&tid);
            scope.index.remove(&tid);
            scope.processes.remove(&tid);
            scope.threads_before.remove(&tid);
        }
        self.close(now, false, |scope| scope.owner.is_some_and(|owner| owner.pid == tid))
    }

    /// A process has become another program. If it was a launcher, as a version manager's shim is, then neither it nor
    /// the helpers that it ran have anything to do with the test, and they are left out of the census.
    pub fn forget_launcher(&mut self, pid: pid_t) {
        for scope in &mut self.open {
            for member in scope.members.iter_mut().filter(|member| member.in_census && member.lineage.contains(&pid)) {
                let is_over = member.lineage[0] == pid || !self.processes.contains_key(&member.lineage[0]);
                if is_over && member.seen.points.iter().all(|point| point.kind != PointKind::Timer) {
                    member.in_census = false;
                    scope.counted -= 1;
                }
            }
        }
    }

    fn close(&mut self, now: Duration, failed: bool, chosen: impl Fn(&Scope) -> bool) -> Vec<Census> {
        let census = |scope: Scope| Census {
            test: scope.test,
            repeat: scope.repeat,
            failed,
            began_ms: ms(scope.began),
            duration_ms: ms(now - scope.began),
            threads: scope.members.into_iter().filter(|member| member.in_census).map(|member| member.seen).collect(),
        };
        self.open.extract_if(.., |scope| chosen(scope)).map(census).collect()
    }

    /// The first open scope that watches this thread.
    fn watcher(&mut self, who: Identity) -> Option<usize> {
        (0..self.open.len())
            .find(|at| self.open[*at].is_watched && self.relation(*at, who).is_some() && !self.skips(*at, who.pid))
    }

    /// A shell makes thousands of calls, as a version manager's shim does, and only the programs that it starts race.
    fn skips(&self, at: usize, pid: pid_t) -> bool {
        let Some(shell) = self.processes.get(&pid).filter(|process| process.is_shell) else { return false };
        let mut named = self.open[at].holds.iter().map(|(index, _)| &self.holds[*index].process);
        !named.any(|name| name.starts_with(&shell.label) || name.starts_with(&shell.label_from_cwd))
    }

    /// Whether this thread should stop at its system calls.
    pub fn watches(&mut self, who: Identity) -> bool {
        self.watcher(who).is_some()
    }

    /// The test that a thread works for, and whether it is that test's own.
    pub fn test_of(&mut self, who: Identity) -> Option<(Option<TestId>, bool)> {
        let at = self.watcher(who)?;
        Some((self.open[at].test.clone(), self.relation(at, who) == Some(Relation::Own)))
    }

    /// Books one stop of a thread against its test's allowance. Returns the process that runs the test.
    pub fn charge_stop(&mut self, who: Identity, now: Duration) -> Option<pid_t> {
        let at = self.watcher(who)?;
        let scope = &mut self.open[at];
        scope.lost_to_stops += STOP_COST;
        let allowance = if scope.test.is_some() { ALLOWANCE } else { ALLOWANCE_OF_COMMAND };
        scope.is_watched = scope.lost_to_stops < allowance + (now - scope.began) / 5;
        Some(scope.runner())
    }

    /// For each test under study, its process and those that descend from it.
    pub fn families(&self) -> impl Iterator<Item = Vec<pid_t>> {
        self.open.iter().map(|scope| {
            let is_kin = |pid: &pid_t| scope.owner.is_none_or(|owner| self.lineage(*pid).any(|it| it == owner.pid));
            self.processes.keys().copied().filter(is_kin).collect()
        })
    }

    pub fn name_thread(&mut self, tid: pid_t, name: String) {
        for scope in &mut self.open {
            scope.index.get(&tid).into_iter().for_each(|at| scope.members[*at].seen.name.clone_from(&name));
        }
        self.thread_names.insert(tid, name);
    }

    /// Notes a point. Returns the first hold that applies.
    pub fn pass(
        &mut self,
        who: Identity,
        task: Task,
        kind: PointKind,
        place: &str,
        waited: Duration,
        now: Duration,
    ) -> Option<Due> {
        let mut chosen = None;
        for at in 0..self.open.len() {
            let Some(index) = self.member(at, who, task) else { continue };
            let scope = &mut self.open[at];
            let runner = scope.runner();
            let Member { seen, by_place, holds, in_census, .. } = &mut scope.members[index];
            if task != Task::Scheduler && seen.points.len() < POINTS_KEPT && *in_census {
                let here = by_place.entry((kind, place.to_owned())).and_modify(|count| *count += 1).or_insert(1);
                let (at_ms, waited_ms) = (ms(now - scope.began) as f32, ms(waited) as f32);
                let point = || Point { kind, place: place.to_owned(), at_ms, waited_ms };
                seen.points.extend((*here <= POINTS_KEPT_AT_ONE_PLACE).then(point));
            }
            for (hold, occurrences) in scope.holds.iter_mut().filter(|(hold, _)| holds.contains(hold)) {
                if occurrences.is_held(&self.holds[*hold], index, kind, place) && chosen.is_none() {
                    let (name, own) = (format!("{}, {}", seen.process, seen.thread), seen.relation == Relation::Own);
                    chosen = Some(Due { hold: *hold, wanted: self.holds[*hold].delay.0, name, own, runner });
                }
            }
        }
        chosen
    }

    fn member(&mut self, at: usize, who: Identity, task: Task) -> Option<usize> {
        let multiplexes = task != Task::Thread;
        // A Go process has two members: the test's goroutine, and all the others.
        let is_test = task == Task::TestGoroutine && self.open[at].runner() == who.pid;
        let key = if is_test {
            -who.pid
        } else if multiplexes {
            who.pid
        } else {
            who.tid
        };
        if let Some(known) = self.open[at].index.get(&key) {
            return Some(*known);
        }
        let relation = if is_test { Relation::Own } else { self.relation(at, who)? };
        let lineage = self.lineage(who.pid).collect();
        let (scope, known) = (&mut self.open[at], self.processes.get(&who.pid)?);
        let process = scope.processes.entry(who.pid).or_insert_with(|| {
            if scope.owner.is_some_and(|owner| owner.pid == who.pid) {
                return OWN.to_owned();
            }
            match scope.namesakes.entry(known.label.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 if known.label != OWN => known.label.clone(),
                count => format!("{} #{count}", known.label),
            }
        });
        let before = scope.threads_before.get(&who.pid).copied().unwrap_or(0);
        let thread = match who.ordinal {
            _ if relation == Relation::Own => OWN.to_owned(),
            _ if multiplexes => OTHERS.to_owned(),
            0 => "main".to_owned(),
            ordinal if scope.test.is_some() && ordinal > before => format!("new {}", ordinal - before),
            ordinal => format!("thread {ordinal}"),
        };
        let names = [process.clone(), process.replacen(&known.label, &known.label_from_cwd, 1)];
        let is_named = |index: &usize| {
            let hold = &self.holds[*index];
            let is_any_thread = multiplexes && ![OWN, OTHERS].contains(&hold.thread.as_str());
            names.iter().any(|name| hold.names(name, if is_any_thread { &hold.thread } else { &thread }))
        };
        let holds = scope.holds.iter().map(|(index, _)| *index).filter(is_named).collect();
        let name = self.thread_names.get(&who.tid).cloned().unwrap_or_else(|| kernel_name(who));
        let seen = ThreadPoints { process: process.clone(), thread, name, relation, points: Vec::new() };
        scope.index.insert(key, scope.members.len());
        let in_census = scope.counted < THREADS_KEPT;
        scope.counted += usize::from(in_census);
        scope.members.push(Member { seen, by_place: HashMap::new(), holds, lineage, in_census });
        Some(scope.members.len() - 1)
    }

    /// A process and its ancestors. A reused pid could close the line into a ring, so it is cut off.
    fn lineage(&self, pid: pid_t) -> impl Iterator<Item = pid_t> {
        std::iter::successors(Some(pid), |pid| Some(self.processes.get(pid)?.parent)).take(self.processes.len() + 1)
    }

    /// `None` if the thread works for another test, or for the runner that started this one.
    fn relation(&mut self, at: usize, who: Identity) -> Option<Relation> {
        let scope = &self.open[at];
        let Some(owner) = scope.owner else { return Some(Relation::Family) };
        if let Some(known) = scope.relations.get(&who.tid) {
            return *known;
        }
        let relation = match self.lineage(who.pid).find(|pid| self.runners.contains(pid)) {
            _ if who.pid == owner.pid && self.multiplexes(who.pid) => Some(Relation::Family),
            _ if who.tid == owner.tid => Some(Relation::Own),
            _ if who.pid == owner.pid => {
                (who.tid == who.pid || !self.runners.contains(&who.tid)).then_some(Relation::Family)
            }
            Some(runner) => (runner == owner.pid).then_some(Relation::Family),
            None => {
                let is_runner = self.lineage(owner.pid).any(|pid| pid == who.pid);
                let holds_outsiders = scope.holds.iter().any(|(index, _)| self.holds[*index].process != OWN);
                (!is_runner || holds_outsiders).then_some(Relation::Outside)
            }
        };
        self.open[at].relations.insert(who.tid, relation);
        relation
    }
}

impl Scope {
    fn runner(&self) -> pid_t {
        self.owner.map_or(0, |owner| owner.pid)
    }
}

pub fn kernel_name(who: Identity) -> String {
    let name = std::fs::read_to_string(format!("/proc/{}/task/{}/comm", who.pid, who.tid)).unwrap_or_default();
    name.trim_end().to_owned()
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
