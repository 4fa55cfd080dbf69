//! What the readers of all runners share: a failure's text as it grows, and the list of failures. Both are bounded.

use std::collections::{HashSet, VecDeque};

use harness_core::record::TestId;
use harness_core::text::count;

use super::Log;
use super::prefix::TIME;
use crate::failure::{Failure, Runner};

/// The most failed tests that are kept.
pub(super) const FAILURE_LIMIT: usize = 1000;
/// The most that are looked at, repeats included, since finding a place costs far more than reading a line.
const REPEAT_LIMIT: usize = 5 * FAILURE_LIMIT;
/// Of a long message, this many bytes of the beginning are kept, and as many of the end, where the stack is.
const HALF_MESSAGE: usize = 4000;
const MESSAGE_LINE_LIMIT: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Continues,
    Ended,
}

/// Reads one runner's report. Its lines come without their prefix, and all may be indented by the same amount.
pub(super) trait Reader {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow;

    /// Hands over the failures that are still being read.
    fn flush(&mut self, sink: &mut Sink);
}

pub(super) fn boxed<R: Reader + Default + 'static>() -> Box<dyn Reader> {
    Box::<R>::default()
}

#[derive(Clone, Default)]
pub(super) struct Message {
    head: String,
    tail: VecDeque<String>,
    tail_bytes: usize,
}

impl Message {
    /// Frames are indented as in a stack trace, and other lines not at all.
    pub fn push(&mut self, line: &str) {
        let line = line.trim();
        let line = &line[..(0..=MESSAGE_LINE_LIMIT).rfind(|&end| line.is_char_boundary(end)).unwrap_or(0)];
        let indent = if line.starts_with("at ") { "    " } else { "" };
        if self.head.len() < HALF_MESSAGE {
            self.head.extend([indent, line, "\n"]);
            return;
        }
        self.tail.push_back([indent, line, "\n"].concat());
        self.tail_bytes += indent.len() + line.len() + 1;
        while self.tail_bytes > HALF_MESSAGE {
            self.tail_bytes -= self.tail.pop_front().map_or(0, |dropped| dropped.len());
        }
    }

    pub fn text(&self) -> String {
        self.tail.iter().fold(self.head.clone(), |text, line| text + line).trim().to_owned()
    }
}

/// A failure whose message is being read, if there is one.
#[derive(Default)]
pub(super) struct Current(Option<(TestId, Message)>);

impl Current {
    pub fn begin(&mut self, test: TestId, sink: &mut Sink) {
        self.end(sink);
        self.0 = Some((test, Message::default()));
    }

    pub fn push(&mut self, line: &str) {
        if let Some((_, message)) = &mut self.0 {
            message.push(line);
        }
    }

    pub fn end(&mut self, sink: &mut Sink) {
        if let Some((test, message)) = self.0.take() {
            sink.add(test, message.text());
        }
    }
}

#[derive(Default)]
pub(super) struct Failures {
    list: Vec<Failure>,
    /// Runners repeat a failure in their summaries and on each retry.
    seen: HashSet<(Runner, TestId, String, String)>,
    offered: usize,
    overflowed: bool,
}

/// Takes the failures of one report.
pub(super) struct Sink<'a> {
    failures: &'a mut Failures,
    runner: Runner,
    prefix: &'a str,
}

impl Sink<'_> {
    pub fn add(&mut self, test: TestId, message: String) {
        self.failures.add(Failure { prefix: self.prefix.into(), ..Failure::new(self.runner, test, message) });
    }
}

impl Failures {
    pub fn sink<'a>(&'a mut self, runner: Runner, prefix: &'a str) -> Sink<'a> {
        Sink { failures: self, runner, prefix }
    }

    pub fn add(&mut self, failure: Failure) {
        self.offered += 1;
        if self.list.len() == FAILURE_LIMIT || self.offered > REPEAT_LIMIT {
            self.overflowed = true;
            return;
        }
        let source = regex!(TIME).replace_all(&failure.prefix, "").into_owned();
        let place = failure.place().map(|place| place.to_string()).unwrap_or_default();
        if self.seen.insert((failure.runner, failure.test.clone(), source, place)) {
            self.list.push(failure);
        }
    }

    pub fn into_log(mut self) -> Log {
        let explained: HashSet<_> = self
            .list
            .iter()
            .filter(|failure| !failure.message.is_empty())
            .map(|failure| failure.test.clone())
            .collect();
        self.list.retain(|failure| !failure.message.is_empty() || !explained.contains(&failure.test));
        let note =
            self.overflowed.then(|| format!("only the first {} were read", count(self.list.len(), "failed test")));
        Log { failures: self.list, notes: Vec::from_iter(note) }
    }
}
