use std::time::{Duration, Instant};

/// Shorter gaps between two clock readings are interrupts, not throttling.
const SHORTEST_GAP: Duration = Duration::from_micros(500);

/// Spins for `length`, which uses up a clamped quota before the command can.
/// The burner shares the command's fate, so the time for which it was kept off
/// the CPU, which this returns, is the stall that was really delivered.
pub fn burn(length: Duration) -> Duration {
    let start = Instant::now();
    let (mut last, mut stalled) = (start, Duration::ZERO);
    while last - start < length {
        let now = Instant::now();
        if now - last > SHORTEST_GAP {
            stalled += now - last;
        }
        last = now;
    }
    stalled
}
