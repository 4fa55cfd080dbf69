//! Cuts a log into lines of bounded length, without colours or the CI system's own marks.

use std::borrow::Cow;
use std::io::{self, BufRead};

/// The rest of a longer line is not read.
const LINE_LIMIT: usize = 16 << 10;

/// A carriage return ends a line too, since a progress bar redraws itself with one.
pub(super) fn for_each(mut input: impl BufRead, mut read: impl FnMut(&str)) -> io::Result<()> {
    let mut line = Vec::new();
    let mut after_return = false;
    loop {
        let chunk = input.fill_buf()?;
        let end = memchr::memchr2(b'\n', b'\r', chunk);
        let text = &chunk[..end.unwrap_or(chunk.len())];
        line.extend_from_slice(&text[..text.len().min(LINE_LIMIT - line.len())]);
        if end.is_some() || chunk.is_empty() {
            if !(after_return && line.is_empty()) {
                let text = str::from_utf8(&line).map_or_else(|_| String::from_utf8_lossy(&line), Cow::Borrowed);
                // Text that was copied from a web page has no-break spaces.
                let text = if text.contains('\u{a0}') { text.replace('\u{a0}', " ").into() } else { text };
                read(without_timestamp(&without_marks(&text)).trim_end());
            }
            after_return = end.is_some_and(|end| chunk[end] == b'\r');
            line.clear();
        }
        match text.len() + usize::from(end.is_some()) {
            0 => return Ok(()),
            used => input.consume(used),
        }
    }
}

/// Some viewers spell the escape character out, and logs that were joined have a byte-order mark at each seam.
fn without_marks(line: &str) -> Cow<'_, str> {
    if line.is_ascii() && memchr::memchr2(b'[', 0x1b, line.as_bytes()).is_none() {
        return line.into();
    }
    regex!(concat!(
        r"(?:\x1b|\^\[|␛)\[[0-9;?]*[A-Za-z]|\x1b[\]_][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\(B|[\x0f\u{feff}]",
        r"|##\[(?:error|warning|group|endgroup)\]"
    ))
    .replace_all(line, "")
}

/// GitLab follows its timestamp with the stream's number, which differs between the lines of one report.
fn without_timestamp(line: &str) -> &str {
    if line.as_bytes().get(10) != Some(&b'T') {
        return line;
    }
    let stamp = regex!(r"^[0-9-]{10}T[0-9:.]+Z(?: [0-9a-f]{2}[OE](?:[ +]|$)| |$)").find(line);
    &line[stamp.map_or(0, |stamp| stamp.end())..]
}
