//! One attempt: a sandbox, the load beside the command, and the command's copies. Nothing here prints.

mod contention;
mod execution;
mod failure;
mod marked;
mod sampler;
mod watch;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use harness_core::points::Census;
use harness_core::profile::Profile;
use harness_core::record::{Attempt, Limit, TestId};
use harness_core::source::{Activity, Lateness};
use harness_core::study::{Focus, Tracing};
use harnessd::client::misses_writeback;

use crate::config::{Config, Observer};
use crate::sandbox::Leased;
use crate::signals::{self, Stopwatch};
use crate::streams::Console;
use contention::Contention;
use execution::{Executed, Execution};

/// Pull requests do not start in step.
const LONGEST_STAGGER: Duration = Duration::from_millis(400);

const MOST_MISSES: usize = 5;
const NO_THREAD: &str = "cannot start a thread; end some processes, or raise TasksMax or `ulimit -u`";

/// What to try.
#[derive(Clone)]
pub struct Plan {
    pub profile: Profile,
    /// The conditions in a few words, where the profile's name does not say them.
    pub label: Option<String>,
    /// It is for comparison.
    pub idle: bool,
    pub console: Console,
    pub copies: u32,
    /// Without it, the command is traced as far as its holds need.
    pub tracing: Option<Tracing>,
    /// A test under study whose threads have all waited this long, with no timer due, has hung.
    pub patience: Option<Duration>,
    /// In place of the run's own command and working directory.
    pub invocation: Option<Invocation>,
    /// Put our hooks in the command's test runner.
    pub collect: bool,
    pub focus: Focus,
    /// Give it its own network, and keep what it writes from the machine; see [`crate::can_isolate`].
    pub isolated: bool,
    /// Applies when the user gave no `--timeout`.
    pub timeout: Option<Duration>,
}

#[derive(Clone)]
pub struct Invocation {
    pub directory: PathBuf,
    pub argv: Vec<OsString>,
    /// On top of the profile's.
    pub env: Vec<(OsString, OsString)>,
}

impl Plan {
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            label: None,
            idle: false,
            console: Console::Hidden,
            copies: 1,
            collect: true,
            tracing: None,
            patience: None,
            invocation: None,
            isolated: false,
            focus: Focus::default(),
            timeout: None,
        }
    }
}

pub struct Ran {
    /// One for each copy.
    pub attempts: Vec<Attempt>,
    /// The first copy's, which alone is traced.
    pub traced: Traced,
    /// False if the program could not be executed.
    pub started: bool,
    /// The tests whose beginning was marked.
    pub marked: HashSet<TestId>,
}

/// What the tracer and the hooks saw.
#[derive(Default)]
pub struct Traced {
    pub census: Vec<Census>,
    /// The delays delivered by each of the profile's holds that was reached.
    pub holds: BTreeMap<usize, Vec<Lateness>>,
    pub activities: Vec<Activity>,
    /// Native tests that skipped themselves.
    pub skipped: Vec<TestId>,
}

/// What the run around an attempt provides.
pub struct Setting<'a> {
    pub config: &'a Config,
    pub observer: Arc<dyn Observer>,
    /// The first copy's number.
    pub number: u32,
    pub seed: u64,
    pub conditions: String,
    /// One for each copy.
    pub logs: Vec<Option<PathBuf>>,
    /// The run's clock, which `--budget` is read against.
    pub clock: Stopwatch,
    /// An earlier attempt showed that the runner marks its tests.
    pub expect_marks: bool,
}

pub fn run(plan: &Plan, setting: &Setting, sandbox: &Leased) -> Result<Ran> {
    let mut contention = Contention::prepare(&plan.profile, setting, sandbox)?;
    let mut random = fastrand::Rng::with_seed(setting.seed);
    let executed: Vec<Executed> = std::thread::scope(|scope| {
        let copies: Vec<_> = (1..plan.copies)
            .map(|copy| {
                let stagger = LONGEST_STAGGER.mul_f64(f64::from(copy - 1) / 2.0 + 0.25 + random.f64() / 4.0);
                scope.spawn(move || {
                    std::thread::sleep(stagger);
                    signals::interrupted()
                        .is_none()
                        .then(|| Execution::prepare(plan, setting, sandbox, copy)?.run(None))
                })
            })
            .collect();
        let first = Execution::prepare(plan, setting, sandbox, 0).and_then(|first| first.run(Some(&mut contention)));
        let rest = copies.into_iter().filter_map(|copy| copy.join().expect("a copy's supervisor panicked"));
        std::iter::once(first).chain(rest).collect::<Result<_>>()
    })?;

    let mut ran = Ran { attempts: Vec::new(), traced: Traced::default(), started: true, marked: HashSet::new() };
    for copy in executed {
        if ran.attempts.is_empty() {
            ran.traced = copy.traced;
        }
        ran.attempts.push(copy.attempt);
        ran.started &= copy.started;
        ran.marked.extend(copy.marked);
    }
    ran.attempts[0].notes.extend(contention.shortfalls());
    if plan.profile.io.is_limited() && sandbox.sandbox.enforces(Limit::Io) && misses_writeback(&sandbox.sandbox) {
        ran.attempts[0].notes.push("on cgroup v1, IO limits slow only direct and flushed writes".to_owned());
    }
    // A search tries much that misses, and says itself what it covered.
    if plan.label.is_none() {
        let missed = misses(&plan.profile, &ran.attempts[0]);
        ran.attempts[0].notes.extend(missed);
    }
    Ok(ran)
}

/// Conditions that were aimed at something that never came. Without this, the pass would look like a fix.
fn misses(profile: &Profile, attempt: &Attempt) -> Vec<String> {
    let reached: HashSet<usize> = attempt.delays.iter().filter_map(|delay| delay.hold).collect();
    let holds = profile.holds.iter().enumerate().filter(|(index, _)| !reached.contains(index));
    let holds = holds.map(|(_, hold)| {
        let place = hold.place.as_ref().map(|place| format!(" at `{place}`")).unwrap_or_default();
        let test = hold.test.as_ref().map(|test| format!(" in {test}")).unwrap_or_default();
        format!("the hold on `{}`, thread `{}`,{place}{test} was never reached", hold.process, hold.thread)
    });
    let aims = profile.load_during.iter().chain(profile.stalls.iter().flat_map(|stalls| &stalls.test));
    let ran = |aim: &&TestId| **aim == TestId::any() || attempt.tests.iter().any(|test| test.id == **aim);
    let aims = aims.filter(|aim| !ran(aim)).map(|aim| format!("the profile is aimed at {aim}, which did not run"));
    holds.chain(aims).take(MOST_MISSES).collect()
}
