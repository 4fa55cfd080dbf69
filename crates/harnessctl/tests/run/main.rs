//! `harnessctl run` and `profiles`, as a user meets them, against the real kernel.

mod contention;
mod endings;
mod profiles;
#[path = "../support/mod.rs"]
mod support;
mod terminal;
mod transparency;
