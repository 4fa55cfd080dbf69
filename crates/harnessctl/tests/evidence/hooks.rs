//! `--on-failure` and probes.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::given_time;
use crate::support::{Finished, Project, signal, skip, state, until};

fn with_hook(project: &Project, words: &str, hook: &str, command: &[&str]) -> Finished {
    let mut run = project.command(&format!("run --profile idle --json report.json {words}"), &[]);
    project.finish(run.args(["--on-failure", hook, "--"]).args(command).output().unwrap())
}

fn capture(run: &Finished) -> &Value {
    &run.attempt(0)["evidence"]["on_failure"]
}

#[test]
fn the_hook_runs_at_the_first_failed_test_while_the_suite_is_up() {
    let project = Project::new();
    if !project.program("node").arg("--version").output().is_ok_and(|node| node.status.success()) {
        return skip("node is not installed");
    }
    let suite = "
import fs from 'node:fs';
import test from 'node:test';
test('first; $(touch injected)', () => { throw new Error('no'); });
test('waits for the hook', { timeout: 120000 }, async () => {
  while (!fs.existsSync('hooked')) await new Promise((resolve) => setTimeout(resolve, 5));
});";
    project.write("a.test.mjs", suite);
    let run =
        with_hook(&project, "", r#"echo "saw $HARNESS_FAILED_TEST"; touch hooked"#, &["node", "--test", "a.test.mjs"]);
    assert_eq!(capture(&run)["after_exit"], false, "{}", run.stderr);
    run.expect(1).says("saw a.test.mjs > first; $(touch injected)");
    assert!(!project.path("injected").exists());
}

#[test]
fn after_an_unknown_command_the_hook_runs_outside_the_limits_and_is_labelled_late() {
    let project = Project::new();
    let run = with_hook(&project, "--set cpu.cores=1", "nproc; echo oops >&2; exit 3", &["false"]);
    let cores = String::from_utf8(project.program("nproc").output().unwrap().stdout).unwrap();
    assert_eq!(capture(&run)["output"], cores + "oops\n");
    run.expect(1).says("run after exit").says("ended with status 3");
}

#[test]
fn the_hook_does_not_run_after_a_pass() {
    let project = Project::new();
    with_hook(&project, "", "touch ran", &["true"]).expect(0);
    assert!(!project.path("ran").exists());
}

#[test]
fn at_a_timeout_the_hook_sees_the_command_alive() {
    let project = Project::new();
    let hook = "kill -0 $(cat pid) && echo alive";
    let run = |seconds| {
        with_hook(&project, &format!("--timeout {seconds}s"), hook, &["sh", "-c", "echo $$ > pid; exec sleep 1000"])
    };
    given_time(run, |run| capture(run)["output"] == "alive\n").expect(124).says("with the command still up");
}

#[test]
fn the_hooks_output_is_bounded_and_what_it_leaves_is_killed() {
    let project = Project::new();
    let run = with_hook(&project, "", "sleep 1000 & echo $! > pid; yes | head -c 5000000", &["false"]);
    let output = capture(&run)["output"].as_str().unwrap();
    assert!(output.len() < 70_000 && output.ends_with("[the rest was dropped]"));
    assert_eq!(capture(&run)["status"], 0);
    until("the hook's child ended", || state(project.read("pid").trim().parse().unwrap()).is_none());
}

#[test]
fn a_hook_that_hangs_ends_with_harnessctl() {
    for ending in [Signal::SIGTERM, Signal::SIGKILL] {
        let project = Project::new();
        let mut run = project.command("run --profile idle", &[]);
        run.args(["--on-failure", "sleep 1000 & echo $! > pid; wait", "--", "false"])
            .stderr(std::process::Stdio::null());
        let mut run = run.spawn().unwrap();
        until("the hook started", || project.read("pid").ends_with('\n'));
        signal(run.id(), ending);
        run.wait().unwrap();
        until("the hook's child ended", || state(project.read("pid").trim().parse().unwrap()).is_none());
    }
}

#[test]
fn a_probe_is_read_before_during_and_after() {
    let project = Project::new();
    project
        .write("level", "1")
        .write("p.toml", "[[probe]]\nname = 'level'\ncommand = 'echo noise >&2; cat level; echo >> reads'\n");
    // The third read to end from here began after the level was raised, and was recorded before the fourth began.
    let script = "echo 5 > next; mv next level; : > reads; until [ $(wc -l < reads) -ge 3 ]; do sleep 0.05; done; echo 2 > level";
    let run = project.shell("run --profile p.toml", script).expect(0).says("level: 1 → 2");
    let probe = &run.attempt(0)["evidence"]["probes"][0];
    assert!(probe["during"].as_array().unwrap().iter().any(|reading| reading[1] == json!(5.0)), "{probe}");
    assert_eq!(probe["error"], Value::Null);
}

#[test]
fn a_broken_probe_is_named_and_changes_no_result() {
    let project = Project::new();
    let probes = [
        ("words", "echo 3 rows"),
        ("nan", "echo NaN"),
        ("gone", "echo refused >&2; exit 2"),
        ("none", "grep -c x /dev/null"),
    ];
    project.write(
        "p.toml",
        probes.map(|(name, command)| format!("[[probe]]\nname = '{name}'\ncommand = '{command}'\n")).concat(),
    );
    let run = project.shell("run --profile p.toml", "true").expect(0).says("probe words: it printed `3 rows`");
    run.says("probe nan: it printed `NaN`").says("probe gone: it ended with status 2: refused").says("none: 0 → 0");
}
