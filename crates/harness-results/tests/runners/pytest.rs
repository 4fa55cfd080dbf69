use crate::fixture::Fixture;

const SUITE: &[&str] = &[
    "Passed test_suite.py > TestTraced > test_passes",
    "Failed test_suite.py > test_fails",
    "Skipped test_suite.py > test_is_skipped",
    "Retried test_suite.py > test_is_flaky",
    "Failed test_suite.py > test_fails_in_teardown",
    "Passed test_suite.py > test_takes[a::b]",
    "Failed test_suite.py > test_has_a_failing_subtest",
    "Passed test_suite.py > test_nests_a_runner",
    "Failed test_broken.py > (the file)",
];

#[test]
fn reports_behind_a_chained_script_and_changes_nothing() {
    let Some(fixture) = Fixture::pytest() else { return };
    let run =
        fixture.run_unchanged("python -c pass && pytest --continue-on-collection-errors test_suite.py test_broken.py");
    run.expect(SUITE).expect_reasons(&[]).expect_marks_around("TestTraced > test_passes");
}

#[test]
fn reports_from_xdist_workers_even_one_that_crashes() {
    let Some(fixture) = Fixture::pytest() else { return };
    let run = fixture.run("python -m pytest -n 1 test_suite.py test_broken.py test_crash.py");
    run.expect(&[SUITE, &["Failed test_crash.py > test_crashes"]].concat())
        .expect_marks_around("TestTraced > test_passes");
}

#[test]
fn the_users_path_and_sitecustomize_stay() {
    let Some(fixture) = Fixture::pytest() else { return };
    let fixture = fixture.with("PYTHONPATH", "site").with("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    let run = fixture.run_unchanged("python -c 'import sys; print(sys.path)' && pytest nested.py");
    assert!(run.expect(&["Passed nested.py > test_is_nested"]).console.starts_with("their sitecustomize"));
}

#[test]
fn a_script_that_extends_an_empty_path_gets_the_same_path() {
    let Some(fixture) = Fixture::pytest() else { return };
    let run = fixture.run_unchanged("PYTHONPATH=$PYTHONPATH:site python -c 'import sys; print(sys.path)'");
    assert!(run.status.success());
}

#[test]
fn a_script_that_replaces_the_path_is_reported_and_keeps_its_own() {
    let Some(fixture) = Fixture::pytest() else { return };
    let driver = r#"import subprocess as s, sys; s.run([sys.executable, "-m", "pytest", "nested.py"], env={})"#;
    fixture.run(&format!("python -c '{driver}'")).expect(&["Passed nested.py > test_is_nested"]);
    let run = fixture.run_unchanged("PYTHONPATH=site pytest nested.py");
    assert!(run.expect(&["Passed nested.py > test_is_nested"]).console.starts_with("their sitecustomize"));
}

#[test]
fn a_killed_run_keeps_its_failure_and_names_the_running_test() {
    let Some(fixture) = Fixture::pytest() else { return };
    fixture
        .run("pytest test_killed.py")
        .expect_cut_short("test_killed.py > test_fails", "test_killed.py > test_is_cut_short");
}

#[test]
fn a_focus_leaves_out_the_other_files() {
    let Some(fixture) = Fixture::pytest() else { return };
    fixture.focused_on("test_suite.py").run("pytest test_killed.py test_suite.py").expect(&SUITE[..SUITE.len() - 1]);
}
