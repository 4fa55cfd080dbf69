use std::ops::Range;
use std::time::Duration;

use harness_host::clock::{monotonic, thread_time};

/// Shorter gaps between two clock readings are interrupts, not throttling.
const SHORTEST_GAP: Duration = Duration::from_micros(500);

/// Spins until the end of `time`, which uses up a clamped quota before the command can.
/// The burner is throttled along with the command, so the time for which it was kept off
/// the CPU, which this returns, is the stall that was really delivered.
/// It counts from the start of `time`, since throttling may begin before this is called.
pub fn burn(time: Range<Duration>) -> Duration {
    let (mut last, mut stalled) = (time.start, Duration::ZERO);
    while last < time.end {
        // Reading this clock makes the kernel charge the quota now instead of at its next tick.
        thread_time();
        let now = monotonic();
        if now - last > SHORTEST_GAP {
            stalled += now.min(time.end) - last;
        }
        last = now;
    }
    stalled
}
