//! vitest, jest, Playwright and mocha, which each list their failures under headings.

use std::mem::take;

use harness_core::record::TestId;

use super::report::{Current, FAILURE_LIMIT, Flow, Message, Reader, Sink, boxed};
use super::{Format, id};
use crate::failure::{Runner, THE_FILE, THE_HOOKS, places};

pub(super) const VITEST: Format = Format {
    runner: Runner::Vitest,
    opener: r"⎯+ Failed (?:Suites|Tests) [0-9]+ ⎯+$|FAIL +[^ ].*\.[a-z]+(?::[0-9]+)?(?: > .+| \[ .+ \])$",
    reader: boxed::<Vitest>,
};
pub(super) const JEST: Format = Format {
    runner: Runner::Jest,
    opener: r"FAIL +[^ ].*\.[cm]?[jt]sx?(?: \([^()]*\))?$|● .+ › .+$",
    reader: boxed::<Jest>,
};
pub(super) const PLAYWRIGHT: Format = Format {
    runner: Runner::Playwright,
    opener: r"[0-9]+\) (?:\[.+\] › )?.+:[0-9]+:[0-9]+ › ",
    reader: boxed::<Playwright>,
};
pub(super) const MOCHA: Format = Format { runner: Runner::Mocha, opener: "[0-9]+ failing$", reader: boxed::<Mocha> };

fn in_project(name: &str, project: Option<regex::Match>) -> String {
    project.map_or_else(|| name.into(), |project| format!("{name} [{}]", project.as_str().trim()))
}

/// Tests that fail with the same error have their headings one under the other, and the error once.
#[derive(Default)]
struct Vitest {
    in_suites: bool,
    tests: Vec<TestId>,
    message: Option<Message>,
}

impl Reader for Vitest {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let line = line.trim();
        let heading = regex!(r"^FAIL +(?:\|(.+?)\| +|([^ ][^>]*?)  )?(.+?\.[a-z]+)(?::[0-9]+)?(?: > (.+)| \[ .+ \])$");
        if let Some(heading) = heading.captures(line) {
            if self.message.is_some() {
                self.flush(sink);
            }
            let name = match heading.get(4) {
                None => THE_FILE.into(),
                Some(suite) if self.in_suites => format!("{} > {THE_HOOKS}", suite.as_str()),
                Some(name) => name.as_str().into(),
            };
            if self.tests.len() <= FAILURE_LIMIT {
                self.tests.push(id(&heading[3], in_project(&name, heading.get(1).or(heading.get(2)))));
            }
        } else if line.starts_with("Test Files ") {
            return Flow::Ended;
        } else if line.starts_with('⎯') {
            self.flush(sink);
            self.in_suites = line.contains(" Failed Suites ") || (self.in_suites && !line.contains(" Failed Tests "));
        } else if !self.tests.is_empty() {
            let frame = line.strip_prefix("❯ ").map(|frame| match frame.split_once(' ') {
                Some((function, place)) if !function.contains('/') => format!("at {function} ({place})"),
                _ => format!("at {frame}"),
            });
            self.message.get_or_insert_default().push(frame.as_deref().unwrap_or(line));
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        let message = self.message.take().unwrap_or_default().text();
        self.tests.drain(..).for_each(|test| sink.add(test, message.clone()));
    }
}

#[derive(Default)]
struct Jest {
    /// The file whose failures follow, and its project.
    file: (String, Option<String>),
    current: Current,
}

impl Reader for Jest {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let line = line.trim();
        if line.starts_with("PASS ") || line.starts_with("Test Suites: ") {
            return Flow::Ended;
        }
        if let Some(heading) = regex!(r"^FAIL +(?:([^ /]+) +)?(.+\.[cm]?[jt]sx?)(?: \([^()]*\))?$").captures(line) {
            self.current.end(sink);
            self.file = (heading[2].into(), heading.get(1).map(|project| project.as_str().into()));
        } else if let Some(title) = line.strip_prefix("● ") {
            let name =
                if title == "Test suite failed to run" { THE_FILE.into() } else { title.replace(" › ", " > ") };
            let project = self.file.1.as_ref().map(|project| format!(" [{project}]")).unwrap_or_default();
            match title {
                "Console" => self.current.end(sink),
                _ => self.current.begin(id(&self.file.0, name + &project), sink),
            }
        } else if line == "Summary of all failing tests" {
            self.current.end(sink);
        } else {
            self.current.push(line);
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        self.current.end(sink);
    }
}

#[derive(Default)]
struct Playwright(Current);

impl Reader for Playwright {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let line = line.trim();
        if let Some(heading) = regex!(r"^[0-9]+\) (?:\[(.+?)\] › )?(.+?):[0-9]+:[0-9]+ › (.+?)[ ─=]*$").captures(line)
        {
            self.0.begin(id(&heading[2], in_project(&heading[3].replace(" › ", " > "), heading.get(1))), sink);
        } else if regex!(r"^(?:Retry #|attachment #|Error Context: |[0-9]+ (?:failed|flaky)$)").is_match(line) {
            return Flow::Ended;
        } else {
            self.0.push(line);
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        self.0.end(sink);
    }
}

/// A heading is a number and the suites, one on each line, down to the test's title and a colon. No file is named.
#[derive(Default)]
struct Mocha {
    number: usize,
    titles: Vec<String>,
    /// `None` until the heading is complete.
    message: Option<Message>,
    in_stack: bool,
}

const DEEPEST_SUITE: usize = 64;

impl Reader for Mocha {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let mut line = line.trim();
        let next = line.split_once(") ").filter(|(number, _)| number.parse() == Ok(self.number + 1));
        if let Some((_, title)) = next {
            self.flush(sink);
            (self.number, line) = (self.number + 1, title);
        } else if regex!("^[0-9]+ failing$").is_match(line) || (line.is_empty() && self.in_stack) {
            self.flush(sink);
            self.number = if line.is_empty() { self.number } else { 0 };
        }
        if let Some(message) = &mut self.message {
            message.push(line);
            self.in_stack = line.starts_with("at ");
        } else if next.is_some() || (1..DEEPEST_SUITE).contains(&self.titles.len()) {
            self.titles.push(line.strip_suffix(':').unwrap_or(line).into());
            self.message = line.ends_with(':').then(Message::default);
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        let (mut titles, message) = (take(&mut self.titles), self.message.take());
        self.in_stack = false;
        let (Some(title), Some(message)) = (titles.last_mut(), message) else { return };
        if let Some(hook) =
            regex!(r#"^"(?:before|after) (?:each" hook.*? for "(.*)"$|(?:each|all)" hook)"#).captures(title)
        {
            *title = hook.get(1).map_or(THE_HOOKS, |test| test.as_str()).into();
        }
        let message = message.text();
        let timed_out = regex!(r"Timeout of .* \((.+\.[cm]?[jt]sx?)\)").captures(&message).map(|found| found[1].into());
        let file = timed_out.or_else(|| places(&message).pop().map(|outermost| outermost.file));
        sink.add(id(&file.unwrap_or_default(), titles.join(" > ")), message);
    }
}
