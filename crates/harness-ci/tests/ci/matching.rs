use std::fs;
use std::path::Path;

use harness_ci::{Sameness, candidate_files, select};
use harness_core::record::TestId;

use crate::logs::{failures, sample};

/// Reads `file|name`.
pub fn ids(tests: &[&str]) -> Vec<TestId> {
    let id = |(file, name): (&str, &str)| TestId { file: file.into(), name: name.into() };
    tests.iter().map(|test| id(test.split_once('|').unwrap())).collect()
}

fn matched(log: &str, local: &[&str]) -> Vec<TestId> {
    failures(log)[0].matches(&ids(local))
}

#[test]
fn a_logged_failure_finds_its_local_test_and_no_other() {
    let junit = |class: &str, name: &str| {
        format!("<testsuite name='all'><testcase classname='{class}' name='{name}'><failure/></testcase></testsuite>")
    };
    let cases: [(&str, &[&str]); 13] = [
        (
            " FAIL  test/a.test.ts > cart > adds",
            &["api/test/a.test.ts|cart > adds", "api/test/a.test.ts|list > adds", "api/test/b.test.ts|cart > adds"],
        ),
        ("@shop/web:test:  FAIL  a.test.ts > adds", &["packages/web/a.test.ts|adds", "packages/api/a.test.ts|adds"]),
        (" FAIL  |dom| a.test.ts > adds", &["a.test.ts|adds [dom]", "a.test.ts|adds [node]"]),
        ("FAIL src\\a.test.js\n  ● cart › adds", &["src/a.test.js|cart > adds", "src/a.test.js|cart > never adds"]),
        ("  1) [web] › a.spec.ts:3:1 › buys › a step ──", &["e2e/a.spec.ts|buys [web]", "e2e/a.spec.ts|sells [web]"]),
        ("test at a.test.js:3:1\n✖ adds (1.5ms)", &["a.test.js|cart > adds", "b.test.js|adds"]),
        (
            "FAILED tests/test_a.py::TestA::test_b[x::y]",
            &["tests/test_a.py|TestA > test_b[x::y]", "tests/test_a.py|TestA > test_b[z::y]"],
        ),
        (
            &junit("tests.test_a.TestA", "test_b"),
            &["tests/test_a.py|TestA > test_b", "tests/test_c.py|TestA > test_b", "tests/test_a.py|TestB > test_b"],
        ),
        (&junit("cart adds", "cart adds"), &["a.test.js|cart > adds", "a.test.js|adds"]),
        (
            "--- FAIL: TestA/b (0.00s)\nFAIL\tshop/cart\t0.1s",
            &["shop/cart|TestA > b", "shop/cart|TestA", "shop/list|TestA > b"],
        ),
        ("FAIL [   0.1s] shop::outer adds", &["tests/outer.rs|adds", "shop (src/lib.rs)|adds"]),
        ("CartTest > addsTax() FAILED", &["shop.CartTest|addsTax", "shop.ListTest|addsTax", "shop.CartTest|adds"]),
        (
            "[ERROR] shop.CartTest.addsTax -- Time elapsed: 0.1 s <<< FAILURE!",
            &["src/test/java/shop/CartTest.java|addsTax()", "src/test/java/shop/ListTest.java|addsTax()"],
        ),
    ];
    for (log, local) in cases {
        assert_eq!(matched(log, local), ids(&local[..1]), "{log}");
    }
    assert_eq!(matched(" FAIL  a.test.ts > adds", &["b.test.ts|adds", "a.test.ts|removes"]), []);
}

#[test]
fn a_failed_hook_stands_for_its_suites_tests_and_a_go_package_for_its_unnamed_ones() {
    let local = ["a.test.ts|cart > adds", "a.test.ts|cart > removes", "a.test.ts|lists"];
    assert_eq!(matched("⎯⎯ Failed Suites 1 ⎯⎯\n FAIL  a.test.ts > cart\nError: boom", &local), ids(&local[..2]));
    assert_eq!(matched("--- FAIL: TestA (0.00s)\nFAIL\tshop\t0.1s", &["shop|(the package)"]), ids(&["shop|TestA"]));
}

#[test]
fn candidate_files_are_found_before_any_attempt() {
    let project = tempfile::tempdir().unwrap();
    for file in ["api/test/a.test.ts", "web/test/a.test.ts", "node_modules/api/test/a.test.ts", "py/test_suite.py"] {
        fs::create_dir_all(project.path().join(file).parent().unwrap()).unwrap();
        fs::write(project.path().join(file), "").unwrap();
    }
    let files = |log: &str| candidate_files(&failures(log), project.path());
    assert_eq!(files("@shop/api:test:  FAIL  test/a.test.ts > adds"), ["api/test/a.test.ts"]);
    assert_eq!(files(" FAIL  test/a.test.ts > adds"), ["api/test/a.test.ts", "web/test/a.test.ts"]);
    assert_eq!(files(&sample("pytest.xml")), ["py/test_suite.py"]);
    assert_eq!(files(&sample("go.log")), [""; 0]);
}

#[test]
fn the_same_failure_may_differ_in_numbers_and_in_the_machines_paths() {
    let compare = |log: &str, local: &str| failures(log)[0].compare(local, Path::new("/nowhere"));
    let log = " FAIL  test/a.test.ts > adds\nAssertionError: expected 12 to be 1 in /tmp/a1/b\n ❯ test/a.test.ts:14:3";
    let local =
        |message: &str, line: u32| format!("AssertionError: {message}\n    at /home/me/shop/test/a.test.ts:{line}:3");
    assert_eq!(compare(log, &local("expected +0 to be 1 in /var/tmp/x/y", 14)), Sameness::Same);
    assert!(matches!(compare(log, &local("expected 12 to be 1 in /tmp/a1/b", 15)), Sameness::OtherPlace { .. }));
    assert!(matches!(
        compare(log, &local("expected undefined to be 1 in /tmp/a1/b", 14)),
        Sameness::OtherMessage { .. }
    ));
    assert_eq!(compare("FAILED test_a.py::test_b", "assert 0 == 1"), Sameness::Unknown);
    assert_eq!(compare("FAILED test_a.py::test_b - assert [] == ['hel...", "assert [] == ['hello']"), Sameness::Same);
    let thrown = |line| {
        format!(
            "Error: boom\n    at boom (/p/support.cjs:9:9)\n    at Object.<anonymous> (/p/jest/suite.test.js:{line}:21)"
        )
    };
    assert_eq!(compare(&sample("jest.log"), &thrown(8)), Sameness::Same);
    assert!(matches!(compare(&sample("jest.log"), &thrown(12)), Sameness::OtherPlace { .. }));
    let go = |line| format!("a_test.go:3: started\na_test.go:{line}: got 0");
    let logged = format!("--- FAIL: TestA (0.00s)\n    {}", go(5).replace('\n', "\n    "));
    assert_eq!(compare(&logged, &go(5)), Sameness::Same);
    assert!(matches!(compare(&logged, &go(9)), Sameness::OtherPlace { .. }));
    let java = |class| {
        format!(
            "{class}: expected: <1> but was: <0>\n\tat org.junit.A.b(A.java:1)\n\tat shop.CartTest.addsTax(CartTest.java:16)"
        )
    };
    let short = "CartTest > addsTax() FAILED\n    org.opentest4j.AssertionFailedError at CartTest.java:16";
    assert_eq!(compare(short, &java("org.opentest4j.AssertionFailedError")), Sameness::Same);
    assert!(matches!(compare(short, &java("java.lang.IllegalStateException")), Sameness::OtherMessage { .. }));
}

#[test]
fn a_failure_on_a_line_that_has_moved_is_the_same() {
    let project = tempfile::tempdir().unwrap();
    fs::write(project.path().join("a.test.js"), "expect(a).toBe(1);\nawait sleep(5);\nexpect(b).toBe(1);\n").unwrap();
    let logged = &failures("FAIL a.test.js\n● adds\nboom\n> 2 | expect(b).toBe(1);\nat a.test.js:2:1")[0];
    assert_eq!(logged.compare("boom\n    at a.test.js:3:1", project.path()), Sameness::Same);
    assert!(matches!(logged.compare("boom\n    at a.test.js:1:1", project.path()), Sameness::OtherPlace { .. }));
}

#[test]
fn a_pattern_is_a_whole_name_a_part_or_an_expression() {
    let tests = ids(&[
        "t/a.test.ts|cart > adds",
        "t/a.test.ts|cart > adds tax (eu)",
        "t/test_b.py|TestB > test_c[1]",
        "shop|TestD > e",
    ]);
    let selected = |pattern| {
        Vec::from_iter(
            select(pattern, &tests).unwrap().iter().map(|test| tests.iter().position(|t| t == test).unwrap()),
        )
    };
    assert_eq!(selected("cart › adds"), [0]);
    assert_eq!(selected("ADDS"), [0, 1]);
    assert_eq!(selected("./t/a.test.ts"), [0, 1]);
    assert_eq!(selected("cart*(eu)"), [1]);
    assert_eq!(selected("t/test_b.py::TestB::test_c[1]"), [2]);
    assert_eq!(selected("TestD/e"), [3]);
    assert_eq!(selected("adds$|^TestD"), [0, 3]);
    let error = select("ads tax", &tests).unwrap_err().to_string();
    assert!(
        error.contains(
            "none of the 4 tests that the command ran; the nearest names are:\n  t/a.test.ts > cart > adds tax (eu)\n"
        ),
        "{error}"
    );
}
