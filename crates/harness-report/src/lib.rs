//! From attempts to reports.
//!
//! A [`Summary`] holds a run in memory and the [`store`] holds it on disk. `analysis` draws the verdicts,
//! `document` puts them into words once, and [`terminal`] and [`export`] lay those words out.

mod analysis;
pub mod check;
mod document;
pub mod export;
mod merge;
mod results;
pub mod store;
mod summary;
pub mod terminal;
mod text;

pub use summary::Summary;
