//! One copy of the command, from its fork to its record.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result};
use harness_core::profile::repository_root;
use harness_core::protocol::{Member, Role};
use harness_core::record::{Attempt, Counters, Outcome, TestId, TestResult, TestStatus};
use harness_core::study::{Study, Tracing};
use harness_results::{Collector, Injection, patterns_of_copy};
use harness_trace::SharedBudget;

use super::contention::Contention;
use super::failure::FirstFailure;
use super::watch::{Watch, Watched};
use super::{NO_THREAD, Plan, Setting, Traced, marked};
use crate::evidence::Watcher;
use crate::keeper::{Group, Keeper, Launch};
use crate::sandbox::Leased;
use crate::signals::{self, Stopwatch};
use crate::stalls::Target;
use crate::streams::{Console, Relaying, Streams};

/// A held thread keeps its share of Go's scheduler, so with few shares a hold would stop every goroutine.
const GO_THREADS: &str = "GOMAXPROCS";
const FEWEST_GO_THREADS: usize = 4;

pub struct Executed {
    pub attempt: Attempt,
    pub traced: Traced,
    pub started: bool,
    pub marked: Vec<TestId>,
}

/// The command, forked and waiting.
pub struct Execution<'a> {
    plan: &'a Plan,
    setting: &'a Setting<'a>,
    leased: &'a Leased<'a>,
    copy: u32,
    keeper: Keeper,
    pid: i32,
    group: Group,
    collector: Collector,
    relaying: Relaying,
}

impl<'a> Execution<'a> {
    pub fn prepare(plan: &'a Plan, setting: &'a Setting, leased: &'a Leased, copy: u32) -> Result<Self> {
        let (streams, ends) = Streams::open(if copy == 0 { plan.console } else { Console::Hidden })?;
        let group = streams.group;
        let mut keeper = Keeper::spawn(ends, group == Group::Detached)?;
        let cwd = match &plan.invocation {
            Some(invocation) => invocation.directory.clone(),
            None => std::env::current_dir().context("the working directory is gone")?,
        };
        let tracing = plan.tracing.clone().or_else(|| Tracing::for_holds(&plan.profile.holds));
        let tracing = tracing.filter(|_| copy == 0);
        let (count_start_up, stop_at_failure) =
            tracing.as_ref().map(|it| (it.from_start, it.stop_at_failure)).unwrap_or_default();
        let study = tracing.map(|Tracing { tests, places, activities, .. }| Study {
            root: repository_root(&cwd).to_owned(),
            tests,
            places,
            activities,
        });
        let junit = patterns_of_copy(&setting.config.junit, (plan.copies > 1).then_some(copy))?;
        let collector = Collector::new(&keeper.scratch, &cwd, &junit)
            .and_then(|mut collector| collector.focus(&plan.focus).map(|()| collector))
            .and_then(|collector| study.iter().try_for_each(|study| collector.study(study)).map(|()| collector))
            .with_context(|| {
                format!("cannot write to {}; free some space there or set TMPDIR", keeper.scratch.display())
            })?;

        if FirstFailure::is_wanted(setting.config) {
            collector.keep_failed_tests()?;
        }

        let profile = &plan.profile;
        let mut env: Vec<(OsString, OsString)> =
            profile.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        if plan.copies > 1 {
            let temporary = keeper.scratch.join("tmp");
            std::fs::create_dir(&temporary)?;
            env.extend([("HARNESS_COPY".into(), copy.to_string().into()), ("TMPDIR".into(), temporary.into())]);
        }
        if study.is_some() && std::env::var_os(GO_THREADS).is_none() && !profile.env.contains_key(GO_THREADS) {
            env.push((GO_THREADS.into(), leased.sandbox.cpus.len().max(FEWEST_GO_THREADS).to_string().into()));
        }
        env.extend(plan.invocation.iter().flat_map(|invocation| invocation.env.clone()));
        let whole: BTreeMap<_, _> = std::env::vars_os().chain(env.iter().cloned()).collect();
        let argv = plan.invocation.as_ref().map_or(&setting.config.command, |invocation| &invocation.argv);
        let argv = harness_native::narrow(argv, &whole, &plan.focus);
        let injection =
            if plan.collect { collector.inject(&argv, &whole) } else { Injection { argv, env: Vec::new() } };
        env.extend(injection.env);

        let trace = study.map(|study| harness_trace::Plan {
            holds: profile.holds.clone(),
            bound: profile.realism_bound().0,
            with_stalls: profile.stalls.is_some(),
            study,
            count_start_up,
            stop_at_failure,
            patience: plan.patience,
            scratch: keeper.scratch.clone(),
            marks: collector.marks_path().to_owned(),
        });
        let (cpus, isolation) = (leased.sandbox.cpus.clone(), plan.isolated.then(|| keeper.scratch.clone()));
        let pid = keeper.fork_in(&Launch { argv: injection.argv, env, cpus, group, isolation, trace }, &cwd)?;
        let relaying = streams.relay(setting.logs[copy as usize].as_deref(), Some(&collector), &setting.observer)?;
        Ok(Self { plan, setting, leased, copy, keeper, pid, group, collector, relaying })
    }

    /// The first copy brings the `contention`.
    pub fn run(mut self, contention: Option<&mut Contention>) -> Result<Executed> {
        let load = contention.as_ref().map(|contention| contention.members()).unwrap_or_default();
        let role = if self.copy == 0 { Role::Command } else { Role::Copy(self.copy) };
        let members = [&[Member { pid: self.pid, role }], &load[..]].concat();
        self.leased.daemon.place(self.leased.sandbox.id, &members)?;
        let mut watcher =
            Watcher::before(self.keeper.pid(), &self.plan.profile, self.setting.config.on_failure.as_deref())
                .context(NO_THREAD)?;
        contention.as_ref().map(|contention| contention.arm()).transpose()?;

        let (suspensions, started_unix) = (signals::suspensions(), harness_host::clock::unix());
        let (clock, over, root) = (Stopwatch::start(), AtomicBool::new(false), self.keeper.pid());
        let marks = self.collector.marks_path().to_owned();
        let budget = SharedBudget::open(&self.keeper.scratch, self.plan.profile.realism_bound().0)?;
        let (watched, stalls) = std::thread::scope(|scope| {
            let (target, over) = (|| Target::new(root, Some(&marks), clock), &over);
            let driver = contention.map(|contention| scope.spawn(move || contention.drive(target, budget, over)));
            let call_off = || {
                over.store(true, SeqCst);
                driver.iter().for_each(|driver| driver.thread().unpark());
            };
            let watch = Watch {
                setting: self.setting,
                leased: self.leased,
                plan: self.plan,
                command: self.pid,
                group: self.group,
                load: load.iter().map(|member| member.pid).collect(),
                clock,
                call_off: &call_off,
            };
            let watched = watch.run(&mut self.keeper, &mut watcher, &mut self.collector);
            (watched, driver.map(|driver| driver.join().expect("the stall driver panicked")))
        });
        let (mut watched, stalls) = (watched?, stalls.transpose()?);
        watched.delays.extend(stalls.into_iter().flatten());
        // What was still going on when the command ended did not delay it.
        watched
            .delays
            .iter_mut()
            .for_each(|delay| delay.length_ms = delay.length_ms.min(watched.duration_ms - delay.at_ms));
        watched.delays.retain(|delay| delay.length_ms > 0.0);
        watched.delays.sort_by(|a, b| a.at_ms.total_cmp(&b.at_ms));
        if signals::suspensions() != suspensions && watched.outcome.counts() {
            watched.outcome = Outcome::Suspended(watched.outcome.status());
        }
        Ok(self.record(watched, watcher, started_unix))
    }

    fn record(self, watched: Watched, watcher: Watcher, started_unix: Duration) -> Executed {
        let Watched { outcome, duration_ms, .. } = watched;
        let (output, mut notes) = self.relaying.finish();
        let (marks, mut traced) = (marked::read_marks(self.collector.marks_path()), watched.traced);
        let marked = marks.keys().cloned().collect();
        let results = self.collector.finish(started_unix.as_secs_f64() * 1e3);
        // A CI job may use its caches, and need not run a test.
        let outcome = if self.plan.collect { results.outcome(outcome) } else { outcome };
        notes.extend(results.problems);

        let mut tests = results.tests;
        marked::add_unnamed(&mut tests, marks, &traced.skipped);
        traced.activities.extend(results.activities);
        traced.activities.sort_by(|a, b| a.start_ms.total_cmp(&b.start_ms));
        let explained = tests.iter().any(|test| matches!(test.status, TestStatus::Failed | TestStatus::Unfinished));
        if tests.is_empty() || (outcome.failed() && !explained) {
            tests.push(whole_command(outcome, duration_ms, &output));
        }
        let at_fault = |test: &&TestResult| {
            test.status.is_failure() || (outcome.failed() && test.status == TestStatus::Unfinished)
        };
        let evidence = watcher.finish(tests.iter().find(at_fault).filter(|_| outcome.counts()).map(|test| &test.id));

        // The sandbox's counters are the first copy's.
        let (totals, timeline) = match self.copy {
            0 => (watched.totals, watched.timeline),
            _ => (Counters::default(), Vec::new()),
        };
        let attempt = Attempt {
            number: self.setting.number + self.copy,
            seed: self.setting.seed,
            idle: self.plan.idle,
            copy: (self.plan.copies > 1).then_some(self.copy),
            conditions: self.setting.conditions.clone(),
            started_unix_ms: started_unix.as_millis() as u64,
            duration_ms,
            outcome,
            unenforced: self.leased.sandbox.unenforced.clone(),
            totals: Counters { cpu_usec: totals.cpu_usec.or(watched.reaped_cpu_usec), ..totals },
            timeline,
            delays: watched.delays,
            tests,
            evidence,
            notes,
        };
        Executed { attempt, traced, started: watched.started, marked }
    }
}

fn whole_command(outcome: Outcome, duration_ms: f64, output: &str) -> TestResult {
    let status = match outcome {
        Outcome::Exited(0) => TestStatus::Passed,
        outcome if outcome.failed() => TestStatus::Failed,
        _ => TestStatus::Unfinished,
    };
    let message = outcome.failed().then(|| {
        let output = console::strip_ansi_codes(output);
        // Lines of a stack trace, and the source line that Node quotes, say less than the message does.
        let is_trace = |line: &str| ["at ", "throw "].iter().any(|start| line.trim_start().starts_with(start));
        let with = |word| output.lines().find(|line| !is_trace(line) && line.to_lowercase().contains(word));
        let telling = ["error", "assert", "panic", "not ok", "fail"].into_iter().find_map(with);
        let last = || output.lines().rfind(|line| !line.trim().is_empty());
        let headline =
            telling.or_else(last).map_or_else(|| format!("status {}", outcome.status()), |line| line.trim().to_owned());
        format!("{headline}\n{output}")
    });
    TestResult { id: TestId::whole_command(), status, started_ms: Some(0.0), duration_ms: Some(duration_ms), message }
}
