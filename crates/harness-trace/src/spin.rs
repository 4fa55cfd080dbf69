//! Stops come in bursts, and waking a sleeping tracer for each costs more than the stop itself.

use std::time::{Duration, Instant};

const SPIN: Duration = Duration::from_micros(200);
const MOST_SKIPPED: u32 = 64;

/// Spins while that pays. On a busy core it never does, since the thread that we wait for needs that core.
#[derive(Default)]
pub struct Spinner {
    /// Waits to make without spinning: now, and after the next spin that comes to nothing.
    skip: u32,
    penalty: u32,
}

impl Spinner {
    pub fn spin<T>(&mut self, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        let start = Instant::now();
        // What is there at once says nothing about spinning.
        if let Some(found) = look() {
            return Some(found);
        }
        while start.elapsed() < SPIN {
            if let Some(found) = look() {
                self.penalty = 0;
                return Some(found);
            }
        }
        (self.skip, self.penalty) = (self.penalty / 4, (2 * self.penalty + 1).min(4 * MOST_SKIPPED));
        None
    }
}
