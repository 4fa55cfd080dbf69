//! The loop that supervises a running command: samples, deadlines, signals, and the end.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use harness_core::record::{Counters, Delay, Outcome, Sample};
use harness_host::process;
use harness_results::Collector;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::failure::FirstFailure;
use super::sampler::Sampler;
use super::{NO_THREAD, Plan, Setting, Traced};
use crate::evidence::Watcher;
use crate::keeper::{CannotTrace, Group, Keeper, Report};
use crate::procs;
use crate::sandbox::Leased;
use crate::signals::{self, Notice, Stopwatch, Subscription};

const FIRST_SAMPLE: Duration = Duration::from_millis(25);
const SAMPLE_EVERY: Duration = Duration::from_millis(200);
/// How often `--on-failure` and `--pause` look for a failed test.
const RESULTS_EVERY: Duration = Duration::from_millis(10);
/// A CI runner allows 7.5 s between its SIGINT and its SIGTERM.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(4);
const GRACE_AFTER_TIMEOUT: Duration = Duration::from_secs(1);
const GRACE_AFTER_BUDGET: Duration = Duration::from_millis(200);
/// For processes that the command told to end just before it did.
const GRACE_FOR_LEFTOVERS: Duration = Duration::from_millis(100);
/// The longest for leftovers that are still running rather than waiting, as they would be on a busy machine.
const GRACE_FOR_BUSY_LEFTOVERS: Duration = Duration::from_millis(500);
const MOST_DELAYS: usize = 20_000;

enum Event {
    Keeper(Option<Report>),
    End(Signal),
}

pub struct Watch<'a> {
    pub setting: &'a Setting<'a>,
    pub leased: &'a Leased<'a>,
    pub plan: &'a Plan,
    pub command: i32,
    pub group: Group,
    /// The neighbours and the burner.
    pub load: Vec<i32>,
    pub clock: Stopwatch,
    /// Stops the stalls.
    pub call_off: &'a dyn Fn(),
}

pub struct Watched {
    pub outcome: Outcome,
    pub started: bool,
    pub duration_ms: f64,
    pub totals: Counters,
    pub reaped_cpu_usec: Option<u64>,
    pub timeline: Vec<Sample>,
    pub delays: Vec<Delay>,
    pub traced: Traced,
}

impl Drop for Watch<'_> {
    /// However the watch ends, or its caller would wait for the stalls' driver for ever.
    fn drop(&mut self) {
        (self.call_off)();
    }
}

impl Watch<'_> {
    /// When it returns, every process of the command is gone.
    pub fn run(self, keeper: &mut Keeper, watcher: &mut Watcher, collector: &mut Collector) -> Result<Watched> {
        let root = keeper.pid();
        watcher.start(self.clock).context(NO_THREAD)?;
        let (events, _listening) = self.listen(keeper)?;
        let mut timeout = self.setting.config.timeout.or(self.plan.timeout);
        let mut first_failure = FirstFailure::new(self.setting.config, &self.setting.observer);
        let (mut sampler, mut next_sample) = (Sampler::default(), FIRST_SAMPLE);
        let (mut delays, mut traced) = (Vec::new(), Traced::default());
        // Why we are ending the command, and when we stop being polite about it.
        let mut ending: Option<(Outcome, Duration)> = None;

        let (status, reaped_cpu_usec, started) = loop {
            let now = self.clock.elapsed();
            if now >= next_sample {
                next_sample = now + now.min(SAMPLE_EVERY);
                let tree = process::tree(root);
                sampler.sample(self.leased, &tree, self.clock.elapsed_ms()).context("the attempt is void")?;
                watcher.tick(&tree.into_iter().map(|(pid, _)| pid).collect::<Vec<_>>());
            }
            first_failure.poll(now, root, watcher, collector)?;
            let until_timeout = timeout.map(|timeout| timeout.saturating_sub(now - first_failure.time_kept(now)));
            let until_budget =
                self.setting.config.budget.map(|budget| budget.saturating_sub(self.setting.clock.elapsed()));
            match ending {
                Some((_, deadline)) if now >= deadline => procs::kill_tree(root),
                None if until_timeout == Some(Duration::ZERO) => {
                    watcher.hung(&process::descendants(root));
                    ending = Some((Outcome::TimedOut, self.clock.elapsed() + GRACE_AFTER_TIMEOUT));
                    self.terminate(root);
                }
                None if until_budget == Some(Duration::ZERO) => {
                    ending = Some((Outcome::CutShort, now + GRACE_AFTER_BUDGET));
                    self.terminate(root);
                }
                _ => {}
            }

            let waits = match ending {
                Some((_, deadline)) => [deadline.checked_sub(now), None, None],
                None => [until_timeout, until_budget, first_failure.is_open().then_some(RESULTS_EVERY)],
            };
            match events.recv_timeout(waits.into_iter().flatten().fold(next_sample - now, Duration::min)) {
                Ok(Event::Keeper(Some(Report::Ended { status, cpu_usec, started }))) => {
                    break (status, cpu_usec, started);
                }
                Ok(Event::Keeper(Some(Report::Held(delay, lateness)))) if delays.len() < MOST_DELAYS => {
                    traced.holds.entry(delay.hold.unwrap_or_default()).or_default().push(lateness);
                    delays.push(delay);
                }
                Ok(Event::Keeper(Some(Report::Did(activity)))) if traced.activities.len() < MOST_DELAYS => {
                    traced.activities.push(activity)
                }
                Ok(Event::Keeper(Some(Report::Skipped(test)))) => traced.skipped.push(test),
                Ok(Event::Keeper(Some(Report::Deadlocked))) if !first_failure.is_keeping() => {
                    timeout = Some(Duration::ZERO)
                }
                Ok(Event::Keeper(Some(Report::Counted(points)))) => traced.census.push(points),
                Ok(Event::Keeper(Some(Report::CannotTrace(cause)))) => return Err(CannotTrace(cause).into()),
                // Ctrl-Z reached only the command's terminal. Our own stop of it must not count again.
                Ok(Event::Keeper(Some(Report::Stopped))) if self.group == Group::Foreground && self.is_stopped() => {
                    kill(Pid::from_raw(0), Signal::SIGTSTP)?;
                }
                Ok(Event::Keeper(None)) => {
                    bail!("the process that kept and traced the command was killed, so the attempt is void")
                }
                Ok(Event::End(signal)) => {
                    // A second signal means now.
                    let grace = if ending.is_some() { Duration::ZERO } else { GRACE_AFTER_SIGNAL };
                    ending = Some((Outcome::Interrupted(signal as i32), self.clock.elapsed() + grace));
                    self.relieve();
                }
                _ => {}
            }
        };

        let duration_ms = self.clock.elapsed_ms();
        let totals = sampler.sample(self.leased, &Vec::new(), duration_ms).context("the attempt is void")?;
        if self.plan.copies == 1 {
            self.relieve();
        }
        if !self.await_leftovers(&events, root) {
            watcher.leftovers(&process::living(root));
            procs::kill_tree(root);
        }
        let outcome = self.outcome(status, ending.map(|(outcome, _)| outcome), &totals);
        let (reaped_cpu_usec, timeline) = (Some(reaped_cpu_usec), sampler.timeline);
        Ok(Watched { outcome, started, duration_ms, totals, reaped_cpu_usec, timeline, delays, traced })
    }

    /// Starts the command, and passes on to it the signals that we get.
    fn listen(&self, keeper: &mut Keeper) -> Result<(Receiver<Event>, Subscription)> {
        let (sender, events) = channel();
        let (root, load, shared, signals) =
            (keeper.pid(), self.load.clone(), self.group == Group::Shared, sender.clone());
        let target = Pid::from_raw(if shared { self.command } else { -self.command });
        let listener = move |notice| match notice {
            Notice::End { signal, from_terminal } => {
                // First, so that the command's death cannot be mistaken for a failure.
                let _ = signals.send(Event::End(signal));
                let _ = (!(shared && from_terminal)).then(|| kill(target, signal));
            }
            Notice::Forward(signal) => drop(kill(Pid::from_raw(target.as_raw().abs()), signal)),
            Notice::Pause => procs::signal_all(&[process::descendants(root), load.clone()].concat(), Signal::SIGSTOP),
            Notice::Resume => procs::signal_all(&[process::descendants(root), load.clone()].concat(), Signal::SIGCONT),
            Notice::Resize => {}
        };
        let listening = signals::subscribe(listener.clone());
        keeper.release(move |report| drop(sender.send(Event::Keeper(report))))?;
        if let Some(signal) = signals::interrupted() {
            listener(Notice::End { signal: Signal::try_from(signal)?, from_terminal: false });
        }
        Ok((events, listening))
    }

    fn is_stopped(&self) -> bool {
        // Reading the clock waits for a suspension in progress to end.
        self.clock.elapsed();
        matches!(process::state(self.command, self.command), Some('T' | 't'))
    }

    /// A throttled process takes seconds to die.
    fn relieve(&self) {
        (self.call_off)();
        // If the daemon is gone, the next sample says so.
        let _ = self.plan.profile.contends().then(|| self.leased.daemon.lift(self.leased.sandbox.id));
    }

    fn terminate(&self, root: i32) {
        if self.plan.copies == 1 {
            self.relieve();
        }
        procs::signal_all(&process::descendants(root), Signal::SIGTERM);
    }

    /// Whether every process has ended by itself.
    fn await_leftovers(&self, events: &Receiver<Event>, root: i32) -> bool {
        let start = Instant::now();
        let is_busy = |(pid, tids): &(i32, Vec<i32>)| tids.iter().any(|tid| process::state(*pid, *tid) != Some('S'));
        while start.elapsed() < GRACE_FOR_LEFTOVERS
            || (start.elapsed() < GRACE_FOR_BUSY_LEFTOVERS && process::tree(root).iter().any(is_busy))
        {
            if let Ok(Event::Keeper(Some(Report::Alone) | None)) = events.recv_timeout(GRACE_FOR_LEFTOVERS / 4) {
                return true;
            }
        }
        false
    }

    fn outcome(&self, status: i32, imposed: Option<Outcome>, totals: &Counters) -> Outcome {
        let own = match libc::WIFEXITED(status) {
            true => Outcome::Exited(libc::WEXITSTATUS(status)),
            false => Outcome::Signalled(libc::WTERMSIG(status)),
        };
        if self.group == Group::Foreground && own == Outcome::Signalled(libc::SIGINT) {
            // Ctrl-C reached only the command's terminal.
            signals::interrupt(Signal::SIGINT, true);
        }
        match signals::interrupted().map(Outcome::Interrupted).or(imposed) {
            Some(outcome) => outcome,
            None if own.failed() && totals.oom_kills > Some(0) => Outcome::OutOfMemory(own.status()),
            None => own,
        }
    }
}
