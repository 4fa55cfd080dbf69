//! The shapes in which a secret turns up once programs have quoted, encoded, split or shortened it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{context, recognise};

/// The shortest piece of a generated value that is masked.
const RANDOM_PIECE: usize = 8;
/// The same for a value that may hold ordinary words.
const PIECE: usize = 12;
/// A longer value is a document, most of which is not secret: only its lines and generated stretches are looked for.
const LONGEST_PHRASE: usize = 128;
/// Of a longer value, only this much is looked for in encoded forms. The searcher is built in every process.
const LONGEST_ENCODED: usize = 8 << 10;

/// What most encoders of URLs escape.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What JavaScript's `encodeURIComponent` escapes.
const COMPONENT: &AsciiSet = &RESERVED.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
/// What Python's `quote` escapes.
const PATH: &AsciiSet = &RESERVED.remove(b'/');

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The credential inside a URL or a connection string.
    Password,
    Url,
    Escaped,
    Base64,
    Part,
}

impl Form {
    const ALL: [Self; 5] = [Self::Password, Self::Url, Self::Escaped, Self::Base64, Self::Part];

    pub fn name(self) -> &'static str {
        match self {
            Self::Password => "password",
            Self::Url => "url",
            Self::Escaped => "escaped",
            Self::Base64 => "base64",
            Self::Part => "part",
        }
    }

    /// Whether the value and the form's name are enough to write the text again.
    pub fn is_reversible(self) -> bool {
        matches!(self, Self::Password | Self::Url)
    }
}

/// Whether this is `NAME:form`.
pub fn is_named_in(placeholder: &str) -> bool {
    placeholder.split_once(':').is_some_and(|(_, name)| Form::ALL.iter().any(|form| form.name() == name))
}

/// Every other shape of `value`.
pub fn of(value: &str) -> Vec<(Form, String)> {
    let mut forms = Vec::new();
    for found in context::in_text(value.as_bytes()) {
        let written = &value[found.range];
        let decoded = percent_decode_str(written).decode_utf8_lossy();
        if recognise::is_distinctive(&decoded) {
            forms.push((Form::Password, written.to_owned()));
            forms.push((Form::Part, decoded.to_string()));
            let derived = encodings(&decoded).into_iter().chain(pieces(&decoded));
            forms.extend(derived.map(|(_, text)| (Form::Part, text)));
        }
    }
    forms.extend(encodings(value));
    forms.extend(pieces(value));
    forms
}

fn encodings(value: &str) -> Vec<(Form, String)> {
    let value = (0..=LONGEST_ENCODED).rev().find_map(|end| value.get(..end.min(value.len()))).unwrap_or_default();
    let mut forms = Vec::new();
    for escaped in [RESERVED, COMPONENT, PATH] {
        let encoded = utf8_percent_encode(value, escaped).to_string();
        forms.extend([encoded.clone(), encoded.replace("%20", "+")].map(|text| (Form::Url, text)));
    }
    let quoted = serde_json::Value::from(value).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let escaped = [
        json.to_owned(),
        json.replace('/', r"\/"),
        with_unicode_escapes(json, |c| !c.is_ascii()),
        with_unicode_escapes(json, |c| "<>&".contains(c)),
        value.replace('\\', r"\\").replace('\n', r"\n").replace('\'', r"\'"),
        value.replace('\'', r"'\''"),
    ];
    forms.extend(escaped.map(|text| (Form::Escaped, text)));
    // Inside a longer text, as in `user:password`, a value can begin at any of three places in a group of bytes.
    for (offset, engine) in (0..3).flat_map(|offset| [(offset, STANDARD_NO_PAD), (offset, URL_SAFE_NO_PAD)]) {
        let encoded = engine.encode([&[0; 2][..offset], value.as_bytes()].concat());
        let own = &encoded[(offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3];
        forms.push((Form::Base64, own.to_owned()));
        // Encoders break long lines.
        let chunks = (0..own.len().saturating_sub(PIECE)).step_by(PIECE / 2).map(|at| &own[at..at + PIECE]);
        forms.extend(chunks.map(|chunk| (Form::Base64, chunk.to_owned())));
    }
    forms
}

fn with_unicode_escapes(text: &str, escapes: fn(char) -> bool) -> String {
    let escape = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    text.chars().map(|c| if escapes(c) { escape(c) } else { c.to_string() }).collect()
}

/// What is left of a value that was shortened, wrapped or printed line by line.
fn pieces(value: &str) -> Vec<(Form, String)> {
    let mut pieces: Vec<&str> = value.lines().map(str::trim).filter(|line| recognise::is_distinctive(line)).collect();
    let step = if value.len() > LONGEST_ENCODED { RANDOM_PIECE } else { 1 };
    pieces.extend(recognise::random_runs(value).flat_map(|run| windows(run, RANDOM_PIECE).step_by(step)));
    let mut pieces: Vec<String> = pieces.into_iter().map(str::to_owned).collect();
    let has_public_part = value.contains("://") || context::has_credential(value);
    if value.len() <= LONGEST_PHRASE && !has_public_part {
        // The middle or the end of a phrase may be ordinary words, such as the project's name.
        let beginnings = (PIECE..value.len()).filter_map(|length| value.get(..length));
        pieces.extend(beginnings.map(str::to_owned));
        let ends = (RANDOM_PIECE..value.len()).filter_map(|length| value.get(value.len() - length..));
        pieces.extend(ends.map(|end| format!("...{end}")));
    }
    pieces.into_iter().map(|piece| (Form::Part, piece)).collect()
}

fn windows(text: &str, length: usize) -> impl Iterator<Item = &str> {
    (0..text.len()).filter_map(move |start| text.get(start..start + length))
}
