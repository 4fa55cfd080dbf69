use std::process::Command;

use harness_core::record::*;
use harness_report::check::{self, CheckedFlake, FlakeStatus};
use harness_report::{Summary, export};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::support::*;

/// Asks libxml2, which refuses anything that is not well formed.
fn xpath(summary: &Summary, expression: &str) -> String {
    xpath_in(exported(summary, export::junit).as_bytes(), expression)
}

fn xpath_in(xml: &[u8], expression: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, xml).unwrap();
    let output = Command::new("xmllint").args(["--xpath", expression]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

#[test]
fn json_has_the_attempts_without_their_tests_and_names_as_they_are() {
    let export = json(&hostile(2, RunKind::Run));
    assert_eq!(export["version"], 1);
    assert_eq!(export["tests"][0]["name"], HOSTILE);
    assert_eq!(export["tests"][0]["failures"][1]["attempt"], 2);
    assert_eq!(export["attempts"][1]["outcome"]["exited"], 1);
    assert!(export["attempts"][0].get("tests").is_none());
}

#[test]
fn junit_has_one_case_a_test_and_true_totals() {
    if !have("xmllint") {
        return;
    }
    let summary = run(&attempts(&[("a:ok", ".."), ("a:bad", ".F"), ("b:retried", "R."), ("b:skipped", "SS")]));
    let counts =
        "concat(/*/@tests, count(//testcase), /*/@failures, count(//failure), count(//flakyFailure), count(//skipped))";
    assert_eq!(xpath(&summary, counts), "441111");
    assert!(xpath(&summary, "string(//testcase[@name='bad']/failure/@message)").starts_with("failed 1 of 2 attempts"));
}

#[test]
fn junit_of_a_hunt_fails_only_what_was_confirmed() {
    if !have("xmllint") {
        return;
    }
    let mut hunt = summary_of(header(RunKind::Hunt), &attempts(&[("a:real", "FF"), ("a:unconfirmed", "F.")]));
    hunt.conclude(Conclusion { findings: vec![finding("a:real", 4.0)], ..Conclusion::default() });
    assert_eq!(xpath(&hunt, "concat(count(//failure), //testcase[failure]/@name)"), "1real");
}

#[test]
fn junit_with_hostile_text_passes_a_strict_parser() {
    if !have("xmllint") {
        return;
    }
    for summary in every_hostile() {
        assert!(
            xpath(&summary, "string(//testcase/@name)").starts_with("<script>alert(1)</script><img src=x>\"'&amp; ]]>")
        );
        assert_eq!(xpath(&summary, "count(//*)"), "4");
    }
}

/// The text that a reader sees outside quoted output. Panics at any markup that we do not write ourselves.
fn rendered(markdown: &str) -> String {
    let (mut text, mut lists) = (String::new(), 0);
    for event in Parser::new_ext(markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Text(words) => text += &words,
            Event::Start(Tag::List(None)) => {
                lists += 1;
                assert_eq!(lists, 1, "a nested list in:\n{markdown}");
            }
            Event::End(pulldown_cmark::TagEnd::List(_)) => lists -= 1,
            Event::Start(Tag::Heading { level, .. }) => assert!(lists == 0 && level as u8 > 1, "{markdown}"),
            Event::Start(Tag::Paragraph | Tag::Item | Tag::CodeBlock(_) | Tag::Emphasis)
            | Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell)
            | Event::Code(_)
            | Event::End(_) => {}
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    text.replace('\u{2060}', "")
}

#[test]
fn hostile_text_stays_text_in_markdown() {
    for summary in every_hostile() {
        let text = rendered(&exported(&summary, export::markdown));
        assert!(
            text.contains(r#"<script>alert(1)</script><img src=x>"'&amp; ]]> | **b** [l](http://x.test) `c` @me\n# h"#)
        );
    }
}

#[test]
fn a_check_exports_flakes_that_are_back_as_failures_and_stale_ones_as_errors() {
    let flakes = [FlakeStatus::Passed, FlakeStatus::Stale, FlakeStatus::Back, FlakeStatus::Stale].map(|status| {
        let test = TestId { file: String::new(), name: HOSTILE.into() };
        CheckedFlake { path: HOSTILE.into(), test, status, reason: HOSTILE.into(), seconds: 1.5 }
    });
    let (mut markdown, mut xml) = (Vec::new(), Vec::new());
    check::markdown(&flakes, &mut markdown).and(check::junit(&flakes, &mut xml)).unwrap();
    let text = rendered(&String::from_utf8(markdown).unwrap());
    assert!(text.starts_with("harness: 4 saved flakes: 1 back, 2 stale, 1 passed"), "{text}");
    assert_eq!(text.matches("]]> | **b**").count(), 12);
    if have("xmllint") {
        assert_eq!(
            xpath_in(&xml, "concat(/*/@tests, /*/@failures, count(//failure), /*/@errors, count(//error))"),
            "41122"
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_name_reads_the_same_after_markdown(name in "[!-/1:-@\\[-`{-~a]([ -/1:-@\\[-`{-~a]{0,12}[!-/a{-~])?", count in 1..3_u32) {
        let failed = |number| attempt(number, vec![result(&format!(":{name}"), TestStatus::Failed, "")]);
        let markdown = exported(&run(&Vec::from_iter((1..=count).map(failed))), export::markdown);
        prop_assert!(rendered(&markdown).contains(&name), "{markdown}");
    }
}
