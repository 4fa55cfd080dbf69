//! The realism bound: injected delay adds up to at most `longest` in any
//! window of twice that length.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Keeps stalls and holds within the bound. Times count from any fixed origin.
#[derive(Debug, Serialize, Deserialize)]
pub struct DelayBudget {
    longest: Duration,
    /// Start and end of the recent delays, oldest first, never overlapping.
    spent: VecDeque<(Duration, Duration)>,
}

impl DelayBudget {
    pub fn new(longest: Duration) -> Self {
        Self { longest, spent: VecDeque::new() }
    }

    /// The longest delay, up to `wanted`, that may start `now`.
    pub fn available(&self, now: Duration, wanted: Duration) -> Duration {
        // A delay that overlaps a running one, on another thread, costs only what it adds.
        let start = self.spent.back().map_or(now, |&(_, end)| end.max(now));
        // The window that ends with the new delay is the fullest, and it only fills as the delay grows.
        let fits = |length: Duration| {
            let end = now + length;
            let from = end.saturating_sub(2 * self.longest);
            let old: Duration = self.spent.iter().map(|&(a, b)| b.saturating_sub(a.max(from))).sum();
            old + end.saturating_sub(start) <= self.longest
        };
        let (mut low, mut high) = (Duration::ZERO, wanted.min(self.longest));
        if fits(high) {
            return high;
        }
        while high - low > Duration::from_micros(100) {
            let middle = (low + high) / 2;
            *(if fits(middle) { &mut low } else { &mut high }) = middle;
        }
        low
    }

    /// Books a delay that starts `now`.
    pub fn spend(&mut self, now: Duration, length: Duration) {
        match self.spent.back_mut() {
            Some((_, end)) if *end >= now => *end = (*end).max(now + length),
            _ => self.spent.push_back((now, now + length)),
        }
        while self.spent.front().is_some_and(|&(_, end)| end + 2 * self.longest < now) {
            self.spent.pop_front();
        }
    }
}
