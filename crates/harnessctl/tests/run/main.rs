//! `harnessctl run` and `profiles`, as a user meets them, against the real kernel.

mod contention;
mod endings;
mod outputs;
mod profiles;
mod secrets;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod transparency;
