//! From one failure under a delay to a confirmed, dependable and small cause.

use std::cell::Cell;
use std::rc::Rc;

use harness_core::points::PointKind;
use harness_core::stats::Tally;

use crate::comparison::Comparison;
use crate::observation::TestRun;
use crate::recipe::Recipe;
use crate::replayer::{Cause, End, Extent, Replayer, Reply, Request};
use crate::shrink::Shrinker;

/// A cause needs at least this many failed replays, and the second number if they take no longer than the third.
const FAILURES_NEEDED: (u32, u32, f64) = (4, 10, 1000.0);
/// A hunt that stops at its first finding spends at most about this long on narrowing a delay to one point.
const NARROWING_MS: f64 = 1500.0;
/// Saving attempts that are shorter than this is not worth any risk to the comparison.
const CHEAP_ATTEMPT_MS: f64 = 120.0;
const LONGEST_COMPARISON: u32 = 60;
/// Runs of the test in one warm runner, which are enough to settle a comparison in which the delay always works.
const SERIES: usize = 8;
/// Recording source lines slows a test by some milliseconds, which could break one that breaks under less than this.
const UPSET_BY_RECORDING_MS: f64 = 30.0;

pub struct Lead {
    pub recipe: Recipe,
    /// The failure that raised the suspicion, and how much of the suite ran then.
    pub run: TestRun,
    pub extent: Extent,
    /// It came in a warm runner or beside other attempts, so it may not come again in a fresh one.
    pub is_doubtful: bool,
    /// The least of the suite that is worth trying, and the least that stands for the user's own command.
    pub narrowest: Extent,
    pub faithful: Extent,
    pub attempt_ms: f64,
    /// What an attempt costs beside the test, if repeating the test in its warm runner can save that.
    pub overhead_ms: Option<f64>,
    /// Enough attempts can run at once to make a comparison quicker.
    pub can_crowd: bool,
    /// The passes after which the recipe is given up. It grows with each lead that came to nothing.
    pub patience: u32,
    /// Stop once the failure is confirmed.
    pub first: bool,
    pub bound_ms: f64,
    pub seed: u64,
    /// The comparisons begun since the hunt's last finding.
    pub comparisons: Rc<Cell<u32>>,
}

impl Lead {
    fn begin_comparison(&self, with: Tally) -> (Comparison, fastrand::Rng) {
        let place = self.comparisons.get() + 1;
        self.comparisons.set(place);
        (Comparison::new(place, with), fastrand::Rng::with_seed(self.seed.wrapping_add(place.into())))
    }
}

pub async fn investigate(replayer: Replayer, lead: Lead) -> End {
    let confirmed = match confirm_quickly(&replayer, &lead).await {
        Some(cause) => Ok(cause),
        None => confirm_fresh(&replayer, &lead).await,
    };
    let mut cause = match confirmed {
        Ok(cause) => cause,
        Err(with) => return End::Unconfirmed(with),
    };
    lead.comparisons.set(0);
    replayer.publish(&cause);
    record_source_lines(&replayer, &mut cause).await;
    replayer.publish(&cause);

    if !lead.first && cause.is_dependable() {
        let mut shrinker = Shrinker::new(
            &replayer,
            cause.recipe.clone(),
            cause.mildest_run.clone(),
            cause.extent.clone(),
            lead.bound_ms,
        );
        shrinker.narrow().await;
        shrinker.shorten().await;
        shrinker.ease().await;
        (cause.mildest, cause.mildest_run, cause.shrunk) = (shrinker.recipe, shrinker.run, true);
        replayer.publish(&cause);
    }
    End::Confirmed
}

/// Makes the comparison in a warm runner or in a crowd of attempts, where that saves time, and ends with fresh
/// processes that run alone. `None` unless every run goes as a sure cause would have it.
async fn confirm_quickly(replayer: &Replayer, lead: &Lead) -> Option<Cause> {
    let held_ms: f64 = lead.run.lateness.iter().map(|late| late.length_ms).sum();
    // It pays where one run of the test takes less time than starting its runner.
    let is_warm = lead.overhead_ms.is_some_and(|overhead_ms| lead.attempt_ms + held_ms / 2.0 < 2.0 * overhead_ms);
    (lead.patience == 1 && lead.attempt_ms > CHEAP_ATTEMPT_MS && (is_warm || lead.can_crowd)).then_some(())?;
    let (mut comparison, mut random) = lead.begin_comparison(Tally::default());
    let extent = if is_warm { Extent::With(Vec::new()) } else { lead.narrowest.clone() };
    while !comparison.is_significant()
        || comparison.with.failures < FAILURES_NEEDED.0 - 1
        || comparison.without.attempts < 2
    {
        let series: Vec<bool> = (0..SERIES).map(|_| comparison.next_is_replay(&mut random)).collect();
        // In a warm runner, a hold in the first run alone would be taken for one that applies to all.
        series[1..].contains(&true).then_some(())?;
        let reply = replayer
            .ask(Request { series: series.clone(), crowded: !is_warm, ..Request::replay(&lead.recipe, &extent) })
            .await;
        if reply.series != series {
            return None;
        }
        series.iter().zip(reply.series).for_each(|(is_replay, failed)| comparison.add(*is_replay, failed));
        (comparison.with.attempts + comparison.without.attempts < LONGEST_COMPARISON).then_some(())?;
    }
    let mut cause = Cause::suspected(lead.recipe.clone(), lead.faithful.clone(), lead.run.clone());
    for (extent, activities) in [(&lead.faithful, false), (&lead.narrowest, true)] {
        let reply = replayer.ask(Request { activities, ..Request::replay(&lead.recipe, extent) }).await;
        match (activities, reply.failed) {
            (false, false) => return None,
            (false, true) => cause.mildest_run = reply.run,
            (true, true) => (cause.extent, cause.failing) = (extent.clone(), Some(reply.run)),
            (true, false) => continue,
        }
        comparison.count(true, true);
        (cause.with, cause.without) = (comparison.with, comparison.without);
        replayer.publish(&cause);
    }
    Some(cause)
}

/// The error is the replays' tally.
async fn confirm_fresh(replayer: &Replayer, lead: &Lead) -> Result<Cause, Tally> {
    let mut shrinker =
        Shrinker::new(replayer, lead.recipe.clone(), lead.run.clone(), lead.extent.clone(), lead.bound_ms);
    let mut with = Tally::default();
    if lead.is_doubtful || lead.narrowest != lead.extent || lead.patience > 1 {
        let mut extents = vec![&lead.narrowest, &lead.faithful, &lead.extent];
        extents.retain(|extent| **extent <= lead.extent || **extent == lead.narrowest);
        extents.dedup();
        if !comes_again(&mut shrinker, &extents, lead).await {
            return Err(Tally { failures: 0, attempts: extents.len() as u32 });
        }
        with.add(true);
    }

    let (broad, steps) = (shrinker.recipe.clone(), (lead.run.lateness.len() as f64).log2().ceil());
    if !lead.first || lead.attempt_ms * steps <= NARROWING_MS {
        shrinker.drop_parts().await;
        shrinker.narrow().await;
    }
    let mut confirmed =
        confirm(replayer, lead, &shrinker, if shrinker.recipe == broad { with } else { Tally::default() }).await;
    if shrinker.recipe != broad && !confirmed.as_ref().is_ok_and(Cause::is_dependable) {
        // One point may break the test only now and then, where all of them do so every time.
        (shrinker.recipe, shrinker.run) = (broad, lead.run.clone());
        confirmed = confirm(replayer, lead, &shrinker, with).await.or_else(|tally| confirmed.map_err(|_| tally));
    }
    let is_faithful = async |cause: &Cause| {
        cause.extent >= lead.faithful || replayer.ask(Request::replay(&cause.recipe, &lead.faithful)).await.failed
    };
    let needs_more_tests = match &confirmed {
        Ok(cause) => !is_faithful(cause).await,
        // The test may not pass without the others.
        Err(with) => shrinker.extent < lead.extent && with.rate() > 0.5,
    };
    if needs_more_tests {
        shrinker.extent = lead.faithful.clone().max(lead.extent.clone());
        confirmed = confirm(replayer, lead, &shrinker, Tally::default()).await;
    }
    confirmed
}

/// Leaves the shrinker at the first extent in which the failure comes again.
async fn comes_again(shrinker: &mut Shrinker<'_>, extents: &[&Extent], lead: &Lead) -> bool {
    for extent in extents.iter().cycle().take(extents.len().max(lead.patience.min(4) as usize)) {
        shrinker.extent = (*extent).clone();
        if shrinker.keeps_failing(lead.recipe.clone()).await {
            return true;
        }
    }
    false
}

/// Replays and controls in random order, until they differ. The failure that raised the suspicion is not counted.
/// The error is the replays' tally.
async fn confirm(replayer: &Replayer, lead: &Lead, suspect: &Shrinker<'_>, with: Tally) -> Result<Cause, Tally> {
    let (mut comparison, mut random) = lead.begin_comparison(with);
    let mut cause = Cause::suspected(suspect.recipe.clone(), suspect.extent.clone(), suspect.run.clone());
    let is_robust = suspect.recipe.delay().is_some_and(|delay| delay.as_ms() >= UPSET_BY_RECORDING_MS);
    let reads_clock = suspect.recipe.holds.iter().any(|hold| hold.at == Some(PointKind::Clock));
    let (mut attempt_ms, mut may_record) =
        (lead.attempt_ms, is_robust && !reads_clock && lead.attempt_ms > CHEAP_ATTEMPT_MS);
    loop {
        let Comparison { with, without, .. } = comparison;
        let (fewest, most, affordable_ms) = FAILURES_NEEDED;
        let needed = ((affordable_ms / attempt_ms) as u32).clamp(fewest, most);
        // A pass is made up for by more failures, as long as the profile may still turn out dependable.
        let needed = if with.passes() == 1 { needed.max(9) } else { needed };
        let (is_significant, lacks_controls) = (comparison.is_significant(), without.attempts < needed.min(most) / 2);
        if is_significant && with.failures >= needed && !lacks_controls {
            return Ok(Cause { with, without, ..cause });
        }
        let is_weak = with.passes() > lead.patience + with.failures / 5;
        let is_no_cause = without.failures > 2 && without.rate() >= 0.75 * with.rate();
        if is_weak || is_no_cause || with.attempts + without.attempts >= LONGEST_COMPARISON {
            return if is_significant && with.failures >= fewest {
                Ok(Cause { with, without, ..cause })
            } else {
                Err(with)
            };
        }

        // The last attempts record source lines, which saves making others for that. Both kinds do, to stay alike.
        let activities = may_record && comparison.is_close() && (cause.failing.is_none() || cause.passing.is_none());
        let is_replay = if is_significant { !lacks_controls } else { comparison.next_is_replay(&mut random) };
        let request = Request { control: !is_replay, activities, ..Request::replay(&cause.recipe, &cause.extent) };
        let reply = replayer.ask(request).await;
        // Once the comparison is settled, the coin is no longer tossed and no bet is made.
        if is_significant {
            comparison.count(is_replay, reply.failed)
        } else {
            comparison.add(is_replay, reply.failed)
        }
        attempt_ms = attempt_ms.min(reply.attempt_ms);
        may_record &= !activities || reply.failed == is_replay;
        if activities {
            keep_source_lines(&mut cause, is_replay, reply);
        }
    }
}

fn keep_source_lines(cause: &mut Cause, is_replay: bool, reply: Reply) {
    match (is_replay, reply.failed) {
        (true, true) => cause.failing = Some(reply.run),
        (false, false) => cause.passing = Some(reply.run),
        _ => {}
    }
}

/// Makes whichever of the two runs that explain a failure is still missing.
async fn record_source_lines(replayer: &Replayer, cause: &mut Cause) {
    for control in [false, false, true] {
        if if control { &cause.passing } else { &cause.failing }.is_none() {
            let request = Request { control, activities: true, ..Request::replay(&cause.recipe, &cause.extent) };
            keep_source_lines(cause, !control, replayer.ask(request).await);
        }
    }
}
