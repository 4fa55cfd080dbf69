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

#[test]
fn behind_a_script_results_are_neither_read_nor_written_and_the_users_flags_hold() {
    let Some(fixture) = Fixture::new("go", "go version") else { return };
    let settings = tempfile::NamedTempFile::new().unwrap();
    // Go keys its cache on this limit, so nothing is stored under it yet.
    let limit = format!("-timeout={}s", std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() % 1_000_000_000 + 60);
    std::fs::write(&settings, format!("GOFLAGS=-v {limit}")).unwrap();
    let fixture = fixture.with("GOENV", settings.path().to_str().unwrap());
    // The middle two run as the user would. The second of them is cached, which `tr` hides from the collector.
    let plain = format!("env -u GODEBUG GOENV={} go test ./green", settings.path().display());
    let script =
        format!("go build $GOFLAGS errors && go test ./green && {plain} && {plain} | tr -d '\\t' && go test ./green");
    let run = fixture.run(&script);
    let verdicts = run.expect(&SUITE[6..]).console.lines().filter(|line| line.starts_with("ok "));
    assert_eq!(Vec::from_iter(verdicts.map(|line| line.contains("(cached)"))), [false, false, true, false]);
}
