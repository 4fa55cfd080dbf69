//! Reads one JUnit report. Only the test cases count, at any depth; the totals in headers are often wrong.

use std::collections::HashMap;

use harness_core::record::TestId;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event as Xml};

use crate::ledger::{Event, Ledger, MESSAGE_LIMIT, Numbering, Step, add_line, clip};

const DEPTH_LIMIT: usize = 64;
const CASE_LIMIT: usize = 500_000;
/// A suite's names are copied into each of its tests, so they are cut to this many bytes.
const SUITE_NAME_LIMIT: usize = 512;

/// Completes "the report NAME ...".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("is malformed or truncated at line {line} ({cause}), so only its failures were read")]
    Malformed { line: usize, cause: String },
    #[error("is truncated or empty, so only its failures were read; did the runner finish?")]
    Truncated,
    #[error("is not JUnit: it starts with <{0}>, not <testsuites> or <testsuite>")]
    NotJunit(String),
    #[error("is nested more than {DEPTH_LIMIT} deep, so only its failures were read")]
    TooDeep,
    #[error("has more than {CASE_LIMIT} test cases, so only its first failures were read; split it")]
    TooMany,
    #[error("has bytes that are not UTF-8, which were replaced; have it written as UTF-8")]
    Encoding,
}

#[derive(Clone, Default)]
struct Suite {
    file: String,
    /// The enclosing suites' names, outermost first.
    titles: Vec<String>,
}

#[derive(Default)]
struct Case {
    id: TestId,
    duration_ms: Option<f64>,
    failed: bool,
    flaky: bool,
    skipped: bool,
    message: String,
}

/// An open element.
enum Element {
    Suite(Suite),
    /// Holds its index among the cases, as does `Failure`.
    Case(usize),
    Failure(usize),
    Other,
}

#[derive(Default)]
struct Parser {
    open: Vec<Element>,
    cases: Vec<Case>,
    has_root: bool,
}

pub(crate) fn read(bytes: &[u8], numbering: &mut Numbering, ledger: &mut Ledger) -> Result<(), Problem> {
    let (text, _, replaced) = encoding_rs::UTF_8.decode(bytes);
    let mut parser = Parser::default();
    let parsed = parser.parse(&text.replace("\r\n", "\n"));
    record(parser.cases, parsed.is_ok(), numbering, ledger);
    parsed.and(if replaced { Err(Problem::Encoding) } else { Ok(()) })
}

/// Two cases of one name are two tests, as Gradle's parameterised ones are. Only a report's own mark makes a retry.
fn record(cases: Vec<Case>, complete: bool, numbering: &mut Numbering, ledger: &mut Ledger) {
    for Case { id, duration_ms, failed, flaky, skipped, message } in cases {
        let event = Event { duration_ms, ..Event::new(numbering.unique(id), Step::Passed) };
        if failed || flaky {
            let step = if failed { Step::Failed } else { Step::Retrying };
            ledger.record(Event { step, ..event.clone() }.with_message(message));
        }
        if !failed && (complete || flaky) {
            ledger.record(Event { step: if skipped { Step::Skipped } else { Step::Passed }, ..event });
        }
    }
}

impl Parser {
    fn parse(&mut self, text: &str) -> Result<(), Problem> {
        let mut reader = quick_xml::Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let malformed = |at: u64, cause: &dyn ToString| {
            let line = 1 + text.bytes().take(at as usize).filter(|&byte| byte == b'\n').count();
            Problem::Malformed { line, cause: clip(&cause.to_string(), 200).into() }
        };
        loop {
            match reader.read_event().map_err(|error| malformed(reader.error_position(), &error))? {
                Xml::Start(tag) => {
                    let attributes = attributes(&tag).map_err(|error| malformed(reader.buffer_position(), &error))?;
                    self.enter(&String::from_utf8_lossy(tag.local_name().as_ref()).to_lowercase(), &attributes)?;
                }
                Xml::End(_) => _ = self.open.pop(),
                Xml::Text(text) => self.quote(&String::from_utf8_lossy(&text)),
                Xml::CData(text) => self.quote(&String::from_utf8_lossy(&text)),
                Xml::GeneralRef(name) => self.quote(&resolve(&format!("&{};", String::from_utf8_lossy(&name)))),
                Xml::Eof if self.has_root && self.open.is_empty() => return Ok(()),
                Xml::Eof => return Err(Problem::Truncated),
                _ => {}
            }
        }
    }

    fn enter(&mut self, tag: &str, attributes: &HashMap<String, String>) -> Result<(), Problem> {
        if self.open.len() >= DEPTH_LIMIT {
            return Err(Problem::TooDeep);
        }
        if self.open.is_empty() && !matches!(tag, "testsuites" | "testsuite") {
            return Err(Problem::NotJunit(clip(tag, 40).into()));
        }
        self.has_root = true;
        let get = |name: &str| attributes.get(name).map_or("", |value| value.trim());
        let element = match (tag, self.open.last()) {
            ("testsuites", None) => Element::Suite(Suite::default()),
            ("testsuite", _) => Element::Suite(self.suite().nest(get("name"), get("file"))),
            ("testcase", _) => {
                let status = get("status").to_lowercase();
                Element::Case(self.add(Case {
                    id: self.suite().identify(get("file"), get("classname"), get("name")),
                    duration_ms: get("time").parse().ok().map(|seconds: f64| seconds * 1e3),
                    failed: matches!(&*status, "fail" | "failed" | "error"),
                    skipped: matches!(&*status, "skipped" | "notrun" | "disabled"),
                    ..Case::default()
                })?)
            }
            ("failure" | "error", Some(Element::Suite(suite))) => {
                let id = suite.identify("", "", "(setup or teardown)");
                Element::Failure(self.add(Case { id, failed: true, ..Case::default() })?)
            }
            ("failure" | "error", Some(&Element::Case(at))) => {
                self.cases[at].failed = true;
                Element::Failure(at)
            }
            ("flakyfailure" | "flakyerror" | "rerunfailure" | "rerunerror", Some(&Element::Case(at))) => {
                self.cases[at].flaky = true;
                Element::Failure(at)
            }
            ("skipped", Some(&Element::Case(at))) => {
                self.cases[at].skipped = true;
                Element::Other
            }
            ("stacktrace", Some(&Element::Failure(at))) => Element::Failure(at),
            _ => Element::Other,
        };
        if let Element::Failure(at) = element {
            add_line(&mut self.cases[at].message, get("message"));
        }
        self.open.push(element);
        Ok(())
    }

    fn add(&mut self, case: Case) -> Result<usize, Problem> {
        if self.cases.len() >= CASE_LIMIT {
            return Err(Problem::TooMany);
        }
        self.cases.push(case);
        Ok(self.cases.len() - 1)
    }

    fn suite(&self) -> &Suite {
        static NONE: Suite = Suite { file: String::new(), titles: Vec::new() };
        let innermost =
            self.open.iter().rev().find_map(|open| if let Element::Suite(suite) = open { Some(suite) } else { None });
        innermost.unwrap_or(&NONE)
    }

    fn quote(&mut self, text: &str) {
        if let Some(&Element::Failure(at)) = self.open.last() {
            let message = &mut self.cases[at].message;
            message.push_str(clip(text, MESSAGE_LIMIT.saturating_sub(message.len())));
        }
    }
}

impl Suite {
    fn nest(&self, name: &str, file: &str) -> Self {
        let mut inner = self.clone();
        if !file.is_empty() {
            inner.file = clip(file, SUITE_NAME_LIMIT).into();
        }
        let room = SUITE_NAME_LIMIT.saturating_sub(self.titles.iter().map(String::len).sum());
        inner.titles.extend(Some(clip(name, room).to_owned()).filter(|name| !name.is_empty()));
        inner
    }

    fn identify(&self, file: &str, class: &str, name: &str) -> TestId {
        let suites = self.titles.iter().map(String::as_str);
        let file =
            [file, &self.file, class].into_iter().chain(suites.clone()).find(|file| !file.is_empty()).unwrap_or("");
        // Writers often repeat one name as the file, the suite and the class.
        let mut titles: Vec<_> = suites.chain([class]).filter(|title| !["", file, name].contains(title)).collect();
        titles.dedup();
        titles.push(if name.is_empty() { "(unnamed)" } else { name });
        TestId { file: file.into(), name: titles.join(" > ") }
    }
}

fn attributes(tag: &BytesStart) -> Result<HashMap<String, String>, quick_xml::Error> {
    let mut known = HashMap::new();
    // The check for duplicates is quadratic.
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute?;
        let key = String::from_utf8_lossy(attribute.key.into_inner()).to_lowercase();
        if matches!(&*key, "name" | "classname" | "file" | "time" | "status" | "message") {
            known.insert(key, resolve(&String::from_utf8_lossy(&attribute.value)));
        }
    }
    Ok(known)
}

/// Runners write references that XML forbids, such as `&#0;`; those stay as written.
fn resolve(text: &str) -> String {
    unescape(text).map_or_else(|_| text.into(), Into::into)
}
