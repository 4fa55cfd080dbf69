//! Which resource, which thread, which point, how long.

use crate::bisect::Bisect;
use crate::load::Load;
use crate::observation::TestRun;
use crate::recipe::{Recipe, span};
use crate::replayer::{Extent, Replayer, Request};

pub struct Shrinker<'a> {
    replayer: &'a Replayer,
    /// The mildest recipe that has failed, and that run.
    pub recipe: Recipe,
    pub run: TestRun,
    pub extent: Extent,
    bound_ms: f64,
}

impl<'a> Shrinker<'a> {
    pub fn new(replayer: &'a Replayer, recipe: Recipe, run: TestRun, extent: Extent, bound_ms: f64) -> Self {
        Self { replayer, recipe, run, extent, bound_ms }
    }

    /// Takes `candidate` as the mildest recipe if it fails.
    pub async fn keeps_failing(&mut self, candidate: Recipe) -> bool {
        let reply = self.replayer.ask(Request::replay(&candidate, &self.extent)).await;
        if reply.failed {
            (self.recipe, self.run) = (candidate, reply.run);
        }
        reply.failed
    }

    /// Removes loads one by one, and holds by halves.
    pub async fn drop_parts(&mut self) {
        for load in self.recipe.loads.clone().iter().filter(|load| !matches!(load, Load::During(_))) {
            let mut candidate = self.recipe.clone();
            candidate.loads.retain(|other| other != load);
            // Keeping to one test makes a load milder, so it goes only when the load does.
            let is_steady = candidate.loads.iter().any(|load| matches!(load, Load::Quota { .. } | Load::Hogs { .. }));
            candidate.loads.retain(|load| is_steady || !matches!(load, Load::During(_)));
            if !candidate.is_empty() {
                self.keeps_failing(candidate).await;
            }
        }
        if !self.recipe.loads.is_empty() && !self.recipe.holds.is_empty() {
            self.keeps_failing(Recipe::under(self.recipe.loads.clone())).await;
        }
        if self.recipe.holds.iter().any(|hold| hold.test != self.recipe.holds[0].test) {
            self.halve(self.recipe.clone(), 1.0).await;
        }
    }

    /// Halves the holds of `whole` for as long as a half, with its delays multiplied by `factor`, still fails.
    async fn halve(&mut self, mut whole: Recipe, factor: f64) {
        while let Some(delay) = whole.delay().filter(|_| whole.holds.len() > 1) {
            let (early, late) = whole.holds.split_at(whole.holds.len() / 2);
            let delay = span((delay.as_ms() * factor).min(self.bound_ms));
            let [early, late] =
                [early, late].map(|half| Recipe { holds: half.to_vec(), ..whole.clone() }.with_delay(delay));
            if !self.keeps_failing(early).await && !self.keeps_failing(late).await {
                return;
            }
            whole = self.recipe.clone();
        }
    }

    /// Turns holds at many points into a hold at one, named by its place. A half of the points gets twice the delay,
    /// so that the sum stays. It keeps the broad hold unless it gets down to one or two.
    pub async fn narrow(&mut self) {
        let census = &self.run.census;
        let in_test = self.recipe.holds.iter().filter(|hold| hold.test == census.test);
        let mut points: Vec<_> =
            in_test.flat_map(|hold| census.held_by(hold).into_iter().map(move |it| (it, hold.delay))).collect();
        points.sort_by(|a, b| a.0.1.at_ms.total_cmp(&b.0.1.at_ms));
        let holds: Vec<_> =
            points.into_iter().map(|((thread, point), delay)| census.hold_at(thread, point, delay)).collect();
        let broad = (self.recipe.clone(), self.run.clone());
        match holds.len() {
            0 => {}
            // The same point by another name.
            1 => self.recipe.holds = holds,
            _ => self.halve(Recipe { holds, ..self.recipe.clone() }, 2.0).await,
        }
        if self.recipe.holds.len() > 2 {
            (self.recipe, self.run) = broad;
        }
    }

    /// Bisects the delay down to the margin.
    pub async fn shorten(&mut self) {
        let Some(delay) = self.recipe.delay() else { return };
        let (mut search, whole) = (Bisect::below(delay.as_ms()), self.recipe.clone());
        while let Some(ms) = search.next() {
            let failed = self.keeps_failing(whole.with_delay(span(ms))).await;
            search.record(ms, failed);
            // A busy machine can let one run off, which would make the margin look wider than it is. So the longest
            // delay that passed is tried once more, and if it fails, the search goes on below it.
            if search.next().is_none()
                && search.passes_ms > 0.0
                && self.keeps_failing(whole.with_delay(span(search.passes_ms))).await
            {
                search = Bisect::below(search.passes_ms);
            }
        }
    }

    /// Gives steady load back in steps.
    pub async fn ease(&mut self) {
        loop {
            let candidate =
                Recipe { loads: self.recipe.loads.iter().map(Load::milder).collect(), ..self.recipe.clone() };
            if candidate == self.recipe || !self.keeps_failing(candidate).await {
                return;
            }
        }
    }
}
