//! The margin after a change, and whether a signal or a sleep stands behind it.

use harness_core::points::Hold;
use harness_core::stats::median;
use harness_core::units::short_ms;

use super::slack::{Timings, Waiting, classify, probes};
use super::{Lab, Proof, Step, Stop, inconclusive, not_fixed};
use crate::bisect::Bisect;
use crate::sentence::{subject, thread_name};

const REPEATS: u32 = 3;

impl<L: Lab> Proof<'_, L> {
    /// Measures the margin of a test that still fails, which shows whether a change has only moved it.
    pub(super) fn explain_failure(&mut self) -> Step<(), L> {
        let holds = self.profile.holds.clone();
        let (Some(hold), Some(_)) = (holds.first(), &self.explorer) else { return Ok(()) };
        let mut search = Bisect::below(hold.delay.as_ms());
        while let Some(ms) = search.next() {
            match self.holding_all(&holds, ms) {
                Ok((_, failed)) => search.record(ms, failed),
                // The verdict stands without the margin.
                Err(Stop::Verdict(..)) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        self.details.push(format!("after: a margin of {}", short_ms(search.fails_ms)));
        Ok(())
    }

    /// Holds single points for longer than the whole test takes, which no sleep in it can cover.
    pub(super) fn probe(&mut self) -> Step<(), L> {
        let Some(explorer) = &self.explorer else { return Ok(()) };
        let (points, bound_ms) = (probes(explorer, &self.profile.holds), self.profile.realism_bound().as_ms());
        let idle = [self.idle_ms()?, self.idle_ms()?, self.idle_ms()?];
        let idle_ms = median(idle).unwrap_or_default();
        let long_ms = (1.2 * idle_ms + 100.0).round();
        let is_steady = idle.iter().all(|ms| (ms - idle_ms).abs() < (long_ms - idle_ms) / 4.0);
        let (mut margin, mut awaited) = (None, None);
        for point in &points {
            let (mut seen, mut failed) = self.holding(point, long_ms)?;
            // A busy machine can make a sleep outlast the hold, but not again and again.
            for _ in 0..if is_steady { 0 } else { REPEATS } {
                if !failed && self.duration_ms(&seen) >= long_ms {
                    (seen, failed) = self.holding(point, long_ms)?;
                }
            }
            if failed {
                margin = self.measure(point, long_ms, &idle)?.or(margin);
            } else if awaited.is_none() && classify(long_ms, self.duration_ms(&seen) - idle_ms) == Waiting::OnSignal {
                awaited = Some(point);
            }
        }
        // How far the wait stretches before its own timeout ends it.
        let mut survived_ms = long_ms;
        if let (None, Some(point)) = (margin, awaited.or(points.first())) {
            let far_ms = (4.0 * bound_ms).max(long_ms);
            match self.holding(point, far_ms)?.1 {
                true => margin = self.measure(point, far_ms, &idle)?,
                false => survived_ms = far_ms,
            }
        }
        self.details.extend((!points.is_empty()).then(|| match (margin, awaited) {
            (Some(ms), _) => format!("after: it waits on a signal, ending later as the delay grows, and fails only at its timeout, a margin of {}", short_ms(ms)),
            (None, Some(_)) => format!("after: it ends later as the delay grows, with a margin of more than {}", short_ms(survived_ms)),
            (None, None) => format!("after: it no longer depends on the delayed threads, with a margin of more than {}", short_ms(survived_ms)),
        }));
        Ok(())
    }

    /// The test's duration without contention.
    fn idle_ms(&mut self) -> Step<f64, L> {
        match self.attempt(&self.profile.without_contention(), "no contention", true)? {
            (_, true) => not_fixed(format!("not fixed: {} fails with no contention at all", subject(&self.test))),
            (seen, false) => Ok(self.duration_ms(&seen)),
        }
    }

    /// For a hold that failed the test: its margin, if that is a signal's timeout beyond the bound.
    fn measure(&mut self, hold: &Hold, fails_ms: f64, idle: &[f64]) -> Step<Option<f64>, L> {
        let (mut search, mut timings) = (Bisect::below(fails_ms), Timings { idle: idle.to_vec(), held: Vec::new() });
        // Half way first: a margin that matters here is rarely much smaller.
        let mut next = Some((fails_ms / 2.0).round().max(1.0));
        while let Some(ms) = next {
            let (seen, failed) = self.holding(hold, ms)?;
            search.record(ms, failed);
            if !failed {
                timings.held = vec![self.duration_ms(&seen)];
            }
            next = search.next();
        }
        let (name, who, margin) = (subject(&self.test), thread_name(hold, None), short_ms(search.fails_ms));
        if search.fails_ms == fails_ms && !self.holding(hold, fails_ms)?.1 {
            return inconclusive(format!(
                "{name} failed once when {who} was {margin} late, and passed when that was repeated"
            ));
        }
        let within_bound = search.fails_ms <= self.profile.realism_bound().as_ms();
        let mut survived_ms = search.passes_ms;
        // Past the bound, the verdict rests on the timings alone. They are repeated a little further from the margin.
        if !within_bound && survived_ms > 0.0 {
            survived_ms = (0.9 * survived_ms).ceil();
            for _ in 0..REPEATS {
                timings.idle.push(self.idle_ms()?);
                let (seen, failed) = self.holding(hold, survived_ms)?;
                timings.held.extend((!failed).then(|| self.duration_ms(&seen)));
            }
        }
        let waiting = timings.waiting(survived_ms);
        if waiting == Waiting::OnSignal && !within_bound {
            return Ok(Some(search.fails_ms));
        }
        let (survived, growth) = (short_ms(survived_ms), short_ms(timings.growth_ms().max(0.0)));
        self.details.push(format!(
            "after: a margin of {margin}; with {who} {survived} late it passed and took {growth} longer"
        ));
        match waiting {
            Waiting::Sleeping => not_fixed(format!(
                "only hidden: {name} sleeps instead of waiting on a signal, and fails when {who} is {margin} late"
            )),
            _ if within_bound => not_fixed(format!("not fixed: {name} fails when {who} is {margin} late")),
            _ => inconclusive(format!(
                "{name} fails when {who} is {margin} late, and its timing fits neither a sleep nor a signal; verify again on an idle machine"
            )),
        }
    }
}
