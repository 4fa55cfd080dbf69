//! `node --test`, which writes TAP to a pipe before Node 23, and its `spec` format since.

use super::report::{Current, Flow, Message, Reader, Sink, boxed};
use super::{Format, id, indentation};
use crate::failure::{Runner, THE_HOOKS};

pub(super) const TAP: Format =
    Format { runner: Runner::NodeTest, opener: "# Subtest: |not ok [0-9]+ - ", reader: boxed::<Tap> };
pub(super) const SPEC: Format =
    Format { runner: Runner::NodeTest, opener: "✖ failing tests:$|test at .+:[0-9]+:[0-9]+$", reader: boxed::<Spec> };

/// Reads `path:line:column`.
fn file_of(location: &str) -> &str {
    location.rsplitn(3, ':').last().unwrap_or(location)
}

#[derive(Default)]
struct Tap {
    /// The tests that have begun, with their indentation, outermost first.
    enclosing: Vec<(usize, String)>,
    failure: Option<Diagnostics>,
}

/// The YAML block under `not ok`.
#[derive(Default)]
struct Diagnostics {
    name: String,
    file: String,
    /// The indentation of its keys.
    depth: usize,
    key: String,
    /// It only repeats that a test inside it, or a hook around it, failed.
    secondary: bool,
    message: Message,
}

impl Diagnostics {
    fn read(&mut self, line: &str) {
        let mut value = line.trim();
        if let Some((key, rest)) = value.split_once(": ").filter(|_| indentation(line) <= self.depth) {
            self.key = key.into();
            value = rest
                .strip_prefix(['\'', '"', '`'])
                .and_then(|rest| rest.strip_suffix(['\'', '"', '`']))
                .unwrap_or(rest);
        }
        match (self.key.as_str(), value) {
            (_, "|-") => {}
            ("location", _) => self.file = file_of(value).into(),
            ("type", "suite") => self.name = format!("{} > {THE_HOOKS}", self.name),
            ("failureType", _) => self.secondary = matches!(value, "subtestsFailed" | "cancelledByParent"),
            ("error", _) => self.message.push(value),
            ("stack", _) => self.message.push(&format!("at {value}")),
            _ => {}
        }
    }
}

impl Reader for Tap {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let (depth, text) = (indentation(line), line.trim());
        let unescaped = |title: &str| title.replace(r"\#", "#").replace(r"\\", r"\");
        if let Some(title) = text.strip_prefix("# Subtest: ") {
            self.flush(sink);
            self.enclosing.retain(|(outer, _)| *outer < depth);
            self.enclosing.push((depth, unescaped(title)));
        } else if let Some((_, title)) = text.strip_prefix("not ok ").and_then(|rest| rest.split_once(" - ")) {
            self.flush(sink);
            let suites = self.enclosing.iter().filter(|(outer, _)| *outer < depth).map(|(_, title)| title.clone());
            let name = Vec::from_iter(suites.chain([unescaped(title)])).join(" > ");
            let failure = Diagnostics { name, depth: depth + 2, ..Diagnostics::default() };
            self.failure = (!title.contains(" # TODO")).then_some(failure);
        } else if text.starts_with("# tests ") {
            return Flow::Ended;
        } else if let Some(failure) = &mut self.failure {
            if text == "..." && depth <= failure.depth { self.flush(sink) } else { failure.read(line) }
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        if let Some(failure) = self.failure.take().filter(|failure| !failure.secondary) {
            sink.add(id(&failure.file, failure.name), failure.message.text());
        }
    }
}

/// The list at the end, which names each test without its suites.
#[derive(Default)]
struct Spec {
    file: String,
    depth: usize,
    current: Current,
}

impl Reader for Spec {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let text = line.trim();
        if let Some(location) = text.strip_prefix("test at ") {
            self.current.end(sink);
            self.file = file_of(location).into();
        } else if let Some(title) = text.strip_prefix("✖ ") {
            self.depth = indentation(line);
            if title == "failing tests:" || title.contains(" # TODO") {
                self.current.end(sink);
            } else {
                self.current.begin(id(&self.file, regex!(r" \([0-9.]+ms\)$").replace(title, "")), sink);
            }
        } else if text.is_empty() || indentation(line) > self.depth {
            self.current.push(text.strip_suffix(" {").filter(|_| text.starts_with("at ")).unwrap_or(text));
        } else {
            return Flow::Ended;
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        self.current.end(sink);
    }
}
