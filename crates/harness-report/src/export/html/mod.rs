//! One page that needs no script and no other file.

use std::io::{Error, Result, Write};

use minijinja::{Environment, context};

use crate::document::{Document, Room};
use crate::{Summary, text};

const ROOM: Room = Room { rows: 200, columns: 100, items: 40, message_lines: 40, lines: 200 };

pub fn html(summary: &Summary, to: &mut impl Write) -> Result<()> {
    let page = context! {
        document => Document::new(summary, ROOM),
        command => text::line(&text::command(&summary.header.command)),
        date => text::date(summary.header.started_unix_ms),
    };
    // The name's ending turns on escaping.
    let page = Environment::new().render_named_str("page.html", include_str!("page.html"), page);
    to.write_all(page.map_err(Error::other)?.as_bytes())
}
