//! Keeps the history of the machine and of its other jobs while one job runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use harness_core::protocol::{Listing, SandboxId};
use harness_host::clock;
use harness_host::process::lineage;
use harness_record::format::Load;
use harness_record::recorder::{Meter, size};
use harnessd::client::{Daemon, service_socket};
use serde::{Deserialize, Serialize};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub cores: u32,
    pub own: SandboxId,
    pub labels: BTreeMap<SandboxId, String>,
    pub intervals: Vec<Interval>,
}

#[derive(Serialize, Deserialize)]
pub struct Interval {
    /// Seconds since 1970, at its end.
    pub ended: f64,
    pub load: Load,
    /// The running jobs, each with the CPU microseconds that it used, if it has a cgroup.
    pub jobs: Vec<(SandboxId, Option<u64>)>,
}

struct Monitor<'a> {
    daemon: &'a Daemon,
    owner: i32,
    meter: Meter,
    /// Each job's CPU time at the last poll; `None` for a job within ours or around it.
    used: HashMap<SandboxId, Option<u64>>,
    history: History,
}

/// Watches for as long as `work` takes. `owner` is the process that owns `job`.
pub fn during<T>(daemon: &Daemon, job: SandboxId, owner: i32, work: impl FnOnce() -> T) -> (T, History) {
    let history = History { cores: size().cores, own: job, ..History::default() };
    let mut monitor = Monitor { daemon, owner, meter: Meter::start(&[]), used: HashMap::new(), history };
    monitor.running_jobs();
    let (working, over) = channel::<()>();
    std::thread::scope(|scope| {
        let watching = scope.spawn(move || monitor.run(&over));
        let result = work();
        drop(working);
        (result, watching.join().expect("the monitor panicked"))
    })
}

impl Monitor<'_> {
    fn run(mut self, over: &Receiver<()>) -> History {
        loop {
            let goes_on = over.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout);
            let interval =
                Interval { ended: clock::unix().as_secs_f64(), load: self.meter.read(), jobs: self.running_jobs() };
            self.history.intervals.push(interval);
            if !goes_on {
                return self.history;
            }
        }
    }

    fn list(&self) -> Option<Vec<Listing>> {
        if self.daemon.is_service() {
            // The job's own connection would wait for a service that is away, and hold up the job's end.
            Daemon::connect_to(&service_socket()?).ok()?.list().ok()
        } else {
            self.daemon.list().ok()
        }
    }

    fn running_jobs(&mut self) -> Vec<(SandboxId, Option<u64>)> {
        let descends = |one, other| lineage(one).any(|process| process.pid == other);
        let mut running = Vec::new();
        for job in self.list().into_iter().flatten().filter(|job| job.job && job.ahead == 0) {
            let (ours, theirs) = (self.owner, job.owner.map(|owner| owner.pid).filter(|_| job.id != self.history.own));
            let is_nested = || theirs.is_some_and(|theirs| descends(ours, theirs) || descends(theirs, ours));
            if let Some(before) = self.used.entry(job.id).or_insert_with(|| (!is_nested()).then_some(0)) {
                running.push((job.id, job.cpu_usec.map(|now| now.saturating_sub(std::mem::replace(before, now)))));
                self.history.labels.insert(job.id, job.label);
            }
        }
        running
    }
}
