//! Marks: those that a runner's hook writes, and those that breakpoints give in native programs.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use harness_core::points::{Mark, PointKind};
use harness_core::record::TestId;
use harness_host::clock::monotonic;

use super::holds::Passage;
use super::{Answer, Tracer};
use crate::ptrace;
use crate::scopes::Identity;

const LONGEST_MARK: u64 = 64 << 10;

fn read_mark(who: Identity) -> Option<Mark> {
    let [_fd, address, length, ..] = ptrace::call_info(who.tid).ok()?.args;
    let mut line = vec![0; length.min(LONGEST_MARK) as usize];
    ptrace::read_memory(who.tid, address, &mut line)?;
    Mark::parse(&line)
}

impl Tracer {
    pub(super) fn on_written_mark(&mut self, who: Identity) -> Answer {
        read_mark(who).map_or(Answer::Resume, |mark| self.on_mark(who, mark))
    }

    pub(super) fn on_breakpoint(&mut self, who: Identity) -> Answer {
        let Some(marks) = self.native.trap(who.pid, who.tid) else { return Answer::Deliver(libc::SIGTRAP) };
        let mut answer = Answer::Resume;
        for mark in marks {
            match &mark {
                Mark::Begin(test) => self.write_mark('B', test),
                Mark::End(test) => self.write_mark('E', test),
                Mark::Failed(test) => self.write_mark('F', test),
                // One stop makes one hold.
                Mark::Point(..) if answer == Answer::Keep => continue,
                Mark::Point(..) | Mark::ThreadName(_) => {}
            }
            if self.on_mark(who, mark) == Answer::Keep {
                answer = Answer::Keep;
            }
        }
        answer
    }

    /// Stalls are aimed by this file, and results are read from it.
    fn write_mark(&self, letter: char, test: &TestId) {
        let line = format!("{letter}{}\n", serde_json::json!([test.file, test.name]));
        let written =
            File::options().append(true).open(&self.plan.marks).and_then(|mut it| it.write_all(line.as_ref()));
        if let Err(error) = written {
            tracing::warn!(%error, "cannot write a mark");
        }
    }

    fn on_mark(&mut self, who: Identity, mark: Mark) -> Answer {
        let now = monotonic();
        let ended = match mark {
            Mark::Begin(test) => {
                let ended = self.scopes.enter(who, now);
                if self.studied.as_ref().is_none_or(|studied| studied.contains(&test)) {
                    if self.scopes.begin(test, who, now) {
                        self.budgets.renew(who.pid);
                    }
                    self.last_activity = now;
                    self.start_watching(who.tid);
                }
                ended
            }
            Mark::End(test) => self.scopes.end(&test, false, now),
            Mark::Failed(test) => {
                if self.plan.stop_at_failure {
                    self.scopes.drop_holds(test.clone());
                }
                self.scopes.end(&test, true, now)
            }
            Mark::Point(kind, place) => {
                let has_waited = matches!(kind, PointKind::Timer | PointKind::Wake);
                let waited = if has_waited { self.native.waited(who.pid, who.tid) } else { Duration::ZERO };
                return self.at_point(who, Passage { waited, ..Passage::new(kind, place) });
            }
            Mark::ThreadName(name) => {
                self.scopes.name_thread(who.tid, name);
                Vec::new()
            }
        };
        self.report(ended);
        Answer::Resume
    }
}
