use crate::support::{Project, assert_within_bound};

/// Uses a fixed amount of CPU time, however long that takes.
const COMPUTE: &str = "import time\nwhile time.process_time() < 0.5: pass";

#[test]
fn neighbours_reach_the_command_with_or_without_cgroups() {
    for cgroups in ["on", "off"] {
        let project = Project::new();
        project.write("hogs.toml", "[[neighbour]]\nkind = \"cpu\"\nworkers = 3\n");
        let mut command = project.command("run -p hogs.toml --json report.json", &["python3", "-c", COMPUTE]);
        let run = project.finish(command.env("HARNESS_CGROUPS", cgroups).output().unwrap()).expect(0);
        let total = |name: &str| run.attempt(0)["totals"][name].as_u64().unwrap();
        assert!(total("run_delay_usec") > total("cpu_usec") / 2, "{}", run.attempt(0)["totals"]);
    }
}

#[test]
fn a_load_that_is_kept_to_one_test_spares_the_others() {
    let script = r#"
import os, sys, time
with open(os.environ["HARNESS_MARKS"], "a", buffering=1) as marks:
    marks.write(f'B["","{sys.argv[1]}"]\n')
    until = time.process_time() + 0.15
    while time.process_time() < until: pass
"#;
    let project = Project::new();
    project.write("one.toml", "load_during = { name = \"slow\" }\n[cpu]\nquota = 0.05\n");
    let throttled = |name| {
        let run = project.harnessctl("run -p one.toml --json report.json", &["python3", "-I", "-c", script, name]);
        run.expect(0).attempt(0)["totals"]["throttled_usec"].as_u64().unwrap_or(0)
    };
    assert_eq!(throttled("other"), 0);
    assert!(throttled("slow") > 0);
}

#[test]
fn stalls_throttle_the_command() {
    let project = Project::new();
    project.write("stalls.toml", "[stalls]\nshortest = \"150ms\"\nlongest = \"200ms\"\n");
    let run = project.shell("run -p stalls.toml", "for n in $(seq 24); do sleep 0.05; done").expect(0);
    let attempt = run.attempt(0);
    assert!(attempt["totals"]["throttled_usec"].as_u64().unwrap() > 100_000, "{}", attempt["totals"]);
    assert!(!attempt["delays"].as_array().unwrap().is_empty());
    assert_within_bound(attempt, 700.0);
}

#[test]
fn holds_stay_within_the_realism_bound() {
    let project = Project::new();
    project.write("holds.toml", "bound = \"100ms\"\n[[hold]]\nprocess = \"*\"\nthread = \"*\"\ndelay = \"40ms\"\n");
    let run =
        project.shell("run -p holds.toml", "for n in $(seq 20); do sleep 0.02 & sleep 0.01; wait; done").expect(0);
    assert!(run.attempt(0)["delays"].as_array().unwrap().len() > 3);
    assert_within_bound(run.attempt(0), 100.0);
}

#[test]
fn a_hold_that_is_never_reached_is_named_and_is_no_pass() {
    let project = Project::new();
    project.write("hold.toml", "[[hold]]\nprocess = \"server\"\nthread = \"main\"\ndelay = \"9ms\"\n");
    project.shell("run -p hold.toml", "true").expect(3).says("the hold on `server`, thread `main`, was never reached");
}

#[test]
fn a_command_that_only_starts_up_is_not_stalled() {
    let run = Project::new()
        .shell("run --set cpu=none --set neighbour=none", "n=0; while [ $n -lt 2000 ]; do n=$((n + 1)); done")
        .expect(0);
    let delays = run.attempt(0)["delays"].as_array().unwrap();
    // After three seconds, as on a very busy machine, start-up is taken to be over.
    let is_late = |stall: &serde_json::Value| stall["at_ms"].as_f64() > Some(3000.0);
    assert!(delays.iter().all(is_late), "{delays:?}");
}

#[test]
fn a_program_that_never_retries_eintr_passes_under_ci_saturated() {
    let project = Project::new();
    let program = project.compile("no_eintr");
    let run = project.harnessctl("run --repeat 3 --set stalls.longest=60ms --json report.json", &[&program]).expect(0);
    assert!((0..3).any(|index| !run.attempt(index)["delays"].as_array().unwrap().is_empty()));
}

#[test]
fn the_flaky_example_fails_under_ci_saturated() {
    let project = Project::new();
    let script = project.example("test_flaky.py");
    project.harnessctl("run --until-fail --repeat 60", &["python3", &script]).expect(1).says("has not been delivered");
}
