use harness_core::record::Outcome;

use crate::fixture::Fixture;

const SUITE: &[&str] = &[
    "Passed fixture (src/lib.rs) > tests > passes",
    "Failed fixture (src/lib.rs) > tests > fails",
    "Passed fixture (src/lib.rs) > tests > panics",
    "Skipped fixture (src/lib.rs) > tests > is_skipped",
    "Passed tests/outer.rs > is_flaky",
    "Skipped tests/outer.rs > aborts",
    "Passed src/lib.rs > documented (line 1)",
];

/// Built already, so that no run's output has the compiler's lines.
pub fn cargo(probe: &str) -> Option<Fixture> {
    static BUILT: std::sync::Once = std::sync::Once::new();
    let fixture =
        Fixture::new("cargo", probe)?.with("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/fixture"));
    BUILT.call_once(|| assert!(fixture.run("cargo test --no-run").status.success()));
    Some(fixture)
}

#[test]
fn reports_behind_a_chained_script_and_changes_nothing() {
    let Some(fixture) = cargo("cargo --version") else { return };
    let run = fixture.run_unchanged("true && cargo test --no-fail-fast && echo green");
    run.expect(SUITE).expect_reasons(&[]);
    assert_eq!(run.first_failure.unwrap().name, "tests > fails");
}

#[test]
fn reads_a_terminal() {
    let Some(fixture) = cargo("cargo --version") else { return };
    let script = "script -qec 'env -u NO_COLOR TERM=xterm cargo test --no-fail-fast -- --test-threads=1' /dev/null";
    let run = fixture.run(script);
    assert!(run.expect(SUITE).expect_reasons(&[]).console.contains("\x1b["));
}

#[test]
fn a_result_pushed_off_its_line_still_counts() {
    let Some(fixture) = cargo("cargo --version") else { return };
    fixture
        .run("cargo test --lib -- --test-threads=1 --nocapture --skip fails")
        .expect(&[SUITE[0], SUITE[2], SUITE[3]]);
}

#[test]
fn quiet_output_names_the_failures() {
    let Some(fixture) = cargo("cargo --version") else { return };
    fixture.run("cargo test -q --lib").expect(&["Failed tests > fails"]).expect_reasons(&[]);
}

#[test]
fn a_test_that_ends_the_process_is_unfinished() {
    let Some(fixture) = cargo("cargo --version") else { return };
    fixture
        .run("cargo test --test outer -- --ignored --test-threads=1")
        .expect(&["Unfinished tests/outer.rs > aborts"]);
}

#[test]
fn a_filter_that_matches_nothing_is_no_pass_but_a_quiet_pass_is() {
    let Some(fixture) = cargo("cargo --version") else { return };
    assert_eq!(fixture.run("cargo test --tests missing").expect(&[]).outcome, Outcome::NoTestRan);
    assert_eq!(fixture.run("cargo test -q --tests passes").expect(&[]).outcome, Outcome::Exited(0));
}
