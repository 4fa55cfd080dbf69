//! `go test`: plain, `-v` or `-json`, and gotestsum's summary.

use std::collections::HashMap;

use serde::Deserialize;

use super::report::{FAILURE_LIMIT, Flow, Message, Reader, Sink, boxed};
use super::{Format, id, indentation};
use crate::failure::Runner;

pub(super) const CONSOLE: Format = Format {
    runner: Runner::Go,
    opener: r"(?:---|===) FAIL: .+ \([0-9.]+s\)$|=== RUN +[^ ]+$|panic: test timed out after ",
    reader: boxed::<Package>,
};
pub(super) const JSON: Format =
    Format { runner: Runner::Go, opener: r#"\{"(?:Time":"[^"]*",")?Action":""#, reader: boxed::<Json> };

/// The most packages whose output is interleaved.
const PACKAGE_LIMIT: usize = 64;

/// The package's name comes after its tests. With `-v`, a test's output comes before its result.
#[derive(Default)]
struct Package {
    name: String,
    /// Of tests that have failed or not yet ended.
    output: HashMap<String, Message>,
    failed: Vec<String>,
    /// The test whose output is being printed, and the indentation of its result if that has come.
    speaker: Option<(String, Option<usize>)>,
    /// What follows a panic is the stack of the failed tests.
    panic: Option<Message>,
}

impl Package {
    fn fail(&mut self, test: &str) {
        if self.failed.len() <= FAILURE_LIMIT {
            self.failed.push(test.into());
        }
    }

    fn hear(&mut self, line: &str) {
        let depth = indentation(line);
        // A test's output goes on after its subtests' results, indented as they are.
        while let Some((test, Some(result))) = self.speaker.as_mut().filter(|(_, result)| *result >= Some(depth)) {
            match test.rfind('/') {
                Some(end) => (_, *result) = (test.truncate(end), result.saturating_sub(4)),
                None => self.speaker = None,
            }
        }
        if let Some((test, _)) = &self.speaker
            && (self.output.len() < FAILURE_LIMIT || self.output.contains_key(test))
        {
            self.output.entry(test.clone()).or_default().push(line);
        }
    }
}

impl Reader for Package {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let text = line.trim();
        let mut words = text.split_whitespace();
        match (words.next().unwrap_or(""), words.next(), words.next()) {
            ("FAIL" | "ok", Some(package), Some(end)) if end.ends_with(['s', ')']) || end.starts_with('[') => {
                self.name = package.into();
                return Flow::Ended;
            }
            ("DONE", Some(_), Some(_)) => return Flow::Ended,
            ("===", Some("RUN" | "CONT" | "NAME"), test) => self.speaker = test.map(|test| (test.into(), None)),
            ("===", Some("FAIL:"), Some(package)) => {
                self.flush(sink);
                let test = words.next().unwrap_or("");
                (self.name, self.speaker) = (package.into(), Some((test.into(), None)));
                self.fail(test);
            }
            ("---", Some(result @ ("FAIL:" | "PASS:" | "SKIP:")), Some(test)) => {
                self.speaker = Some((test.into(), Some(indentation(line))));
                if result == "FAIL:" { self.fail(test) } else { _ = self.output.remove(test) }
            }
            ("===", ..) | ("FAIL" | "PASS" | "", None, _) => {}
            ("panic:", ..) => self.panic.get_or_insert_default().push(text),
            (test, Some(time), None) if self.panic.is_some() && test.starts_with("Test") && time.starts_with('(') => {
                self.fail(test);
            }
            _ => match &mut self.panic {
                Some(panic) => panic.push(text),
                None => self.hear(line),
            },
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        let Self { name, mut output, mut failed, speaker, panic } = std::mem::take(self);
        // A panic in another goroutine ends the process with no result for the test that was running.
        if panic.is_some() && failed.is_empty() {
            failed.extend(speaker.map(|(test, _)| test));
        }
        for test in &failed {
            let inner = format!("{test}/");
            let innermost = !failed.iter().any(|other| other.starts_with(&inner));
            let own = output.remove(test).or_else(|| panic.clone().filter(|_| innermost));
            if own.is_some() || innermost {
                sink.add(id(&name, test.replace('/', " > ")), own.unwrap_or_default().text());
            }
        }
    }
}

#[derive(Default)]
struct Json(HashMap<String, Package>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    package: String,
    test: Option<String>,
    output: String,
}

impl Reader for Json {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let Ok(Event { package: name, test, output }) = serde_json::from_str(line) else { return Flow::Continues };
        if self.0.len() >= PACKAGE_LIMIT && !self.0.contains_key(&name) {
            self.flush(sink);
        }
        let package =
            self.0.entry(name.clone()).or_insert_with(|| Package { name: name.clone(), ..Package::default() });
        package.speaker = test.map(|test| (test, None));
        if package.read(output.trim_end(), sink) == Flow::Ended {
            package.flush(sink);
            self.0.remove(&name);
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        let mut packages = Vec::from_iter(self.0.drain());
        packages.sort_by(|a, b| a.0.cmp(&b.0));
        packages.iter_mut().for_each(|(_, package)| package.flush(sink));
    }
}
