//! Reports as a reader meets them, from attempts made up for the purpose.

mod exports;
mod findings;
mod merging;
mod page;
mod store;
mod support;
mod terminal;
mod verdicts;
