//! Counts points per test and thread, and says which hold applies at one.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use harness_core::points::{ANY, Census, Hold, OWN, Point, PointKind, Relation, ThreadPoints};
use harness_core::record::TestId;
use libc::pid_t;

/// Bounds a census, whatever the program does.
const POINTS_KEPT: usize = 300;
const THREADS_KEPT: usize = 64;

#[derive(Clone, Default)]
pub struct Process {
    pub parent: pid_t,
    pub label: String,
    pub threads_born: u32,
    /// Its program's frequent calls are points.
    pub counts_frequent: bool,
    /// Its filter stops them.
    pub stops_frequent: bool,
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub pid: pid_t,
    pub tid: pid_t,
    /// 0 for the main thread.
    pub ordinal: u32,
}

/// A hold that applies at a point.
pub struct Due {
    pub hold: usize,
    pub wanted: Duration,
    /// The thread's name, for people.
    pub name: String,
}

/// A thread as one scope knows it.
struct Member {
    seen: ThreadPoints,
    by_kind: HashMap<PointKind, u32>,
    /// The holds that name it.
    holds: Vec<usize>,
}

/// One running test, or the command as a whole.
struct Scope {
    test: Option<TestId>,
    owner: Option<Identity>,
    began: Duration,
    /// Each process's name here, and how many threads it had when the scope began.
    processes: HashMap<pid_t, (String, u32)>,
    threads_before: HashMap<pid_t, u32>,
    namesakes: HashMap<String, u32>,
    /// `None` for a thread that belongs to another test.
    index: HashMap<pid_t, Option<usize>>,
    members: Vec<Member>,
}

pub struct Scopes {
    holds: Vec<Hold>,
    holds_by_test: HashMap<Option<TestId>, Vec<usize>>,
    open: Vec<Scope>,
    /// The threads that run tests, and their processes.
    runners: HashSet<pid_t>,
    pub processes: HashMap<pid_t, Process>,
}

impl Scopes {
    /// `count_start_up` counts the points before the first test even if no hold is there.
    pub fn new(holds: Vec<Hold>, count_start_up: bool) -> Self {
        let mut holds_by_test: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, hold) in holds.iter().enumerate() {
            holds_by_test.entry(hold.test.clone()).or_default().push(index);
        }
        let mut scopes =
            Self { holds, holds_by_test, open: Vec::new(), runners: HashSet::new(), processes: HashMap::new() };
        if count_start_up || scopes.holds_by_test.contains_key(&None) {
            scopes.open(None, None, Duration::ZERO);
        }
        scopes
    }

    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    fn open(&mut self, test: Option<TestId>, owner: Option<Identity>, began: Duration) {
        self.open.push(Scope {
            test,
            owner,
            began,
            processes: HashMap::new(),
            threads_before: self.processes.iter().map(|(pid, process)| (*pid, process.threads_born)).collect(),
            namesakes: HashMap::new(),
            index: HashMap::new(),
            members: Vec::new(),
        });
    }

    /// Also ends the thread's previous test, and the start-up.
    pub fn begin(&mut self, test: TestId, owner: Identity, now: Duration) -> Vec<Census> {
        let start_up_is_held = self.holds_by_test.contains_key(&None);
        let ended = self.close(now, |scope| scope.owner.map_or(!start_up_is_held, |other| other.tid == owner.tid));
        self.runners.extend([owner.pid, owner.tid]);
        self.open(Some(test), Some(owner), now);
        ended
    }

    pub fn end(&mut self, test: &TestId, now: Duration) -> Vec<Census> {
        self.close(now, |scope| scope.test.as_ref() == Some(test))
    }

    pub fn end_all(&mut self, now: Duration) -> Vec<Census> {
        self.close(now, |_| true)
    }

    /// The thread has ended, or has become another program.
    pub fn forget(&mut self, tid: pid_t, now: Duration) -> Vec<Census> {
        self.runners.remove(&tid);
        for scope in &mut self.open {
            scope.index.remove(&tid);
            scope.processes.remove(&tid);
            scope.threads_before.remove(&tid);
        }
        self.close(now, |scope| scope.owner.is_some_and(|owner| owner.tid == tid))
    }

    fn close(&mut self, now: Duration, chosen: impl Fn(&Scope) -> bool) -> Vec<Census> {
        let census = |scope: Scope| Census {
            test: scope.test,
            began_ms: ms(scope.began),
            duration_ms: ms(now - scope.began),
            threads: scope.members.into_iter().take(THREADS_KEPT).map(|member| member.seen).collect(),
        };
        self.open.extract_if(.., |scope| chosen(scope)).map(census).collect()
    }

    /// Notes a point. Returns the first hold that applies.
    pub fn pass(&mut self, who: Identity, kind: PointKind, waited: Duration, io: bool, now: Duration) -> Option<Due> {
        let mut chosen = None;
        for at in 0..self.open.len() {
            let Some(member) = self.member(at, who) else { continue };
            let scope = &mut self.open[at];
            let Member { seen, by_kind, holds } = &mut scope.members[member];
            let of_kind = by_kind.entry(kind).and_modify(|count| *count += 1).or_insert(1);
            seen.total += 1;
            if seen.points.len() < POINTS_KEPT && member < THREADS_KEPT {
                seen.points.push(Point { kind, at_ms: ms(now - scope.began), waited_ms: ms(waited), io });
            }
            let applies = |index: &usize| {
                let hold = &self.holds[*index];
                let occurrence = if hold.at.is_some() { *of_kind } else { seen.total };
                hold.counts(kind) && (hold.from..=hold.to.unwrap_or(u32::MAX)).contains(&occurrence)
            };
            if let (None, Some(index)) = (&chosen, holds.iter().copied().find(applies)) {
                chosen = Some(Due {
                    hold: index,
                    wanted: self.holds[index].delay.0,
                    name: format!("{}, {}", seen.process, seen.thread),
                });
            }
        }
        chosen
    }

    fn member(&mut self, at: usize, who: Identity) -> Option<usize> {
        if let Some(known) = self.open[at].index.get(&who.tid) {
            return *known;
        }
        let relation = self.relation(self.open[at].owner, who);
        let scope = &mut self.open[at];
        let index = relation.map(|_| scope.members.len());
        scope.index.insert(who.tid, index);
        let relation = relation?;

        let (process, before) = scope.processes.entry(who.pid).or_insert_with(|| {
            let before = scope.threads_before.get(&who.pid).copied().unwrap_or(0);
            if scope.owner.is_some_and(|owner| owner.pid == who.pid) {
                return (OWN.to_owned(), before);
            }
            let label = self.processes.get(&who.pid).map_or("?", |process| &process.label);
            match scope.namesakes.entry(label.to_owned()).and_modify(|count| *count += 1).or_insert(1) {
                1 if label != OWN => (label.to_owned(), before),
                count => (format!("{label} #{count}"), before),
            }
        });
        let thread = match who.ordinal {
            _ if relation == Relation::Own => OWN.to_owned(),
            0 => "main".to_owned(),
            ordinal if scope.test.is_some() && ordinal > *before => format!("new {}", ordinal - *before),
            ordinal => format!("thread {ordinal}"),
        };
        let names = |index: &usize| {
            let hold = &self.holds[*index];
            (hold.process == *process || hold.process == ANY) && (hold.thread == thread || hold.thread == ANY)
        };
        let holds = self.holds_by_test.get(&scope.test).into_iter().flatten().copied().filter(names).collect();
        let comm = std::fs::read_to_string(format!("/proc/{}/task/{}/comm", who.pid, who.tid)).unwrap_or_default();
        let comm = comm.trim_end().to_owned();
        let seen = ThreadPoints { process: process.clone(), thread, comm, relation, points: Vec::new(), total: 0 };
        scope.members.push(Member { seen, by_kind: HashMap::new(), holds });
        index
    }

    /// `None` if the thread works for another test.
    fn relation(&self, owner: Option<Identity>, who: Identity) -> Option<Relation> {
        let Some(owner) = owner else { return Some(Relation::Family) };
        if who.tid == owner.tid {
            return Some(Relation::Own);
        }
        if who.pid == owner.pid {
            return (who.tid == who.pid || !self.runners.contains(&who.tid)).then_some(Relation::Family);
        }
        let line = std::iter::successors(Some(who.pid), |pid| Some(self.processes.get(pid)?.parent));
        // A reused pid could close the line into a ring.
        match line.take(self.processes.len() + 1).find(|pid| self.runners.contains(pid)) {
            Some(runner) => (runner == owner.pid).then_some(Relation::Family),
            None => Some(Relation::Outside),
        }
    }
}

fn ms(time: Duration) -> f32 {
    time.as_secs_f32() * 1e3
}
