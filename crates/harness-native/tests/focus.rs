use std::collections::BTreeMap;
use std::ffi::OsString;

use harness_core::record::TestId;
use harness_core::study::Focus;

fn focus(file: &str, names: &[&str]) -> Focus {
    let tests = names.iter().map(|name| TestId { file: file.into(), name: (*name).into() }).collect();
    Focus { tests, ..Focus::default() }
}

fn narrow_in(go_flags: &str, command: &str, focus: &Focus) -> String {
    let env = BTreeMap::from([("GOFLAGS".into(), go_flags.into())]);
    let narrowed = harness_native::narrow(&Vec::from_iter(command.split(' ').map(OsString::from)), &env, focus);
    narrowed.join(" ".as_ref()).into_string().unwrap()
}

fn narrow(command: &str, focus: &Focus) -> String {
    narrow_in("", command, focus)
}

#[test]
fn go_runs_only_the_tests_and_packages_in_focus() {
    let two = focus("example.com/m/a", &["TestA > inner", "TestB"]);
    assert_eq!(narrow("go test -v ./...", &two), "go test -run=^(TestA|TestB)$ -v example.com/m/a");
    assert_eq!(narrow("go test -run Test -coverpkg ./... .", &two), "go test -run=^(TestA|TestB)$ -coverpkg ./... .");
    let again = Focus { repeats: 4, ..focus("", &["TestA"]) };
    assert_eq!(narrow("./x.test -test.count 1 -test.v", &again), "./x.test -test.run=^(TestA)$ -test.count=5 -test.v");
    let package = focus("example.com/m/a", &["(the package)"]);
    assert_eq!(narrow("go test ./...", &package), "go test example.com/m/a");
}

#[test]
fn rust_runs_only_the_tests_in_focus() {
    let unit = focus("m (src/lib.rs)", &["tests > a", "b #2"]);
    assert_eq!(narrow("cargo test -p m", &unit), "cargo test -p m --lib -- --exact b tests::a");
    assert_eq!(narrow("cargo nextest run a", &unit), "cargo nextest run -E test(=b) | test(=tests::a) a");
    let outer = focus("tests/it.rs", &["a"]);
    assert_eq!(narrow("cargo test -- --test-threads 1", &outer), "cargo test --tests -- --test-threads 1 --exact a");
    assert_eq!(narrow("cargo test --test it", &outer), "cargo test --test it -- --exact a");
    assert_eq!(narrow("target/debug/deps/it-12ab", &outer), "target/debug/deps/it-12ab --exact a");
}

#[test]
fn no_test_runs_that_the_users_own_filter_leaves_out() {
    let one = focus("", &["TestA"]);
    for command in [
        "go test -run TestB .",
        "go test --run=TestA/inner .",
        "./x.test -test.run ^TestB$",
        "cargo test other",
        "cargo test -- --nocapture other",
        "cargo test -- --skip Test",
        "cargo nextest run -E kind(lib)",
    ] {
        assert_eq!(narrow(command, &one), command);
    }
    assert_eq!(narrow_in("-run=TestB", "go test .", &one), "go test .");
}

#[test]
fn other_commands_and_what_has_no_name_are_left_alone() {
    assert_eq!(narrow("make test", &focus("", &["TestA"])), "make test");
    assert_eq!(narrow("go test ./...", &Focus::default()), "go test ./...");
    assert_eq!(narrow("go test ./...", &Focus { files: vec!["a.ts".into()], ..Focus::default() }), "go test ./...");
    assert_eq!(narrow("cargo test", &focus("src/lib.rs", &["item (line 3)"])), "cargo test");
    assert_eq!(narrow("./db.test", &focus("", &["connects"])), "./db.test");
}
