//! The samples are the real runners' output; `tests/samples/make.sh` writes them.

use std::io::{self, Read};

use harness_ci::{Failure, LogError, parse_log};
use proptest::prelude::*;

const CONSOLE_SAMPLES: [&str; 16] = [
    "cargo.log",
    "go.log",
    "go-json.log",
    "go-verbose.log",
    "gradle.log",
    "gradle-full.log",
    "jest.log",
    "mocha.log",
    "nextest.log",
    "node-spec.log",
    "node-tap.log",
    "playwright.log",
    "pytest.log",
    "pytest-no-traceback.log",
    "surefire.log",
    "vitest.log",
];

pub fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn failures(log: impl AsRef<[u8]>) -> Vec<Failure> {
    parse_log(log.as_ref(), "ci.log").unwrap().failures
}

/// A line for each failure: the test, the place and the message's first line.
fn summary(log: impl AsRef<[u8]>) -> String {
    let line = |failure: &Failure| {
        let place = failure.place().map(|place| place.to_string()).unwrap_or_default();
        format!("{} | {place} | {}", failure.test, failure.message.lines().next().unwrap_or("")).trim_end().to_owned()
            + "\n"
    };
    failures(log).iter().map(line).collect()
}

#[test]
fn each_runners_failures_are_read_with_their_places_and_messages() {
    let names = CONSOLE_SAMPLES.into_iter().chain(["pytest.xml", "vitest.xml"]);
    let found: String = names.map(|name| format!("# {name}\n{}", summary(sample(name)))).collect();
    assert!(found == sample("expected.txt"), "not as in expected.txt:\n{found}");
}

#[test]
fn a_prefix_changes_no_failure() {
    let prefixes: [fn(usize) -> String; 9] = [
        |at| format!("2027-01-04T10:{:02}:07.{at:07}Z ", at % 60),
        |at| format!("2027-01-04T10:00:07.{at:06}Z 01{} ", ["O", "E"][at % 2]),
        |at| format!("test (20.x)\tRun pnpm test\t2027-01-04T10:00:07.{at:07}Z "),
        |at| format!("[2027-01-04T10:00:07.{at:03}Z] "),
        |at| format!("10:00:{:02}  ", at % 60),
        |_| "\x1b[36m@shop/api:test: \x1b[0m".into(),
        |_| "packages/api test: ".into(),
        |at| format!("api-1  | 2027-01-04T10:00:07.{at:09}Z "),
        |at| format!("#14 {}.{:03} ", at / 3, at % 1000),
    ];
    for name in CONSOLE_SAMPLES {
        let log = sample(name);
        for prefix in prefixes {
            let prefixed: String =
                log.lines().enumerate().map(|(at, line)| format!("{}{line}\n", prefix(at))).collect();
            assert_eq!(summary(prefixed), summary(&log), "{name} after {:?}", prefix(0));
        }
    }
}

#[test]
fn the_interleaved_output_of_a_workspace_is_told_apart() {
    let logs = CONSOLE_SAMPLES.map(sample);
    let mut streams = logs.each_ref().map(|log| log.lines());
    let mut mixed = String::new();
    for _ in 0..logs.iter().map(|log| log.lines().count()).max().unwrap() {
        for (at, stream) in streams.iter_mut().enumerate() {
            mixed.extend(stream.next().map(|line| format!("package{at}:test: {line}\n")));
        }
    }
    let all = failures(mixed);
    for (at, log) in logs.iter().enumerate() {
        let own = all.iter().filter(|failure| failure.prefix == format!("package{at}:test:"));
        let own = Vec::from_iter(own.map(|failure| Failure { prefix: String::new(), ..failure.clone() }));
        assert_eq!(own, failures(log), "{}", CONSOLE_SAMPLES[at]);
    }
}

#[test]
fn one_runners_report_after_anothers_loses_no_failure() {
    let names =
        ["go.log", "mocha.log", "pytest.log", "jest.log", "cargo.log", "node-tap.log", "vitest.log", "surefire.log"];
    assert_eq!(summary(names.map(sample).concat()), names.map(|name| summary(sample(name))).concat());
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same() {
    for name in CONSOLE_SAMPLES.into_iter().chain(["vitest.xml"]) {
        let windows = format!("\u{feff}{}", sample(name).replace('\n', "\r\n"));
        let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(failures(&windows), failures(sample(name)), "{name}");
        assert_eq!(failures(utf16), failures(sample(name)), "{name} in UTF-16");
        assert_eq!(summary(sample(name).replace('\n', "\r")), summary(sample(name)), "{name} with CR");
    }
}

#[test]
fn a_log_copied_from_a_web_page_reads_the_same() {
    for name in CONSOLE_SAMPLES {
        assert_eq!(summary(sample(name).replace(' ', "\u{a0}")), summary(sample(name)), "{name}");
    }
}

#[test]
fn a_file_with_no_failure_is_an_error_that_names_the_cause() {
    let error = |log: &[u8]| parse_log(log, "ci.log").unwrap_err();
    assert!(matches!(error(b""), LogError::Empty { .. }));
    assert!(matches!(error(b"PK\x03\x04rest"), LogError::Archive { format: "zip", .. }));
    assert!(matches!(error(b"<testsuite><testcase name='a'/></testsuite>"), LogError::NoneInReport { .. }));
    let green = "=== RUN   TestA\n--- PASS: TestA (0.00s)\nok  \tshop\t0.1s\n> Task :compileJava FAILED\n0 failing\n";
    assert!(error(green.as_bytes()).to_string().starts_with("found no failed test in ci.log"));
}

#[test]
fn a_failure_is_found_after_an_endless_line_and_keeps_its_place_after_an_endless_message() {
    let message = format!("{}\n", "<div>".repeat(20)).repeat(2000);
    let log = format!("\n FAIL  a.test.ts > shows\nError: boom\n{message} ❯ a.test.ts:7:3\n");
    let found = parse_log(io::repeat(b'x').take(8 << 20).chain(log.as_bytes()), "ci.log").unwrap().failures;
    assert_eq!(found[0].place().unwrap().to_string(), "a.test.ts:7");
    assert!(found[0].message.len() < 10_000);
}

#[test]
fn failures_past_the_limit_are_noted() {
    let log: String = (0..1100).map(|at| format!("FAILED test_a.py::test_{at}\n")).collect();
    let log = parse_log(log.as_bytes(), "ci.log").unwrap();
    assert_eq!((log.failures.len(), log.notes), (1000, vec!["only the first 1000 failed tests were read".to_owned()]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_log_that_is_cut_and_spliced_gives_named_tests_or_an_error(pieces in prop::collection::vec((0..16usize, 0..4000usize, 0..600usize), 1..12)) {
        let piece = |&(name, start, length)| Vec::from_iter(sample(CONSOLE_SAMPLES[name]).bytes().cycle().skip(start).take(length));
        match parse_log(&pieces.iter().flat_map(piece).collect::<Vec<_>>()[..], "ci.log") {
            Ok(log) => prop_assert!(log.failures.iter().all(|failure| !failure.test.to_string().is_empty())),
            Err(error) => prop_assert!(error.to_string().contains("ci.log")),
        }
    }
}
