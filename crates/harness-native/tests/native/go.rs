use harness_core::points::PointKind::{Born, Clock, Line, Timer, Wake};
use harness_core::points::{Mark, OWN};
use harness_core::record::TestStatus;
use harness_core::source::ActivityKind;
use harness_core::study::{Places, Study};

use crate::fixture::{Fixture, test};
use crate::tracer::{Hold, Trace, study, trace};

fn go() -> Option<Fixture> {
    Fixture::new("go", "points/points_test.go", "go version")
}

/// Builds the package `points`, and runs it with one of its tests under study.
fn points(fixture: &Fixture, flags: &str, name: &str, change: impl Fn(Study) -> Study, hold: Option<Hold>) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("points.test").display().to_string();
    fixture.build(&format!("go test -vet=off {flags} -c -o {binary} ./points"));
    let study = change(study(&fixture.root, &[test("", name)], Places::All));
    trace(&mut fixture.command(&format!("{binary} -test.run {name}")), study, hold)
}

#[test]
fn marks_agree_with_the_console_under_go_test_and_in_a_bare_binary() {
    let Some(fixture) = go() else { return };
    fixture.build("go test -vet=off -c -o $OUT/marks.test ./marks");
    for (script, count) in [("go test -vet=off -count=1 -v ./marks ./panics", 7), ("$OUT/marks.test -test.v", 6)] {
        let trace = trace(&mut fixture.command(script), study(&fixture.root, &[], Places::All), None);
        let mut printed = trace.printed();
        printed.retain(|(id, _)| !id.name.contains(" > "));
        assert_eq!(trace.marked(), printed, "{}", trace.console);
        assert_eq!(printed.len(), count);
    }
}

#[test]
fn a_parallel_test_begins_when_it_resumes() {
    let Some(fixture) = go() else { return };
    let mut command = fixture.command("go test -vet=off -count=1 -run 'Parallel|Itself' ./marks");
    let trace = trace(&mut command, study(&fixture.root, &[], Places::All), None);
    let [first, second] = ["TestStartsItself", "TestParallel"].map(|name| test("example.com/fixture.v2/marks", name));
    let expected = [Mark::Begin(first.clone()), Mark::End(first), Mark::Begin(second.clone()), Mark::End(second)];
    assert_eq!(trace.marks, expected);
}

#[test]
fn every_kind_of_hand_over_reports_its_line_in_every_kind_of_build() {
    let Some(fixture) = go() else { return };
    // The standard library is built anew for some of these, so they are left to the test below.
    for flags in ["", "-ldflags=-s", "-gcflags='-N -l'"] {
        expect_hand_overs(&fixture, flags);
    }
}

#[test]
#[ignore = "builds the standard library three more times"]
fn hand_overs_report_with_trimmed_paths_the_race_detector_and_position_independent_code() {
    let Some(fixture) = go() else { return };
    for flags in ["-trimpath", "-race -ldflags=-s", "-buildmode=pie", "-buildmode=pie -ldflags='-s -linkmode=external'"]
    {
        expect_hand_overs(&fixture, flags);
    }
}

fn expect_hand_overs(fixture: &Fixture, flags: &str) {
    println!("flags: {flags}");
    let trace = points(fixture, flags, "TestHandovers", |study| study, None);
    assert_eq!(trace.marked(), [(test("", "TestHandovers"), TestStatus::Passed)], "{}", trace.console);
    let lines = "add go done send close lock unlock receive select after once cancel wait";
    fixture.expect_points(&trace, Line, lines);
    fixture.expect_points(&trace, Timer, "sleep");
    fixture.expect_points(&trace, Born, "go");
    fixture.expect_points(&trace, Wake, "receive select wait");
    fixture.expect_points(&trace, Clock, "now since");
    assert!(!trace.marks.contains(&fixture.point(Line, "never")));
    assert!(trace.slept.iter().map(|time| time.as_millis() >= 2).eq([true]), "{:?}", trace.slept);
    fixture.expect_stack(trace.stack_at(&fixture.point(Line, "unlock")), &["unlock", "guarded", "go"]);
}

#[test]
fn a_hot_site_soon_stops_reporting_unless_it_was_asked_for() {
    let Some(fixture) = go() else { return };
    let all = points(&fixture, "", "TestHotLoops", |study| study, None);
    assert!(all.status == Some(0) && all.traps < 100, "{} traps: {}", all.traps, all.console);

    let places = Places::Only(vec![fixture.place("lock")]);
    let only = points(&fixture, "", "TestHotLoops", |study| Study { places: places.clone(), ..study }, None);
    assert_eq!(only.status, Some(0), "{}", only.console);
    assert_eq!(only.marks[1..only.marks.len() - 1], vec![fixture.point(Line, "lock"); 800]);
}

#[test]
fn a_test_that_is_not_under_study_costs_two_stops() {
    let Some(fixture) = go() else { return };
    let trace = points(&fixture, "", "TestHotLoops", |study| Study { tests: Some(Vec::new()), ..study }, None);
    // One more for the test that holds all others.
    assert_eq!((trace.marks.len(), trace.traps), (2, 4));
}

#[test]
fn a_hold_after_a_close_lets_the_other_goroutine_overtake() {
    let Some(fixture) = go() else { return };
    let failed = Mark::Failed(test("", "TestRace"));
    let trace = points(&fixture, "", "TestRace", |study| study, Some((fixture.point(Line, "early"), failed.clone())));
    assert!(trace.marks.contains(&failed) && trace.console.contains("late"), "{}", trace.console);
}

#[test]
fn activities_have_their_lines_lanes_and_limits() {
    let Some(fixture) = go() else { return };
    let change = |study| Study { activities: true, places: Places::Only(Vec::new()), ..study };
    let trace = points(&fixture, "", "TestHandovers", change, None);
    assert_eq!(trace.marks.len(), 2);
    let at = |name: &str| {
        let line = |frame: &harness_core::source::Frame| format!("{}:{}", frame.file, frame.line);
        trace.activities.iter().find(|it| line(&it.stack[0]) == fixture.place(name)).unwrap()
    };
    let summary = |name: &str| (at(name).kind, at(name).limit_ms, &*at(name).lane);
    assert_eq!(summary("sleep"), (ActivityKind::Sleep, Some(2.0), OWN));
    assert_eq!(summary("select"), (ActivityKind::Wait, Some(60_000.0), OWN));
    assert_eq!(summary("now"), (ActivityKind::Clock, None, OWN));
    assert_eq!(summary("go"), (ActivityKind::Spawn, None, OWN));
    assert!(at("sleep").end_ms.unwrap() >= at("sleep").start_ms + 2.0);
    assert!(at("send").lane.starts_with("goroutine ") && at("send").lane.ends_with("(points.TestHandovers.func1)"));
    fixture.expect_stack(&at("send").stack, &["send", "go"]);
}

#[test]
fn a_wait_in_which_the_test_hangs_has_no_end() {
    let Some(fixture) = go() else { return };
    let trace = points(&fixture, "", "TestDeadlocks", |study| Study { activities: true, ..study }, None);
    let [wait] = &trace.activities[..] else { panic!("{:#?}", trace.activities) };
    assert_eq!((wait.kind, wait.end_ms, &wait.test), (ActivityKind::Wait, None, &Some(test("", "TestDeadlocks"))));
}
