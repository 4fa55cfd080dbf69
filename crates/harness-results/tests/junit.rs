mod support;

use std::fs;

use harness_core::record::{Outcome, TestStatus};
use harness_results::{Collector, patterns_of_copy};
use support::{attempt, from_junit, listed};

const SAMPLE: &str = include_str!("samples/junit.xml");

fn suite(cases: &str) -> String {
    format!("<testsuite name='s'>{cases}</testsuite>")
}

#[test]
fn cases_count_at_any_depth_whatever_the_totals_say() {
    let results = from_junit(SAMPLE);
    let expected = [
        "Passed shop.Cart > adds café",
        "Failed shop.Cart > totals",
        "Skipped shop.Cart > later",
        "Retried shop.Cart > wobbles",
        "Failed shop.Cart > empty > totals",
    ];
    assert_eq!(listed(&results), expected);
    assert_eq!(results.tests[0].duration_ms, Some(250.0));
    assert_eq!(results.tests[1].message.as_deref(), Some("1 < 2\nat Cart.total\nat Main & <init>"));
    assert!(results.problems.is_empty());
}

#[test]
fn cases_of_one_name_are_different_tests_so_a_pass_hides_no_failure() {
    let (pass, fail) = ("<testcase name='t'/>", "<testcase name='t'><failure/></testcase>");
    assert_eq!(listed(&from_junit(suite(&[fail, pass].concat()))), ["Failed s > t", "Passed s > t #2"]);
    assert_eq!(listed(&from_junit(suite(&[pass, fail].concat()))), ["Passed s > t", "Failed s > t #2"]);
    let taken = suite(&["<testcase name='t #2'/>", pass, pass].concat());
    assert_eq!(listed(&from_junit(taken)), ["Passed s > t #2", "Passed s > t", "Passed s > t #2 #2"]);
}

#[test]
fn a_suites_own_error_is_a_failure() {
    assert_eq!(listed(&from_junit(suite("<error message='no database'/>"))), ["Failed s > (setup or teardown)"]);
}

#[test]
fn characters_that_xml_forbids_are_read() {
    let results = from_junit(suite("<testcase name='t'><failure>\x1b[31mred&#27;[0m&#0;</failure></testcase>"));
    assert_eq!(results.tests[0].message.as_deref(), Some("red&#0;"));
    assert!(results.problems.is_empty());
}

#[test]
fn files_as_windows_saves_them_read_the_same() {
    let windows = format!("\u{FEFF}{}", SAMPLE.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| Vec::from_iter(windows.encode_utf16().flat_map(order));
    for saved in [windows.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(from_junit(saved), from_junit(SAMPLE));
    }
}

#[test]
fn another_encoding_is_named() {
    let results = from_junit(b"<testsuite><testcase name='caf\xE9'><failure/></testcase></testsuite>");
    assert_eq!(listed(&results), ["Failed caf\u{FFFD}"]);
    assert!(results.problems[0].contains("not UTF-8"));
}

#[test]
fn a_report_cut_anywhere_is_named_and_passes_nothing() {
    for length in 0..SAMPLE.trim_end().len() {
        let results = from_junit(&SAMPLE.as_bytes()[..length]);
        assert!(results.problems[0].contains("report.xml") && results.problems[0].contains("truncated"), "{results:?}");
        assert!(results.tests.iter().all(|test| test.status.is_failure()), "{results:?}");
    }
}

#[test]
fn a_malformed_report_names_its_line() {
    let results = from_junit("<testsuite>\n<testcase name='t'/>\n</testcase>");
    assert!(results.tests.is_empty() && results.problems[0].contains("line 3"), "{results:?}");
    assert!(from_junit("<html/>").problems[0].contains("not JUnit"));
}

#[test]
fn reports_past_the_limits_are_refused() {
    assert!(from_junit("<testsuite>".repeat(100_000)).problems[0].contains("64 deep"));
    let (folder, collector) = attempt(&["huge.xml"]);
    fs::File::create(folder.path().join("huge.xml")).unwrap().set_len((128 << 20) + 1).unwrap();
    assert!(collector.finish(0.0).problems[0].contains("over 128 MiB"));
}

#[test]
fn an_attempt_never_inherits_an_older_report() {
    let project = tempfile::tempdir().unwrap();
    let report = project.path().join("out/deep/report.xml");
    fs::create_dir_all(report.parent().unwrap()).unwrap();
    fs::write(&report, suite("<testcase name='old'/>")).unwrap();
    let run = |command: &dyn Fn()| {
        let scratch = tempfile::tempdir().unwrap();
        let collector = Collector::new(scratch.path(), project.path(), &["**/*.xml".into()]).unwrap();
        command();
        collector.finish(0.0)
    };

    let silent = run(&|| ());
    assert!(silent.tests.is_empty() && silent.problems[0].contains("wrote no report"), "{silent:?}");
    let rewritten = run(&|| fs::write(&report, suite("<testcase name='newer'/>")).unwrap());
    assert_eq!((rewritten.tests[0].id.name.as_str(), rewritten.tests[0].status), ("newer", TestStatus::Passed));
}

#[test]
fn each_copy_reads_its_own_report_and_copies_that_would_share_one_are_refused() {
    let read = |copy| {
        let patterns = patterns_of_copy(&["report-{copy}*.xml".into()], copy).unwrap();
        let (folder, collector) = attempt(&[&patterns[0]]);
        fs::write(folder.path().join("report-0.xml"), suite("<testcase name='t'><failure/></testcase>")).unwrap();
        fs::write(folder.path().join("report-1.xml"), suite("<testcase name='t'/>")).unwrap();
        listed(&collector.finish(0.0))
    };
    assert_eq!([read(Some(0)), read(Some(1))], [["Failed s > t"], ["Passed s > t"]]);
    assert_eq!(read(None).len(), 2);
    assert!(patterns_of_copy(&["report.xml".into()], Some(0)).unwrap_err().to_string().contains("$HARNESS_COPY"));
}

#[test]
fn a_bad_pattern_is_refused_before_the_attempt() {
    let folder = tempfile::tempdir().unwrap();
    let error = Collector::new(folder.path(), folder.path(), &["a**b".into()]).err().unwrap();
    assert!(error.to_string().starts_with("--junit a**b: "));
}

#[test]
fn a_report_with_no_test_or_only_skipped_ones_is_no_pass() {
    for (cases, outcome) in [
        ("", Outcome::NoTestRan),
        ("<testcase name='t'><skipped/></testcase>", Outcome::AllSkipped),
        ("<testcase name='t'/>", Outcome::Exited(0)),
    ] {
        let (folder, collector) = attempt(&["report.xml"]);
        collector.inject(&[], &Default::default());
        fs::write(folder.path().join("report.xml"), suite(cases)).unwrap();
        assert_eq!(collector.finish(0.0).outcome(Outcome::Exited(0)), outcome);
    }
}
