//! From one failure to a confirmed, dependable and small cause.

use harness_core::stats::Tally;

use crate::errand::{Oracle, Proof};
use crate::recipe::{Load, Recipe, span};
use crate::shrink::shrink;

/// Replays that measure the rate of the profile that is saved.
const FINAL_REPLAYS: u32 = 10;
const MOST_CLIMBS: usize = 3;
const LONGEST_CONFIRMATION: u32 = 24;

pub struct Case {
    pub suspect: Recipe,
    /// The test's attempts without contention so far.
    pub idle: Tally,
    pub bound_ms: f64,
    /// Attempts take so little time that more certainty is cheap.
    pub quick: bool,
    /// Stop once the failure is confirmed.
    pub first: bool,
    pub seed: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum End {
    /// The published proof stands.
    Proven,
    /// The failure did not come back, or not more often than without the delay. What was published is void.
    Unproven,
}

pub fn is_dependable(with: Tally) -> bool {
    with.rate() >= 0.9
}

pub async fn investigate(oracle: Oracle, case: Case) -> End {
    let mut random = fastrand::Rng::with_seed(case.seed);
    oracle.hint((case.idle.failures == 0).then(|| Proof::unshrunk(&case.suspect, Tally::default(), case.idle, None)));
    let mut proof = establish(&oracle, &case, &mut random).await;
    if proof.is_none() && oracle.widen() {
        // The failure may need the rest of the suite, or the test may not pass without it.
        proof = confirm(&oracle, &case, &case.suspect, false).await.ok();
    }
    let Some(mut proof) = proof else { return End::Unproven };
    oracle.publish(&proof);
    if case.first {
        return End::Proven;
    }

    // Mildest first. The confirmed recipe is the last resort.
    let mut candidates = shrink(&oracle, &mut proof, case.bound_ms).await;
    candidates.push(proof.recipe.clone());
    candidates.dedup();
    let mut candidates = candidates.into_iter();
    for _ in 0..candidates.len() + MOST_CLIMBS {
        let candidate = match candidates.next() {
            Some(candidate) => candidate,
            None => {
                climb(&oracle, &case, &proof.recipe, 16, 6, &mut random).await.unwrap_or_else(|| proof.recipe.clone())
            }
        };
        let dependable = measure(&oracle, &candidate, &mut proof).await;
        // The controls went on, and may show that the confirmation was luck.
        if proof.without.failures > 0 && !differ(&case, proof.with, proof.without) {
            return End::Unproven;
        }
        if dependable {
            break;
        }
    }
    End::Proven
}

/// Confirms the suspect, or else a variation on it that fails more often.
async fn establish(oracle: &Oracle, case: &Case, random: &mut fastrand::Rng) -> Option<Proof> {
    match confirm(oracle, case, &case.suspect, false).await {
        Ok(proof) => Some(proof),
        Err(without) if without.failures > 1 => None,
        Err(_) => confirm(oracle, case, &climb(oracle, case, &case.suspect, 12, 3, random).await?, true).await.ok(),
    }
}

async fn confirm(oracle: &Oracle, case: &Case, recipe: &Recipe, patient: bool) -> Result<Proof, Tally> {
    oracle.confirming(compare(oracle, case, recipe, patient)).await
}

/// Replays with and without the recipe in turn, until the rates differ. The
/// failure that raised the suspicion is not counted. Unless `patient`, it gives
/// up on a recipe that fails less often than not. The error is the controls' tally.
async fn compare(oracle: &Oracle, case: &Case, recipe: &Recipe, patient: bool) -> Result<Proof, Tally> {
    let (mut with, mut without, mut points) = (Tally::default(), Tally::default(), None);
    loop {
        let answer = oracle.replay(recipe).await;
        if with.attempts == 0 && !answer.focused && case.idle.failures == 0 {
            // The undelayed attempts that began the hunt are the first controls.
            without.attempts = case.idle.attempts.min(2);
        }
        with.add(answer.failed);
        points = answer.points.filter(|_| answer.failed).or(points);
        let proof = |without| Proof::unshrunk(recipe, with, without, points.clone());
        let hint = |without: Tally| oracle.hint((with.failures > 0 && without.failures == 0).then(|| proof(without)));
        hint(without);
        if with.failures > 0 && !differ(case, with, without) {
            without.add(oracle.fails_without(recipe).await);
            hint(without);
        }
        if differ(case, with, without) {
            return Ok(proof(without));
        }
        let weak = with.passes() > if patient { 5 + 3 * with.failures } else { 1 + with.failures / 2 };
        let alike = without.failures > 1 && without.failures * 2 >= with.failures;
        if weak || alike || with.attempts == LONGEST_CONFIRMATION {
            return Err(without);
        }
    }
}

fn differ(case: &Case, with: Tally, without: Tally) -> bool {
    // A test that is known to fail by itself gives chance many tries.
    let suspicious = case.quick || case.idle.failures + without.failures > 0;
    with.p_exceeds(without) <= if suspicious { 0.002 } else { 0.03 }
}

/// Tries variations on the best recipe so far, each until it first passes.
/// Returns the first to fail `streak` times in a row, or else the best, unless none ever failed.
async fn climb(
    oracle: &Oracle,
    case: &Case,
    from: &Recipe,
    tries: u32,
    streak: u32,
    random: &mut fastrand::Rng,
) -> Option<Recipe> {
    let mut best = (0, from.clone());
    for _ in 0..if case.quick { 3 * tries } else { tries } {
        let (variation, mut run) = (vary(&best.1, case.bound_ms, random), 0);
        while run < streak && oracle.fails(&variation).await {
            run += 1;
        }
        if run > 0 && run >= best.0 {
            best = (run, variation);
        }
        if run == streak {
            break;
        }
    }
    (best.0 > 0).then_some(best.1)
}

fn vary(recipe: &Recipe, bound_ms: f64, random: &mut fastrand::Rng) -> Recipe {
    let Some(delay) = recipe.delay() else {
        // Steady load has one thing to vary.
        let loads = recipe.loads.iter().filter(|load| !matches!(load, Load::During(_)) || random.bool());
        return Recipe { loads: loads.cloned().collect(), holds: Vec::new() };
    };
    let factor = [0.5, 1.0, 1.5, 2.0, 4.0][random.usize(..5)];
    let mut varied = recipe.with_delay(span((delay.as_ms() * factor).min(bound_ms)));
    if let Some(hold) = varied.holds.first_mut() {
        let width = hold.to.map_or(8, |to| to - hold.from + 1);
        let step = random.u32(1..=width.div_ceil(2));
        match random.u8(..5) {
            0 => (hold.from, hold.to) = (hold.from.saturating_sub(step).max(1), hold.to.map(|to| to + step)),
            1 => hold.from = (hold.from + step).min(hold.to.unwrap_or(u32::MAX)),
            2 => hold.from = hold.from.saturating_sub(step).max(1),
            3 => hold.to = hold.to.map(|to| to + step),
            _ => {}
        }
    }
    varied
}

/// Replays a recipe afresh, with controls between. It replaces the proof's if it
/// does better. Returns whether it is dependable.
async fn measure(oracle: &Oracle, recipe: &Recipe, proof: &mut Proof) -> bool {
    let mut with = Tally::default();
    // One pass is forgiven only if twice as many replays show no other.
    while with.attempts < FINAL_REPLAYS * (1 + with.passes()) && with.passes() < 2 {
        let failed = match with.attempts {
            // What is saved will be run with the whole suite.
            0 => oracle.fails_in_whole_suite(recipe).await,
            _ => oracle.fails(recipe).await,
        };
        if with.attempts == 0 && !failed {
            oracle.widen();
        }
        with.add(failed);
        if with.attempts % 4 == 0 || !failed {
            proof.without.add(oracle.fails_without(recipe).await);
        }
    }
    let dependable = with.passes() < 2;
    if *recipe == proof.recipe {
        proof.with =
            Tally { failures: proof.with.failures + with.failures, attempts: proof.with.attempts + with.attempts };
    } else if (dependable || with.rate() > proof.with.rate()) && with.p_exceeds(proof.without) <= 0.03 {
        (proof.recipe, proof.with) = (recipe.clone(), with);
    }
    oracle.publish(proof);
    dependable
}
