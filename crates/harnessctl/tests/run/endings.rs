use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::support::{Project, children, signal, state, until};

const FOREVER: &str = "sleep 1000 & echo $!; wait";

fn assert_gone(pid: &str) {
    until("the command's processes ended", || state(pid.trim().parse().unwrap()).is_none());
}

fn scratch_folders(project: &Project) -> usize {
    let entries = std::fs::read_dir(project.path("tmp")).unwrap().flatten();
    entries.filter(|entry| !entry.path().ends_with(format!("harness-{}", nix::unistd::getuid()))).count()
}

#[test]
fn a_leftover_is_killed_and_reported() {
    let run = Project::new().shell("run", "sleep 1000 & echo $!").expect(0);
    assert_eq!(run.attempt(0)["evidence"]["leftovers"].as_array().unwrap().len(), 1);
    assert_eq!(state(run.stdout.trim().parse().unwrap()), None);
}

#[test]
fn neighbours_are_no_leftovers() {
    let run = Project::new().harnessctl("run --repeat 5 --json report.json", &["true"]).expect(0);
    assert!((0..5).all(|index| run.attempt(index)["evidence"]["leftovers"] == serde_json::json!([])));
}

#[test]
fn without_cgroups_a_daemonised_leftover_is_killed_too() {
    let project = Project::new();
    let mut command = project.command("run", &["sh", "-c", "(setsid sleep 1000 & echo $!)"]);
    let run = project.finish(command.env("HARNESS_CGROUPS", "off").output().unwrap()).expect(0);
    assert_eq!(state(run.says("passed under ci-saturated without").stdout.trim().parse().unwrap()), None);
}

#[test]
fn a_signal_gives_a_partial_report_and_a_clean_machine() {
    for sent in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let project = Project::new();
        let (child, sleeper) = project.start("run --repeat 9", FOREVER);
        let helpers = children(child.id(), "__");
        signal(child.id(), sent);
        let run = project.finish(child.wait_with_output().unwrap()).expect(128 + sent as i32);
        assert_eq!(run.attempt(0)["outcome"]["interrupted"], sent as i32);
        assert!(helpers.len() > 2 && helpers.into_iter().chain(sleeper.parse()).all(|pid| state(pid).is_none()));
    }
}

#[test]
fn the_command_gets_the_signal_and_may_clean_up() {
    let project = Project::new();
    let (child, _) = project.start("run", &format!("trap 'echo tidy >done; exit' TERM; {FOREVER}"));
    signal(child.id(), Signal::SIGTERM);
    project.finish(child.wait_with_output().unwrap());
    assert_eq!(project.read("done"), "tidy\n");
}

#[test]
fn a_command_that_ignores_sigterm_is_killed() {
    let project = Project::new();
    let (child, sleeper) = project.start("run", &format!("trap '' TERM; {FOREVER}"));
    signal(child.id(), Signal::SIGTERM);
    project.finish(child.wait_with_output().unwrap()).expect(143);
    assert_gone(&sleeper);
}

#[test]
fn a_timeout_is_124() {
    let run = Project::new().shell("run --timeout 300ms", "sleep 1000").expect(124);
    assert_eq!(run.attempt(0)["outcome"], "timed-out");
}

#[test]
fn an_attempt_that_the_budget_cuts_short_is_no_failure() {
    let project = Project::new();
    let run = project.shell("run -p idle --until-fail --budget 4s", "[ ! -e ran ] || sleep 1000; touch ran");
    let last = run.json["attempts"].as_array().unwrap().last().unwrap().clone();
    assert_eq!(last["outcome"], "cut-short");
    run.expect(if last["number"] == 1 { 124 } else { 0 });
}

#[test]
fn if_the_tracer_is_killed_the_attempt_ends_with_125_and_nothing_stays() {
    let project = Project::new();
    project.write("held.toml", "[[hold]]\nprocess = \"sleep\"\nthread = \"*\"\ndelay = \"700ms\"\n");
    let (child, sleeper) = project.start("run -p held.toml", FOREVER);
    signal(children(child.id(), "__keeper")[0], Signal::SIGKILL);
    project.finish(child.wait_with_output().unwrap()).expect(125).says("attempt is void");
    assert_gone(&sleeper);
    assert_eq!(scratch_folders(&project), 0);
}

#[test]
fn without_cgroups_sigkill_still_leaves_no_process_or_file() {
    let project = Project::new();
    let mut command = project.command("run", &["sh", "-c", "setsid sleep 1000 & echo $! >pid; wait"]);
    let mut child = command.env("HARNESS_CGROUPS", "off").spawn().unwrap();
    until("the command started", || project.read("pid").ends_with('\n'));
    let helpers = children(child.id(), "__");
    assert_eq!(scratch_folders(&project), 1);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_gone(&project.read("pid"));
    until("the helpers ended", || helpers.iter().all(|pid| state(*pid).is_none()));
    assert_eq!(scratch_folders(&project), 0);
}

#[test]
fn a_closed_output_pipe_ends_the_run_as_sigpipe_would() {
    let project = Project::new();
    let (mut child, _) = project.start("run --repeat 1000", "yes");
    drop(child.stdout.take());
    let run = project.finish(child.wait_with_output().unwrap()).expect(141);
    assert_eq!(run.json["attempts"].as_array().unwrap().len(), 1);
}

#[test]
fn output_that_cannot_be_written_is_reported() {
    let project = Project::new();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    project.finish(project.command("run", &["echo", "lost"]).stdout(full).output().unwrap()).says("No space left");
}

#[test]
fn a_run_goes_on_without_a_state_folder_and_says_so() {
    let project = Project::new();
    // A file in the folder's place, since root can write in a read-only one.
    project.write("state", "");
    std::fs::set_permissions(project.path("state"), PermissionsExt::from_mode(0o400)).unwrap();
    let run = project.shell("run", "exit 7").expect(7).says("no record");
    assert_eq!(run.attempt(0)["outcome"]["exited"], 7);
}

#[test]
fn a_report_that_cannot_be_written_stops_the_run_before_it_starts() {
    let project = Project::new();
    project.harnessctl("run --json nowhere/report.json", &["touch", "ran"]).expect(125).says("nowhere/report.json");
    assert!(!project.path("ran").exists());
}
