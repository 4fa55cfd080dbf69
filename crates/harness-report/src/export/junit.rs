//! One test case for each test, whatever the number of attempts.

use std::collections::{BTreeMap, HashMap};
use std::io::{Result, Write};

use harness_core::record::{RunKind, TestId};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::analysis::{Analysis, Mark, TestSummary};
use crate::document::FindingText;
use crate::{Summary, text};

struct Case<'a> {
    id: &'a TestId,
    seconds: f64,
    /// The element that says it did not simply pass, with its message and text.
    remark: Option<(&'static str, String, String)>,
}

pub fn junit(summary: &Summary, to: &mut impl Write) -> Result<()> {
    let mut suites = BTreeMap::<&str, Vec<Case>>::new();
    for case in cases(summary) {
        suites.entry(if case.id.file.is_empty() { "harness" } else { &case.id.file }).or_default().push(case);
    }
    let mut xml = Writer::new_with_indent(&mut *to, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let [tests, failures, _] = totals(suites.values().flatten());
    let root = [("name", "harness"), ("tests", &tests), ("failures", &failures), ("errors", "0")];
    xml.create_element("testsuites").with_attributes(root).write_inner_content(|xml| {
        for (name, cases) in &suites {
            let (name, [tests, failures, skipped]) = (text::line(name), totals(cases.iter()));
            let suite =
                [("name", &*name), ("tests", &tests), ("failures", &failures), ("errors", "0"), ("skipped", &skipped)];
            let suite = xml.create_element("testsuite").with_attributes(suite);
            suite.write_inner_content(|xml| cases.iter().try_for_each(|case| write_case(xml, &name, case)))?;
        }
        Ok(())
    })?;
    writeln!(to)
}

/// Tests, failures and skips.
fn totals<'a>(cases: impl Iterator<Item = &'a Case<'a>> + Clone) -> [String; 3] {
    let with = |element| cases.clone().filter(|case| case.remark.as_ref().is_some_and(|one| one.0 == element)).count();
    [cases.clone().count(), with("failure"), with("skipped")].map(|count| count.to_string())
}

fn write_case(xml: &mut Writer<impl Write>, suite: &str, case: &Case) -> Result<()> {
    let (name, time) = (text::line(&case.id.name), format!("{:.3}", case.seconds));
    let element =
        xml.create_element("testcase").with_attributes([("classname", suite), ("name", &name), ("time", &time)]);
    let Some((kind, message, body)) = &case.remark else { return element.write_empty().map(drop) };
    element.write_inner_content(|xml| {
        let remark = xml.create_element(*kind).with_attribute(("message", &*text::line(message)));
        remark.write_text_content(BytesText::new(&text::lines(body).join("\n"))).map(drop)
    })?;
    Ok(())
}

fn cases(summary: &Summary) -> Vec<Case<'_>> {
    let analysis = Analysis::new(summary);
    let mut times = vec![(0.0, 0.0_f64); summary.names.len()];
    for cell in summary.entries.iter().flat_map(|entry| entry.results.cells()) {
        if let Some(ms) = cell.duration_ms() {
            let (sum, count) = &mut times[cell.test() as usize];
            (*sum, *count) = (*sum + ms, *count + 1.0);
        }
    }
    let mut concluded = HashMap::new();
    if let Some(conclusion) = summary.conclusion() {
        let idle = |tally| (format!("failed {tally} without contention"), String::new());
        concluded.extend(conclusion.fail_idle.iter().map(|(id, tally)| (id, idle(tally))));
        for finding in &conclusion.findings {
            let words = FindingText::new(summary, finding, &mut Vec::new());
            let explanation = [words.listing(), words.advice].concat().join("\n");
            concluded.insert(&finding.test, (words.cause, explanation));
        }
    }
    let cases = (0..).zip(&analysis.tests).zip(times).map(|((index, test), (sum, count))| {
        let id = summary.name(index);
        Case { id, seconds: sum / count.max(1.0) / 1e3, remark: remark(summary, index, test, concluded.remove(id)) }
    });
    cases.collect()
}

fn remark(
    summary: &Summary,
    index: u32,
    test: &TestSummary,
    concluded: Option<(String, String)>,
) -> Option<(&'static str, String, String)> {
    let example = test.failures.iter().find_map(|(at, _)| summary.entries[*at].results.message(index));
    let example = example.unwrap_or_default().to_owned();
    if let Some((cause, explanation)) = concluded {
        return Some(("failure", cause, format!("{explanation}\n\n{example}")));
    }
    let tally = test.rates.all();
    if tally.failures == 0 {
        return (tally.attempts == 0).then(|| ("skipped", "no attempt gave a result".into(), example));
    }
    let unconfirmed = summary.header.kind == RunKind::Hunt;
    let element = if unconfirmed || test.failed_only_as(Mark::Retried) { "flakyFailure" } else { "failure" };
    let verdict = test.verdict.map_or_else(String::new, |verdict| format!(": {}", verdict.label()));
    Some((element, format!("failed {tally} attempts{verdict}"), example))
}
