//! One small replay for each kind of fault. The sources are only as real as their lines need to be.

use std::fs;

use harness_core::points::{OWN, PointKind};
use harness_core::record::TestId;
use harness_core::source::ActivityKind::{self, Clock, File, Network, Sleep, Spawn, Wait, Work};
use harness_core::source::{Activity, Explanation, FaultKind, Frame, Lateness};
use harness_explain::{Case, Cause, Replay, explain};

const TS: &str = "orders.test.ts";
const PY: &str = "test_orders.py";
const SOURCES: &[(&str, &str)] = &[
    (
        TS,
        "import { test } from 'vitest';
const sleep = (ms) => new Promise((r) => setTimeout(r, ms));
place();
const due = new Date(Date.now() + 1000);
await sleep(50);
expect(rows).toBe(1);
screen.getByText('placed');
await screen.findByText('placed');",
    ),
    ("orders.ts", "pool.query('insert');\nwriteFile(path);\nreturn Date.now() < due;\nsetTimeout(expire, 20);"),
    (PY, "thread.start()\ntime.sleep(0.05)\nassert done.wait(0.1)\nassert get()\nthread.join()"),
    ("orders.py", "rows.append(row)\nserver.listen()"),
];

/// Each frame is `file:line`, or `file:line:function`.
fn activity(kind: ActivityKind, lane: &str, span: (f64, Option<f64>), stack: &[&str]) -> Activity {
    let frame = |text: &&str| {
        let parts: Vec<&str> = text.split(':').collect();
        Frame { file: parts[0].into(), line: parts[1].parse().unwrap(), function: parts[2..].concat() }
    };
    let (start_ms, end_ms) = span;
    let stack = stack.iter().map(frame).collect();
    Activity {
        test: None,
        pid: 1,
        tid: 1,
        lane: lane.into(),
        kind,
        start_ms,
        end_ms,
        limit_ms: None,
        detail: None,
        stack,
    }
}

fn limited(limit_ms: f64, activity: Activity) -> Activity {
    Activity { limit_ms: Some(limit_ms), ..activity }
}

fn hold(kind: PointKind, tid: i32, place: &str, start_ms: f64, length_ms: f64) -> Lateness {
    Lateness {
        pid: 1,
        tid,
        own: tid == 1,
        kind,
        place: place.into(),
        touches: None,
        start_ms,
        length_ms,
        stack: vec![],
    }
}

fn replay(activities: Vec<Activity>, lateness: Vec<Lateness>, end_ms: f64) -> Replay {
    Replay { activities, lateness, begin_ms: 0.0, end_ms }
}

fn js_sleep() -> Activity {
    let stack = ["orders.test.ts:2", "orders.test.ts:2:sleep", "orders.test.ts:5"];
    limited(50.0, activity(Sleep, OWN, (2.0, Some(52.0)), &stack))
}

fn insert(end_ms: Option<f64>) -> Activity {
    activity(Network, "127.0.0.1:5432", (0.0, end_ms), &["orders.ts:1", "orders.test.ts:3"])
}

fn explained_with(
    file: &str,
    message: Option<&str>,
    failing: &Replay,
    change: impl Fn(Case) -> Explanation,
) -> Explanation {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in SOURCES {
        fs::write(root.path().join(name), text).unwrap();
    }
    let test = TestId { file: file.into(), name: "places".into() };
    let (root, cause) = (root.path(), Cause::Holds);
    change(Case { root, cwd: root, test: &test, message, failing, passing: None, earlier_test: None, cause })
}

fn explained(file: &str, failing_line: u32, failing: &Replay, passing: Option<&Replay>) -> Explanation {
    let frame = if file == PY { format!("{PY}:{failing_line}:") } else { format!("  at {TS}:{failing_line}:1") };
    explained_with(file, Some(&format!("AssertionError: no row\n{frame}")), failing, |case| {
        explain(&Case { passing, ..case })
    })
}

#[track_caller]
fn assert_names(explanation: &Explanation, kind: FaultKind, late: &str, wait: &str) {
    let [late_line, wait_line] =
        [&explanation.late, &explanation.wait].map(|line| line.as_ref().map(ToString::to_string).unwrap_or_default());
    assert_eq!((explanation.kind, &*late_line, &*wait_line), (Some(kind), late, wait), "{explanation:#?}");
}

#[test]
fn a_sleep_over_a_request_is_named_with_the_moment_that_the_runs_part() {
    let failing = replay(vec![insert(None), js_sleep()], vec![hold(PointKind::Connection, 1, "", 0.1, 60.0)], 53.0);
    let passing = replay(vec![insert(Some(5.0)), js_sleep()], vec![], 53.0);
    let explanation = explained(TS, 6, &failing, Some(&passing));
    assert_names(&explanation, FaultKind::SleepBeforeAssertion, "orders.ts:1", "orders.test.ts:5");
    assert_eq!(explanation.fails.unwrap().text, "expect(rows).toBe(1);");
    assert_eq!((&*explanation.message, &explanation.missing[..]), ("no row", &[][..]));
    assert!(explanation.advice.contains("expect.poll"), "{}", explanation.advice);
    let comparison = explanation.comparison.unwrap();
    assert_eq!((comparison.passing.len(), comparison.diverges_ms), (2, Some(52.0)));
    assert!(comparison.failing[0].held_ms > 52.0 && comparison.failing[1].held_ms == 0.0, "{comparison:?}");
}

#[test]
fn a_hold_on_a_pools_thread_names_the_operation_on_that_path() {
    let write =
        |line, path: &str| Activity { detail: Some(path.into()), ..activity(File, "files", (0.0, None), &[line]) };
    let held = Lateness { touches: Some("/tmp/audit".into()), ..hold(PointKind::File, 7, "openat", 1.0, 60.0) };
    let activities = vec![write("orders.ts:2", "/tmp/audit"), write("orders.ts:1", "/tmp/other"), js_sleep()];
    let explanation = explained(TS, 6, &replay(activities, vec![held], 53.0), None);
    assert_names(&explanation, FaultKind::SleepBeforeAssertion, "orders.ts:2", "orders.test.ts:5");
}

#[test]
fn a_query_that_does_not_wait_differs_from_one_that_gives_up() {
    let held = || vec![hold(PointKind::Connection, 1, "", 0.1, 600.0)];
    let explanation = explained(TS, 7, &replay(vec![insert(None)], held(), 3.0), None);
    assert_names(&explanation, FaultKind::SynchronousQuery, "orders.ts:1", "orders.test.ts:7");

    let poll = |limit_ms| limited(limit_ms, activity(Wait, OWN, (1.0, Some(1.0 + limit_ms)), &["orders.test.ts:8"]));
    let explanation = explained(TS, 8, &replay(vec![insert(None), poll(500.0), poll(50.0)], held(), 502.0), None);
    assert_names(&explanation, FaultKind::TimeoutTooShort, "orders.ts:1", "orders.test.ts:8");
}

#[test]
fn two_responses_that_swap_are_both_named() {
    let second = activity(Network, "127.0.0.1:80", (1.0, Some(8.0)), &["orders.test.ts:3"]);
    let passing = replay(vec![insert(Some(5.0)), second.clone()], vec![], 9.0);
    let failing = replay(vec![insert(Some(25.0)), second], vec![hold(PointKind::Connection, 1, "", 0.0, 0.9)], 26.0);
    assert_names(
        &explained(TS, 6, &failing, Some(&passing)),
        FaultKind::ResponsesSwap,
        "orders.ts:1",
        "orders.test.ts:3",
    );
}

#[test]
fn two_clock_readings_are_named_by_their_mapped_lines_and_not_by_the_points_place() {
    let readings = vec![
        activity(Clock, OWN, (0.0, Some(3.1)), &["orders.test.ts:4"]),
        activity(Clock, OWN, (3.2, Some(6.3)), &["orders.ts:3", "orders.test.ts:6"]),
    ];
    let failing = replay(
        readings,
        vec![
            hold(PointKind::Clock, 1, "orders.ts:1", 3.25, 3.0),
            hold(PointKind::Clock, 1, "orders.test.ts:1", 0.05, 3.0),
        ],
        7.0,
    );
    assert_names(&explained(TS, 6, &failing, None), FaultKind::TwoClockReadings, "orders.test.ts:4", "orders.ts:3");
}

#[test]
fn the_sleep_before_the_assertion_is_named_and_not_the_teardowns_wait() {
    let sleep = limited(50.0, activity(Sleep, OWN, (1.0, Some(51.0)), &["test_orders.py:2"]));
    let join = activity(Wait, OWN, (52.0, Some(81.0)), &["test_orders.py:5"]);
    let failing = replay(vec![sleep, join], vec![hold(PointKind::Line, 2, "orders.py:1", 0.5, 80.0)], 82.0);
    let explanation = explained(PY, 4, &failing, None);
    assert_names(&explanation, FaultKind::SleepBeforeAssertion, "orders.py:1", "test_orders.py:2");
    assert!(explanation.advice.contains("Event"), "{}", explanation.advice);
}

#[test]
fn a_refused_connection_is_a_server_that_is_not_ready() {
    let listen = Activity { tid: 2, ..activity(Network, "server", (1.0, None), &["orders.py:2"]) };
    let failing = replay(vec![listen], vec![hold(PointKind::Call, 2, "listen", 1.0, 80.0)], 9.0);
    let message = "ConnectionRefusedError: [Errno 111]\ntest_orders.py:4: in test_places";
    let explanation = explained_with(PY, Some(message), &failing, |case| explain(&case));
    assert_names(&explanation, FaultKind::ServerNotReady, "orders.py:2", "test_orders.py:4");
}

#[test]
fn a_hang_names_the_thread_that_had_not_started_and_the_wait_that_never_ends() {
    let activities = vec![
        activity(Spawn, OWN, (0.0, Some(1.0)), &["test_orders.py:1"]),
        activity(Wait, OWN, (2.0, None), &["test_orders.py:5"]),
    ];
    let failing = replay(activities, vec![hold(PointKind::Born, 2, "", 0.5, 5.0)], 900.0);
    let explanation = explained_with(PY, None, &failing, |case| explain(&case));
    assert_names(&explanation, FaultKind::Unordered, "test_orders.py:1", "test_orders.py:5");
    assert!(explanation.fails.is_none() && explanation.missing.len() == 1, "{explanation:?}");
}

#[test]
fn an_earlier_tests_timer_is_named_with_that_test() {
    let earlier = TestId { file: TS.into(), name: "expires".into() };
    let timer = limited(20.0, activity(Sleep, "timers", (-40.0, Some(2.0)), &["orders.ts:4"]));
    let failing = replay(vec![timer], vec![hold(PointKind::Timer, 1, "", -30.0, 28.0)], 5.0);
    let explanation =
        explained_with(TS, Some("no row"), &failing, |case| explain(&Case { earlier_test: Some(&earlier), ..case }));
    assert_names(&explanation, FaultKind::LeftByEarlierTest, "orders.ts:4", "");
    assert!(explanation.advice.contains("\"expires\""), "{}", explanation.advice);
}

#[test]
fn under_load_the_line_that_lost_the_time_is_too_much_work() {
    let run =
        |work_ms: f64| replay(vec![activity(Work, OWN, (0.0, Some(work_ms)), &["orders.py:1"])], vec![], work_ms + 9.0);
    let explanation = explained_with(PY, Some("Failed: Timeout >1.0s"), &run(1000.0), |case| {
        explain(&Case { passing: Some(&run(300.0)), cause: Cause::SteadyLoad, ..case })
    });
    assert_names(&explanation, FaultKind::TooMuchWork, "orders.py:1", "");
}

#[test]
fn a_timer_that_was_not_due_is_not_blamed_for_a_held_event_loop() {
    let idle = limited(60_000.0, activity(Sleep, "timers", (0.0, None), &["orders.ts:4"]));
    let explanation = explained(TS, 6, &replay(vec![idle], vec![hold(PointKind::Poll, 1, "", 5.0, 30.0)], 40.0), None);
    assert_eq!(explanation.late, None);
    assert!(explanation.missing[0].starts_with("what was late: "), "{explanation:?}");
}

#[test]
fn a_late_test_is_overtaken_by_a_timer_and_holds_on_printing_the_failure_do_not_count() {
    let timer = Activity { tid: 2, ..limited(20.0, activity(Sleep, "worker", (1.0, Some(21.0)), &["orders.py:1"])) };
    let at = |line, start_ms| hold(PointKind::Line, 1, &format!("{PY}:{line}"), start_ms, 25.0);
    let failing = replay(vec![timer], vec![at(1, 2.0), at(4, 30.0), at(4, 60.0)], 90.0);
    let explanation = explained(PY, 4, &failing, None);
    assert_names(&explanation, FaultKind::Unordered, "test_orders.py:1", "orders.py:1");
    assert!(explanation.advice.contains("before a timer fires"), "{}", explanation.advice);
}
