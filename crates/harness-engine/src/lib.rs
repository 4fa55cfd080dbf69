//! The attempt loop under `run`, `hunt`, `verify`, `check` and `runner exec`. A [`Config`] goes in, a [`Session`] makes
//! the attempts that each [`Plan`] describes, and an [`Observer`] hears of them. Nothing here prints.
//!
//! The engine starts its helper processes as the running program again, so that program's `main` must call
//! [`helper_main`] first.

pub mod attempt;
mod config;
mod evidence;
mod keeper;
pub mod load;
pub mod messages;
pub mod procs;
mod sandbox;
mod services;
mod session;
pub mod signals;
mod stalls;
mod streams;

pub use attempt::{Invocation, Plan, Ran, Traced};
pub use config::{Config, Event, Observer, Silent};
pub use keeper::CannotTrace;
pub use keeper::isolation::is_possible as can_isolate;
pub use sandbox::{CALLERS_CPUS, Disks, Leased};
pub use session::{Session, connect};
pub use streams::Console;

/// Runs this process as one of the engine's helpers, and returns its exit status. `None` if it was not started as one.
pub fn helper_main() -> Option<anyhow::Result<i32>> {
    let mut words = std::env::args_os().skip(1);
    match words.next()?.to_str()? {
        "__daemon" => Some(Ok(harnessd::private_main())),
        keeper::ENTRY => Some(keeper::main(words.next())),
        keeper::isolation::ENTRY => Some(Ok(keeper::isolation::main(words.next()))),
        load::ENTRY => Some(load::main()),
        _ => None,
    }
}
