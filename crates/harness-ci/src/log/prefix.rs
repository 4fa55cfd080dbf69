//! What stands before each line of one runner's output.

/// A date, a time of day, or the seconds since a start.
pub(super) const TIME: &str = "[0-9]+(?:[-/:.,T][0-9]+)+";

/// A prefix as it stood on one line. On other lines, the times in it have other digits.
pub(super) struct Prefix {
    text: String,
    parts: Vec<Part>,
}

enum Part {
    Literal(String),
    Digits,
}

impl Prefix {
    pub fn new(text: &str) -> Self {
        let (mut parts, mut done) = (Vec::new(), 0);
        for time in regex!(TIME).find_iter(text) {
            for digits in regex!("[0-9]+").find_iter(time.as_str()) {
                parts.extend([Part::Literal(text[done..time.start() + digits.start()].into()), Part::Digits]);
                done = time.start() + digits.end();
            }
        }
        parts.push(Part::Literal(text[done..].into()));
        Self { text: text.into(), parts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The rest of the line, if it has this prefix.
    pub fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        let rest = self.parts.iter().try_fold(line, |rest, part| match part {
            Part::Literal(literal) => rest.strip_prefix(literal.as_str()),
            Part::Digits => Some(rest.trim_start_matches(|c: char| c.is_ascii_digit())),
        })?;
        (self.text.is_empty() || rest.is_empty() || rest.starts_with([' ', '\t'])).then_some(rest)
    }
}
