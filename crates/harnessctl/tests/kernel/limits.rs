use nix::sys::signal::Signal;

use crate::support::{Project, children, signal, state, until};
use crate::{host_gives, sandbox_of, spin, total};

#[test]
fn a_quota_throttles_and_bounds_the_cpu_received() {
    let project = Project::new();
    if !host_gives(&project, "--set cpu.quota=0.05") {
        return;
    }
    // It stops after 50 ms of CPU time, however long that takes.
    let work = "while read -r ns _ </proc/$$/schedstat; [ $ns -lt 50000000 ]; do :; done";
    let run = project.shell("run --profile idle --set cpu.quota=0.05", work).expect(0);
    assert!(total(&run, "cpu_usec") >= 50_000);
    // On v1, each stall of a run around this suite refills the quota.
    let own = std::fs::read_to_string("/proc/self/cgroup").unwrap();
    if !own.lines().any(|line| !line.starts_with("0::") && line.contains("/work/stall/")) {
        // One period's quota, and up to a tick of overrun on each core, can come in advance.
        let allowed = 0.05 * 1e3 * run.attempt(0)["duration_ms"].as_f64().unwrap() + 25_000.0;
        assert!(total(&run, "throttled_usec") > 0 && total(&run, "cpu_usec") < allowed as u64, "{}", run.attempt(0));
    }
}

#[test]
fn a_limit_that_cannot_be_had_is_never_dropped_silently() {
    let project = Project::new();
    let without_cgroups = |words| {
        project.finish(project.command(words, &["touch", "ran"]).env("HARNESS_CGROUPS", "off").output().unwrap())
    };
    without_cgroups("run --profile idle --set memory.max=1GiB").expect(125).says("HARNESS_CGROUPS").says("fix: ");
    assert!(!project.path("ran").exists());
    let run = without_cgroups("run --profile github-slim --json report.json").expect(0).says("without a memory limit");
    assert_eq!(run.attempt(0)["totals"]["memory_peak_bytes"], serde_json::Value::Null);
}

#[test]
fn a_quota_that_the_kernel_would_reject_is_refused_first() {
    let project = Project::new();
    project.shell("run --set cpu.quota=0.001", "touch ran").expect(125).says("smallest valid value is 0.01");
    assert!(!project.path("ran").exists());
}

#[test]
fn cores_are_what_nproc_sees_and_quota_is_not() {
    let project = Project::new();
    let nproc = |sets: &str| project.harnessctl(&format!("run --profile idle {sets}"), &["nproc"]).expect(0).stdout;
    assert_eq!(nproc("--set cpu.cores=1"), "1\n");
    if host_gives(&project, "--set cpu.quota=0.5") {
        assert_eq!(nproc("--set cpu.quota=0.5").as_bytes(), project.program("nproc").output().unwrap().stdout);
    }
}

#[test]
fn the_callers_own_affinity_still_holds() {
    let project = Project::new();
    let script = "first=$(sed -n 's/^Cpus_allowed_list:.\\([0-9]*\\).*/\\1/p' /proc/$$/status); \
        taskset -c $first $HARNESSCTL run --profile idle --set cpu.cores=2 --repeat 2 -- nproc";
    assert_eq!(project.finish(project.program("sh").args(["-c", script]).output().unwrap()).expect(0).stdout, "1\n1\n");
}

#[test]
fn io_is_what_reached_the_disk_and_is_no_faster_than_its_limit() {
    let project = Project::new();
    if !host_gives(&project, "--set io.write=8MiB/s") {
        return;
    }
    let words = "run --profile idle --set io.write=8MiB/s";
    let synced = project.shell(words, "dd if=/dev/zero of=data bs=256k count=16 conv=fsync").expect(0);
    assert!(total(&synced, "disk_write_bytes") >= 4 << 20);
    // Load can only lengthen this.
    assert!(synced.attempt(0)["duration_ms"].as_f64() > Some(300.0));
    // The file is in the page cache now.
    let cached = project.shell(words, "for _ in 1 2 3 4 5 6 7 8; do cat data; done >/dev/null").expect(0);
    assert!(total(&cached, "disk_read_bytes") < 16 << 20);
}

#[test]
fn tmpfs_is_named_as_having_no_disk() {
    let project = Project::new();
    let mut command = project.command("run --profile idle --set io.write=8MiB/s", &["true"]);
    project.finish(command.current_dir("/dev/shm").output().unwrap()).expect(125).says("tmpfs, which has no disk");
}

#[test]
fn a_command_that_forks_at_once_has_every_descendant_in_the_sandbox() {
    let project = Project::new();
    if !host_gives(&project, "--set cpu.quota=1") {
        return;
    }
    let script = "for n in 1 2 3 4 5 6 7 8; do (setsid -w cat /proc/self/cgroup >$n) & done; wait; cat /proc/$$/cgroup";
    let own = project.shell("run --profile idle --set cpu.quota=1", script).expect(0).stdout;
    assert!(own.contains("/work/stall/command"), "{own}");
    (1..=8).for_each(|child| assert_eq!(project.read(&child.to_string()), own));
}

#[test]
fn forks_past_the_process_limit_are_refused_and_counted() {
    let project = Project::new();
    if !host_gives(&project, "--set pids.max=8") {
        return;
    }
    let run = project.shell("run --profile idle --set pids.max=8", "for n in $(seq 20); do sleep 600 & done");
    assert!(total(&run, "forks_refused") > 0);
}

#[test]
fn a_nested_run_is_beneath_the_outer_one_and_is_stalled_with_it() {
    let project = Project::new();
    if !host_gives(&project, "--set cpu.quota=1") {
        return;
    }
    let inner = "$HARNESSCTL run --profile idle --set cpu.quota=0.5 --json inner.json -- \
        sh -c 'cat /proc/self/cgroup; sleep 0.3'";
    let run = project
        .shell("run --profile idle --set cpu.quota=0.25 --set stalls.every=50ms --set stalls.longest=5ms", inner);
    let run = run.expect(0);
    assert!(run.stdout.lines().any(|line| line.matches("/work/stall/command").count() >= 2), "{}", run.stdout);
    assert!(run.attempt(0)["delays"][0].is_object());
    let inner = inner.replace("0.5", "0.2");
    project.shell("run --profile idle --set stalls.every=50ms --set stalls.longest=5ms", &inner).expect(0);
}

#[test]
fn stalls_go_on_while_the_command_makes_and_removes_cgroups_with_quotas() {
    let project = Project::new();
    if !host_gives(&project, "--set cpu.quota=1") {
        return;
    }
    // Only v1 has a hierarchy of that name, and only there can a removed cgroup be in the way.
    let script = r#"ours=/sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu\(,cpuacct\)\?://p' /proc/self/cgroup)/nested
        for _ in 1 2 3 4 5; do
            $HARNESSCTL run --profile idle --set cpu.quota=0.5 -- true || exit
            if mkdir $ours 2>/dev/null; then echo 50000 >$ours/cpu.cfs_quota_us; rmdir $ours; fi
        done"#;
    let run = project.shell("run --profile idle --set stalls.every=5ms --set stalls.longest=2ms", script).expect(0);
    assert!(run.attempt(0)["delays"][0].is_object());
}

#[test]
fn neighbours_share_the_commands_cores_with_capped_memory_and_go_first_on_oom() {
    let project = Project::new();
    if !host_gives(&project, "--set memory.max=1GiB") {
        return;
    }
    let kinds = ["cpu", "disk", "memory"].map(|kind| format!("[[neighbour]]\nkind = \"{kind}\"\n"));
    project.write("p.toml", format!("[cpu]\ncores = 1\n{}size = \"8 MiB\"", kinds.concat()));
    let (run, pid) = project.start("run --profile p.toml", &format!("echo $$; exec 2>&-; {}", spin()));
    let (pid, neighbours) = (pid.parse().unwrap(), children(run.id(), "__load"));
    assert_eq!(neighbours.len(), 3);
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    for &neighbour in &neighbours {
        until("it has volunteered", || read(format!("/proc/{neighbour}/oom_score_adj")) == "1000\n");
        assert_eq!(sandbox_of(neighbour), sandbox_of(pid));
    }
    let files = ["memory.max", "memory.limit_in_bytes"];
    let caps = sandbox_of(pid)
        .into_iter()
        .flat_map(|top| files.map(|file| read(format!("{}/neighbours/{file}", top.display()))));
    assert!((8 << 20..256 << 20).contains(&caps.collect::<String>().trim().parse::<u64>().unwrap()));
    let waited = || read(format!("/proc/{pid}/schedstat")).split(' ').nth(1).unwrap().parse::<u64>().unwrap();
    until("the command has waited for its core", || waited() > 100_000_000);

    signal(neighbours[0], Signal::SIGKILL);
    until("it has died", || state(neighbours[0]).is_none());
    signal(pid, Signal::SIGTERM);
    let run = project.finish(run.wait_with_output().unwrap()).expect(143).says("neighbour died");
    assert!(total(&run, "neighbour_cpu_usec") > 0);
    assert_eq!(std::fs::read_dir(project.path("tmp")).unwrap().count(), 0);
}

#[test]
fn the_hierarchy_that_has_the_cpu_controller_is_the_one_used() {
    let project = Project::new();
    let own = std::fs::read_to_string("/proc/self/cgroup").unwrap();
    if !host_gives(&project, "--set cpu.quota=1") {
        return;
    }
    let inside = project.harnessctl("run --profile idle --set cpu.quota=1", &["cat", "/proc/self/cgroup"]).stdout;
    let has_cpu = |line: &&str| line.split(':').nth(1).unwrap().split(',').any(|name| name == "cpu");
    let limiting = inside.lines().find(has_cpu).or(inside.lines().find(|line| line.starts_with("0::"))).unwrap();
    assert!(limiting.contains("/work/stall/command"), "{inside}");
    // On v1, every cgroup is beneath the caller's own.
    for (outer, inner) in own.lines().zip(inside.lines()).filter(|_| own.lines().any(|line| has_cpu(&line))) {
        assert!(inner.starts_with(outer.trim_end_matches("/main")), "{inner} is not beneath {outer}");
    }
}
