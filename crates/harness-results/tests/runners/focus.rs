//! A focus on single tests, and their repeats.

use crate::fixture::Fixture;

/// Of the two tests in focus, the first passes between its hooks and the second always fails.
fn expect_repeats(fixture: Fixture, script: &str, file: &str, [passes, fails]: [&str; 2]) {
    let run = fixture.focused_on_tests(file, &[passes, fails], 2).run(script);
    run.expect(&[&format!("Passed {file} > {passes}"), &format!("Failed {file} > {fails}")]);
    assert_eq!([run.edges(passes), run.edges(fails)], ["BEBEBE", "BFBFBF"], "{script}");
    assert_eq!(run.marks.matches("]\nbefore\nbody\nafter\nE").count(), 3, "{}", run.marks);
    assert!(!run.status.success());
}

const JS: [&str; 2] = ["traced > passes", "twin #2"];

#[test]
fn vitest_repeats_only_the_tests_in_focus_though_the_command_names_other_files() {
    for package in ["vitest", "vitest3"] {
        let Some(fixture) = Fixture::node("vitest") else { return };
        let script = format!("node ../node_modules/{package}/vitest.mjs run suite broken killed");
        expect_repeats(fixture, &script, "suite.test.js", JS);
    }
}

#[test]
fn jest_repeats_only_the_tests_in_focus_though_the_command_names_other_files() {
    let Some(fixture) = Fixture::node("jest") else { return };
    let run = fixture.focused_on_tests("suite.test.js", &JS, 2).run("jest killed && jest suite broken killed");
    run.expect(&["Passed suite.test.js > traced > passes", "Failed suite.test.js > twin #2"]);
    // The file asks for one retry.
    assert_eq!(JS.map(|name| run.edges(name)), ["BE".repeat(3), "BF".repeat(6)]);
}

#[test]
fn mocha_repeats_only_the_tests_in_focus_and_goes_on_after_a_failure() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    expect_repeats(fixture, "mocha --bail killed.cjs suite.cjs", "suite.cjs", JS);
}

#[test]
fn pytest_repeats_only_the_tests_in_focus_and_goes_on_after_a_failure() {
    for script in ["pytest nested.py && pytest -x", "pytest -n 1 . test_killed.py"] {
        let Some(fixture) = Fixture::pytest() else { return };
        expect_repeats(fixture, script, "test_suite.py", ["TestTraced > test_passes", "test_fails"]);
    }
}

#[test]
fn node_test_runs_only_the_tests_in_focus_once() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    let run = fixture.focused_on_tests("suite.test.cjs", &[JS[0], JS[1], "parent > child"], 2).run("node --test");
    run.expect(&[
        "Passed suite.test.cjs > traced > passes",
        "Failed suite.test.cjs > twin #2",
        "Passed suite.test.cjs > parent",
        "Passed suite.test.cjs > parent > child",
    ]);
    assert_eq!(JS.map(|name| run.edges(name)), ["BE", "BF"]);
}

#[test]
fn a_focus_runs_nothing_that_the_commands_own_filter_leaves_out() {
    for (folder, file, script) in [
        ("vitest", "suite.test.js", "node ../node_modules/vitest/vitest.mjs run -t passes"),
        ("jest", "suite.test.js", "jest -t passes"),
        ("mocha", "suite.cjs", "mocha -g passes suite.cjs"),
    ] {
        let Some(fixture) = Fixture::node(folder) else { return };
        let run = fixture.focused_on_tests(file, &JS, 0).run(script);
        assert_eq!(JS.map(|name| run.edges(name)), ["BE", ""], "{}", run.console);
    }
}

#[test]
fn playwright_runs_only_the_test_in_focus_though_the_command_names_other_files() {
    let Some(fixture) = Fixture::node("playwright") else { return };
    let run =
        fixture.focused_on_tests("suite.spec.js", &["fails [api]"], 2).run("playwright test --retries=0 suite green");
    assert_eq!(run.expect(&["Failed suite.spec.js > fails [api]"]).edges("fails [api]"), "BF");
}
