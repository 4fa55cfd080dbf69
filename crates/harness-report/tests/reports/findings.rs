//! What `hunt` and `verify` concluded, in each kind of report.

use harness_core::profile::Profile;
use harness_core::record::*;
use harness_core::source::*;
use harness_core::stats::Tally;
use harness_report::{Summary, export, terminal};

use crate::support::*;

const TEST: &str = "test/orders.test.ts:orders > writes an audit row";

fn line(file: &str, line: u32, text: &str) -> Option<SourceLine> {
    Some(SourceLine { file: file.into(), line, text: text.into() })
}

pub fn explained() -> Finding {
    let late = line("src/orders.ts", 31, "pool.query('insert into audit …')");
    let wait = line("test/orders.test.ts", 13, "setTimeout(r, 50)");
    let run = |held_ms| {
        let request = "127.0.0.1:5432".into();
        vec![
            Bar {
                lane: request,
                kind: ActivityKind::Network,
                start_ms: 0.0,
                end_ms: 2.0 + held_ms,
                line: late.clone(),
                held_ms,
            },
            Bar {
                lane: "test".into(),
                kind: ActivityKind::Sleep,
                start_ms: 0.0,
                end_ms: 50.0,
                line: wait.clone(),
                held_ms: 0.0,
            },
        ]
    };
    let explanation = Explanation {
        comparison: Some(Comparison { passing: run(0.0), failing: run(98.0), diverges_ms: Some(50.0) }),
        late,
        wait,
        fails: line("test/orders.test.ts", 14, "expect(rows.length).toBe(1)"),
        message: "expected 0 to be 1".into(),
        advice: "The test sleeps while that request is in flight. Await it, or poll with expect.poll.".into(),
        ..Explanation::default()
    };
    let sentence = "fails when one request to 127.0.0.1:5432 is 48 ms late".into();
    Finding { sentence, explanation: Some(explanation), ..finding(TEST, 48.0) }
}

fn hunt(conclusion: Conclusion) -> Summary {
    let mut hunt =
        summary_of(header(RunKind::Hunt), &attempts(&[(TEST, ".FFFFFF|....."), ("b:other", ".......|.....")]));
    hunt.conclude(Conclusion { headline: "reproduced 1 flaky test".into(), ..conclusion });
    hunt
}

fn found(finding: Finding) -> Summary {
    hunt(Conclusion { findings: vec![finding], ..Conclusion::default() })
}

fn every_report(summary: &Summary) -> [String; 3] {
    [terminal::render(summary, false), exported(summary, export::markdown), exported(summary, export::html)]
}

#[test]
fn a_hunt_leads_with_its_findings_and_then_ranks_the_other_tests() {
    let hunt = hunt(Conclusion {
        findings: vec![explained()],
        margins: vec![
            (id("c:late"), Margin::AtMost(700.0)),
            (id(TEST), Margin::Measured(48.0)),
            (id("b:other"), Margin::Predicted(95.0)),
        ],
        unreached: vec![id("d:last")],
        details: vec![format!("saved a.toml for {}", id(TEST)), "covered 3 tests".into()],
        ..Conclusion::default()
    });
    let expected = "\
harness: reproduced 1 flaky test

  test/orders.test.ts > orders > writes an audit row
    fails when one request to 127.0.0.1:5432 is 48 ms late (5 of 5 replays; 0 of 5 without)
    late   src/orders.ts:31         pool.query('insert into audit …')
    wait   test/orders.test.ts:13   setTimeout(r, 50)
    fails  test/orders.test.ts:14   expected 0 to be 1
    The test sleeps while that request is in flight. Await it, or poll with expect.poll.
    margin 48 ms, measured
    saved a.toml

  Other tests by margin, smallest first
     95 ms  predicted  b > other
    700 ms  at most    c > late

  Not reached (1 test)
    d > last

  covered 3 tests
  12 attempts in all; seed 7
";
    assert_eq!(terminal::render(&hunt, false), expected);
    assert_eq!(console::strip_ansi_codes(&terminal::render(&hunt, true)), expected);
}

#[test]
fn every_report_says_a_finding_once_and_first_with_one_count_of_its_failures() {
    for report in every_report(&found(explained())) {
        // The page's attempts are folded away, and name each test on their timelines.
        let report = report.split("<h2>Attempts").next().unwrap();
        for words in ["writes an audit row", "48 ms late", "expected 0 to be 1", "5 of 5", "12 attempts"] {
            assert_eq!(report.matches(words).count(), 1, "{words} in:\n{report}");
        }
        assert!(report.find("expect.poll") < report.find("12 attempts") && !report.contains("6 of 7"), "{report}");
    }
}

#[test]
fn a_delay_that_was_not_shrunk_is_never_called_a_margin() {
    for report in every_report(&found(Finding { shrunk: false, ..explained() })) {
        assert!(report.contains("at most 48 ms") && !report.contains("margin 48"), "{report}");
    }
}

#[test]
fn a_finding_of_format_1_loses_the_repeated_name_and_gains_its_message() {
    let sentence = "`orders > writes an audit row` fails when a thread is late".into();
    let summary = found(Finding { sentence, explanation: None, ..explained() });
    assert_says(&summary, &["\n    fails when a thread is late (", "\n    fails  timed out after 5006ms"]);
}

#[test]
fn a_missing_line_is_explained_and_an_earlier_test_is_named() {
    let missing = vec!["the program has no symbols".into()];
    let explanation = Some(Explanation { missing, earlier_test: Some(id("a:first")), ..Explanation::default() });
    for report in every_report(&found(Finding { explanation, ..explained() })) {
        assert!(report.contains("the program has no symbols") && report.contains("The earlier test is a "), "{report}");
    }
}

#[test]
fn long_lists_are_capped_in_the_terminal_and_whole_in_json() {
    let tests = || (0..500).map(|number| id(&format!("a:t{number}")));
    let margins = tests().map(|test| (test, Margin::Predicted(9.0))).collect();
    let hunt = hunt(Conclusion { margins, unreached: tests().collect(), ..Conclusion::default() });
    assert_says(&hunt, &["Tests by margin", "Not reached (500 tests)", "and 492 more"]);
    assert!(terminal::render(&hunt, false).lines().count() < 30);
    assert_eq!(json(&hunt)["conclusion"]["unreached"][499]["name"], "t499");
}

#[test]
fn the_page_draws_both_runs_on_one_scale_and_marks_where_they_part() {
    let page = exported(&found(explained()), export::html);
    let (own, request) = page.split_once(r#"title="127.0.0.1:5432""#).unwrap();
    assert_eq!(own.matches(r#"<i class="wait" style="left:0.0%;width:48.54%""#).count(), 2);
    assert!(request.contains(r#"<i class="late" style="left:0.0%;width:1.94%""#));
    assert!(request.contains("held for 98 ms") && request.contains(r#"<u style="width:98.0%">"#));
    assert_eq!(page.matches(r#"<b class="divergence" style="left:48.54%">"#).count(), 2);
}

#[test]
fn a_crowded_comparison_keeps_the_racing_lines_and_says_what_it_leaves_out() {
    let mut finding = explained();
    let failing = &mut finding.explanation.as_mut().unwrap().comparison.as_mut().unwrap().failing;
    let noise = Bar { line: None, held_ms: 0.0, ..failing[0].clone() };
    failing.splice(..0, (0..10_000).map(|number| Bar { lane: format!("thread {}", number % 100), ..noise.clone() }));
    let page = exported(&found(finding), export::html);
    assert!(page.contains("held for 98 ms") && page.contains("of 10004 operations") && page.len() < 100_000);
}

#[test]
fn json_and_junit_have_the_explanation_without_the_drawing() {
    let summary = found(explained());
    let explanation = &json(&summary)["conclusion"]["findings"][0]["explanation"];
    assert_eq!(explanation["late"]["line"], 31);
    assert!(explanation.get("comparison").is_none());
    assert!(exported(&summary, export::junit).contains("late   src/orders.ts:31"));
}

fn proof(headline: &str) -> Summary {
    let saved = r#"{"found": [{"test": {"name": "audit"}, "cause": "fails when a request is 48 ms late",
        "replays": {"failures": 10, "attempts": 10}}]}"#;
    let profile: Profile = serde_json::from_str(saved).unwrap();
    let mut proof = summary_of(RunHeader { profile, ..header(RunKind::Verify) }, &attempts(&[(":audit", "FF..")]));
    proof.conclude(Conclusion {
        headline: headline.into(),
        before_and_after: Some((Tally { failures: 10, attempts: 10 }, Tally { failures: 0, attempts: 10 })),
        details: vec!["the wait now ends on a signal".into()],
        ..Conclusion::default()
    });
    proof
}

#[test]
fn the_junit_of_a_proof_follows_its_verdict_and_not_its_attempts() {
    for (headline, totals) in [
        ("fixed: `audit`", r#"tests="1" failures="0" errors="0""#),
        ("not fixed: it only sleeps longer", r#"tests="1" failures="1" errors="0""#),
        ("inconclusive: the code is unchanged", r#"tests="1" failures="0" errors="1""#),
    ] {
        assert!(exported(&proof(headline), export::junit).contains(totals), "{headline}");
    }
}

#[test]
fn the_markdown_of_a_proof_is_ready_for_a_pull_request() {
    let proof = proof("fixed: `a_*b*` and *c*");
    let expected = "\
## harness: fixed\\: `a_*b*` and \\*c\\*

The test **fails 10 of 10 before, 0 of 10 after**.

    pnpm test

### The saved failure

- audit failed when a request is 48 ms late

### Evidence

- the wait now ends on a signal
- 4 attempts in all; seed 7
";
    assert_eq!(exported(&proof, export::markdown), expected);
    assert!(every_report(&proof).iter().all(|report| report.contains("fails 10 of 10 before, 0 of 10 after")));
}

#[test]
fn failures_are_grouped_by_the_assertions_place_whatever_their_first_line() {
    let failed = |test, first_line: &str, line: u32| {
        let stack = format!("    at x (/project/node_modules/chai/a.js:1:1)\n    at /project/test/a.ts:{line}:5");
        result(test, TestStatus::Failed, &format!("{first_line}\n{stack}"))
    };
    let go = |test| result(test, TestStatus::Failed, "    main_test.go:9: wrong");
    let summary = run(&[
        attempt(1, vec![failed("a:one", "AssertionError", 14), failed("a:two", "AssertionError", 30), go("x:T")]),
        attempt(2, vec![failed("a:one", "expected [] to hold a row", 14), go("y:T")]),
    ]);
    assert_says(
        &summary,
        &["2× one at test/a.ts:14, in attempts 1, 2", "1× two at test/a.ts:30", "1× T at main_test.go:9"],
    );
}
