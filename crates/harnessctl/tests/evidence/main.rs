//! The evidence that a run gathers, and `harnessctl report`, as a user meets them.

mod hooks;
mod postgres;
mod processes;
mod report;
mod servers;
#[path = "../support/mod.rs"]
mod support;

use support::Finished;

/// Watching is sampling, and a timeout can come before the state that it is meant to catch. So this
/// gives `run` more and more seconds until `seen` holds, which on a quiet machine it does at once.
#[track_caller]
fn given_time(run: impl Fn(f64) -> Finished, seen: impl Fn(&Finished) -> bool) -> Finished {
    let mut last = String::new();
    for seconds in [0.5, 2.0, 8.0, 32.0] {
        let finished = run(seconds);
        if seen(&finished) {
            return finished;
        }
        last = finished.stderr;
    }
    panic!("it was never seen; the last report:\n{last}");
}
