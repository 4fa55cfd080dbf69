//! The CI machine's side: jobs and slots, the hooks, recordings, copies and services.

mod copies;
mod exec;
mod hooks;
mod jobs;
mod postgres;
mod recording;
mod services;
#[path = "../support/mod.rs"]
mod support;
