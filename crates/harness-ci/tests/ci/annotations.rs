use harness_ci::{Severity, github_annotations, gitlab_code_quality};
use harness_core::record::Finding;
use serde_json::{Value, json};

fn finding(name: &str, explanation: Value) -> Finding {
    let tally = harness_core::stats::Tally::default();
    let profile = harness_core::profile::Profile::default();
    let finding = json!({
        "test": { "file": "a.test.ts", "name": name }, "sentence": "fails when a request is 48 ms late", "margin_ms": 48.0,
        "explanation": explanation, "with_delay": tally, "without_delay": tally, "profile": profile,
    });
    serde_json::from_value(finding).unwrap()
}

#[test]
fn each_racing_line_is_annotated() {
    let line = |file, line, text| json!({ "file": file, "line": line, "text": text });
    let explanation = json!({ "late": line("a,b.ts", 31, "query()"), "wait": line("a.test.ts", 13, "sleep(50)"), "advice": "Await it." });
    let finding = finding("adds", explanation);
    assert_eq!(
        github_annotations([(&finding, Severity::Error)]),
        "::error file=a.test.ts,line=13,title=This does not wait for the late work::a.test.ts > adds: fails when a request \
         is 48 ms late%0Await: a.test.ts:13  sleep(50)%0Alate: a,b.ts:31  query()%0AAwait it.\n\
         ::notice file=a%2Cb.ts,line=31,title=This can be late::a.test.ts > adds: fails when a request is 48 ms late\n"
    );
    let report: Value = serde_json::from_str(&gitlab_code_quality([(&finding, Severity::Warning)])).unwrap();
    assert_eq!(report[1]["location"], json!({ "path": "a,b.ts", "lines": { "begin": 31 } }));
    assert_eq!(report[1]["severity"], "minor");
    assert_ne!(report[0]["fingerprint"], report[1]["fingerprint"]);
}

#[test]
fn a_name_cannot_become_a_workflow_command() {
    let commands =
        github_annotations([(&finding("a\r\n::stop-commands::x %0A ##[error]", Value::Null), Severity::Warning)]);
    assert_eq!(
        commands,
        "::warning title=This test is flaky::a.test.ts > a  ::stop-commands::x %250A ##\\[error]: fails when a request is 48 ms late\n"
    );
}
