//! A confirmed failure in words: the test, its cause, the lines that race and the usual fix.

use harness_core::record::{Finding, TestId};
use harness_core::source::{Explanation, SourceLine};
use harness_core::units::short_ms;
use serde::Serialize;

use crate::analysis::TestOutcome;
use crate::{Summary, text};

/// In characters. A minified source file is one line.
const LONGEST_CODE: usize = 200;
const LONGEST_SENTENCE: usize = 1000;

#[derive(Serialize)]
pub struct FindingText {
    pub test: String,
    /// `fails when one request to 127.0.0.1:5432 is 48 ms late`.
    pub cause: String,
    /// `10 of 10 replays; 0 of 10 without`.
    pub replays: String,
    pub lines: Vec<RacingLine>,
    /// What goes wrong, and the usual fix.
    pub advice: Vec<String>,
    /// The margin, why a line is missing, and where the profile was saved.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct RacingLine {
    /// `late`, `wait` or `fails`.
    pub role: &'static str,
    /// `src/orders.ts:31`; empty where only the message is known.
    pub place: String,
    /// The source text, or the message of the assertion that failed.
    pub text: String,
    /// The assertion's source text, where `text` is its message.
    pub code: Option<String>,
}

impl FindingText {
    /// `details` are the conclusion's; those about this test are taken out.
    pub fn new(summary: &Summary, finding: &Finding, details: &mut Vec<String>) -> Self {
        let unexplained = Explanation::default();
        let explanation = finding.explanation.as_ref().unwrap_or(&unexplained);
        let line = |role, line: &Option<SourceLine>| {
            line.as_ref().map(|line| RacingLine { role, place: place(line), text: code(line), code: None })
        };
        let message = match explanation.message.as_str() {
            "" => last_message(summary, &finding.test),
            message => Some(message),
        };
        let fails = match (line("fails", &explanation.fails), message.map(text::first_line)) {
            (Some(line), Some(message)) => Some(RacingLine { code: Some(line.text), text: message, ..line }),
            (None, Some(message)) => {
                Some(RacingLine { role: "fails", place: String::new(), text: message, code: None })
            }
            (line, None) => line,
        };

        let earlier = explanation.earlier_test.iter().filter(|test| !explanation.advice.contains(&test.name));
        let advice = earlier.map(|test| format!("The earlier test is {test}.")).chain([explanation.advice.clone()]);
        let margin = finding.margin_ms.map(|ms| match finding.shrunk {
            true => format!("margin {}, measured", short_ms(ms)),
            false => format!("needs a delay of at most {}; not shrunk", short_ms(ms)),
        });
        let about_this = format!(" for {}", finding.test);
        let own = details.extract_if(.., |detail| detail.ends_with(&about_this));
        let own = own.map(|detail| detail[..detail.len() - about_this.len()].to_owned());
        Self {
            test: sentence(&finding.test.to_string()),
            cause: cause(&finding.test, &finding.sentence),
            replays: format!("{} replays; {} without", finding.with_delay, finding.without_delay),
            lines: [line("late", &explanation.late), line("wait", &explanation.wait), fails]
                .into_iter()
                .flatten()
                .collect(),
            advice: sentences(advice),
            notes: sentences(explanation.missing.iter().cloned().chain(margin).chain(own)),
        }
    }

    /// The lines in columns, for a fixed-width font. Each comes without its role, which is at most five letters.
    pub fn aligned(&self) -> impl Iterator<Item = (&'static str, String)> {
        let width = self.lines.iter().map(|line| line.place.chars().count()).max().unwrap_or(0);
        self.lines.iter().map(move |line| match width {
            0 => (line.role, line.text.clone()),
            _ => (line.role, format!("{:width$}   {}", line.place, line.text)),
        })
    }

    /// [`Self::aligned`] with the roles.
    pub fn listing(&self) -> Vec<String> {
        self.aligned().map(|(role, rest)| format!("{role:5}  {rest}")).collect()
    }
}

/// The sentence without the test's name, with which those of format 1 begin.
pub fn cause(test: &TestId, stored: &str) -> String {
    let subject = if *test == TestId::whole_command() { "the command ".into() } else { format!("`{}` ", test.name) };
    sentence(stored.strip_prefix(&subject).unwrap_or(stored))
}

pub fn place(line: &SourceLine) -> String {
    sentence(&line.to_string())
}

pub fn code(line: &SourceLine) -> String {
    text::line(&text::clip(&line.text.trim().replace('\t', " "), LONGEST_CODE))
}

fn sentence(words: &str) -> String {
    text::line(&text::clip(words, LONGEST_SENTENCE))
}

fn sentences(all: impl Iterator<Item = String>) -> Vec<String> {
    all.filter(|words| !words.is_empty()).map(|words| sentence(&words)).collect()
}

/// The replays that confirm a failure come after the attempts that found it.
fn last_message<'a>(summary: &'a Summary, test: &TestId) -> Option<&'a str> {
    let index = summary.names.get_index_of(test)? as u32;
    let mut contended = summary.entries.iter().rev().filter(|entry| !entry.attempt.idle);
    contended.find_map(|entry| {
        let failed = TestOutcome::of(summary, entry, entry.results.get(index)?).is_failure();
        entry.results.message(index).filter(|message| failed && !message.trim().is_empty())
    })
}
