use harness_core::record::*;
use harness_report::Summary;
use serde_json::json;

use crate::support::*;

fn shard(index: u32, count: u32, table: &[(&str, &str)], findings: Vec<Finding>) -> Summary {
    let mut shard = summary_of(RunHeader { shard: Some((index, count)), ..header(RunKind::Hunt) }, &attempts(table));
    shard.conclude(Conclusion { headline: "done".into(), findings, ..Conclusion::default() });
    shard
}

#[test]
fn shards_add_up_and_each_test_keeps_its_smallest_margin() {
    let merged = Summary::merge(vec![
        shard(2, 2, &[("b:y", "F."), ("a:x", "FF")], vec![finding("b:y", 20.0), finding("a:x", 90.0)]),
        shard(1, 2, &[("a:x", ".F")], vec![finding("a:x", 40.0)]),
    ]);
    let merged = json(&merged.unwrap());
    assert_eq!(merged["conclusion"]["headline"], "reproduced 2 tests in all 2 shards");
    let findings = &merged["conclusion"]["findings"];
    assert_eq!(
        [&findings[0]["margin_ms"], &findings[1]["margin_ms"], &findings[2]],
        [&json!(20.0), &json!(40.0), &json!(null)]
    );
    assert_eq!(merged["tests"][0]["contended"], json!({"failures": 3, "attempts": 4}));
    assert_eq!(merged["tests"][1]["name"], "y");
    assert_eq!(merged["tests"][1]["failures"][0]["attempt"], 3);
}

#[test]
fn a_missing_or_unfinished_shard_is_in_the_headline() {
    let unfinished = Summary::new(RunHeader { shard: Some((4, 4)), ..header(RunKind::Hunt) });
    let merged = Summary::merge(vec![shard(1, 4, &[("", ".")], vec![]), shard(3, 4, &[("", ".")], vec![]), unfinished]);
    assert_says(&merged.unwrap(), &["reproduced nothing in 2 of 4 shards (no result from 2, 4)"]);
}

#[test]
fn plain_runs_pool_their_counts_into_a_firmer_verdict() {
    let part = |seed| summary_of(RunHeader { seed, ..header(RunKind::Run) }, &attempts(&[("a:t", "FF.|...")]));
    assert_says(&part(1), &["could be chance"]);
    assert_says(&Summary::merge(vec![part(1), part(2)]).unwrap(), &["failed 4 of 6", "fails only under contention"]);
}

#[test]
fn records_that_would_mislead_together_are_refused() {
    let base = || header(RunKind::Run);
    for (other, complaint) in [
        (base(), "the same record"),
        (RunHeader { command: vec!["make".into()], ..base() }, "`make`"),
        (RunHeader { profile: Default::default(), ..base() }, "different profiles"),
        (header(RunKind::Hunt), "different harnessctl commands"),
        (RunHeader { shard: Some((1, 2)), ..base() }, "not shards of the same hunt"),
    ] {
        let error = Summary::merge(vec![Summary::new(base()), Summary::new(other)]).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn shards_keep_their_explanations_margins_and_unreached_tests() {
    let part = |index, conclusion| {
        let mut shard = Summary::new(RunHeader { shard: Some((index, 2)), ..header(RunKind::Hunt) });
        shard.conclude(conclusion);
        shard
    };
    let first = Conclusion {
        findings: vec![crate::findings::explained()],
        margins: vec![(id("a:x"), Margin::Predicted(5.0)), (id("a:y"), Margin::Predicted(70.0))],
        unreached: vec![id("a:y")],
        ..Conclusion::default()
    };
    let second = Conclusion {
        margins: vec![(id("a:x"), Margin::Measured(90.0))],
        unreached: vec![id("b:z")],
        ..Conclusion::default()
    };
    let merged = Summary::merge(vec![part(1, first.clone()), part(2, second)]).unwrap();
    let merged = merged.conclusion().unwrap();
    assert_eq!(merged.findings, first.findings);
    assert_eq!(merged.margins, [(id("a:y"), Margin::Predicted(70.0)), (id("a:x"), Margin::Measured(90.0))]);
    assert_eq!(merged.unreached, [id("a:y"), id("b:z")]);
}
