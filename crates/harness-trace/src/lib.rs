//! The tracer: it counts the scheduling points of a process tree and keeps chosen threads waiting at them. It needs no
//! privilege.
//!
//! The whole tree is attached, but a thread stops at its system calls only while a test under study runs. At other
//! times it stops only for marks, signals, forks and execs, which costs next to nothing.
//!
//! The caller forks a child, calls [`Tracer::seize`] on it, and lets it call [`Filter::install`] and exec.

mod bound;
mod calls;
mod connections;
mod deadlock;
mod filter;
mod names;
mod ptrace;
mod registers;
mod restart;
mod scopes;
mod sleeper;
mod targets;
mod tracer;

pub use bound::SharedBudget;
pub use filter::Filter;
pub use ptrace::reap;
pub use sleeper::{Alarm, alarm_of};
pub use tracer::{Event, Plan, Tracer};
