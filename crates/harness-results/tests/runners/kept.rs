//! A failed test waits before its teardown until it is let go.

use std::io::Read;
use std::net::TcpStream;
use std::sync::{Arc, OnceLock};

use harness_core::record::TestStatus;

use crate::fixture::Fixture;

/// The test of each fixture starts a server, leaves its port among the marks, and fails. Its teardown stops the server.
fn expect_kept(fixture: Fixture, script: &str) {
    let answered = Arc::new(OnceLock::new());
    let answer = answered.clone();
    let fixture = fixture.keeping_failed_tests(move |test, marks| {
        let port: u16 = marks.lines().find_map(|line| line.parse().ok()).unwrap();
        let mut greeting = String::new();
        TcpStream::connect(("127.0.0.1", port)).unwrap().read_to_string(&mut greeting).unwrap();
        answer.set((test.clone(), greeting, marks.contains("after"))).unwrap();
    });
    let run = fixture.run(script);
    let (test, greeting, was_torn_down) = answered.get().unwrap_or_else(|| panic!("not kept: {}", run.console));
    assert_eq!((test, &**greeting, was_torn_down), (&run.tests[0].id, "hello", &false), "{script}");
    assert_eq!(Vec::from_iter(run.tests.iter().map(|test| test.status)), [TestStatus::Failed], "{}", run.console);
    assert!(run.expect_reasons(&[]).marks.contains("\nafter\nF["), "{}", run.marks);
}

#[test]
fn a_failed_javascript_test_is_kept_with_its_server_answering() {
    for (folder, script) in [
        ("vitest", "node ../node_modules/vitest/vitest.mjs run kept"),
        ("vitest", "node ../node_modules/vitest3/vitest.mjs run --pool=vmThreads kept"),
        ("jest", "jest kept"),
        ("mocha", "mocha kept.cjs"),
        ("node-test", "node --test kept.cjs"),
        ("playwright", "playwright test --retries=0 kept"),
    ] {
        let Some(fixture) = Fixture::node(folder) else { return };
        expect_kept(fixture, script);
    }
}

#[test]
fn a_failed_python_test_is_kept_with_its_fixture_standing() {
    let Some(fixture) = Fixture::pytest() else { return };
    expect_kept(fixture, "pytest kept.py");
}
