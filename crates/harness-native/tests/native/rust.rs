use harness_core::points::PointKind::{Clock, Line, Timer, Wake};
use harness_core::record::TestStatus;
use harness_core::study::{Places, Study};

use crate::fixture::{Fixture, test};
use crate::tracer::{Trace, study, trace};

fn cargo(probe: &str) -> Option<Fixture> {
    Fixture::new("rust", "member/tests/hand-overs.rs", probe)
}

fn run(fixture: &Fixture, script: &str) -> Trace {
    trace(&mut fixture.command(script), study(&fixture.root, &[], Places::All), None)
}

#[track_caller]
fn expect_agreement(fixture: &Fixture, script: &str, count: usize) {
    let trace = run(fixture, script);
    let mut printed = trace.printed();
    printed.retain(|(_, status)| *status != TestStatus::Skipped);
    assert_eq!(trace.marked(), printed, "{}", trace.console);
    assert_eq!(printed.len(), count, "{}", trace.console);
}

#[test]
fn marks_agree_with_the_console_of_cargo() {
    let Some(fixture) = cargo("cargo --version") else { return };
    expect_agreement(&fixture, "cargo test --no-fail-fast -- --test-threads=4", 7);
    expect_agreement(&fixture, "cargo test --no-fail-fast -- --test-threads=1 --include-ignored", 8);
    expect_agreement(&fixture, "cargo test --no-fail-fast --verbose", 7);
}

#[test]
fn marks_agree_with_the_console_in_a_bare_binary_optimised_as_a_whole() {
    let Some(fixture) = cargo("rustc --version") else { return };
    fixture.build("rustc --test -O -C lto=thin member/src/lib.rs -o $OUT/bare");
    expect_agreement(&fixture, "$OUT/bare --test-threads=1", 6);
    expect_agreement(&fixture, "$OUT/bare --test-threads=4", 6);
}

#[test]
fn marks_agree_with_the_console_of_nextest() {
    let Some(fixture) = cargo("cargo nextest --version") else { return };
    expect_agreement(&fixture, "cargo nextest run --no-fail-fast", 7);
}

#[test]
fn quiet_output_names_the_failures_and_marks_add_the_rest() {
    let Some(fixture) = cargo("cargo --version") else { return };
    for script in ["cargo test -q --lib", "cargo test --lib -- --quiet"] {
        let trace = run(&fixture, script);
        let (failed, passed): (Vec<_>, Vec<_>) = trace.marked().into_iter().partition(|it| it.1 == TestStatus::Failed);
        assert_eq!((failed, passed.len()), (trace.printed(), 3));
    }
}

#[test]
fn hand_overs_report_their_lines_and_a_thread_knows_who_started_it() {
    let Some(fixture) = cargo("cargo --version") else { return };
    let study = study(&fixture.root, &[test("tests/hand-overs.rs", "hands_over")], Places::All);
    let trace = trace(&mut fixture.command("cargo test --test hand-overs"), Study { activities: true, ..study }, None);
    assert_eq!(trace.status, Some(0), "{}", trace.console);
    fixture.expect_points(&trace, Line, "spawn send receive lock unlock join");
    fixture.expect_points(&trace, Timer, "sleep");
    fixture.expect_points(&trace, Wake, "receive join");
    fixture.expect_points(&trace, Clock, "now");
    fixture.expect_stack(trace.stack_at(&fixture.point(Line, "lock")), &["lock", "guarded", "spawn"]);
}
