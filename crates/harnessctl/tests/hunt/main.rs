//! The tracer, `hunt` and `verify` on real processes. The search's own logic is tested in `harness-search`.

mod delays;
mod flakes;
mod search;
#[path = "../support/mod.rs"]
mod support;
mod tracing;
