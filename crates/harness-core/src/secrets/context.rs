//! Finds credentials by what stands around them: `scheme://user:HERE@host`, `API_KEY=HERE`, `--password HERE`,
//! `"token": "HERE"` and `Authorization: Bearer HERE`; and tokens by the prefix that their issuer gives them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::{memchr_iter, memmem};

use super::{HIDDEN, Match, recognise};

/// The longest credential that is looked for, in bytes.
pub const REACH: usize = 8 << 10;
/// The longest name, option or user before a credential.
pub const LONGEST_LEAD: usize = 128;
/// GitHub, GitLab, npm, PyPI, Stripe, Slack, AWS, Google, several model providers, and any JSON Web Token.
const TOKEN_PREFIXES: &str =
    "ghp_ gho_ ghs_ ghu_ github_pat_ glpat- npm_ pypi- sk_live_ sk_test_ whsec_ xoxb- xoxp- AKIA ASIA AIza sk- eyJhbG";
const SHORTEST_TOKEN: usize = 20;

pub fn in_text<'a>(text: &[u8]) -> impl Iterator<Item = Match<'a>> {
    let urls = memmem::find_iter(text, "://").filter_map(|at| in_url(text, at + 3));
    let options = memmem::find_iter(text, "--").filter_map(|at| after_option(text, at));
    let headers = memmem::find_iter(text, "uthorization").filter_map(|at| in_header(text, at + "uthorization".len()));
    // One value may hold many more `=`, and is read once.
    let mut done = 0;
    let assignments = memchr_iter(b'=', text).filter_map(move |at| {
        let found = (at >= done).then(|| after_name(text, at))??;
        done = found.range.end;
        Some(found)
    });
    let fields = memchr_iter(b':', text).filter_map(|at| in_field(text, at));
    let found =
        urls.chain(options).chain(headers).chain(fields).chain(issued_tokens(text)).map(hidden).chain(assignments);
    found.filter(|found| !found.range.is_empty() && !is_placeholder(&text[found.range.clone()]))
}

pub fn has_credential(value: &str) -> bool {
    in_text(value.as_bytes()).next().is_some()
}

/// Like [`in_text`] for one argument of a command, where a value runs to the argument's end, spaces and all.
pub fn in_argument(previous: &str, argument: &str) -> Vec<Match<'static>> {
    let is_script = previous.starts_with('-') && previous.ends_with('c');
    let whole = match argument.split_once('=') {
        _ if is_secret_option(previous) && !argument.starts_with('-') => Some(hidden(0..argument.len())),
        // In a script, the assignment is followed by a command.
        Some((name, _)) if !is_script && name.bytes().all(is_in_name) && recognise::is_secret_name(name) => {
            Some(Match { range: name.len() + 1..argument.len(), placeholder: placeholder_for(name) })
        }
        _ => None,
    };
    match whole {
        Some(found) if is_setting(&argument.as_bytes()[found.range.clone()]) => Vec::new(),
        Some(found) => vec![found],
        None => in_text(argument.as_bytes()).collect(),
    }
}

/// Text that stands for a secret already: ours, or a shell's `$NAME`.
pub fn is_placeholder(value: &[u8]) -> bool {
    match value {
        [b'$', b'{', name @ .., b'}'] => name.iter().all(|byte| is_in_name(*byte) || *byte == b':'),
        [b'$', name @ ..] => name.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_'),
        _ => value == HIDDEN.as_bytes(),
    }
}

/// A value that no credential has, as in `USE_AUTH=1`.
pub fn is_setting(value: &[u8]) -> bool {
    let switches = ["", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null", "production"];
    is_placeholder(value) || switches.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(value))
}

/// A variable's value is named after it, so that setting the variable is enough for a replay.
pub fn placeholder_for(name: &str) -> Cow<'static, str> {
    if is_variable(name) { format!("${{{name}}}").into() } else { HIDDEN.into() }
}

pub fn is_variable(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

fn hidden<'a>(range: Range<usize>) -> Match<'a> {
    Match { range, placeholder: HIDDEN.into() }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_secret_option(word: &str) -> bool {
    let takes_value = |name: &str| !name.starts_with("no-") && !name.ends_with("stdin") && !name.starts_with("pass-");
    word.strip_prefix("--")
        .is_some_and(|name| name.bytes().all(is_in_name) && takes_value(name) && recognise::is_secret_name(name))
}

/// From `start` up to a space, a control character or one of `stops`.
fn word(text: &[u8], start: usize, stops: &[u8]) -> Range<usize> {
    let rest = text[start..].iter().take(REACH);
    start..start + rest.take_while(|byte| **byte > b' ' && !stops.contains(byte)).count()
}

/// The password, or a token that stands in the user's place.
fn in_url(text: &[u8], start: usize) -> Option<Range<usize>> {
    let host = word(text, start, b"/\"<>");
    let colon = text[host.clone()].iter().position(|byte| *byte == b':').map(|at| start + at);
    let last_at_sign = |range: Range<usize>| Some(range.start + memchr::memrchr(b'@', &text[range])?);
    let Some(colon) = colon else {
        let user = start..last_at_sign(host)?;
        return looks_generated(&text[user.clone()]).then_some(user);
    };
    let end = last_at_sign(colon..host.end).or_else(|| {
        // People leave a `/` in a password unescaped. Digits before it are a port, and the `@` is in the path.
        let is_port = text[colon + 1..host.end].iter().all(u8::is_ascii_digit) || text[start] == b'[';
        let rest = text[colon..].iter().take(LONGEST_LEAD).take_while(|byte| **byte > b' ');
        rest.into_iter().position(|byte| *byte == b'@').filter(|_| !is_port).map(|at| colon + at)
    })?;
    // Some services take the token as the user, with a dummy for a password.
    Some(if looks_generated(&text[start..colon]) { start..end } else { colon + 1..end })
}

fn after_name<'a>(text: &[u8], equals: usize) -> Option<Match<'a>> {
    let name = secret_name_before(text, equals)?;
    let before = &text[..equals - name.len()];
    let range = match text.get(equals + 1)? {
        b'=' | b'>' => return None,
        b'"' | b'\'' => value(text, equals + 1),
        // A keyword argument in source code, whose value is an expression.
        _ if !is_variable(name) && (before.ends_with(b"(") || before.ends_with(b", ")) => return None,
        _ => value(text, equals + 1),
    };
    (!is_setting(&text[range.clone()])).then(|| Match { range, placeholder: placeholder_for(name) })
}

fn after_option(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = start + text[start..].iter().take(LONGEST_LEAD / 2).take_while(|byte| is_in_name(**byte)).count();
    let follows = text.get(end) == Some(&b' ') && *text.get(end + 1)? != b'-';
    (follows && is_secret_option(std::str::from_utf8(&text[start..end]).ok()?))
        .then(|| value(text, end + 1))
        .filter(|range| !is_setting(&text[range.clone()]))
}

fn in_header(text: &[u8], after: usize) -> Option<Range<usize>> {
    let start = after + text[after..].iter().take(8).take_while(|byte| b"\"': =".contains(byte)).count();
    let scheme = start..start + text[start..].iter().take(8).position(|byte| *byte == b' ')?;
    let known = ["bearer", "basic", "token"].iter().any(|it| it.as_bytes().eq_ignore_ascii_case(&text[scheme.clone()]));
    (known && text[after..start].contains(&b':')).then(|| word(text, scheme.end + 1, b"\"'`,"))
}

/// A field of a printed object. Test data is full of these, so only a value that looks generated is taken.
fn in_field(text: &[u8], colon: usize) -> Option<Range<usize>> {
    let quote = colon + 1 + usize::from(text.get(colon + 1) == Some(&b' '));
    if !b"\"'".contains(text.get(quote)?) {
        return None;
    }
    let name_end = colon - usize::from(text[..colon].ends_with(b"\"") || text[..colon].ends_with(b"'"));
    secret_name_before(text, name_end)?;
    Some(value(text, quote)).filter(|range| looks_generated(&text[range.clone()]))
}

fn issued_tokens(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static PREFIXES: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::new(TOKEN_PREFIXES.split(' ')).expect("a few short patterns"));
    let starts = PREFIXES.find_iter(text).map(|found| found.start());
    starts.filter(|start| !text[..*start].last().is_some_and(|byte| is_in_name(*byte))).filter_map(|start| {
        let length = text[start..].iter().take(REACH).take_while(|byte| is_in_name(**byte)).count();
        (length >= SHORTEST_TOKEN && looks_generated(&text[start..start + length])).then_some(start..start + length)
    })
}

fn looks_generated(text: &[u8]) -> bool {
    std::str::from_utf8(text).is_ok_and(|text| recognise::random_runs(text).next().is_some())
}

fn secret_name_before(text: &[u8], end: usize) -> Option<&str> {
    let length = text[..end].iter().rev().take(LONGEST_LEAD / 2).take_while(|byte| is_in_name(**byte)).count();
    std::str::from_utf8(&text[end - length..end]).ok().filter(|name| length > 1 && recognise::is_secret_name(name))
}

/// One word, or the inside of quotes.
fn value(text: &[u8], start: usize) -> Range<usize> {
    match text[start] {
        quote @ (b'"' | b'\'') => {
            let inside = text[start + 1..].iter().take(REACH).take_while(|byte| ![quote, b'\n'].contains(byte));
            start + 1..start + 1 + inside.count()
        }
        _ => word(text, start, b"\"'`&;"),
    }
}
