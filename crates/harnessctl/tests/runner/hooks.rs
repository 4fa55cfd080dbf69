//! The hook scripts, called as the runners call them.

use std::os::unix::fs::{PermissionsExt, symlink};

use nix::sys::signal::Signal;

use crate::jobs::{Job, Machine};
use crate::support::{signal, skip, state, until};

const HOOKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../hooks");
const WORKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runner/worker.sh");
const STEP: &str = "echo started; read -r status; exit $status";

fn worker<'a>(machine: &'a Machine, name: &str, step: &str, variables: &[(&str, &str)]) -> Job<'a> {
    let program = machine.project.path("Runner.Worker");
    let _ = symlink("/bin/bash", &program);
    let mut command = machine.program(program);
    command.args([WORKER, HOOKS, step]).env("HARNESS_SLOTS", "1").env("GITHUB_STEP_SUMMARY", format!("{name}.md"));
    command.envs([("GITHUB_REPOSITORY", "o/r"), ("GITHUB_JOB", name), ("GITHUB_REF_NAME", "7/merge")]);
    machine.spawn(name, command.env("GITHUB_RUN_ID", "1").envs(variables.iter().copied()))
}

/// One worker in its step, and one waiting in its first hook.
fn two_workers(machine: &Machine) -> (Job<'_>, Job<'_>) {
    let first = worker(machine, "first", STEP, &[]);
    first.await_words("started\n");
    let second = worker(machine, "second", STEP, &[]);
    second.await_words("running: o/r first on 7/merge, run 1");
    (first, second)
}

#[test]
fn a_job_waits_until_the_one_before_it_has_completed() {
    for machine in [Machine::new(), Machine::without_cgroups()] {
        let (first, second) = two_workers(&machine);
        assert!(!second.has_started());
        first.tell("0");
        second.await_words("started\n");
        first.await_words("result: Succeeded");
        assert!(!first.said().contains("::") && !first.said().contains("left behind"), "{}", first.said());
        assert_eq!(machine.project.read("first.md"), "");
    }
}

#[test]
fn a_cancelled_job_frees_its_slot() {
    let machine = Machine::new();
    let (first, second) = two_workers(&machine);
    signal(first.child.id(), Signal::SIGUSR1);
    first.await_words("result: Canceled");
    second.await_words("started\n");
}

#[test]
fn a_job_that_is_cancelled_in_the_queue_leaves_it_at_once() {
    let machine = Machine::new();
    let (_first, second) = two_workers(&machine);
    signal(second.child.id(), Signal::SIGUSR1);
    second.await_words("result: Canceled");
    assert!(!second.has_started() && !second.said().contains("::"), "{}", second.said());
    assert!(machine.submit("third", "--slots 1").said().contains(" 1 to end first"));
}

#[test]
fn a_worker_that_is_killed_frees_its_slot_with_no_second_hook() {
    let machine = Machine::new();
    let (first, second) = two_workers(&machine);
    signal(first.child.id(), Signal::SIGKILL);
    second.await_words("started\n");
}

/// A step that leaves a `sleep` running under each of these names, started through that `env` command.
fn step_that_leaves(sleepers: &[(&str, &str)]) -> String {
    let start = |(name, env): &(&str, &str)| {
        format!("{env} setsid sleep 300 & echo $! >{name}.pid; until grep -qx sleep /proc/$!/comm; do :; done\n")
    };
    sleepers.iter().map(start).collect()
}

/// A process that a step left. It is killed when this is dropped.
struct Sleeper(u32);

impl Sleeper {
    fn named(machine: &Machine, name: &str) -> Self {
        Self(machine.project.read(&format!("{name}.pid")).trim().parse().unwrap())
    }

    fn is_alive(&self) -> bool {
        state(self.0).is_some()
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        if self.is_alive() {
            signal(self.0, Signal::SIGKILL);
        }
    }
}

fn lacks_a_cgroup(job: &Job) -> bool {
    let lacks = job.said().contains("has no cgroup");
    if lacks {
        skip("the hooks find leftovers only with a cgroup");
    }
    lacks
}

#[test]
fn only_leftovers_with_the_jobs_tracking_id_are_killed() {
    let machine = Machine::new();
    let sleepers = [("tracked", "env"), ("emptied", "env RUNNER_TRACKING_ID="), ("cleared", "env -i")];
    let job = worker(&machine, "job", &step_that_leaves(&sleepers), &[]);
    job.await_words("result: Succeeded");
    let sleepers = sleepers.map(|(name, _)| Sleeper::named(&machine, name));
    if lacks_a_cgroup(&job) {
        return;
    }
    assert_eq!(sleepers.each_ref().map(Sleeper::is_alive), [false, true, true]);
    assert!(job.said().contains("killed what the job left behind: 1 sleep\n"));
    assert!(job.said().contains("left running, as the runner would: 2 sleep\n"));
}

#[test]
fn a_server_that_is_kept_on_purpose_survives_the_workers_death() {
    let machine = Machine::new();
    let sleepers = [("tracked", "env"), ("kept", "env RUNNER_TRACKING_ID=0")];
    let job = worker(&machine, "job", &(step_that_leaves(&sleepers) + STEP), &[]);
    job.await_words("started\n");
    let sleepers = sleepers.map(|(name, _)| Sleeper::named(&machine, name));
    if lacks_a_cgroup(&job) {
        return;
    }
    let next = machine.submit("next", "--slots 1");
    signal(job.child.id(), Signal::SIGKILL);
    next.await_words("started\n");
    assert_eq!(sleepers.each_ref().map(Sleeper::is_alive), [false, true]);
}

#[test]
fn a_gitlab_jobs_leftovers_are_killed_only_on_request() {
    for (leftovers, survives) in [("", true), ("all", false)] {
        let machine = Machine::new();
        let mut shell = machine.program("bash");
        shell.args(["-c", &format!(". \"$HOOKS/gitlab.sh\"\n{}", step_that_leaves(&[("server", "env")]))]);
        let mut job = machine.spawn("job", shell.env("HOOKS", HOOKS).env("HARNESS_KILL_LEFTOVERS", leftovers));
        assert_eq!(job.wait(), Some(0));
        let server = Sleeper::named(&machine, "server");
        if lacks_a_cgroup(&job) {
            return;
        }
        assert_eq!(server.is_alive(), survives, "{}", job.said());
    }
}

#[test]
fn a_jobs_log_does_not_name_another_repository() {
    let machine = Machine::new();
    let secret = worker(&machine, "secret", STEP, &[("GITHUB_REPOSITORY", "o/takeover"), ("HARNESS_SLOTS", "2")]);
    secret.await_words("started\n");
    let failed = worker(&machine, "failed", "\"$HARNESSCTL\" status; exit 1", &[("HARNESS_SLOTS", "2")]);
    failed.await_words("result: Failed");
    let queued = worker(&machine, "queued", STEP, &[]);
    queued.await_words("running: ");
    for text in [failed.said(), machine.project.read("failed.md"), queued.said()] {
        assert!(!text.contains("takeover") && text.contains("another repository's job"), "{text}");
    }
}

#[test]
fn a_failed_job_is_told_about_the_machine_and_is_recorded() {
    let machine = Machine::new();
    let _other = machine.submit("neighbour", "");
    let job = worker(&machine, "job", "exit 1", &[("HARNESS_RECORD", "ci.jsonl")]);
    job.await_words("result: Failed");
    let summary = machine.project.read("job.md");
    assert!(summary.contains("that the failed step ran") && summary.contains(": neighbour\n"), "{summary}");
    assert!(job.said().lines().any(|line| line.starts_with("::") && line.contains(": neighbour")));
    assert!(machine.project.read("ci.jsonl").starts_with("{\"harness_recording\":1"));
}

#[test]
fn a_harness_that_is_missing_misconfigured_or_hung_warns_and_the_job_runs() {
    let machine = Machine::new();
    machine.project.write("hung", "#!/bin/sh\necho $$ >hung.pid; exec sleep 300");
    std::fs::set_permissions(machine.project.path("hung"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let faults: [(&[_], _); 4] = [
        (&[("HARNESSCTL", "./missing")], "harnessctl failed with status 127"),
        (&[("HARNESS_SLOTS", "many")], "harnessctl failed with status 125"),
        (&[("HARNESS_RECORD", "no/where")], "cannot record in no/where"),
        (&[("HARNESSCTL", "./hung"), ("HARNESS_HOOK_PATIENCE", "1")], "harnessctl did not answer"),
    ];
    for (variables, warning) in faults {
        let job = worker(&machine, "job", "echo started", variables);
        job.await_words("result: Succeeded");
        assert!(job.has_started() && job.said().contains(&format!("::warning title=harness::{warning}")));
    }
    let hung = machine.project.read("hung.pid").trim().parse().ok();
    until("the hung one is gone", || hung.and_then(state).is_none());
}

#[test]
fn a_gitlab_job_waits_for_its_slot_and_keeps_its_status() {
    let machine = Machine::new();
    let mut holder = machine.submit("holder", "--slots 1");
    let mut shell = machine.program("bash");
    // As the shell executor joins pre_build_script and the job's script.
    shell.args(["-c", "set -eo pipefail; : | eval \"$0\"; exit 0", ". \"$HOOKS/gitlab.sh\"\necho started\nexit 3"]);
    let mut job = machine.spawn("job", shell.env("HOOKS", HOOKS).env("HARNESS_SLOTS", "1"));
    job.await_words("running: holder");
    assert!(!job.has_started());
    holder.end();
    assert_eq!((job.wait(), job.has_started()), (Some(3), true));
    assert!(job.said().contains("that the failed job ran"));
}
