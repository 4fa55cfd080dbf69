//! Failure messages in the forms that runners print them.

use std::fs;

use harness_core::record::TestId;
use harness_explain::{failure_place, headline};
use tempfile::TempDir;

fn project() -> TempDir {
    let root = tempfile::Builder::new().prefix("my project ").tempdir().unwrap();
    let numbered =
        |first: &str| format!("{first}\r\n{}", String::from_iter((2..=40).map(|n| format!("  line {n}\r\n"))));
    for (file, first) in [
        ("test/orders.test.ts", ""),
        ("src/orders.ts", ""),
        ("node_modules/chai/index.js", ""),
        ("tests/test_orders.py", ""),
        ("threading.py", ""),
        ("store/store_test.go", "t.Logf(\"starting\")"),
        ("cache/store_test.go", ""),
        ("src/lib.rs", ""),
        ("src/test/java/shop/OrdersTest.java", ""),
        ("src/test/java/bank/OrdersTest.java", ""),
        ("queue.c", ""),
    ] {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), numbered(first)).unwrap();
    }
    root
}

/// `ROOT` in the message stands for the project's folder.
fn place(test_file: &str, message: &str) -> Option<String> {
    let root = project();
    let test = TestId { file: test_file.into(), name: "TestStore".into() };
    let message = message.replace("ROOT", root.path().to_str().unwrap());
    let line = failure_place(&message, root.path(), root.path(), &test)?;
    assert_eq!(line.text, format!("line {}", line.line));
    Some(line.to_string())
}

#[test]
fn each_runners_message_gives_its_headline_and_the_line_in_the_test() {
    for (test_file, message, expected_headline, expected_place) in [
        (
            "test/orders.test.ts",
            "AssertionError: expected 0 to be 1\n    at assert (ROOT/node_modules/chai/index.js:3:1)\n    \
             at check (ROOT/src/orders.ts:5:2)\n    at async file://ROOT/test/orders.test.ts:14:9",
            "expected 0 to be 1",
            "test/orders.test.ts:14",
        ),
        (
            "test/orders.test.ts",
            "\x1b[31mTypeError\x1b[39m: gone\n \x1b[36m❯\x1b[39m Module.place src/orders.ts:\x1b[2m5:2\x1b[22m",
            "TypeError: gone",
            "src/orders.ts:5",
        ),
        (
            "",
            "node:assert:90\n  throw new AssertionError(obj);\n  ^\n\nAssertionError [ERR_ASSERTION]: 1 == 2\n    \
             at Timeout._onTimeout (/home/runner/work/shop/shop/test/orders.test.ts:8:10) {",
            "1 == 2",
            "test/orders.test.ts:8",
        ),
        (
            "tests/test_orders.py",
            "assert 0 == 1\ntests/test_orders.py:20: in test_audit\n    check()\ntests/test_orders.py:9: AssertionError",
            "assert 0 == 1",
            "tests/test_orders.py:9",
        ),
        (
            "",
            "Traceback (most recent call last):\n  File \"ROOT/tests/test_orders.py\", line 7, in <module>\n  \
             File \"/opt/elsewhere/lib/python3.12/threading.py\", line 30, in join\nRuntimeError: not started",
            "RuntimeError: not started",
            "tests/test_orders.py:7",
        ),
        (
            "example.com/shop/cache",
            "=== RUN   TestStore\n    store_test.go:12: got 0, want 1\n--- FAIL: TestStore (0.05s)",
            "got 0, want 1",
            "cache/store_test.go:12",
        ),
        (
            "example.com/shop/store",
            "store_test.go:1: starting\n    store_test.go:30: got 0",
            "starting",
            "store/store_test.go:30",
        ),
        (
            "example.com/shop/store",
            "store_test.go:12: \n\tError Trace:\tROOT/store/store_test.go:12\n\tError:      \tShould be true",
            "Should be true",
            "store/store_test.go:12",
        ),
        (
            "shop",
            "thread 'stores' (12) panicked at src/lib.rs:21:9:\nassertion `left == right` failed\n  left: 0\n right: 1",
            "assertion `left == right` failed",
            "src/lib.rs:21",
        ),
        (
            "shop.OrdersTest",
            "java.lang.AssertionError: expected:<1> but was:<0>\n\tat org.junit.Assert.fail(Assert.java:89)\n\t\
             at app//shop.OrdersTest$Nested.lambda$audits$0(OrdersTest.java:24)",
            "expected:<1> but was:<0>",
            "src/test/java/shop/OrdersTest.java:24",
        ),
        ("", "queue: queue.c:17: main: Assertion `done' failed.", "Assertion `done' failed.", "queue.c:17"),
    ] {
        assert_eq!(headline(message), expected_headline);
        assert_eq!(place(test_file, message).as_deref(), Some(expected_place), "{message}");
    }
}

#[test]
fn no_line_is_guessed() {
    for message in [
        "",
        "Error: Timeout of 2000ms exceeded. (ROOT/test/orders.test.ts)",
        "Error: past the end\n    at ROOT/src/orders.ts:41:1",
        "store_test.go:12: either of two files",
        "thread 'main' panicked at /ci/.cargo/registry/src/index/tokio-1.0/src/lib.rs:3:1:\nin a dependency",
        "Error: outside\n    at ROOT/../../etc/passwd:1:1",
    ] {
        assert_eq!(place("", message), None, "{message}");
    }
}
