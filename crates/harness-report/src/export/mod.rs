//! Reports as files. Each writes in small pieces, so give it a buffered writer.

mod destination;
mod html;
mod json;
mod junit;
pub(crate) mod junit_xml;
mod markdown;

pub use destination::{Destination, Sink};
pub use html::html;
pub use json::json;
pub use junit::junit;
pub use markdown::markdown;
