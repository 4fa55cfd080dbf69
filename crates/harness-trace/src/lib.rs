//! The tracer: it counts the scheduling points of a process tree and keeps
//! chosen threads waiting at them. It needs no privilege.
//!
//! A seccomp filter stops a thread only at calls that wait or wake. The caller
//! forks a child, calls [`Tracer::seize`] on it, and lets it call
//! [`Filter::install`] and exec.

mod calls;
mod filter;
mod inject;
mod names;
mod ptrace;
mod scopes;
mod shield;
mod sleeper;
mod tracer;

pub use filter::Filter;
pub use sleeper::{Alarm, alarm_of};
pub use tracer::{Event, Plan, Tracer};
