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
    "Skipped suite.test.js > skips itself",
    "Passed suite.test.js > together > waits",
    "Passed suite.test.js > together > releases",
    "Failed suite.test.js > hooked > (setup or teardown)",
    "Skipped suite.test.js > hooked > never runs",
    "Failed broken.test.js > (the file)",
];

#[test]
fn version_4_reports_behind_a_chained_npm_script_and_changes_nothing() {
    let Some(fixture) =
        Fixture::node("vitest").map(|fixture| fixture.with("VITEST_PACKAGE", "vitest").with("POOL", "forks"))
    else {
        return;
    };
    fixture.run_unchanged("npm test").expect(SUITE).expect_reasons(&[]).expect_marks_around("traced > passes");
}

#[test]
fn version_3_reports_behind_a_chained_npm_script_and_changes_nothing() {
    let Some(fixture) =
        Fixture::node("vitest").map(|fixture| fixture.with("VITEST_PACKAGE", "vitest3").with("POOL", "threads"))
    else {
        return;
    };
    fixture.run_unchanged("npm test").expect(SUITE).expect_reasons(&[]).expect_marks_around("traced > passes");
}

#[test]
fn reports_from_the_other_pools() {
    let Some(fixture) = Fixture::node("vitest") else { return };
    for (package, pool) in [("vitest", "threads"), ("vitest", "vmThreads"), ("vitest3", "forks")] {
        let run = fixture.run(&format!("node ../node_modules/{package}/vitest.mjs run --pool={pool} suite broken"));
        run.expect(SUITE).expect_marks_around("traced > passes");
    }
}

#[test]
fn tells_projects_apart_and_follows_files_that_share_a_worker() {
    let Some(fixture) = Fixture::node("vitest") else { return };
    let fixture = fixture.with("PROJECTS", "a,b");
    for package in ["vitest", "vitest3"] {
        fixture.run(&format!("node ../node_modules/{package}/vitest.mjs run --no-isolate green")).expect(&[
            "Passed green-one.test.js > one [a]",
            "Passed green-one.test.js > one [b]",
            "Passed green-two.test.js > two [a]",
            "Passed green-two.test.js > two [b]",
        ]);
    }
}

#[test]
fn a_killed_run_keeps_its_failure_and_names_the_running_test() {
    let Some(fixture) = Fixture::node("vitest") else { return };
    fixture
        .run("node ../node_modules/vitest/vitest.mjs run killed")
        .expect_cut_short("killed.test.js > fails", "killed.test.js > is cut short");
}

#[test]
fn a_focus_leaves_out_the_other_files_and_passes_a_runner_that_has_none_of_its_own() {
    let Some(fixture) = Fixture::node("vitest") else { return };
    let script = "node ../node_modules/vitest3/vitest.mjs run --exclude 'green*' && vitest run --passWithNoTests";
    fixture.focused_on("green-two.test.js").run(script).expect(&["Passed green-two.test.js > two"]);
}
