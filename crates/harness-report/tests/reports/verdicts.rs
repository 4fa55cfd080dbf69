use harness_core::profile::Profile;
use harness_core::record::*;
use serde_json::json;

use crate::support::*;

fn verdicts_of(attempts: &[Attempt]) -> Vec<String> {
    let tests = json(&run(attempts))["tests"].take();
    tests.as_array().unwrap().iter().map(|test| test["verdict"].as_str().unwrap().to_owned()).collect()
}

fn verdicts(table: &[(&str, &str)]) -> Vec<String> {
    verdicts_of(&attempts(table))
}

#[test]
fn a_verdict_is_no_firmer_than_the_counts() {
    for (marks, verdict) in [
        ("FFFFF|...", "only-under-contention"),
        ("FFF|...", "only-under-contention"),
        ("F.F..|...", "perhaps-contention"),
        ("FF|.", "perhaps-contention"),
        ("FFFFF|.F.", "flaky-without-load"),
        (".....|F..", "flaky-without-load"),
        ("FFFFF|FFF", "broken-without-load"),
        ("FFFFF", "not-compared"),
        ("FFFFF|SSS", "not-compared"),
        (".....|...", "passed"),
        ("SS|S", "not-run"),
    ] {
        assert_eq!(verdicts(&[("a:t", marks)]), [verdict], "{marks}");
    }
}

#[test]
fn a_pass_on_retry_counts_as_flaky() {
    assert_eq!(verdicts(&[("a:t", "RRR|RRR")]), ["flaky-without-load"]);
    assert_says(&run(&attempts(&[("a:t", "R")])), &["passed under", "a > t (flaky: passed on retry)"]);
}

#[test]
fn a_calm_profile_is_its_own_comparison() {
    let calm = RunHeader { profile: Profile::default(), ..header(RunKind::Run) };
    assert_says(&summary_of(calm, &attempts(&[("a:t", ".F.")])), &["flaky without load too"]);
}

#[test]
fn failures_that_move_between_siblings_are_laid_on_the_file() {
    let table = [("a:1", "F..F.|..."), ("a:2", ".F...|..."), ("a:3", "..F.F|..."), ("b:1", "F....|...")];
    assert_eq!(verdicts(&table), ["rotates", "rotates", "rotates", "perhaps-contention"]);
    let title = "rotates between siblings in a (5 of 5 attempts against 0 of 3 idle: fails only under contention)";
    assert_says(&run(&attempts(&table)), &[title, "treat the file"]);
}

#[test]
fn siblings_without_a_file_rotate_within_their_suite() {
    assert_eq!(
        verdicts(&[(":db::a", "F."), (":db::b", ".F"), (":ui::a", "F.")]),
        ["rotates", "rotates", "not-compared"]
    );
}

#[test]
fn siblings_that_fail_together_do_not_rotate() {
    assert_eq!(verdicts(&[("a:1", "F.F."), ("a:2", "F...")]), ["not-compared", "not-compared"]);
}

#[test]
fn a_broken_sibling_does_not_hide_a_rotation() {
    let table = [("a:0", "FFF|F"), ("a:1", "F..|."), ("a:2", ".F.|.")];
    assert_eq!(verdicts(&table), ["broken-without-load", "rotates", "rotates"]);
}

#[test]
fn what_is_reported_only_when_it_fails_is_not_called_broken() {
    let table = [("a:t", "-..|-."), ("a:beforeAll", "F--|F-"), ("b:t", ".F.|.."), ("", "--F|--")];
    let tests = json(&run(&attempts(&table)))["tests"].take();
    let named = |name: &str| tests.as_array().unwrap().iter().find(|test| test["name"] == name).unwrap();
    assert_eq!(named("beforeAll")["verdict"], "flaky-without-load");
    assert_eq!(named("beforeAll")["contended"], json!({"failures": 1, "attempts": 3}));
    assert_eq!(named("(the command)")["contended"], json!({"failures": 1, "attempts": 3}));
}

#[test]
fn tests_of_a_runner_that_names_only_failures_still_rotate() {
    let table = [("pkg:A", "F-F-|--"), ("pkg:B", "-F--|--"), ("", "---F|..")];
    assert_eq!(verdicts(&table), ["rotates", "rotates", "perhaps-contention"]);
    assert_says(&run(&attempts(&table)), &["F.F- 2 of 3", "...F 1 of 4"]);
}

#[test]
fn a_test_that_was_not_reached_gets_no_pass() {
    let tests = json(&run(&attempts(&[("a:1", ".F"), ("a:2", "F-")])))["tests"].take();
    assert_eq!(tests[1]["contended"], json!({"failures": 1, "attempts": 1}));
}

#[test]
fn an_oom_kill_or_a_hang_is_not_called_flaky() {
    let mut attempts = attempts(&[("a:1", "F..|."), ("a:2", ".U.|.")]);
    attempts[0].outcome = Outcome::OutOfMemory(137);
    attempts[1].outcome = Outcome::TimedOut;
    assert_eq!(verdicts_of(&attempts), ["out-of-memory", "hung"]);
}

#[test]
fn an_attempt_that_was_suspended_or_cut_short_counts_for_nothing() {
    let mut attempts = attempts(&[("a:t", "F.F")]);
    attempts[0].outcome = Outcome::Suspended(1);
    attempts[2].outcome = Outcome::CutShort;
    assert_eq!(verdicts_of(&attempts), ["passed"]);
    assert_says(
        &run(&attempts),
        &["passed 1 of 1 attempt", "attempt 1 not counted: suspended", "attempt 3 not counted: cut"],
    );
}

#[test]
fn copies_that_collide_are_told_from_contention() {
    let mut attempts = attempts(&[("a:port", "FFF.|..."), ("b:slow", "FFFF|...")]);
    for (copy, attempt) in (0..4).zip(&mut attempts) {
        attempt.copy = Some(copy);
        attempt.tests[0].message = Some("Error: listen EADDRINUSE :::3000".into());
    }
    assert_eq!(verdicts_of(&attempts), ["copies-collide", "among-copies"]);
}

#[test]
fn messages_that_differ_in_numbers_and_paths_are_one_group() {
    let mut attempts = attempts(&[("a:1", "FFF"), ("b:2", "FFF")]);
    attempts[2].tests[1].message = Some("expected 0x7f3a to be 4.5\n  at b.js:3".into());
    let groups = json(&run(&attempts))["messages"].take();
    assert_eq!(groups[0]["pattern"], "timed out after <n>ms in <path>");
    assert_eq!(groups[0]["failures"], 5);
    assert_eq!(groups[1]["pattern"], "expected <n> to be <n>");
}

#[test]
fn passing_tests_are_ranked_by_the_time_that_contention_added() {
    let mut attempts = attempts(&[("a:steady", "..|."), ("a:slower", "..|."), ("a:slowest", "..|.")]);
    for attempt in &mut attempts[..2] {
        attempt.tests[1].duration_ms = Some(200.0);
        attempt.tests[2].duration_ms = Some(4000.0);
    }
    let slowed = json(&run(&attempts))["slowed"].take();
    assert_eq!(slowed.as_array().unwrap().len(), 2);
    assert_says(&run(&attempts), &["50 ms → 4.0 s: a > slowest\n    50 ms → 200 ms: a > slower"]);
}

#[test]
fn only_a_probe_that_keeps_growing_is_a_leak() {
    let cases: [(&[f64], bool); 7] = [
        (&[0., 1., 2.], true),
        (&[0., 1., 1., 1., 2., 2.], true),
        (&[0., 2., 4., 3., 6., 8.], true),
        (&[0., 1.], false),
        (&[0., 5., 5., 5.], false),
        (&[0., 5., 10., 10., 10., 10.], false),
        (&[3., 5., 2., 6., 3., 7.], false),
    ];
    for (values, leaks) in cases {
        let attempts = (1..).zip(values.windows(2)).map(|(number, pair)| {
            let probe =
                ProbeReadings { name: "n".into(), before: Some(pair[0]), after: Some(pair[1]), ..Default::default() };
            Attempt { evidence: Evidence { probes: vec![probe], ..Evidence::default() }, ..attempt(number, Vec::new()) }
        });
        assert_eq!(json(&run(&attempts.collect::<Vec<_>>()))["probes"][0]["leaks"], leaks, "{values:?}");
    }
}
