//! A status of 0 is a pass only if tests ran, or if the command has no runner.

use harness_core::record::Outcome;

use crate::fixture::Fixture;

#[test]
fn a_runner_that_runs_no_test_or_skips_them_all_has_not_passed() {
    for (folder, script, outcome) in [
        ("vitest", "node ../node_modules/vitest/vitest.mjs run --passWithNoTests nothing", Outcome::NoTestRan),
        ("jest", "jest --passWithNoTests nothing", Outcome::NoTestRan),
        ("jest", "jest -t nothing killed", Outcome::AllSkipped),
        ("mocha", "mocha -g nothing nested.cjs", Outcome::NoTestRan),
        ("playwright", "playwright test --pass-with-no-tests nothing", Outcome::NoTestRan),
        ("node-test", r#"cd "$OUTPUT" && node --test"#, Outcome::NoTestRan),
        ("pytest", "pytest -k is_skipped test_suite.py", Outcome::AllSkipped),
    ] {
        let Some(fixture) = Fixture::new(folder, "test -d node_modules -a -d .venv") else { return };
        let run = fixture.run(script);
        assert_eq!((run.status.code(), run.outcome), (Some(0), outcome), "{script}: {}", run.console);
    }
}

#[test]
fn a_plain_command_and_a_file_of_plain_assertions_pass() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    assert_eq!(fixture.run("node -e 0 && jest --version").expect(&[]).outcome, Outcome::Exited(0));
    let run = fixture.run("node --test ../support.cjs");
    assert_eq!(run.expect(&["Passed ../support.cjs > (the file)"]).outcome, Outcome::Exited(0));
}

#[test]
fn a_runner_that_gave_no_results_is_named_with_its_version() {
    for (folder, script, named) in [
        ("pytest", "python -I -m pytest nested.py", "pytest 9.2.0 ran and gave no results"),
        ("playwright", "PW_TEST_REPORTER=dot playwright test green", "Playwright 1.66.1 ran and gave no results"),
    ] {
        let Some(fixture) = Fixture::new(folder, "test -d node_modules -a -d .venv") else { return };
        let run = fixture.tolerating_problems().run(script);
        assert!(run.problems.len() == 1 && run.problems[0].starts_with(named), "{:?}: {}", run.problems, run.console);
        assert_eq!(run.outcome, Outcome::Exited(0));
    }
}
