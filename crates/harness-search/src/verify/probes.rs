//! Holds the work that was late for longer than the whole test takes, which no sleep in the test can cover.

use std::rc::Rc;

use harness_core::points::{Hold, Point, PointKind, Relation, ThreadPoints};
use harness_core::profile::Profile;
use harness_core::units::short_ms;

use super::waits::{self, Reaction};
use super::{Assertion, Proof, Step, inconclusive, not_fixed};
use crate::conclusion::subject;
use crate::kinds::{Machine, Target, Usage, describe, near_misses};
use crate::observation::TestRun;
use crate::queue::{Entry, Queue};
use crate::recipe::{Recipe, span};
use crate::trial::Attempts;

const PROBES_OF_A_SORT: usize = 3;
/// Just under the shortest of the usual time limits of a wait, which is 1 s.
const USUAL_PROBE_MS: f64 = 900.0;
/// In lengths of the realism bound.
const FAR_PROBE: f64 = 4.0;
const HOLDS_AROUND: usize = 5;

struct Probe {
    hold: Hold,
    /// The saved profile held this point.
    was_late: bool,
    /// It holds the test's own thread, which the test cannot help waiting for.
    is_own: bool,
}

impl<A: Attempts> Proof<'_, A> {
    fn target(&self) -> Target {
        let bound_ms = self.profile.realism_bound().as_ms();
        let machine =
            Machine { base: Profile::default(), bound_ms, missing: Vec::new(), can_slow_services: false, cores: 1 };
        Target {
            census: self.undelayed.census.clone(),
            usage: Usage::default(),
            machine: Rc::new(machine),
            overhead_ms: 0.0,
        }
    }

    /// The points that were late before, then those that end just before a timer now, and if there are none of the
    /// former, where each peer starts.
    fn probes(&self) -> Vec<Probe> {
        let (target, census) = (self.target(), &self.undelayed.census);
        let probe = |(thread, point): (&ThreadPoints, &Point), was_late| Probe {
            hold: census.hold_at(thread, point, span(1.0)),
            was_late,
            is_own: point.kind != PointKind::Connection && waits::is_own(census, thread),
        };
        let mut late: Vec<_> = self.profile.holds.iter().flat_map(|hold| census.held_by(hold)).collect();
        // A line that reads the clock may have been edited, and read it still.
        if let Some(clock) = self.profile.holds.iter().find(|hold| hold.at == Some(PointKind::Clock) && late.is_empty())
        {
            late = census.held_by(&Hold { place: None, from: 1, to: None, ..clock.clone() });
        }
        let spread = late.iter().step_by(late.len().div_ceil(PROBES_OF_A_SORT).max(1));
        let mut probes: Vec<Probe> = spread.map(|point| probe(*point, true)).collect();
        let misses = near_misses(&target);
        let close = misses.iter().filter(|miss| miss.is_likely()).take(PROBES_OF_A_SORT);
        probes.extend(close.map(|miss| probe((miss.thread, miss.point), false)));
        if late.is_empty() {
            let is_work = |(thread, point): &(&ThreadPoints, &Point)| {
                point.kind == PointKind::Connection
                    || (thread.relation == Relation::Family && !waits::is_own(census, thread))
            };
            let work: Vec<_> = census.in_order().into_iter().filter(is_work).collect();
            probes.extend(
                work.iter().step_by(work.len().div_ceil(PROBES_OF_A_SORT).max(1)).map(|point| probe(*point, false)),
            );
        }
        let mut known = std::collections::HashSet::new();
        probes.retain(|probe| known.insert(probe.hold.clone()));
        probes
    }

    /// Returns the test's run, and whether it failed.
    fn holding(&mut self, recipe: &Recipe, activities: bool) -> Step<(TestRun, bool), A> {
        let delay = recipe.delay().unwrap_or(span(1.0));
        // Room for what tracing itself costs, where the bound is passed anyway.
        let bound =
            if delay > self.profile.realism_bound() { span(2.0 * delay.as_ms()) } else { self.profile.realism_bound() };
        let profile = Profile { holds: recipe.holds.clone(), bound: Some(bound), ..self.profile.without_contention() };
        let (seen, failed) = self.attempt(profile, &format!("a hold of {}", short_ms(delay.as_ms())), activities)?;
        let mut run = seen.run_of(&self.test, &self.held_test(), 0..recipe.holds.len());
        if let Some(own) = seen.census_of(&self.test) {
            run.census.duration_ms = own.began_ms + own.duration_ms - run.census.began_ms;
        }
        Ok((run, failed))
    }

    pub(super) fn probe(&mut self, is_reached: bool, does_less_work: bool) -> Step<(), A> {
        let (name, test_ms) = (subject(&self.test), self.undelayed.census.duration_ms);
        let is_marked = self.undelayed.census.test.is_some();
        if !is_reached && !is_marked && self.facts.other_command {
            return inconclusive(
                "this command marks no test and never reaches the saved delay, so it may not be the same test"
                    .to_owned(),
            );
        }
        // Long enough for a retry to pass and end meanwhile, where that stays within a wait's usual time limit.
        let long_ms = (3.0 * test_ms + 300.0).min(USUAL_PROBE_MS).max(1.2 * test_ms + 100.0).round();
        let mut results = Vec::new();
        for probe in self.probes() {
            results.push(self.try_probe(probe, long_ms)?);
        }

        // Where another thread's work was late, the test must wait for that very work.
        let peers = || results.iter().filter(|(probe, ..)| !probe.is_own);
        let late_peers = || peers().filter(|(probe, ..)| probe.was_late);
        if late_peers().any(|(_, reaction, _)| *reaction == Reaction::Repeats) {
            return not_fixed(format!(
                "only hidden: when its work is late, {name} does the work again, and a retry only hides a race"
            ));
        }
        let late_own = || results.iter().filter(|(probe, ..)| probe.is_own && probe.was_late);
        let witnesses: Vec<_> = match (late_peers().next(), late_own().next()) {
            (Some(_), _) => late_peers().collect(),
            (None, Some(_)) => late_own().collect(),
            (None, None) => peers().collect(),
        };
        let evidence = witnesses.iter().find_map(|(probe, reaction, when)| match reaction {
            Reaction::Waits => Some((probe, format!("after: it waits, and passes, when {when}"))),
            Reaction::TimesOut => Some((
                probe,
                format!("after: it waits on a signal or a poll, and meets that wait's own time limit only when {when}"),
            )),
            Reaction::Repeats | Reaction::Ignores => None,
        });
        // With a fake clock, say. It takes the old assertion to know that the test still tests.
        let cannot_race = is_marked && matches!(self.facts.assertion, Assertion::At(..)) && witnesses.is_empty();
        let evidence = match evidence {
            Some((probe, evidence)) if probe.is_own && !does_less_work => {
                self.rule_out_wider_tolerance(probe).map(|()| evidence)?
            }
            Some((_, evidence)) => evidence,
            None if cannot_race => "after: the test has no other thread or peer left to race with".to_owned(),
            None if does_less_work => {
                format!("after: it takes {}, less than half of its former time", short_ms(test_ms))
            }
            None if late_peers().next().is_some() => {
                return inconclusive(format!(
                    "{name} passes while the work that was late is still held back, so nothing before its assertion waits for that work"
                ));
            }
            None => {
                return inconclusive(format!(
                    "no delay that was delivered shows that {name} now waits on a signal or a poll"
                ));
            }
        };
        self.details.push(evidence);
        Ok(())
    }

    /// Returns the probe as it turned out, the test's reaction, and the delay in words.
    fn try_probe(&mut self, mut probe: Probe, long_ms: f64) -> Step<(Probe, Reaction, String), A> {
        let recipe = Recipe::from(Hold { delay: span(long_ms), ..probe.hold.clone() });
        let (run, failed) = self.holding(&recipe, true)?;
        // Which goroutine passes a point shows only when it is held there.
        probe.is_own |= run.lateness.first().is_some_and(|late| late.own && late.kind != PointKind::Connection);
        let when = describe(&recipe, &run.census, &run.lateness);
        let assertion = match &self.facts.assertion {
            Assertion::At(line, function_end) => Some((line, *function_end)),
            _ => None,
        };
        let reaction = match failed {
            true => self.judge_failure(&probe, &run, long_ms, &when)?,
            false => waits::reaction(&self.undelayed, &run, assertion),
        };
        if reaction == Reaction::Waits && !probe.is_own && waits::oversleeps(&self.undelayed, &run) {
            self.rule_out_extra_sleep(&probe, &run)?;
        }
        Ok((probe, reaction, when))
    }

    /// A test that looks once and then sleeps again outlasts a hold too, but not one that is longer than all that.
    fn rule_out_extra_sleep(&mut self, probe: &Probe, overslept: &TestRun) -> Step<(), A> {
        let recipe =
            Recipe::from(Hold { delay: span(1.2 * overslept.census.duration_ms + 100.0), ..probe.hold.clone() });
        match self.holding(&recipe, false)? {
            (run, true) if !waits::polls(&self.undelayed, &run) => {
                let (name, when) = (subject(&self.test), describe(&recipe, &run.census, &run.lateness));
                not_fixed(format!("only hidden: {name} sleeps some more when its work is late, and fails when {when}"))
            }
            _ => Ok(()),
        }
    }

    /// The test failed under a hold of `long_ms`. That is all right only if a wait ran into its own time limit, and
    /// that limit lies beyond the realism bound.
    fn judge_failure(&mut self, probe: &Probe, run: &TestRun, long_ms: f64, when: &str) -> Step<Reaction, A> {
        let (name, bound) = (subject(&self.test), self.profile.realism_bound());
        let gave_up = match probe.is_own {
            // A hold on the test's own thread runs out its sleeps and its time limits alike. Only with no long sleep
            // must it have been a time limit.
            true => waits::slept_ms(&self.undelayed) < bound.as_ms().min(long_ms) / 2.0,
            false => waits::gave_up_waiting(&self.undelayed, run, bound.as_ms().min(long_ms) / 2.0),
        };
        if !gave_up && (probe.was_late || self.is_old_assertion(run)) {
            return not_fixed(format!("only hidden: {name} does not wait on a signal, and fails when {when}"));
        }
        if long_ms <= bound.as_ms() {
            return not_fixed(format!("not fixed: {name} fails when {when}"));
        }
        let realistic = Recipe::from(Hold { delay: bound, ..probe.hold.clone() });
        match self.holding(&realistic, false)? {
            (run, true) => {
                not_fixed(format!("not fixed: {name} fails when {}", describe(&realistic, &run.census, &run.lateness)))
            }
            _ => Ok(if gave_up { Reaction::TimesOut } else { Reaction::Ignores }),
        }
    }

    /// Where the test's own thread was late, a test that merely allows more time passes too. But under a far longer
    /// hold it fails its assertion, while one that waits passes or runs into a time limit.
    fn rule_out_wider_tolerance(&mut self, probe: &Probe) -> Step<(), A> {
        let Assertion::At(line, _) = &self.facts.assertion else { return Ok(()) };
        let has_any = |text: &str, words: &[&str]| words.iter().any(|word| text.to_lowercase().contains(word));
        if has_any(&line.text, &["await", "wait", "poll", "eventually"]) {
            return Ok(());
        }
        let far = span((FAR_PROBE * self.profile.realism_bound().as_ms()).max(2.0 * self.undelayed.census.duration_ms));
        let recipe = Recipe::from(Hold { delay: far, ..probe.hold.clone() });
        let (run, failed) = self.holding(&recipe, false)?;
        let timed_out = run
            .message
            .as_deref()
            .is_some_and(|message| has_any(message, &["timeout", "timed out", "waitfor", "findby"]));
        if failed && !timed_out && self.is_old_assertion(&run) {
            let (name, when) = (subject(&self.test), describe(&recipe, &run.census, &run.lateness));
            return not_fixed(format!(
                "only hidden: {name} allows more time than before, and still fails its assertion when {when}"
            ));
        }
        Ok(())
    }

    /// Whether this failure may be the saved one. Where that cannot be told, it is.
    fn is_old_assertion(&self, run: &TestRun) -> bool {
        let (Assertion::At(line, _), Some(message)) = (&self.facts.assertion, &run.message) else { return true };
        let file = line.file.rsplit('/').next().unwrap_or_default();
        message.contains(&format!("{file}:{}", line.line)) || !message.contains(&format!("{file}:"))
    }

    /// A fix moves the scheduling points, so the old holds may miss a fault that is still there.
    pub(super) fn search_around(&mut self) -> Step<(), A> {
        let (mut queue, mut delivered) = (Queue::new(self.target(), 0, (1, 1)), 0);
        let next = || queue.take(|entry: &Entry| entry.in_first_round() && entry.recipe.loads.is_empty());
        for Entry { recipe, .. } in std::iter::from_fn(next).take(HOLDS_AROUND) {
            let (run, failed) = self.holding(&recipe, false)?;
            if failed {
                let when = describe(&recipe, &run.census, &run.lateness);
                if self.is_old_assertion(&run) && self.holding(&recipe, false)?.1 {
                    self.details.retain(|line| !line.starts_with("after:"));
                    return not_fixed(format!("not fixed: {} now fails when {when}", subject(&self.test)));
                }
                self.details.push(format!(
                    "the test may have another race: it failed once when {when}; `harnessctl hunt` will look"
                ));
            }
            delivered += usize::from(!run.lateness.is_empty() && !failed);
        }
        self.details.extend(
            (delivered > 0)
                .then(|| format!("passed {} around the test", harness_core::text::count(delivered, "new hold"))),
        );
        Ok(())
    }
}
