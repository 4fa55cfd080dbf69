use std::time::{Duration, UNIX_EPOCH};

use nix::time::ClockId;

/// The time since 1970.
pub fn unix() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// It reads the same in every process.
pub fn monotonic() -> Duration {
    ClockId::CLOCK_MONOTONIC.now().expect("Linux has a monotonic clock").into()
}

/// The CPU time of the calling thread.
pub fn thread_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}
