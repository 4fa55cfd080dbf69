//! Masks secrets in text before it is stored.
//!
//! A variable's secret value becomes `${NAME}`, which stays the same when the value changes and can be turned back.
//! An encoding or a piece of it becomes `${NAME:base64}`, `${NAME:part}` and so on. A credential that no variable
//! holds is recognised by what stands around it, and becomes `***`.

mod context;
mod forms;
mod recognise;
mod values;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use aho_corasick::AhoCorasick;

use crate::lock;

/// Stands for a secret that no variable holds.
pub const HIDDEN: &str = "***";
/// Output with no line break is passed on once there is this much of it.
const LONGEST_LINE: usize = 512 << 10;

/// A stretch of text, and what is stored in its place.
struct Match<'a> {
    range: Range<usize>,
    placeholder: Cow<'a, str>,
}

/// The secrets of one environment and command line.
#[derive(Clone)]
pub struct Secrets {
    /// Each text to look for, with its placeholder, in the order of the searcher's patterns.
    literals: Vec<(String, Arc<str>)>,
    searcher: AhoCorasick,
    /// Each placeholder that can be turned back, with its text.
    originals: BTreeMap<String, String>,
}

static CURRENT: LazyLock<Mutex<Arc<Secrets>>> =
    LazyLock::new(|| Mutex::new(Arc::new(Secrets::from_env(std::env::vars_os()).with_arguments(std::env::args_os()))));

/// Knows no value, and so masks only credentials that their surroundings give away.
impl Default for Secrets {
    fn default() -> Self {
        Self { literals: Vec::new(), searcher: searcher(&[]), originals: BTreeMap::new() }
    }
}

impl Secrets {
    /// The secrets in this process's environment and arguments, and those given to [`Self::declare`].
    pub fn current() -> Arc<Self> {
        Arc::clone(&lock(&CURRENT))
    }

    /// Adds to [`Self::current`] the secrets among variables and arguments that the command will get.
    pub fn declare(variables: &BTreeMap<String, String>, arguments: &[impl AsRef<OsStr>]) {
        // Of a URL only the password is masked: a replay must not take another server's address from its environment.
        let (urls, others): (Vec<_>, Vec<_>) = variables.iter().partition(|(_, value)| context::has_credential(value));
        let mut current = lock(&CURRENT);
        let known = Self::clone(&current).with_env(others).with_arguments(urls.into_iter().map(|(_, value)| value));
        *current = Arc::new(known.with_arguments(arguments));
    }

    /// Picks the secrets out of an environment, by the variables' names and by the look of their values.
    pub fn from_env(variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        Self::default().with_env(variables)
    }

    /// Adds the secrets among more variables. A value that is known already keeps its name.
    pub fn with_env(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        let text = |text: &OsStr| text.to_string_lossy().into_owned();
        // Sorted, so that the name given to a value that two variables hold does not depend on their order.
        let variables: BTreeMap<_, _> =
            variables.into_iter().map(|(name, value)| (text(name.as_ref()), text(value.as_ref()))).collect();
        let mut pieces = Vec::new();
        for (name, value) in variables.iter().filter(|(_, value)| !context::is_placeholder(value.as_bytes())) {
            let secret = recognise::is_secret(name, value);
            // It may have held a secret where the text was masked, and hold a harmless value here.
            if secret || recognise::is_secret_name(name) || value.contains("://") {
                self.originals.entry(format!("${{{name}}}")).or_insert_with(|| value.clone());
            }
            if secret {
                self.literals.push((value.clone(), format!("${{{name}}}").into()));
                for (form, text) in forms::of(value) {
                    let placeholder = format!("${{{name}:{}}}", form.name());
                    if form.is_reversible() {
                        self.originals.entry(placeholder.clone()).or_insert_with(|| text.clone());
                    }
                    pieces.push((text, placeholder.into()));
                }
            }
        }
        self.literals.extend(pieces);
        self.indexed()
    }

    /// Adds the credentials in a command line, so that they are masked wherever the command repeats them.
    pub fn with_arguments(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut previous = String::new();
        for argument in arguments {
            let argument = argument.as_ref().to_string_lossy().into_owned();
            for Match { range, placeholder } in context::in_argument(&previous, &argument) {
                let value = &argument[range];
                if recognise::is_distinctive(value) {
                    self.literals.push((value.to_owned(), placeholder.into()));
                    self.literals.extend(forms::of(value).into_iter().map(|(_, text)| (text, HIDDEN.into())));
                }
            }
            previous = argument;
        }
        self.indexed()
    }

    fn indexed(mut self) -> Self {
        let mut seen = std::collections::HashSet::new();
        self.literals.retain(|(text, _)| seen.insert(text.clone()));
        if self.literals.len() > self.searcher.patterns_len() {
            self.searcher = searcher(&self.literals);
        }
        self
    }

    /// Masking a second time changes nothing.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(masked) => Cow::Owned(String::from_utf8_lossy(&masked).into_owned()),
        }
    }

    /// [`Self::mask`] for output, which need not be text.
    pub fn mask_bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        replace(text, self.matches(text))
    }

    /// In order, and apart from each other.
    fn matches(&self, text: &[u8]) -> Vec<Match<'_>> {
        let literal = |found: aho_corasick::Match| Match {
            range: found.range(),
            placeholder: Cow::Borrowed(&*self.literals[found.pattern()].1),
        };
        merged(self.searcher.find_overlapping_iter(text).map(literal).chain(context::in_text(text)).collect())
    }

    /// How much of the output so far can be masked by itself. The rest may be the beginning of a secret.
    pub fn complete_part(&self, output: &[u8]) -> usize {
        // Only near the end, or an endless line would be read again each time that it grows.
        let near = output.len().saturating_sub(context::REACH);
        let Some(line_break) = memchr::memrchr2(b'\n', b'\r', &output[near..]) else { return self.cut_in_line(output) };
        let lines = &output[..=near + line_break];
        let begun = |secret: &[u8]| {
            let ends = memchr::memchr2_iter(b'\n', b'\r', &secret[..secret.len() - 1]);
            ends.rev().find(|end| lines.ends_with(&secret[..=*end])).map(|end| end + 1)
        };
        let longest = self.originals.values().filter(|text| !text.is_empty()).filter_map(|text| begun(text.as_bytes()));
        match lines.len() - longest.max().unwrap_or(0) {
            0 => self.cut_in_line(output),
            complete => complete,
        }
    }

    fn cut_in_line(&self, output: &[u8]) -> usize {
        let reach = self.searcher.max_pattern_len().max(context::REACH);
        if output.len() < LONGEST_LINE + 3 * reach {
            return 0;
        }
        // A credential is recognised by what precedes it, so the cut must be clear of that too.
        let start = output.len() - 3 * reach;
        let mut cut = 2 * reach;
        for found in self.matches(&output[start..]).iter().rev() {
            let begins = found.range.start.saturating_sub(context::LONGEST_LEAD);
            if (begins..found.range.end).contains(&cut) {
                cut = begins;
            }
        }
        start + cut
    }

    /// Puts back the values of this environment. What it does not have stays masked; see [`Self::still_masked`].
    pub fn unmask(&self, text: &str) -> String {
        let known = placeholders(text).filter_map(|range| {
            let original = self.originals.get(&text[range.clone()])?;
            Some(Match { range, placeholder: Cow::Borrowed(original) })
        });
        String::from_utf8_lossy(&replace(text.as_bytes(), known.collect())).into_owned()
    }

    /// The first placeholder in `text` that this environment cannot fill: `***`, or a secret's `${NAME}`.
    pub fn still_masked<'a>(&self, text: &'a str) -> Option<&'a str> {
        let unfilled = |placeholder: &&str| {
            let name = &placeholder[2..placeholder.len() - 1];
            let ours = recognise::is_secret_name(name) || name.ends_with("_URL") || forms::is_named_in(name);
            ours && !self.originals.contains_key(*placeholder)
        };
        placeholders(text).map(|range| &text[range]).find(unfilled).or(text.contains(HIDDEN).then_some(HIDDEN))
    }
}

fn searcher(literals: &[(String, Arc<str>)]) -> AhoCorasick {
    AhoCorasick::new(literals.iter().map(|(text, _)| text)).expect("an environment is far below the searcher's limits")
}

/// Where `${NAME}` or `${NAME:form}` stands.
fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("${").filter_map(|(start, _)| {
        let length = text[start + 2..].find(|c: char| !c.is_ascii_alphanumeric() && !"_:-.".contains(c))?;
        text[start + 2 + length..].starts_with('}').then_some(start..start + length + 3)
    })
}

/// Joins matches that overlap. The longest of those that begin first gives its placeholder, and of equals the first.
fn merged(mut matches: Vec<Match>) -> Vec<Match> {
    matches.sort_by_key(|found| (found.range.start, std::cmp::Reverse(found.range.end)));
    matches.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    matches
}

fn replace<'a>(text: &'a [u8], matches: Vec<Match>) -> Cow<'a, [u8]> {
    if matches.is_empty() {
        return Cow::Borrowed(text);
    }
    let (mut replaced, mut done) = (Vec::with_capacity(text.len()), 0);
    for Match { range, placeholder } in matches {
        replaced.extend_from_slice(&text[done..range.start]);
        replaced.extend_from_slice(placeholder.as_bytes());
        done = range.end;
    }
    replaced.extend_from_slice(&text[done..]);
    Cow::Owned(replaced)
}
