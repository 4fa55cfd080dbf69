use crate::support::{Project, state};

#[test]
fn doctor_agrees_with_what_a_run_can_enforce() {
    let project = Project::new();
    let doctor = project.harnessctl("doctor", &[]);
    let sets = [
        ("CPU quota", "cpu.quota=1"),
        ("stalls", "stalls.longest=10ms"),
        ("IO limits", "io.write=100MiB/s"),
        ("memory limit", "memory.max=1GiB"),
        ("process limit", "pids.max=99"),
    ];
    for (name, set) in sets {
        let works = project.harnessctl(&format!("run --profile idle --set {set}"), &["true"]).status == 0;
        let line = format!("{:9}{name}", if works { "ok" } else { "missing" });
        assert!(doctor.stdout.contains(&line), "`{line}` is not in:\n{}{}", doctor.stdout, doctor.stderr);
    }
    assert_eq!(doctor.status, i32::from(doctor.stdout.contains("missing")));
}

#[test]
fn doctor_gives_the_cause_and_the_fix_of_what_is_missing() {
    let project = Project::new();
    let doctor =
        project.finish(project.command("doctor", &[]).env("HARNESS_CGROUPS", "off").output().unwrap()).expect(1);
    for words in ["missing  CPU quota      HARNESS_CGROUPS is off", "fix: unset HARNESS_CGROUPS", "ok       holds"] {
        assert!(doctor.stdout.contains(words), "`{words}` is not in:\n{}", doctor.stdout);
    }
}

#[test]
fn status_shows_a_run_and_stop_ends_it_with_a_report() {
    let project = Project::new();
    let (run, pid) = project.start("run --profile idle --repeat 9", "echo $$; exec sleep 600");
    let status = project.harnessctl("status --json", &[]).expect(0).stdout;
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    let ours = status["sandboxes"].as_array().unwrap().iter().find(|it| it["owner"]["pid"] == run.id()).unwrap();
    let table = project.harnessctl("status", &[]).expect(0).stdout;
    let line = table.lines().find(|line| line.starts_with(&format!("{} ", ours["id"]))).unwrap();
    assert!(line.ends_with("sh under idle"), "{table}");

    project.harnessctl(&format!("stop {}", ours["id"]), &[]).expect(0);
    assert_eq!(state(pid.parse().unwrap()), None);
    let run = project.finish(run.wait_with_output().unwrap()).expect(143);
    assert_eq!(run.json["attempts"].as_array().unwrap().len(), 1);
    project.harnessctl(&format!("stop {}", ours["id"]), &[]).expect(125).says("harnessctl status");
}
