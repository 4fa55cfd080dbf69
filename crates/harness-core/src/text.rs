//! Words for people, and other people's text made safe to print.

/// Characters that move the cursor, reorder what follows, or are illegal in XML.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// With a space for everything unprintable.
pub fn one_line(text: &str) -> String {
    text.replace(is_unprintable, " ")
}

/// CI runners obey these wherever in a line they stand.
pub fn without_ci_commands(text: &str) -> String {
    text.replace("##[", r"##\[").replace("##vso[", r"##vso\[")
}

/// The candidate that `word` most likely misspells.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, &candidate.to_lowercase());
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// `1 test`, `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    match number {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}
