//! `--record` and `profiles learn`.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::jobs::Machine;
use crate::support::{Project, children, signal, skip, state, until};

/// Ends once the recorder has written a second.
const FOR_A_SAMPLE: &str = "until [ -s ci.jsonl ]; do sleep 0.05; done";

fn samples(project: &Project) -> Vec<Value> {
    project.read("ci.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn has_text(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_text),
        Value::Object(fields) => fields.values().any(has_text),
        value => value.is_string(),
    }
}

fn learn(project: &Project, file: &str) -> toml::Table {
    project.harnessctl(&format!("profiles learn {file}"), &[]).expect(0).stdout.parse().unwrap()
}

#[test]
fn a_recording_needs_no_cgroup_holds_only_numbers_and_gives_a_profile_that_runs() {
    let machine = Machine::without_cgroups();
    let project = &machine.project;
    project.finish(machine.exec("--record ci.jsonl", FOR_A_SAMPLE).output().unwrap()).expect(0);
    let all = samples(project);
    assert!(!all.iter().any(has_text));
    for measure in ["/gaps/0/1", "/speed/steps_per_ms", "/machine/cores", "/machine/memory_bytes", "/load/busy_usec"] {
        assert!(all[0].pointer(measure).and_then(Value::as_u64) > Some(0), "{measure} in {}", all[0]);
    }
    project.write("ci.toml", learn(project, "ci.jsonl").to_string());
    project.shell("run --profile ci.toml", "true").expect(0);
}

#[test]
fn the_recorder_feels_the_commands_cores_and_quota() {
    let project = Project::new();
    let busy = "until [ -s ci.jsonl ]; do :; done";
    let record = || {
        project
            .write("ci.jsonl", "")
            .shell("run -p idle --set cpu.cores=1 --set cpu.quota=0.05 --record ci.jsonl", busy)
    };
    let finished = record();
    if finished.stderr.contains("cannot give") {
        return skip("this machine has no CPU quota");
    }
    finished.expect(0);
    // A stall of a run around this suite is the tightest quota, if the recorder starts just then.
    until("the recorder found the command's quota", || {
        samples(&project)[0]["throttling"]["quota_usec"] == 5000 || record().status != 0
    });
    let first = &samples(&project)[0];
    assert_eq!((&first["machine"]["cores"], &first["throttling"]["quota_usec"]), (&1.into(), &5000.into()));
    let longest = first["gaps"].as_array().unwrap().last().unwrap()[0].as_u64();
    assert!(longest > Some(40), "{first}");
    assert!(learn(&project, "ci.jsonl")["cpu"].get("quota").is_some());
}

#[test]
fn a_recording_survives_sigkill_and_later_jobs_add_to_it() {
    let machine = Machine::new();
    let job = machine.submit("job", "--record ci.jsonl");
    let recorder = children(job.child.id(), "__record")[0];
    until("a sample is written", || machine.project.read("ci.jsonl").ends_with('\n'));
    signal(job.child.id(), Signal::SIGKILL);
    until("the recorder is gone", || state(recorder).is_none());
    machine.submit("next", "--record ci.jsonl").end();
    let all = samples(&machine.project);
    assert_ne!(all[0]["id"], all[all.len() - 1]["id"]);
    assert!(learn(&machine.project, "ci.jsonl").contains_key("bound"));
}

#[test]
fn a_full_disk_costs_the_recording_and_not_the_job() {
    let machine = Machine::new();
    let output = machine.exec("--record /dev/full", "true").output().unwrap();
    machine.project.finish(output).expect(0).says("the recording is incomplete: No space left");
}

#[test]
fn another_file_is_never_recorded_into() {
    let project = Project::new();
    project.write("package.json", "{\"name\": \"app\"}\n");
    project.shell("run -p idle --record package.json", "touch ran").expect(125).says("not part of a recording");
    project.shell("run -p idle --record -", "touch ran").expect(125).says("name a file");
    assert_eq!((project.read("package.json").len(), project.path("ran").exists()), (16, false));
}

#[test]
fn a_recording_saved_by_windows_or_cut_short_gives_the_same_profile() {
    let line = concat!(
        r#"{"harness_recording":1,"id":7,"machine":{"cores":1},"speed":{"method":0,"steps_per_ms":1},"#,
        r#""gaps":[[0,99],[8,1]],"load":{"length_usec":1000000,"busy_usec":1000000},"#,
        r#""job":{"cpu_usec":250000,"served":0.25,"written_bytes":0}}"#
    );
    let project = Project::new();
    project.write("clean", format!("{line}\n{line}\n")).write("windows", format!("\u{feff}{line}\r\n{line}\r\n"));
    project.write("cut", format!("{line}\n{line}\n{}", &line[..50])).write("empty", "").write("log", "ok 1\n");
    let clean = learn(&project, "clean");
    assert_eq!((clean["bound"].as_str(), clean["neighbour"][0]["workers"].as_integer()), (Some("8ms"), Some(3)));
    assert_eq!([learn(&project, "windows"), learn(&project, "cut")], [clean.clone(), clean]);

    project.harnessctl("profiles learn cut", &[]).says("line 3 of cut is cut short");
    project.harnessctl("profiles learn empty", &[]).expect(125).says("too short");
    project.harnessctl("profiles learn clean log", &[]).expect(125).says("cannot read log: line 1");
    project.harnessctl("profiles learn nonesuch", &[]).expect(125).says("cannot read nonesuch");
}
