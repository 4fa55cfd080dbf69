//! `runner exec`.

use nix::sys::signal::Signal;

use crate::jobs::Machine;
use crate::support::{signal, state, until};

fn both() -> [Machine; 2] {
    [Machine::new(), Machine::without_cgroups()]
}

#[test]
fn a_job_has_the_environment_cores_and_streams_that_it_would_have_had() {
    let script = "env | sort; grep -E '^(Cpus_allowed_list|SigBlk|NoNewPrivs)' /proc/self/status; nice; cat";
    for machine in both() {
        machine.project.write("input", "typed\n");
        let seen = |mut command: std::process::Command| {
            let output = command.stdin(std::fs::File::open(machine.project.path("input")).unwrap()).output().unwrap();
            machine.project.finish(output).expect(0).stdout
        };
        let mut bare = machine.program("sh");
        bare.args(["-c", script]);
        let (wrapped, bare) = (seen(machine.exec("--slots 1", script)), seen(bare));
        // Not the whole of both, which would print the environment.
        assert_eq!(wrapped.lines().zip(bare.lines()).find(|(one, other)| one != other), None);
        assert!(wrapped.ends_with("typed\n"));
    }
}

#[test]
fn the_status_is_the_jobs_own() {
    let machine = Machine::new();
    for (script, status) in [("exit 7", 7), ("kill -KILL $$", 137)] {
        assert_eq!(machine.exec("", script).output().unwrap().status.code(), Some(status));
    }
}

#[test]
fn jobs_start_in_the_order_in_which_they_came_and_never_too_many() {
    for machine in both() {
        let mut jobs = ["a", "b", "c", "d", "e"].map(|name| machine.submit(name, "--slots 2"));
        assert!(jobs[2].said().contains("running: a; b"));
        for (ending, next) in [(1, 2), (2, 3), (0, 4)] {
            assert!(jobs[next..].iter().all(|job| !job.has_started()));
            jobs[ending].end();
            jobs[next].await_words("started");
            // Once they have heard of it, they would have started if they were going to.
            (next + 1..5).for_each(|later| jobs[later].await_words(&format!("{} to end first", later - next)));
        }
    }
}

#[test]
fn groups_do_not_wait_for_each_other() {
    let machine = Machine::new();
    let jobs =
        [("a", "--slots 1"), ("b", "--slots 1 --group db"), ("c", "")].map(|(n, words)| machine.submit(n, words));
    assert!(jobs.iter().all(|job| job.has_started()));
}

#[test]
fn a_killed_job_frees_its_slot_and_leaves_no_process() {
    for machine in both() {
        let first =
            machine.spawn("first", &mut machine.exec("--slots 1", "sleep 300 & echo $! >pid; echo started; wait"));
        first.await_words("started");
        let mut second = machine.submit("second", "--slots 1");
        signal(first.child.id(), Signal::SIGKILL);
        second.await_words("started");
        second.end();
        until("the sleeper is gone", || state(machine.project.read("pid").trim().parse().unwrap()).is_none());
    }
}

#[test]
fn a_signal_takes_a_job_out_of_the_queue_without_running_it() {
    let machine = Machine::new();
    let [mut first, mut second, third] = ["a", "b", "c"].map(|name| machine.submit(name, "--slots 1"));
    signal(second.child.id(), Signal::SIGTERM);
    assert_eq!((second.wait(), second.has_started()), (Some(143), false));
    first.end();
    third.await_words("started");
}

#[test]
fn a_job_inside_a_job_does_not_wait_for_it() {
    let machine = Machine::new();
    let output = machine.exec("--slots 1", "$HARNESSCTL runner exec --slots 1 -- echo inner").output().unwrap();
    assert_eq!(machine.project.finish(output).expect(0).stdout, "inner\n");
}

#[test]
fn a_leftover_that_detached_itself_is_killed_and_reported() {
    for machine in both() {
        let script = "mkfifo up; setsid sh -c 'echo $$ >up; exec sleep 300' >/dev/null 2>&1 & cat up";
        let finished = machine.project.finish(machine.exec("", script).output().unwrap()).expect(0).says("1 leftover");
        assert_eq!(state(finished.stdout.trim().parse().unwrap()), None);
    }
}

#[test]
fn neither_the_store_nor_other_jobs_see_a_jobs_arguments_or_output() {
    let machine = Machine::new();
    // The leftover subshell has the job's arguments too.
    let script = "(sleep 300; :) & echo error hunter2; read x; exit 1";
    let mut first = machine.spawn("first", &mut machine.exec("--slots 1", script));
    first.await_words("hunter2");
    let mut second = machine.submit("second", "--slots 1");
    assert_eq!(first.wait(), Some(1));
    second.end();
    assert!(second.said().contains("running: sh (pid") && !second.said().contains("hunter2"));
    let holds = |word| machine.program("grep").args(["-rq", word, "state", "queue"]).status().unwrap().success();
    assert!(holds("\"job\"") && !holds("hunter2"));
}

#[test]
fn only_a_failed_job_gets_an_annotation_and_a_summary_that_name_the_others() {
    let machine = Machine::new();
    let _other = machine.submit("##[error]<b>100%", "");
    let on_github = |script| {
        let mut command = machine.exec("", script);
        command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md");
        machine.project.finish(command.output().unwrap()).stderr
    };
    assert!(!on_github("true").contains("title=harness") && machine.project.read("summary.md").is_empty());
    let said = on_github("echo own >$GITHUB_STEP_SUMMARY; printf unfinished >&2; exit 1");
    let annotation = said.lines().find(|line| line.starts_with("::")).expect(&said);
    assert!(annotation.contains("saturated") && annotation.contains(r"##\[error]<b>100%25"), "{annotation}");
    let summary = machine.project.read("summary.md");
    assert!(summary.starts_with("own\n") && summary.contains("saturated"), "{summary}");
    assert!(summary.lines().any(|line| line.starts_with("    ") && line.ends_with("<b>100%")), "{summary}");
}

#[test]
fn a_bad_profile_or_recording_is_refused_before_the_queue() {
    let machine = Machine::new();
    let _holder = machine.submit("holder", "--slots 1");
    for (words, cause) in [("--profile nonesuch", "nonesuch"), ("--record no/where", "cannot record in no/where")] {
        let output = machine.exec(&format!("--slots 1 {words}"), "true").output().unwrap();
        machine.project.finish(output).expect(125).says(cause);
    }
}
