use crate::fixture::Fixture;

const SUITE: &[&str] = &[
    "Passed suite.spec.js > traced > passes [api]",
    "Failed suite.spec.js > fails [api]",
    "Skipped suite.spec.js > is skipped [api]",
    "Passed suite.spec.js > nests a runner [api]",
    "Retried suite.spec.js > is flaky [api]",
    "Passed suite.spec.js > is meant to fail [api]",
    "Failed suite.spec.js > hooked > never runs [api]",
];

#[test]
fn reports_behind_a_chained_npm_script_and_changes_nothing() {
    let Some(fixture) = Fixture::node("playwright") else { return };
    fixture.run_unchanged("npm test").expect(SUITE).expect_reasons(&[]).expect_marks_around("traced > passes [api]");
}

#[test]
fn a_file_that_does_not_load_is_a_failure() {
    let Some(fixture) = Fixture::node("playwright") else { return };
    fixture.run("playwright test broken").expect(&["Failed broken.spec.js > (the file)"]).expect_reasons(&[]);
}

#[test]
fn a_killed_run_keeps_its_failure_and_names_the_running_test() {
    let Some(fixture) = Fixture::node("playwright") else { return };
    fixture
        .run("playwright test --retries=0 killed")
        .expect_cut_short("killed.spec.js > fails [api]", "killed.spec.js > is cut short [api]");
}

#[test]
fn a_focus_leaves_out_the_other_files() {
    let Some(fixture) = Fixture::node("playwright") else { return };
    fixture.focused_on("green.spec.js").run("playwright test").expect(&["Passed green.spec.js > passes [api]"]);
}
