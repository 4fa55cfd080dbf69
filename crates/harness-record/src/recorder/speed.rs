//! Single-core speed, as a fixed piece of work against the thread's CPU clock, which waiting does not advance.

use std::hint::black_box;

use harness_host::clock::thread_time;

use crate::format::Speed;

/// To be raised with any change to the work. An unoptimised build does other work.
const METHOD: u32 = if cfg!(debug_assertions) { 1002 } else { 2 };
const STEPS: u32 = 10_000;

/// Costs a fraction of a millisecond.
pub fn speed() -> Speed {
    // The first pass warms the caches.
    let fastest = [pass_ms(), pass_ms()].into_iter().fold(f64::MAX, f64::min);
    Speed { method: METHOD, steps_per_ms: (f64::from(STEPS) / fastest) as u32 }
}

/// Dependent arithmetic, table look-ups and branches that cannot be predicted, as in an interpreter.
fn pass_ms() -> f64 {
    let mut table = [0_u64; 1024];
    let start = thread_time();
    // A processor learns a fixed sequence of branches, and keeps it only on an idle machine.
    let mut state = start.as_nanos() as u64 | 1;
    for _ in 0..STEPS {
        state = (state ^ (state >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) | 1;
        let cell = &mut table[(state >> 54) as usize];
        if state & (1 << 40) == 0 {
            *cell = black_box(cell.wrapping_add(state));
        } else {
            state ^= cell.rotate_left(17);
        }
    }
    black_box((&table, state));
    (thread_time() - start).as_secs_f64() * 1e3
}
