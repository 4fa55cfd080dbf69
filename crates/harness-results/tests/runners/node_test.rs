use crate::fixture::Fixture;

const SUITE: &[&str] = &[
    "Passed suite.test.cjs > traced > passes",
    "Failed suite.test.cjs > fails",
    "Skipped suite.test.cjs > is skipped",
    "Passed suite.test.cjs > nests a runner",
    "Passed suite.test.cjs > twin",
    "Failed suite.test.cjs > twin #2",
    "Passed suite.test.cjs > parent",
    "Passed suite.test.cjs > parent > child",
    "Skipped suite.test.cjs > is to do",
    "Failed suite.test.cjs > hooked > (setup or teardown)",
    "Failed suite.test.cjs > hooked > never runs",
    "Failed broken.test.cjs > (the file)",
];

#[test]
fn reports_behind_a_chained_npm_script_and_changes_nothing() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    fixture
        .run_unchanged("npm test")
        .expect(SUITE)
        .expect_reasons(&["hooked > never runs"])
        .expect_marks_around("traced > passes");
}

#[test]
fn the_users_reporter_stays() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    let run = fixture.run_unchanged("node --test --test-reporter=dot suite.test.cjs broken.test.cjs");
    run.expect(SUITE);
}

#[test]
fn a_killed_run_keeps_its_failure_and_names_the_running_test() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    fixture
        .run("node --test killed.test.cjs")
        .expect_cut_short("killed.test.cjs > fails", "killed.test.cjs > is cut short");
}

#[test]
fn a_focus_leaves_out_the_other_files() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    fixture
        .focused_on("suite.test.cjs")
        .run("node --test killed.test.cjs suite.test.cjs")
        .expect(&SUITE[..SUITE.len() - 1]);
}

#[test]
fn reports_a_file_that_is_run_as_a_script() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    fixture.run("node suite.test.cjs").expect(&SUITE[..SUITE.len() - 1]).expect_marks_around("traced > passes");
}

#[test]
fn a_failure_that_node_expects_is_none() {
    let Some(fixture) = Fixture::node("node-test") else { return };
    let run = fixture.run("node --test expected.cjs");
    // A version that does not know the option fails the test.
    let status = if run.status.success() { "Passed" } else { "Failed" };
    run.expect(&[&format!("{status} expected.cjs > is meant to fail")]);
}
