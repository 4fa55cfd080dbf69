//! Wake-up gaps: how late a thread that sleeps on a timer gets to run.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use harness_core::lock;

/// Waking every millisecond would cost over 1% of a virtual core. Random, so as not to fall in step with the
/// scheduler's tick or a quota's period.
const SLEEP_USEC: Range<u64> = 4_000..12_000;

type Counts = Mutex<BTreeMap<u32, u32>>;

/// A thread that does nothing else, so that a slow disk or `/proc` cannot pass for a gap. It ends when this is dropped.
pub struct Sleeper(Arc<Counts>);

impl Sleeper {
    pub fn start() -> io::Result<Self> {
        let counts = Arc::<Counts>::default();
        let shared = Arc::downgrade(&counts);
        std::thread::Builder::new().spawn(move || {
            let mut woke = Instant::now();
            loop {
                let sleep = Duration::from_micros(fastrand::u64(SLEEP_USEC));
                std::thread::sleep(sleep);
                // From the last wake-up, so that a stall cannot hide between two sleeps.
                let last = std::mem::replace(&mut woke, Instant::now());
                let late_ms = ((woke - last).saturating_sub(sleep).as_secs_f64() * 1e3).round() as u32;
                let Some(counts) = shared.upgrade() else { return };
                *lock(&counts).entry(late_ms).or_default() += 1;
            }
        })?;
        Ok(Self(counts))
    }

    pub fn take(&self) -> Vec<(u32, u32)> {
        std::mem::take(&mut *lock(&self.0)).into_iter().collect()
    }
}
