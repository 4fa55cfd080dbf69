//! Which resource, which thread, which point, how long.

use harness_core::points::Hold;

use crate::bisect::Bisect;
use crate::errand::{Oracle, Proof};
use crate::recipe::{Load, Recipe, span};

struct Shrinker<'a> {
    oracle: &'a Oracle,
    proof: &'a mut Proof,
}

/// Leaves the mildest failing recipe and the margin in `proof`. Returns the
/// recipes worth saving, mildest first; a very narrow one may not fail every time.
pub async fn shrink(oracle: &Oracle, proof: &mut Proof, bound_ms: f64) -> Vec<Recipe> {
    let mut shrinker = Shrinker { oracle, proof };
    shrinker.drop_parts().await;
    let lean = shrinker.proof.mildest.clone();
    shrinker.narrow(bound_ms).await;
    let narrow = shrinker.proof.mildest.clone();
    shrinker.shorten().await;
    shrinker.ease().await;

    // At its margin a failure is a coin toss, so the saved delay lies well beyond it.
    let ample = proof
        .margin_ms
        .zip(narrow.delay())
        .map(|(margin, delay)| narrow.with_delay(span((3.0 * margin + 10.0).min(delay.as_ms()))));
    ample.into_iter().chain([narrow, lean]).collect()
}

impl Shrinker<'_> {
    /// Takes `candidate` as the mildest recipe if it fails.
    async fn keeps_failing(&mut self, candidate: Recipe) -> bool {
        // A recipe that sometimes passes gets a second chance.
        for _ in 0..1 + u32::from(self.proof.with.passes() > 0) {
            let answer = self.oracle.replay(&candidate).await;
            if answer.failed {
                (self.proof.mildest, self.proof.points) = (candidate, answer.points);
                self.oracle.publish(self.proof);
                return true;
            }
        }
        false
    }

    /// Removes holds and loads, many at a time and then one by one.
    async fn drop_parts(&mut self) {
        let count = |recipe: &Recipe| recipe.holds.len() + recipe.loads.len();
        let mut chunk = count(&self.proof.mildest).div_ceil(2);
        while chunk > 0 {
            let mut end = count(&self.proof.mildest);
            while end > 0 {
                let (mut candidate, dropped) = (self.proof.mildest.clone(), end.saturating_sub(chunk)..end);
                let mut index = 0..;
                let mut stays = || !dropped.contains(&index.next().unwrap_or_default());
                candidate.holds.retain(|_| stays());
                // Keeping to one test makes a load milder, so it goes only when the load does.
                candidate.loads.retain(|load| stays() || matches!(load, Load::During(_)));
                let steady = candidate.loads.iter().any(|load| matches!(load, Load::Quota { .. } | Load::Hogs { .. }));
                candidate.loads.retain(|load| steady || !matches!(load, Load::During(_)));
                if !candidate.is_empty() && candidate != self.proof.mildest {
                    self.keeps_failing(candidate).await;
                }
                end = dropped.start.min(count(&self.proof.mildest));
            }
            chunk = if chunk == 1 { 0 } else { chunk.div_ceil(2) };
        }
    }

    /// Halves the points of the first hold. A half gets twice the delay, so that the sum stays.
    async fn narrow(&mut self, bound_ms: f64) {
        while let [hold, others @ ..] = &self.proof.mildest.holds[..] {
            let passed = self.proof.points.as_ref().map(|thread| hold.from - 1 + hold.places(thread).len() as u32);
            let Some(last) = hold.to.into_iter().chain(passed).min().filter(|last| *last > hold.from) else { return };
            let (middle, delay) = (hold.from.midpoint(last), span((2.0 * hold.delay.as_ms()).min(bound_ms)));
            let half = |from, to| Recipe {
                holds: [&[Hold { from, to: Some(to), delay, ..hold.clone() }], others].concat(),
                ..self.proof.mildest.clone()
            };
            let (early, late) = (half(hold.from, middle), half(middle + 1, last));
            if !self.keeps_failing(early).await && !self.keeps_failing(late).await {
                return;
            }
        }
    }

    async fn shorten(&mut self) {
        let Some(delay) = self.proof.mildest.delay() else { return };
        let mut search = Bisect::below(delay.as_ms());
        while let Some(ms) = search.next() {
            let failed = self.keeps_failing(self.proof.mildest.with_delay(span(ms))).await;
            search.record(ms, failed);
        }
        self.proof.margin_ms = Some(search.fails_ms);
        self.oracle.publish(self.proof);
    }

    /// Gives steady load back in steps.
    async fn ease(&mut self) {
        loop {
            let mut candidate = self.proof.mildest.clone();
            for load in &mut candidate.loads {
                match load {
                    Load::Quota { percent, .. } => *percent = (*percent * 3 / 2).min(100),
                    Load::ServiceQuota { percent, .. } => *percent = (*percent * 3 / 2).min(100),
                    Load::Hogs { per_core, .. } => *per_core = per_core.div_ceil(2),
                    _ => {}
                }
            }
            if candidate == self.proof.mildest || !self.keeps_failing(candidate).await {
                return;
            }
        }
    }
}
