//! `run --copies`.

use crate::support::Project;

/// Ends once all three copies have come this far.
const MEET: &str = "touch here.$HARNESS_COPY; until [ -e here.0 -a -e here.1 -a -e here.2 ]; do sleep 0.02; done";

#[test]
fn copies_run_at_once_on_the_same_core_each_with_its_index_folder_and_result() {
    let project = Project::new();
    let script = format!(
        "{{ echo $TMPDIR; grep Cpus_allowed_list /proc/self/status; }} >$TMPDIR/own; {MEET}
         cp $TMPDIR/own seen.$HARNESS_COPY; [ $HARNESS_COPY != 2 ] || exit 9"
    );
    let finished = project.shell("run -p idle --set cpu.cores=1 --copies 3", &script).expect(9);
    let seen = [0, 1, 2].map(|copy| project.read(&format!("seen.{copy}")));
    let [a, b, c] = seen.each_ref().map(|text| text.split_once('\n').unwrap());
    assert!(a.0 != b.0 && b.0 != c.0 && a.0 != c.0 && !std::path::Path::new(a.0).exists(), "{seen:?}");
    assert!(a.1 == b.1 && b.1 == c.1 && !a.1.contains(['-', ',']), "{seen:?}");
    for (copy, status) in [0, 0, 9].into_iter().enumerate() {
        let attempt = finished.attempt(copy);
        assert_eq!((&attempt["copy"], &attempt["outcome"]["exited"]), (&copy.into(), &status.into()));
    }
}

#[test]
fn copies_that_want_the_same_file_collide_and_others_do_not() {
    let project = Project::new();
    project.shell("run -p idle --copies 3", "LC_ALL=C mkdir lock").expect(1).says("copies collide");
    let finished = project.shell("run -p idle --copies 3", "echo 'error: timed out'; [ $HARNESS_COPY = 0 ]").expect(1);
    assert!(!finished.says("failed among copies").stderr.contains("collide"));
}
