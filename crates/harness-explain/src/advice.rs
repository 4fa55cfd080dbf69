//! Says what goes wrong, and the usual fix in the idiom of the test's runner.

use harness_core::source::{Activity, ActivityKind};

use crate::Case;
use crate::diagnosis::Pattern;
use crate::project::Project;

/// How one runner's users do each thing. Each entry completes a sentence.
struct Idiom {
    signal: &'static str,
    poll: &'static str,
    fake_time: &'static str,
    longer_limit: &'static str,
    clean_up: &'static str,
}

const VITEST: Idiom = Idiom {
    signal: "await it",
    poll: "poll with expect.poll or vi.waitFor",
    fake_time: "vi.useFakeTimers and vi.setSystemTime",
    longer_limit: "the test's `timeout` option",
    clean_up: "afterEach",
};
const JEST: Idiom = Idiom {
    poll: "poll until the condition holds",
    fake_time: "jest.useFakeTimers and jest.setSystemTime",
    longer_limit: "the third argument of `test`",
    ..VITEST
};
const MOCHA: Idiom = Idiom {
    signal: "await it or assert in its callback",
    fake_time: "sinon.useFakeTimers",
    longer_limit: "this.timeout",
    ..JEST
};
const NODE_TEST: Idiom = Idiom {
    signal: "await it (events.once awaits an event)",
    fake_time: "t.mock.timers",
    longer_limit: "the test's `timeout` option",
    clean_up: "t.after",
    ..JEST
};
const PLAYWRIGHT: Idiom = Idiom {
    signal: "await it (page.waitForResponse awaits a request)",
    poll: "use an assertion that retries, such as `await expect(locator).toHaveText(…)`",
    fake_time: "page.clock",
    longer_limit: "test.setTimeout",
    clean_up: "test.afterEach",
};
const PYTEST: Idiom = Idiom {
    signal: "wait on an Event, a Future or a join",
    poll: "poll until a generous deadline",
    fake_time: "a clock that the test controls (time-machine or freezegun)",
    longer_limit: "pytest.mark.timeout",
    clean_up: "a fixture's teardown",
};
const GO: Idiom = Idiom {
    signal: "wait on a channel or a sync.WaitGroup",
    fake_time: "testing/synctest or an injected clock",
    longer_limit: "go test -timeout",
    clean_up: "t.Cleanup",
    ..PYTEST
};
const RUST: Idiom = Idiom {
    signal: "wait on a channel, a Barrier or a JoinHandle",
    fake_time: "an injected clock (or tokio::time::pause)",
    longer_limit: "the runner's timeout",
    clean_up: "a guard's Drop",
    ..PYTEST
};
const JUNIT: Idiom = Idiom {
    signal: "wait on a CountDownLatch, a Future or Thread.join",
    poll: "poll with Awaitility's await().until(…)",
    fake_time: "an injected java.time.Clock",
    longer_limit: "@Timeout",
    clean_up: "@AfterEach",
};
const C: Idiom = Idiom {
    signal: "wait on a condition variable, a semaphore or pthread_join",
    fake_time: "an injected clock",
    clean_up: "its teardown",
    ..RUST
};
const ANY: Idiom = Idiom { signal: "wait for a signal from it", ..C };

fn idiom(case: &Case, project: &Project) -> Idiom {
    let seen = case.failing.activities.iter().filter_map(|activity| activity.stack.last());
    let held = case.failing.lateness.iter().filter_map(|hold| hold.stack.first());
    let failed = case.message.and_then(|message| crate::failure::place(message, project)).map(|line| line.file);
    let ran = || seen.chain(held).next().map(|frame| frame.file.as_str());
    let file = project.test_file().or(failed.as_deref()).or_else(ran).unwrap_or_default();
    match file.rsplit('.').next().unwrap_or_default() {
        "py" => PYTEST,
        "go" => GO,
        "rs" => RUST,
        "java" | "kt" | "scala" | "groovy" => JUNIT,
        "c" | "cc" | "cpp" | "cxx" | "h" | "hpp" => C,
        "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => javascript_idiom(file, case, project),
        _ => ANY,
    }
}

/// A file that uses a runner's globals imports nothing, but the runner's frames are in the failure.
fn javascript_idiom(file: &str, case: &Case, project: &Project) -> Idiom {
    let text = project.text(file);
    let imports =
        |name: &str| text.iter().any(|line| line.contains(&format!("'{name}")) || line.contains(&format!("\"{name}")));
    let in_failure = |name: &str| case.message.is_some_and(|message| message.contains(&format!("node_modules/{name}")));
    let uses = |name| imports(name) || in_failure(name);
    let runner = if uses("@playwright/") {
        PLAYWRIGHT
    } else if uses("vitest") || uses("@vitest/") {
        VITEST
    } else if uses("jest") || uses("@jest/") {
        JEST
    } else if imports("node:test") || !text.iter().any(|line| line.contains("describe(")) {
        NODE_TEST
    } else {
        MOCHA
    };
    if uses("@testing-library/") { Idiom { poll: "use findBy… or waitFor", ..runner } } else { runner }
}

fn noun(late: Option<&Activity>) -> &'static str {
    match late.map(|activity| activity.kind) {
        Some(ActivityKind::Network) => "that request",
        Some(ActivityKind::File) => "that file operation",
        Some(ActivityKind::Sleep) => "that timer's work",
        Some(ActivityKind::Spawn) => "what that line starts",
        _ => "that work",
    }
}

pub(crate) fn advise(pattern: Pattern, case: &Case, project: &Project, late: Option<&Activity>) -> String {
    let Idiom { signal, poll, fake_time, longer_limit, clean_up } = idiom(case, project);
    let work = noun(late);
    match pattern {
        Pattern::SleepBeforeAssertion => format!("The test sleeps while {work} is in flight. Instead, {signal}, or {poll}."),
        Pattern::SynchronousQuery => format!("The test looks for something that is not there yet. Instead, {poll}."),
        Pattern::WaitRunsOut => format!(
            "The wait gives up before {work} is done. Give it a limit of seconds, which costs nothing when the test passes."
        ),
        Pattern::TestTimeout => format!(
            "The test runs past its time limit. If it waits for something that has already happened, subscribe first; \
             otherwise raise the limit with {longer_limit}."
        ),
        Pattern::TooMuchWork => format!(
            "The test computes too much to finish in time on a busy machine. Make the work smaller, or raise the limit \
             with {longer_limit}."
        ),
        Pattern::ResponsesSwap => {
            "Two responses can arrive in either order. Await the first before sending the second, or accept both orders.".into()
        }
        Pattern::LeftByEarlierTest => {
            let earlier = case.earlier_test.map(|test| test.name.as_str()).unwrap_or_default();
            format!("The earlier test \"{earlier}\" leaves a timer or state behind. Finish or reset it in {clean_up}.")
        }
        Pattern::ServerNotReady => {
            "The test goes on before the server is ready. Wait until it says so, or connect again until a generous deadline.".into()
        }
        Pattern::TwoClockReadings => {
            format!("Any amount of time can pass between two readings of the clock. Fix the time with {fake_time}.")
        }
        Pattern::TimerOvertakes => {
            format!("The test counts on running before a timer fires. Control the timer with {fake_time}.")
        }
        Pattern::Hang => format!("The test waits for ever when {work} comes late. Before it goes on, {signal}."),
        Pattern::Unordered => format!("Nothing orders {work} with what runs beside it. Before going on, {signal}."),
        Pattern::Unknown => format!("The test depends on timing. Where it counts on other work, {signal}, or {poll}."),
    }
}
