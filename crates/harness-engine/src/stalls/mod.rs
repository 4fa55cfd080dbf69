//! Stalls: the daemon clamps the command's quota while a burner uses it up.
//!
//! A delay does harm only at the right moment, and the realism bound makes it
//! scarce. So stalls go where they can matter: into running tests, and just
//! before a timer of the sleeping command is due.

mod style;
mod target;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::park_timeout;
use std::time::Duration;

use anyhow::Result;
use harness_core::budget::DelayBudget;
use harness_core::record::Delay;
use harness_core::units::Span;

use crate::load::Worker;
use crate::sandbox::Leased;
pub use style::Style;
pub use target::Target;
use target::{Activity, Phase};

pub const POLL: Duration = Duration::from_micros(500);
/// Looking at every thread is dearer than looking for a mark.
const POLL_IN_START_UP: Duration = Duration::from_millis(2);
/// A stall bites only once the burner has run.
const LEAD: Duration = Duration::from_millis(3);
const AFTER_REFUSAL: Duration = Duration::from_millis(20);
const MOST_STALLS_KEPT: usize = 20_000;

#[derive(Default)]
pub struct Delivered {
    pub stalls: Vec<Delay>,
    /// A note for the user, if the kernel refused any.
    pub refusal: Option<String>,
}

struct Driver<'a> {
    style: Style,
    target: Target,
    leased: &'a Leased<'a>,
    burner: &'a mut Worker,
    over: &'a AtomicBool,
    budget: DelayBudget,
    delivered: Delivered,
    burner_lives: bool,
}

/// Stalls the target until `over` is set and this thread is unparked.
pub fn drive(
    style: Style,
    target: Target,
    leased: &Leased,
    burner: &mut Worker,
    over: &AtomicBool,
) -> Result<Delivered> {
    let budget = DelayBudget::new(style.bound);
    let mut driver =
        Driver { style, target, leased, burner, over, budget, delivered: Delivered::default(), burner_lives: true };
    while !driver.is_over() {
        driver.step()?;
    }
    Ok(driver.delivered)
}

impl Driver<'_> {
    fn is_over(&self) -> bool {
        self.over.load(SeqCst) || !self.burner_lives
    }

    fn rest(&self, length: Duration) {
        let until = self.target.clock.elapsed() + length;
        while let Some(left) = until.checked_sub(self.target.clock.elapsed()).filter(|_| !self.is_over()) {
            park_timeout(left);
        }
    }

    fn step(&mut self) -> Result<()> {
        if let Some(wait) = self.style.blind_wait() {
            self.rest(wait);
            return self.stall();
        }
        match self.target.phase(self.style.test.as_ref()) {
            Phase::Between => self.rest(POLL),
            Phase::Unknown => match self.target.activity() {
                Activity::Busy => self.rest(POLL_IN_START_UP),
                Activity::Asleep { due } => self.ambush(due)?,
            },
            Phase::Testing => {
                // Let it get a little further, so that the next stall meets it at another place.
                let run = self.style.run_between();
                self.rest(run);
                match self.target.activity() {
                    _ if self.target.phase(self.style.test.as_ref()) == Phase::Between => {}
                    Activity::Busy => self.stall()?,
                    Activity::Asleep { due } => self.ambush(due)?,
                }
            }
        }
        Ok(())
    }

    /// Stalling a sleeper is wasted unless its alarm rings meanwhile.
    fn ambush(&mut self, due: Option<Duration>) -> Result<()> {
        let used = self.target.cpu_used();
        while let Some(left) = due.and_then(|due| due.checked_sub(self.target.clock.elapsed() + LEAD)) {
            self.rest(left.min(2 * POLL));
            if self.is_over() || self.target.cpu_used() != used {
                return Ok(());
            }
        }
        self.stall()?;
        if due.is_none() {
            // It waits for a peer that we cannot see. Until that answers, more stalls would only spend the budget.
            while !self.is_over() && self.target.cpu_used() == used {
                self.rest(2 * POLL);
            }
        }
        Ok(())
    }

    /// `change` also gets the time on the monotonic clock, which the tracer shares.
    fn book<T>(&mut self, change: impl FnOnce(&mut DelayBudget, Duration) -> T) -> Result<T> {
        let change = |budget: &mut DelayBudget| change(budget, harness_host::clock::monotonic());
        match &self.style.shared_budget {
            Some(shared) => Ok(shared.update(change)?),
            None => Ok(change(&mut self.budget)),
        }
    }

    fn stall(&mut self) -> Result<()> {
        let (now, wanted) = (self.target.clock.elapsed(), self.style.length());
        // Lifting the clamp takes a moment too, and that must fit within the bound.
        let booked = self.book(|budget, now| {
            let length = Some(budget.available(now, wanted + LEAD)).filter(|length| *length >= wanted / 2 + LEAD)?;
            budget.spend(now, length);
            Some(length - LEAD)
        })?;
        let Some(length) = booked.filter(|_| !self.is_over()) else {
            self.rest(4 * POLL);
            return Ok(());
        };
        match self.leased.daemon.stall(self.leased.sandbox.id, Span(length)) {
            // The daemon lives. On v1, a nested run is in the way, or a cgroup with a quota that was just removed.
            Err(refusal) if !refusal.is::<std::io::Error>() => {
                self.delivered.refusal.get_or_insert_with(|| {
                    format!("some stalls were refused ({refusal:#}), so there was less contention")
                });
                self.rest(AFTER_REFUSAL);
                return Ok(());
            }
            outcome => outcome?,
        }
        let stalled = self.burner.burn(length.saturating_sub(self.target.clock.elapsed() - now));
        // It may have taken longer than was booked.
        let taken = self.target.clock.elapsed() - now;
        self.book(|budget, now| budget.spend(now.saturating_sub(taken), taken))?;
        self.burner_lives = stalled.is_some();
        if let Some(stalled) =
            stalled.filter(|stalled| !stalled.is_zero() && self.delivered.stalls.len() < MOST_STALLS_KEPT)
        {
            let (at_ms, length_ms) = (Span(now).as_ms(), Span(stalled).as_ms());
            self.delivered.stalls.push(Delay { at_ms, length_ms, target: None, hold: None });
        }
        Ok(())
    }
}
