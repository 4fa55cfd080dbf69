//! Maven's Surefire and Failsafe, and Gradle.

use super::report::{Current, Flow, Reader, Sink, boxed};
use super::{Format, id, indentation};
use crate::failure::{Runner, THE_HOOKS};

pub(super) const SUREFIRE: Format = Format {
    runner: Runner::Surefire,
    opener: r"(?:\[(?:ERROR|WARNING)\] .+|Tests run: .+|[^ ]+ (?:--)?) Time elapsed: .* <<< (?:FAILURE|ERROR)!",
    reader: boxed::<Surefire>,
};
pub(super) const GRADLE: Format =
    Format { runner: Runner::Gradle, opener: r"[A-Za-z_][A-Za-z0-9_.$]* > .+ FAILED$", reader: boxed::<Gradle> };

#[derive(Default)]
struct Surefire {
    class: String,
    current: Current,
}

impl Reader for Surefire {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let line = line.trim();
        let heading = regex!(r"^(?:\[[A-Z]+\] )?(.+?),? +(?:-- )?Time elapsed: .* <<< [A-Z]+!(?: -+ in (.+))?$");
        match heading.captures(line) {
            Some(heading) if heading[1].starts_with("Tests run: ") => {
                self.current.end(sink);
                self.class = heading.get(2).map_or("", |class| class.as_str()).into();
            }
            Some(heading) => {
                let (class, method) = split_test(&heading[1], &self.class);
                let (outer, nested) = class.split_at(class.find('$').unwrap_or(class.len()));
                let titles = Vec::from_iter(nested.split('$').skip(1).chain([method]));
                self.current.begin(id(outer, titles.join(" > ")), sink);
            }
            None if regex!(r"^\[(?:INFO|ERROR|WARNING)\]|^Results ?:").is_match(line) => return Flow::Ended,
            None => self.current.push(line),
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        self.current.end(sink);
    }
}

/// Surefire 3 writes `package.Class.method`. Surefire 2 writes `method(package.Class)`, or for JUnit 5 `method`.
fn split_test<'a>(test: &'a str, running: &'a str) -> (&'a str, &'a str) {
    if test == running {
        return (running, THE_HOOKS);
    }
    if let Some(found) = regex!(r"^(.+)\(([^(), ]+\.[^(), ]+)\)$")
        .captures(test)
        .filter(|_| !test.starts_with(running) || running.is_empty())
    {
        let (_, [method, class]) = found.extract();
        return (class, method);
    }
    let qualified = &test[..test.find(['(', '[', '{', ' ']).unwrap_or(test.len())];
    qualified.rfind('.').map_or((running, test), |dot| (&test[..dot], &test[dot + 1..]))
}

#[derive(Default)]
struct Gradle {
    depth: usize,
    current: Current,
}

impl Reader for Gradle {
    fn read(&mut self, line: &str, sink: &mut Sink) -> Flow {
        let text = line.trim();
        if let Some((class, name)) = text.strip_suffix(" FAILED").and_then(|test| test.split_once(" > ")) {
            self.depth = indentation(line);
            if !name.starts_with("Task :") {
                self.current.begin(id(class, name), sink);
            }
        } else if indentation(line) > self.depth || text.is_empty() {
            // The short format gives only the exception's class and its place.
            match regex!(r"^([^ ]+) at ([^ ]+:[0-9]+)$").captures(text) {
                Some(short) => {
                    [&short[1], &format!("at {}", &short[2])].iter().for_each(|line| self.current.push(line))
                }
                None => self.current.push(text),
            }
        } else {
            return Flow::Ended;
        }
        Flow::Continues
    }

    fn flush(&mut self, sink: &mut Sink) {
        self.current.end(sink);
    }
}
