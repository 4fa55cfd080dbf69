//! The delays that are yet to be tried on one test, best first.

use std::collections::HashMap;

use crate::kinds::{Candidate, Target, random_recipe};
use crate::load::{LEAST_SHARE, Load};
use crate::priors;
use crate::recipe::{Recipe, span};

/// Index from 1, and count.
pub type Shard = (u32, u32);

#[derive(Clone)]
pub struct Entry {
    pub recipe: Recipe,
    pub chance: f64,
    /// The delay that its holds add.
    pub cost_ms: f64,
    /// The time that trying it takes, with the test's share of an attempt.
    pub time_ms: f64,
    in_first_round: bool,
}

impl Entry {
    pub fn in_first_round(&self) -> bool {
        self.in_first_round
    }

    pub fn rank(&self) -> f64 {
        self.chance / self.time_ms
    }
}

pub struct Queue {
    pub target: Target,
    /// The best last.
    entries: Vec<Entry>,
    /// Entries of the first round that are in the queue or in an attempt.
    first_round_left: usize,
    /// Delays that were delivered.
    pub delivered: u32,
    random_recipes: u32,
    random: fastrand::Rng,
}

impl Queue {
    pub fn new(target: Target, seed: u64, (index, count): Shard) -> Self {
        let mut candidates = target.propose();
        if !target.can_race() {
            candidates.retain(|candidate| !candidate.recipe.loads.is_empty());
        }
        candidates.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        let mut known = HashMap::new();
        candidates.retain(|candidate| known.insert(candidate.recipe.clone(), ()).is_none());
        let random = fastrand::Rng::with_seed(seed.wrapping_add(index.into()));
        let mut queue =
            Self { target, entries: Vec::new(), first_round_left: 0, delivered: 0, random_recipes: 0, random };
        // Where tests are marked, each has a first round of its own, and loads on the whole suite come on top.
        let is_extra = queue.target.usage.suite_is_marked == Some(true);
        let share = candidates.into_iter().skip(index as usize - 1).step_by(count as usize);
        for (rank, Candidate { recipe, chance }) in share.enumerate() {
            let in_first_round = chance >= priors::FIRST_ROUND || (rank == 0 && !is_extra);
            queue.first_round_left += usize::from(in_first_round);
            queue.insert(Entry { in_first_round, ..queue.entry(recipe, chance) });
        }
        queue
    }

    fn entry(&self, recipe: Recipe, chance: f64) -> Entry {
        let (target, cost_ms) = (&self.target, self.target.cost_ms(&recipe));
        let is_aimed = recipe.loads.iter().any(|load| matches!(load, Load::During(_)));
        let slowed_ms = target.census.duration_ms + if is_aimed { 0.0 } else { target.overhead_ms };
        let load_ms = match recipe.delay() {
            _ if recipe.loads.is_empty() => 0.0,
            Some(_) if recipe.holds.is_empty() => target.machine.bound_ms.max(target.census.duration_ms),
            _ => slowed_ms * f64::from(100 / LEAST_SHARE - 1),
        };
        let time_ms = target.overhead_ms + target.census.duration_ms + cost_ms + load_ms + 1.0;
        Entry { recipe, chance, cost_ms, time_ms, in_first_round: false }
    }

    fn insert(&mut self, entry: Entry) {
        let at = self.entries.partition_point(|other| other.rank() < entry.rank());
        self.entries.insert(at, entry);
    }

    /// Whether it has met its first round of delays, or needs none.
    pub fn is_covered(&self) -> bool {
        self.first_round_left == 0
    }

    pub fn best(&self, is_wanted: impl Fn(&Entry) -> bool) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| is_wanted(entry))
    }

    /// How long the test takes under each of the next so many entries that only hold, those wanted first.
    pub fn next_times_ms(&self, is_wanted: impl Fn(&Entry) -> bool, count: u32) -> Vec<f64> {
        let holds = || self.entries.iter().rev().filter(|entry| entry.recipe.loads.is_empty());
        let next = holds().filter(|entry| is_wanted(entry)).chain(holds().filter(|entry| !is_wanted(entry)));
        next.take(count as usize).map(|entry| self.target.census.duration_ms + entry.cost_ms).collect()
    }

    /// The entry must come back through one of the methods below.
    pub fn take(&mut self, is_wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let entry = self.entries.remove(self.entries.iter().rposition(is_wanted)?);
        // Random recipes are drawn one at a time, each a little less promising, so that they never run out.
        let chance = priors::BLIND / f64::from(self.random_recipes + 1).sqrt();
        if entry.chance <= chance
            && self.target.can_race()
            && let Some(recipe) = random_recipe(&self.target, &mut self.random)
        {
            self.random_recipes += 1;
            self.insert(self.entry(recipe, chance));
        }
        Some(entry)
    }

    /// The attempt said nothing of it.
    pub fn put_back(&mut self, entry: Entry) {
        self.insert(entry);
    }

    /// Its points were not reached, or the bound had no room.
    pub fn missed(&mut self, entry: Entry) {
        let chance = entry.chance / 2.0;
        let in_first_round = entry.in_first_round && chance >= priors::FIRST_ROUND / 2.0;
        self.first_round_left -= usize::from(entry.in_first_round && !in_first_round);
        self.insert(Entry { chance, in_first_round, ..entry });
    }

    /// It was delivered, whatever came of it.
    pub fn tried(&mut self, entry: Entry) {
        self.delivered += 1;
        self.first_round_left -= usize::from(entry.in_first_round);
        self.insert(Entry { chance: entry.chance * priors::SURVIVED, in_first_round: false, ..entry });
    }

    /// A recipe has broken the test, but not every time. One like it may.
    pub fn vary(&mut self, recipe: &Recipe, chance: f64) {
        let Some(delay) = recipe.delay() else { return };
        let lengths = [3.0, 0.3]
            .map(|factor| recipe.with_delay(span((delay.as_ms() * factor).min(self.target.machine.bound_ms))));
        let mut wider = recipe.clone();
        wider
            .holds
            .iter_mut()
            .for_each(|hold| (hold.from, hold.to) = (hold.from.saturating_sub(1).max(1), hold.to.map(|to| to + 2)));
        for variation in lengths.into_iter().chain([wider]).filter(|variation| variation != recipe) {
            self.insert(self.entry(variation, chance));
        }
    }
}
