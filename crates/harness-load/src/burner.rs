use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

/// Shorter gaps between two clock readings are interrupts, not throttling.
const SHORTEST_GAP: Duration = Duration::from_micros(500);

/// Spins for `length`, which uses up a clamped quota before the command can.
/// The burner shares the command's fate, so the time for which it was kept off
/// the CPU, which this returns, is the stall that was really delivered.
pub fn burn(length: Duration) -> Duration {
    let start = Instant::now();
    let (mut last, mut stalled) = (start, Duration::ZERO);
    while last - start < length {
        // Reading this clock makes the kernel charge the quota now instead of at its next tick.
        let _ = clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID);
        let now = Instant::now();
        if now - last > SHORTEST_GAP {
            stalled += now - last;
        }
        last = now;
    }
    stalled
}
