//! Text from tests and processes, made fit to show.

use std::fmt::Display;

pub use harness_core::text::count;
use harness_core::text::is_unprintable;

/// One line, with everything unprintable spelt out as an escape.
pub fn line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A program's output without its colours, line by line.
pub fn lines(output: &str) -> Vec<String> {
    let plain = console::strip_ansi_codes(output);
    plain.trim_end().trim_start_matches(['\r', '\n']).lines().map(|text| line(&text.replace('\t', "    "))).collect()
}

pub fn first_line(output: &str) -> String {
    let mut shown = output.lines().flat_map(lines);
    shown.next().map_or_else(String::new, |first| clip(first.trim(), 300))
}

pub fn clip(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `a, b and 3 more`.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `attempt 2`, `attempts 2, 4`.
pub fn attempts(numbers: &[u32]) -> String {
    format!("attempt{} {}", if numbers.len() == 1 { "" } else { "s" }, some_of(numbers, 6))
}

pub fn command(words: &[String]) -> String {
    let quoted = words.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into()));
    quoted.collect::<Vec<_>>().join(" ")
}

/// `2027-01-02T09:15:10.123Z`.
pub fn timestamp(unix_ms: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799_999;
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(unix_ms.min(END_OF_9999));
    humantime::format_rfc3339_millis(time).to_string()
}

/// `2027-01-02 09:15 UTC`.
pub fn date(unix_ms: u64) -> String {
    format!("{} UTC", timestamp(unix_ms)[..16].replace('T', " "))
}

/// Keeps one line of text from becoming Markdown markup, a link, an emoji or a mention.
pub fn markdown(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    let mut at_start = true;
    for c in line.trim_start().chars() {
        let starts_a_block = at_start && c.is_ascii_punctuation();
        if starts_a_block || r"\`*_[]<>|~&#$:".contains(c) || (c == '.' && escaped.ends_with("www")) {
            escaped.push('\\');
        }
        escaped.push(c);
        if c == '@' {
            escaped += "&#8288;";
        }
        at_start &= c.is_ascii_digit();
    }
    escaped
}
