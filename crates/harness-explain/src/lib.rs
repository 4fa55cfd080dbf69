//! Names the source lines of a race.
//!
//! The evidence is a failing replay: the holds that were delivered, and the activities that each source line had in
//! flight. `late` finds the line whose activity a hold stretched, `failure` the line that the failure's message names,
//! and `diagnosis` what should have waited. `advice` puts that in words, and `comparison` lays out two runs for a report.

mod advice;
mod comparison;
mod diagnosis;
mod failure;
mod late;
mod message;
mod project;
mod timeline;

use std::path::Path;

use harness_core::record::TestId;
use harness_core::source::{Activity, Explanation, Lateness, SourceLine};

use crate::diagnosis::{Evidence, Pattern};
pub use crate::message::{Reference, headline, references};
use crate::project::Project;
use crate::timeline::Timeline;

/// One run of the test, made with [`harness_core::study::Study::activities`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replay {
    /// Those of other tests may be among them.
    pub activities: Vec<Activity>,
    pub lateness: Vec<Lateness>,
    /// On the monotonic clock.
    pub begin_ms: f64,
    /// When the test ended, or was killed.
    pub end_ms: f64,
}

/// What made the replay fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// Holds at the points in [`Replay::lateness`].
    #[default]
    Holds,
    /// Stalls of whole processes.
    Stalls,
    /// A steady load, or a quota.
    SteadyLoad,
}

/// A confirmed failure, and the replays that were made to explain it.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// The repository's root, which lines are named from.
    pub root: &'a Path,
    /// The command's working directory.
    pub cwd: &'a Path,
    pub test: &'a TestId,
    /// As in [`harness_core::record::TestResult::message`]; `None` for a hang.
    pub message: Option<&'a str>,
    pub failing: &'a Replay,
    pub passing: Option<&'a Replay>,
    /// The test in which the hold was placed, if it is another.
    pub earlier_test: Option<&'a TestId>,
    pub cause: Cause,
}

/// The line of the project's that a failure's message names: in the test's own file, if it names one there.
///
/// The message may come from another machine, whose folders have other names.
pub fn failure_place(message: &str, root: &Path, cwd: &Path, test: &TestId) -> Option<SourceLine> {
    failure::place(message, &Project::new(root, cwd, test, &[]))
}

pub fn explain(case: &Case) -> Explanation {
    let project = Project::new(case.root, case.cwd, case.test, &case.failing.activities);
    let failing = Timeline::new(case.failing, case.earlier_test);
    let passing = case.passing.map(|replay| Timeline::new(replay, case.earlier_test));
    let fails = case.message.and_then(|message| failure::place(message, &project));
    let late = late::find(&failing, passing.as_ref(), fails.as_ref(), &project);
    let evidence = Evidence {
        case,
        project: &project,
        failing: &failing,
        passing: passing.as_ref(),
        late: late.as_ref(),
        fails: fails.as_ref(),
    };
    let diagnosis = evidence.diagnose();
    let late_line = late.as_ref().and_then(|late| project.line_of_call(&late.stack));

    let mut missing = Vec::new();
    if late_line.is_none() {
        missing.push(format!("what was late: {}", why_no_late_line(case, &failing)));
    }
    if diagnosis.wait.is_none() {
        missing.push(format!("what did not wait: {}", why_no_wait_line(diagnosis.pattern)));
    }
    if fails.is_none() {
        let reason = match case.message {
            Some(_) => "the failure's message names no line of the project",
            None => "the test hangs before any fails",
        };
        missing.push(format!("the assertion: {reason}"));
    }
    let named = [&late_line, &diagnosis.wait, &fails].map(Option::as_ref);
    Explanation {
        kind: diagnosis.pattern.kind(),
        message: case
            .message
            .map_or_else(|| "the test hangs".into(), |message| message::summary(message, fails.as_ref())),
        advice: advice::advise(diagnosis.pattern, case, &project, late.as_ref().and_then(|late| late.activity)),
        earlier_test: case.earlier_test.cloned(),
        comparison: passing
            .as_ref()
            .and_then(|passing| comparison::compare(passing, &failing, late.as_ref(), &named, &project)),
        missing,
        late: late_line,
        wait: diagnosis.wait,
        fails,
    }
}

fn why_no_late_line(case: &Case, failing: &Timeline) -> &'static str {
    match (failing.holds.is_empty(), failing.activities.is_empty()) {
        (false, true) => "the held program reported no source lines; a native one needs debug information",
        (false, false) => "the delay fell where no line of the project had anything in flight",
        (true, true) => "the whole test was slowed, and it reported no source lines",
        (true, false) if case.passing.is_none() => "the whole test was slowed, and no passing run could be compared",
        (true, false) => "the whole test was slowed, and no one line much more than the others",
    }
}

fn why_no_wait_line(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::LeftByEarlierTest => "no line does; the earlier test ends without waiting",
        Pattern::TestTimeout | Pattern::TooMuchWork => "it is the runner's time limit, which has no line here",
        _ => "no line of the project was seen to run ahead during the delay",
    }
}
