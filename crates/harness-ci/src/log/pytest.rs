//! pytest: tracebacks under headings that name no file, then a summary that does.

use super::report::{FAILURE_LIMIT, Flow, Message, Reader, Sink, boxed};
use super::{Format, id};
use crate::failure::{Runner, THE_FILE, places};

pub(super) const FORMAT: Format = Format {
    runner: Runner::Pytest,
    opener: concat!(
        r"=+ (?:FAILURES|ERRORS|short test summary info) =+$|___+ [^ ]*test_[^ ].* ___+$",
        r"|(?:\[gw[0-9]+\] \[ *[0-9]+%\] )?(?:FAILED|ERROR) [^ ]+\.py::|[^ ]+\.py::.+ (?:FAILED|ERROR) +\[ *[0-9]+%\]$"
    ),
    reader: boxed::<Pytest>,
};

#[derive(Default)]
struct Pytest {
    tracebacks: Vec<Traceback>,
    in_traceback: bool,
    /// The file, the name and the reason, from lines that say `FAILED`.
    listed: Vec<(String, String, String)>,
}

#[derive(Default)]
struct Traceback {
    /// The classes and the name, joined by dots.
    title: String,
    text: Message,
    /// The first line of the last exception.
    error: String,
    in_error: bool,
}

impl Traceback {
    fn push(&mut self, line: &str) {
        let error = line.strip_prefix("E  ").or((line == "E").then_some(""));
        if let Some(error) = error.filter(|_| !self.in_error) {
            self.error = error.trim().into();
        }
        self.in_error = error.is_some();
        self.text.push(line);
    }

    fn message(&self) -> String {
        format!("{}\n{}", self.error, self.text.text()).trim().into()
    }
}

/// Joins classes and name as harness does. A parameter may hold the separator too.
fn name(text: &str, separator: &str) -> String {
    let (names, parameters) = text.split_at(text.find('[').unwrap_or(text.len()));
    names.replace(separator, " > ") + parameters
}

impl Reader for Pytest {
    fn read(&mut self, line: &str, _: &mut Sink) -> Flow {
        let line = line.trim();
        if regex!(r"^(?:=+ )?[0-9]+ (?:failed|passed|errors?)(?:, .*)? in [0-9.]+ ?s").is_match(line) {
            return Flow::Ended;
        }
        let heading = regex!(r"^_+ (?:ERROR at [a-z]+ of )?(.*[^_ ].*?) _+$").captures(line);
        let summary = regex!(r"^(?:\[.*%\] )?(?:FAILED|ERROR) ([^ ]+\.py)(?:::([^ \[]+(?:\[.*?\])?))?(?: - (.*))?$");
        let progress = regex!(r"^([^ ]+\.py)::(.+) (?:FAILED|ERROR) +\[ *[0-9]+%\]$");
        if let Some(heading) = heading {
            self.in_traceback = self.tracebacks.len() <= FAILURE_LIMIT;
            if self.in_traceback {
                self.tracebacks.push(Traceback { title: heading[1].into(), ..Traceback::default() });
            }
        } else if let Some(entry) = summary.captures(line).or_else(|| progress.captures(line)) {
            let name = entry.get(2).map_or(THE_FILE.into(), |names| name(names.as_str(), "::"));
            if self.listed.len() <= FAILURE_LIMIT {
                self.listed.push((entry[1].into(), name, entry.get(3).map_or("", |reason| reason.as_str()).into()));
            }
        } else if regex!("^(?:=+ .* =+|-+ (?:Captured|generated|coverage).* -+)$").is_match(line) {
            self.in_traceback = false;
        } else if let Some(traceback) = self.tracebacks.last_mut().filter(|_| self.in_traceback) {
            traceback.push(line);
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        for traceback in self.tracebacks.drain(..) {
            let message = traceback.message();
            if let Some(file) = traceback.title.strip_prefix("ERROR collecting ") {
                self.listed.retain(|(listed, ..)| listed != file);
                sink.add(id(file, THE_FILE), message);
                continue;
            }
            // A subtest's description follows the name.
            let name = name(&regex!(r"^([^ \[]+) [(\[].*").replace(&traceback.title, "$1"), ".");
            let namesakes = || self.listed.iter().enumerate().filter(|(_, (_, listed, _))| *listed == name);
            let entry = namesakes().find(|(_, (file, ..))| message.contains(file)).or_else(|| namesakes().next());
            let file = match entry {
                Some((at, _)) => self.listed.remove(at).0,
                None => places(&message).pop().map(|outermost| outermost.file).unwrap_or_default(),
            };
            if !traceback.error.is_empty() || !message.starts_with("contains ") {
                sink.add(id(&file, name), message);
            }
        }
        self.listed.drain(..).for_each(|(file, name, reason)| sink.add(id(&file, name), reason));
    }
}
