use harness_core::record::Outcome;

use crate::fixture::Fixture;

const SUITE: &[&str] = &[
    "Failed fixture/mixed > TestFails",
    "Failed fixture/mixed > TestFails > inner",
    "Failed fixture/broken > (the package)",
    "Passed fixture/mixed > TestFails > fine",
    "Passed fixture/mixed > TestPasses",
    "Skipped fixture/mixed > TestIsSkipped",
    "Passed fixture/green > TestGreen",
];

#[test]
fn plain_output_names_failures_and_green_packages_and_is_unchanged() {
    let Some(fixture) = Fixture::new("go", "go version") else { return };
    let run = fixture.run_unchanged("true && go test -count=1 ./... && echo green");
    run.expect(&[&SUITE[..3], &["Passed fixture/green > (the package)"]].concat()).expect_reasons(&[]);
}

#[test]
fn verbose_and_json_output_name_every_test() {
    let Some(fixture) = Fixture::new("go", "go version") else { return };
    fixture.run("go test -count=1 -v ./...").expect(SUITE).expect_reasons(&[]);
    fixture.run("go test -count=1 -json ./...").expect(SUITE).expect_reasons(&[]);
}

#[test]
fn a_pass_is_never_taken_from_the_cache() {
    let Some(fixture) = Fixture::new("go", "go version") else { return };
    for _ in 0..2 {
        let run = fixture.run_directly(&["go", "test", "./green"]);
        assert!(run.status.success() && !run.console.contains("(cached)"), "{}", run.console);
    }
}

#[test]
fn a_filter_that_matches_nothing_is_no_pass() {
    let Some(fixture) = Fixture::new("go", "go version") else { return };
    assert_eq!(fixture.run("go test -run Missing ./green").expect(&[]).outcome, Outcome::NoTestRan);
    assert_eq!(fixture.run("go test -run Green ./green ./mixed").outcome, Outcome::Exited(0));
}
