//! Keeps an attempt's first failed test from its teardown while `--on-failure` runs, or while the user looks.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use harness_host::process;
use harness_results::Collector;

use crate::config::{Config, Event, Observer};
use crate::evidence::{self, Watcher};

enum State {
    AwaitingFailure,
    /// Since this time, and with the thread in which the observer deals with the pause.
    Keeping(Duration, Option<JoinHandle<()>>),
    Done,
}

pub struct FirstFailure {
    state: State,
    /// Who is told of the pause, if there is to be one.
    observer: Option<Arc<dyn Observer>>,
    kept: Duration,
}

impl FirstFailure {
    pub fn is_wanted(config: &Config) -> bool {
        config.on_failure.is_some() || config.pause
    }

    pub fn new(config: &Config, observer: &Arc<dyn Observer>) -> Self {
        let state = if Self::is_wanted(config) { State::AwaitingFailure } else { State::Done };
        Self { state, observer: config.pause.then(|| observer.clone()), kept: Duration::ZERO }
    }

    /// While this is so, [`Self::poll`] must be called often.
    pub fn is_open(&self) -> bool {
        !matches!(self.state, State::Done)
    }

    pub fn is_keeping(&self) -> bool {
        matches!(self.state, State::Keeping(..))
    }

    /// The time that the test has been kept, which counts against no time limit.
    pub fn time_kept(&self, now: Duration) -> Duration {
        match self.state {
            State::Keeping(since, _) => now - since,
            _ => self.kept,
        }
    }

    pub fn poll(&mut self, now: Duration, root: i32, watcher: &mut Watcher, collector: &mut Collector) -> Result<()> {
        match &self.state {
            State::AwaitingFailure => {
                let Some(test) = collector.first_failure() else { return Ok(()) };
                let (kept, observer) = (collector.kept(), self.observer.clone());
                let (before_teardown, test) = (kept.is_some(), kept.unwrap_or(test));
                watcher.test_failed(test.clone());
                let pause = observer.map(|observer| {
                    let processes = evidence::describe(&process::descendants(root));
                    let tell =
                        move || observer.notify(Event::Paused { test: &test, before_teardown, processes: &processes });
                    std::thread::Builder::new().spawn(tell).context(super::NO_THREAD)
                });
                self.state = State::Keeping(now, pause.transpose()?);
            }
            State::Keeping(since, pause)
                if !watcher.is_running_hook() && pause.as_ref().is_none_or(JoinHandle::is_finished) =>
            {
                collector.let_go();
                (self.kept, self.state) = (now - *since, State::Done);
            }
            State::Keeping(..) | State::Done => {}
        }
        Ok(())
    }
}
