use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::{Project, signal};

const FAILS_EVERY_OTHER_TIME: &str = "if rm flag 2>/dev/null; then echo 'Error: <boom>'; exit 1; fi; touch flag";

fn ids(project: &Project) -> Vec<String> {
    let list = project.harnessctl("report --list", &[]).expect(0).stdout;
    list.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

fn exported(project: &Project, runs: &str) -> Value {
    serde_json::from_str(&project.harnessctl(&format!("report --json - {runs}"), &[]).expect(0).stdout).unwrap()
}

#[test]
fn the_latest_run_is_printed_as_it_ended_and_earlier_ones_by_id() {
    let project = Project::new();
    project.shell("run --profile idle", "exit 0").expect(0);
    let live = project.shell("run --profile idle --repeat 4", FAILS_EVERY_OTHER_TIME).expect(1);
    let printed = project.harnessctl("report", &[]).expect(0).stdout;
    let (title, report) = printed.split_once('\n').unwrap();
    assert!(
        title.contains("if rm flag") && report.contains(".F.F 2 of 4") && live.stderr.contains(report),
        "{printed}"
    );
    assert_eq!(exported(&project, "")["tests"], live.json["tests"]);

    let list = project.harnessctl("report --list", &[]).stdout;
    assert!(
        list.lines().zip(["passed 1 of 1", "failed 2 of 4"]).filter(|(line, end)| line.contains(end)).count() == 2,
        "{list}"
    );
    assert!(project.harnessctl(&format!("report {}", ids(&project)[0]), &[]).stdout.contains("passed under idle"));
}

#[test]
fn every_export_is_written_in_one_call() {
    let project = Project::new();
    project.shell("run --profile idle --repeat 2", FAILS_EVERY_OTHER_TIME).expect(1);
    project.harnessctl("report --html r.html --junit r.xml --markdown r.md --json r.json", &[]).expect(0);
    for (file, text) in
        [("r.html", "End of its output"), ("r.xml", "&lt;boom&gt;"), ("r.md", "`.F` 1 of 2"), ("r.json", "<boom>")]
    {
        assert!(project.read(file).contains(text), "{file}: {}", project.read(file));
    }
}

#[test]
fn a_folder_from_another_machine_merges_with_a_local_run() {
    let (here, there) = (Project::new(), Project::new());
    here.shell("run --profile idle --repeat 2", FAILS_EVERY_OTHER_TIME);
    there.shell("run --profile idle --repeat 4", FAILS_EVERY_OTHER_TIME);
    fs::rename(there.path("state/harness/runs").join(&ids(&there)[0]), here.path("artefact")).unwrap();
    let merged = exported(&here, &format!("artefact {}", ids(&here)[0]));
    assert_eq!(merged["tests"][0]["idle"], serde_json::json!({"failures": 3, "attempts": 6}));
}

#[test]
fn a_killed_run_keeps_the_attempts_that_it_finished() {
    let project = Project::new();
    let script = "echo >> count; [ $(wc -l < count) -lt 3 ] && exit 1; echo third; exec sleep 1000";
    let (mut run, _) = project.start("run --profile idle --repeat 5", script);
    signal(run.id(), Signal::SIGKILL);
    run.wait().unwrap();
    assert!(project.harnessctl("report", &[]).expect(0).stdout.contains("failed 2 of 2 attempts"));
}

#[test]
fn mistakes_get_the_cause_and_the_fix() {
    let project = Project::new();
    project.harnessctl("report", &[]).expect(125).says("no past runs").says("harnessctl run");
    project.harnessctl("report 1999", &[]).expect(125).says("there is no run 1999").says("--list");
    project.harnessctl("report tmp", &[]).expect(125).says("tmp holds no record.jsonl");
    project.shell("run --profile idle", "true");
    project.write("kept.html", "kept");
    project.harnessctl("report report.json --html kept.html", &[]).expect(125).says("not a run record");
    assert_eq!(project.read("kept.html"), "kept");
    project.harnessctl("report --html nowhere/r.html", &[]).expect(125).says("cannot write nowhere/r.html");
    project.harnessctl("report --json /dev/full", &[]).expect(125).says("No space left");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = Project::new();
    project.shell("run --profile idle", "true");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(project.finish(project.command("report", &[]).stdout(writer).output().unwrap()).expect(0).stderr, "");
}
