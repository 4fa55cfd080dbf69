//! How `harnessctl` and its helper processes talk: one line of JSON for each message.

use std::io::{self, BufRead, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// `None` once the other side is gone.
pub fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> Option<T> {
    let mut line = Vec::new();
    from.read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}
