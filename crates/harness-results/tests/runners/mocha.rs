use crate::fixture::Fixture;

const SUITE: &[&str] = &[
    "Passed suite.cjs > traced > passes",
    "Failed suite.cjs > fails",
    "Skipped suite.cjs > is skipped",
    "Passed suite.cjs > nests a runner",
    "Passed suite.cjs > twin",
    "Failed suite.cjs > twin #2",
    "Retried suite.cjs > is flaky",
    "Failed suite.cjs > hooked > (setup or teardown)",
    "Passed suite.cjs > mocked > has \"quotes\",\na newline and half a \u{FFFD}",
];

#[test]
fn reports_behind_a_chained_npm_script_and_changes_nothing() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    fixture.run_unchanged("npm test").expect(SUITE).expect_reasons(&[]).expect_marks_around("traced > passes");
}

#[test]
fn reports_from_parallel_workers_and_from_a_respawned_node() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    fixture.run("mocha --parallel --jobs 2 suite.cjs").expect(SUITE);
    fixture.run("mocha --expose-gc suite.cjs").expect(SUITE);
}

#[test]
fn a_file_that_does_not_load_is_a_failure() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    fixture
        .run_unchanged("mocha nested.cjs broken.cjs")
        .expect(&["Failed broken.cjs > (the file)"])
        .expect_reasons(&[]);
}

#[test]
fn the_users_node_options_stay() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    let run = fixture.with("NODE_OPTIONS", "--title=theirs").run("node -p process.title && mocha nested.cjs");
    assert!(run.expect(&["Passed nested.cjs > is nested"]).console.starts_with("theirs\n"));
}

#[test]
fn a_killed_run_keeps_its_failure_and_names_the_running_test() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    fixture.run("mocha killed.cjs").expect_cut_short("killed.cjs > fails", "killed.cjs > is cut short");
}

#[test]
fn reports_through_a_task_runner_that_filters_the_environment() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    let run = fixture.run(r#"env -i PATH="$PATH" TRACE="$TRACE" NODE_OPTIONS="$NODE_OPTIONS" mocha suite.cjs"#);
    run.expect(SUITE).expect_marks_around("traced > passes");
}

#[test]
fn a_focus_leaves_out_the_other_files() {
    let Some(fixture) = Fixture::node("mocha") else { return };
    fixture.focused_on("suite.cjs").run("mocha killed.cjs && mocha killed.cjs suite.cjs").expect(SUITE);
}
