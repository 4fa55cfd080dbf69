//! Writes test cases as JUnit XML, with a suite for each file.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use harness_core::record::TestId;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::text;

pub struct Case<'a> {
    pub id: &'a TestId,
    pub seconds: f64,
    /// The element that says it did not simply pass, with its message and text.
    pub remark: Option<(&'static str, String, String)>,
}

pub fn write<'a>(cases: impl IntoIterator<Item = Case<'a>>, to: &mut impl Write) -> Result<()> {
    let mut suites = BTreeMap::<&str, Vec<Case>>::new();
    for case in cases {
        suites.entry(if case.id.file.is_empty() { "harness" } else { &case.id.file }).or_default().push(case);
    }
    let mut xml = Writer::new_with_indent(&mut *to, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let [tests, failures, errors, _] = totals(suites.values().flatten());
    let root = [("name", "harness"), ("tests", &tests), ("failures", &failures), ("errors", &errors)];
    xml.create_element("testsuites").with_attributes(root).write_inner_content(|xml| {
        for (name, cases) in &suites {
            let (name, [tests, failures, errors, skipped]) = (text::line(name), totals(cases.iter()));
            let suite = [
                ("name", &*name),
                ("tests", &tests),
                ("failures", &failures),
                ("errors", &errors),
                ("skipped", &skipped),
            ];
            let suite = xml.create_element("testsuite").with_attributes(suite);
            suite.write_inner_content(|xml| cases.iter().try_for_each(|case| write_case(xml, &name, case)))?;
        }
        Ok(())
    })?;
    writeln!(to)
}

/// Tests, failures, errors and skips.
fn totals<'a>(cases: impl Iterator<Item = &'a Case<'a>> + Clone) -> [String; 4] {
    let with = |element| cases.clone().filter(|case| case.remark.as_ref().is_some_and(|one| one.0 == element)).count();
    [cases.clone().count(), with("failure"), with("error"), with("skipped")].map(|count| count.to_string())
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
