//! The console and the journal, in shapes that a real runner does not give on demand.

mod support;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io::Write;

use support::{attempt, from_console, from_journal, listed};

const SAMPLE: &str = include_str!("samples/console.txt");

fn binary(test: &str) -> String {
    format!("running 1 test\n{test}\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n")
}

fn target(name: &str) -> String {
    format!("     Running tests/{name}.rs (target/debug/deps/{name}-0123)\n")
}

fn line(step: &str) -> String {
    format!("{{\"file\":\"f\",\"name\":\"t\",\"step\":\"{step}\",\"at\":1}}\n")
}

#[test]
fn chained_runners_are_all_read_with_either_line_ending() {
    let expected = [
        "Retried shop > wobbles",
        "Failed shop > crashes",
        "Failed shop/cart > TestCart",
        "Failed shop/cart > TestCart > empty",
        "Unfinished shop/pay > TestHangs",
        "Passed shop (src/lib.rs) > cart > adds",
        "Failed shop (src/lib.rs) > cart > totals",
    ];
    let results = from_console(&[SAMPLE.as_bytes()], 4096);
    assert_eq!(listed(&results), expected);
    assert_eq!(from_console(&[SAMPLE.replace('\n', "\r\n").as_bytes()], 1), results);
}

#[test]
fn cargo_ids_do_not_depend_on_which_stream_is_read_first() {
    let (out, err) = (binary("test t ... ok").repeat(2), target("a") + &target("b"));
    for streams in [[out.as_bytes(), err.as_bytes()], [err.as_bytes(), out.as_bytes()]] {
        assert_eq!(listed(&from_console(&streams, 64)), ["Passed tests/a.rs > t", "Passed tests/b.rs > t"]);
    }
}

#[test]
fn a_target_with_its_own_harness_takes_no_others_tests() {
    let console =
        [target("a"), binary("test t ... ok"), target("custom"), target("b"), binary("test t ... ok")].concat();
    assert_eq!(listed(&from_console(&[console.as_bytes()], 64)), ["Passed tests/a.rs > t", "Passed tests/b.rs > t"]);
}

#[test]
fn a_quiet_pass_is_named_by_the_exact_filter() {
    let (_folder, collector) = attempt(&[]);
    collector.inject(&["./tests", "-q", "--exact", "cart::adds"].map(OsString::from), &BTreeMap::new());
    collector.scanner().feed(binary(".").as_bytes());
    assert_eq!(listed(&collector.finish(0.0)), ["Passed cart > adds"]);
}

#[test]
fn other_output_reports_nothing_and_hides_nothing() {
    let noise =
        "running 3 servers\nFAIL\tsomething else\npanic: no\ntest x ... ok\n".to_owned() + &"x".repeat(3 << 20) + "\n";
    let results = from_console(&[(noise + &binary("test t ... ok")).as_bytes()], 65536);
    assert_eq!(listed(&results), ["Passed t"]);
}

#[test]
fn a_cached_go_result_is_named() {
    assert!(from_console(&[b"ok  \tshop\t(cached)\n"], 64).problems[0].contains("-count=1"));
}

#[test]
fn a_failure_is_seen_once_its_line_is_whole() {
    let (_folder, mut collector) = attempt(&[]);
    let mut journal = OpenOptions::new().append(true).open(collector.marks_path().with_file_name("journal")).unwrap();
    let failed = line("failed");
    journal.write_all(&failed.as_bytes()[..10]).unwrap();
    assert_eq!(collector.first_failure(), None);
    journal.write_all(&failed.as_bytes()[10..]).unwrap();
    assert_eq!(collector.first_failure().unwrap().name, "t");
}

#[test]
fn a_second_run_never_hides_a_failure() {
    assert_eq!(listed(&from_journal(["began", "failed", "began", "passed"].map(line).concat())), ["Failed f > t"]);
}

#[test]
fn a_damaged_journal_is_named_and_passes_nothing() {
    for damage in [line("passed").trim_end().to_owned(), "passed\n".into(), "x".repeat(3 << 20)] {
        let results = from_journal(line("began") + &damage);
        assert_eq!(listed(&results), ["Unfinished f > t"]);
        assert!(results.problems[0].contains("incomplete"));
    }
}
