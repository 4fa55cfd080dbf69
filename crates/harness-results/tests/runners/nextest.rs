use crate::cargo::cargo;

const SUITE: &[&str] = &[
    "Passed fixture > tests > passes",
    "Failed fixture > tests > fails",
    "Passed fixture > tests > panics",
    "Retried fixture::outer > is_flaky",
];

#[test]
fn reports_behind_a_chained_script_and_changes_nothing() {
    let Some(fixture) = cargo("cargo nextest --version") else { return };
    fixture
        .run_unchanged("true && cargo nextest run -j 1 --retries 1 --no-fail-fast --cargo-quiet && echo green")
        .expect(SUITE)
        .expect_reasons(&[]);
}

#[test]
fn reads_a_terminal_with_its_progress_bar() {
    let Some(fixture) = cargo("cargo nextest --version") else { return };
    let run = fixture.run("script -qec 'stty cols 40 rows 30; env -u NO_COLOR TERM=xterm cargo nextest run --retries 1 --no-fail-fast' /dev/null");
    assert!(run.expect(SUITE).expect_reasons(&[]).console.contains("\x1b["));
}
