use crate::fixture::Fixture;

const SUITE: &[&str] = &[
    "Passed suite.test.js > traced > passes",
    "Failed suite.test.js > fails",
    "Skipped suite.test.js > is skipped",
    "Passed suite.test.js > nests a runner",
    "Passed suite.test.js > twin",
    "Failed suite.test.js > twin #2",
    "Retried suite.test.js > is flaky",
    "Passed suite.test.js > fakes the clock",
    "Failed suite.test.js > hooked > never runs",
    "Failed broken.test.js > (the file)",
];

#[test]
fn reports_behind_a_chained_npm_script_and_changes_nothing() {
    let Some(fixture) = Fixture::node("jest") else { return };
    fixture.run_unchanged("npm test").expect(SUITE).expect_reasons(&[]).expect_marks_around("traced > passes");
}

#[test]
fn reports_from_workers() {
    let Some(fixture) = Fixture::node("jest") else { return };
    fixture.run("jest --maxWorkers=2 --workerIdleMemoryLimit=4GB suite broken").expect(SUITE);
}

#[test]
fn a_killed_run_keeps_its_failure_and_names_the_running_test() {
    let Some(fixture) = Fixture::node("jest") else { return };
    fixture.run("jest killed").expect_cut_short("killed.test.js > fails", "killed.test.js > is cut short");
}

#[test]
fn a_focus_leaves_out_the_other_files() {
    let Some(fixture) = Fixture::node("jest") else { return };
    fixture.focused_on("suite.test.js").run("jest --runInBand").expect(&SUITE[..SUITE.len() - 1]);
}

#[test]
fn reports_when_a_program_calls_it_as_nx_does() {
    let Some(fixture) = Fixture::node("jest") else { return };
    let program = r#"require("jest").runCLI({ _: ["suite", "broken"] }, ["."])"#;
    let run = fixture.focused_on_tests("suite.test.js", &["traced > passes"], 0).run(&format!("node -e '{program}'"));
    run.expect(&SUITE[..1]).expect_marks_around("traced > passes");
}
