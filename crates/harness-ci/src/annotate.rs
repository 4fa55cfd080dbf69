//! Puts findings on their lines in a pull request.

use harness_core::record::Finding;
use harness_core::source::SourceLine;
use harness_core::text::{one_line, without_ci_commands};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It fails the gate.
    Error,
    /// It is only listed: the base has it too, or its margin is wide enough.
    Warning,
}

struct Annotation<'a> {
    line: Option<&'a SourceLine>,
    role: &'static str,
    /// Each is free of line breaks.
    text: Vec<String>,
}

/// One for each racing line, or one without a line. The first tells the whole story.
fn annotations(finding: &Finding) -> Vec<Annotation<'_>> {
    let mut story = vec![format!("{}: {}", finding.test, finding.sentence)];
    let mut found: Vec<Annotation> = Vec::new();
    if let Some(explanation) = &finding.explanation {
        let roles = [
            ("wait", "This does not wait for the late work", &explanation.wait),
            ("late", "This can be late", &explanation.late),
            ("fails", "This fails", &explanation.fails),
        ];
        for (label, role, line) in roles {
            let Some(line) = line else { continue };
            story
                .push(format!("{label}: {line}  {}", if label == "fails" { &explanation.message } else { &line.text }));
            if found.iter().all(|earlier| earlier.line != Some(line)) {
                found.push(Annotation { line: Some(line), role, text: vec![one_line(&story[0])] });
            }
        }
        story.extend(Some(explanation.advice.clone()).filter(|advice| !advice.is_empty()));
    }
    if found.is_empty() {
        found.push(Annotation { line: None, role: "This test is flaky", text: Vec::new() });
    }
    found[0].text = story.iter().map(|line| one_line(line)).collect();
    found
}

/// Workflow commands for GitHub Actions, one a line, to be printed to standard output.
pub fn github_annotations<'a>(findings: impl IntoIterator<Item = (&'a Finding, Severity)>) -> String {
    let data = |text: &str| without_ci_commands(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(&one_line(text)).replace(':', "%3A").replace(',', "%2C");
    let mut commands = String::new();
    for (finding, severity) in findings {
        // GitHub shows ten errors for each step, so a finding takes only one.
        let levels = [if severity == Severity::Error { "error" } else { "warning" }, "notice", "notice"];
        for (Annotation { line, role, text }, level) in annotations(finding).into_iter().zip(levels) {
            let place = line.map(|line| format!("file={},line={},", property(&line.file), line.line));
            commands += &format!("::{level} {}title={role}::{}\n", place.unwrap_or_default(), data(&text.join("\n")));
        }
    }
    commands
}

/// A Code Quality report for GitLab, which shows it in the merge request and on the lines of its diff.
pub fn gitlab_code_quality<'a>(findings: impl IntoIterator<Item = (&'a Finding, Severity)>) -> String {
    let issues = findings.into_iter().flat_map(|(finding, severity)| {
        annotations(finding).into_iter().map(move |Annotation { line, role, text }| {
            let (path, begin) = line.map_or((&finding.test.file, 1), |line| (&line.file, line.line));
            json!({
                "description": format!("{role}. {}", text.join(" | ")),
                "check_name": "harness/flaky-test",
                // GitLab tells a new issue from an old one by this, so it holds no line number and no margin.
                "fingerprint": format!("{role}: {}", finding.test),
                "severity": if severity == Severity::Error { "major" } else { "minor" },
                "location": { "path": path, "lines": { "begin": begin } },
            })
        })
    });
    format!("{:#}\n", serde_json::Value::from_iter(issues))
}
