use harness_results::Collector;

use crate::fixture::Fixture;

#[test]
fn a_nested_harness_keeps_its_tests_to_itself() {
    let Some(fixture) = Fixture::new("mocha", "test -d node_modules -a -d .venv") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let outer = Collector::new(scratch.path(), scratch.path(), &[]).unwrap();
    let run = fixture.inside(&outer).run("mocha nested.cjs && pytest ../pytest/nested.py");
    run.expect(&["Passed nested.cjs > is nested", "Passed ../pytest/nested.py > test_is_nested"]);
    assert_eq!(outer.finish(0.0).tests, []);
}
