use std::path::PathBuf;
use std::process::Child;

use nix::sys::signal::Signal;

use crate::support::{Project, children, signal, state, until};
use crate::{host_gives, sandbox_of};

/// A run with a private daemon and a neighbour, in the middle of a stall.
struct Stalled {
    run: Child,
    daemon: u32,
    processes: Vec<u32>,
    cgroups: Vec<PathBuf>,
}

const PROFILE: &str = "bound = \"1min\"\n[[neighbour]]\nkind = \"cpu\"\nbusy = \"1ms\"\nidle = \"20ms\"\n\
    [stalls]\nshortest = \"50s\"\nlongest = \"1min\"\nevery = \"100ms\"";

/// Records of its own, so that no other test's daemon sweeps for this one.
fn private(project: &Project, words: &str, command: &[&str]) -> std::process::Command {
    let mut command = project.command(words, command);
    command.env("HARNESS_SOCKET", "").env("HARNESS_STATE_DIR", project.path("records"));
    command
}

fn stalled(project: &Project) -> Option<Stalled> {
    host_gives(project, "--set cpu.quota=1").then_some(())?;
    project.write("p.toml", PROFILE);
    let run = private(project, "run --profile p.toml", &["sleep", "600"])
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut processes = Vec::new();
    let mut cgroups = Vec::new();
    until("a stall has begun", || {
        let keepers = children(run.id(), "__keeper");
        processes = keepers.iter().flat_map(|&keeper| children(keeper, "")).chain(keepers.clone()).collect();
        processes.extend(children(run.id(), "__load"));
        cgroups = children(run.id(), "__load").into_iter().map(sandbox_of).min_by_key(Vec::len).unwrap_or_default();
        let clamp = |top: &PathBuf| ["cpu.max", "cpu.cfs_quota_us"].map(|file| top.join("work/stall").join(file));
        let clamps = cgroups.iter().flat_map(clamp).filter_map(|file| std::fs::read_to_string(file).ok());
        let throttled = |top: &PathBuf| std::fs::read_to_string(top.join("work/stall/cpu.stat")).unwrap_or_default();
        clamps.into_iter().any(|clamp| clamp.starts_with("1000"))
            && processes.len() == 4
            && cgroups.iter().map(throttled).any(|stat| stat.contains("nr_periods") && !stat.contains("nr_periods 0"))
    });
    Some(Stalled { daemon: children(run.id(), "__daemon")[0], run, processes, cgroups })
}

impl Stalled {
    fn processes_end(&self) {
        until("every process has ended", || {
            self.processes.iter().chain([&self.daemon]).all(|&pid| state(pid).is_none())
        });
    }

    fn cgroups_are_gone(&self) -> bool {
        self.cgroups.iter().all(|top| !top.exists())
    }
}

#[test]
fn after_sigkill_of_harnessctl_in_mid_stall_nothing_is_left() {
    let project = Project::new();
    let Some(mut stalled) = stalled(&project) else { return };
    stalled.run.kill().unwrap();
    stalled.run.wait().unwrap();
    stalled.processes_end();
    assert!(stalled.cgroups_are_gone());
}

#[test]
fn after_sigkill_of_the_daemon_in_mid_stall_harnessctl_cleans_up_and_exits_125() {
    let project = Project::new();
    let Some(mut stalled) = stalled(&project) else { return };
    signal(stalled.daemon, Signal::SIGKILL);
    assert_eq!(stalled.run.wait().unwrap().code(), Some(125));
    assert!(stalled.cgroups_are_gone());
    stalled.processes_end();
}

#[test]
fn after_sigkill_of_a_jobs_daemon_neither_the_jobs_cgroup_nor_its_record_is_left() {
    let project = Project::new();
    if !host_gives(&project, "--set cpu.quota=1") {
        return;
    }
    let mut job = private(&project, "runner exec", &["sh", "-c", "touch begun; exec sleep 600"]);
    let mut job = job.stderr(std::process::Stdio::null()).spawn().unwrap();
    until("the job has begun", || project.path("begun").exists());
    let (mut cgroups, daemon) = (sandbox_of(job.id()), children(job.id(), "__daemon")[0]);
    // In the hierarchies that a job does not use, the innermost sandbox may be one around this suite.
    cgroups.retain(|top| top.to_string_lossy().contains(&format!("-{daemon}-")));
    signal(daemon, Signal::SIGKILL);
    assert_eq!(job.wait().unwrap().code(), Some(125));
    assert!(!cgroups.is_empty() && cgroups.iter().all(|top| !top.exists()), "{cgroups:?}");
    let ledger = std::fs::read_dir(project.path("records")).unwrap().next().unwrap().unwrap().path();
    let files: Vec<_> = std::fs::read_dir(ledger).unwrap().map(|file| file.unwrap().file_name()).collect();
    assert_eq!(files, ["last-id"]);
}

#[test]
fn after_sigkill_of_both_the_next_start_sweeps_up() {
    let project = Project::new();
    let Some(mut stalled) = stalled(&project) else { return };
    // Stopped first, so that neither sees the other die.
    signal(stalled.daemon, Signal::SIGSTOP);
    until("the daemon has stopped", || state(stalled.daemon) == Some('T'));
    stalled.run.kill().unwrap();
    signal(stalled.daemon, Signal::SIGKILL);
    stalled.run.wait().unwrap();
    assert!(private(&project, "run --profile idle", &["true"]).output().unwrap().status.success());
    assert!(stalled.cgroups_are_gone());
    stalled.processes_end();
}

#[test]
fn a_start_does_not_sweep_a_live_run_and_two_runs_in_a_row_work() {
    let project = Project::new();
    if !host_gives(&project, "--set cpu.quota=1") {
        return;
    }
    let (run, pid) = project.start("run --profile idle", "echo $$; exec sleep 600");
    let (pid, twice) =
        (pid.parse().unwrap(), "for _ in 1 2; do $HARNESSCTL run -p idle --set cpu.quota=1 true || exit; done");
    let cgroups = sandbox_of(pid);
    project.finish(project.program("sh").args(["-c", twice]).output().unwrap()).expect(0);
    assert!(state(pid).is_some() && !cgroups.is_empty() && cgroups.iter().all(|top| top.exists()));
    signal(pid, Signal::SIGTERM);
    project.finish(run.wait_with_output().unwrap()).expect(143);
    assert!(cgroups.iter().all(|top| !top.exists()));
}

#[test]
fn a_state_directory_that_others_can_write_to_is_not_trusted() {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::new();
    std::fs::create_dir(project.path("records")).unwrap();
    std::fs::set_permissions(project.path("records"), std::fs::Permissions::from_mode(0o777)).unwrap();
    project.finish(private(&project, "run --profile idle", &["true"]).output().unwrap()).expect(0);
    assert_eq!(std::fs::read_dir(project.path("records")).unwrap().count(), 0);
}
