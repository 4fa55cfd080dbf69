//! A profile's `[[service]]`.

use crate::support::{Finished, Project, skip, state};

/// Notes each start, and leaves a server behind as `pg_ctl start` does.
const SERVICE: &str = r#"
[[service]]
name = "db"
start = "sleep 300 & echo $! >>starts; cat /proc/$!/cgroup >cgroup; echo $! >pid"
ready = "kill -0 $(cat pid)"
"#;

/// Sets $work to the cgroup with the server's quota.
const FIND_CGROUP: &str = r"own=$(sed -n 's/^[0-9]*:\(cpu\|cpu,cpuacct\):/\/cpu/p; s/^0:://p' cgroup | head -1)
    work=/sys/fs/cgroup${own%/stall/*}";

fn with(more: &str) -> Project {
    let project = Project::new();
    project.write("p.toml", format!("{SERVICE}{more}"));
    project
}

fn was_refused(finished: &Finished) -> bool {
    finished.stderr.contains("cannot give").then(|| skip("this machine cannot limit a service")).is_some()
}

#[test]
fn one_server_answers_every_attempt_and_copy_and_ends_with_the_run() {
    let project = with("");
    let finished = project.shell("run -p p.toml --repeat 2 --copies 2", "kill -0 $(cat pid)").expect(0);
    assert_eq!((project.read("starts").lines().count(), finished.json["attempts"].as_array().unwrap().len()), (1, 4));
    assert_eq!(state(project.read("pid").trim().parse().unwrap()), None);
}

#[test]
fn a_services_stalls_throttle_it_and_are_recorded_as_its_own() {
    let project = with("stalls = { shortest = '300ms', longest = '300ms', every = '400ms' }");
    let script =
        format!("{FIND_CGROUP}; until grep -q '^throttled_.* [1-9]' $work/stall/cpu.stat; do sleep 0.02; done");
    let finished = project.shell("run -p p.toml", &script);
    if !was_refused(&finished) {
        let delays = finished.expect(0).attempt(0)["delays"].as_array().unwrap().clone();
        assert!(!delays.is_empty() && delays.iter().all(|delay| delay["target"] == "service db"), "{delays:?}");
    }
}

#[test]
fn a_services_quota_holds_in_attempts_and_not_in_the_idle_comparison() {
    let project = with("cpu.quota = 0.25");
    // Many readings, since on v1 a run around this suite takes the quota away for a moment at each stall.
    let readings = "for _ in $(seq 30); do cat $work/cpu.max $work/cpu.cfs_quota_us; done";
    let script = format!("{FIND_CGROUP}; {readings} | cut -d' ' -f1 | sort -n | tail -1 >>quotas; false");
    if !was_refused(&project.shell("run -p p.toml --idle 1", &script)) {
        assert_eq!(project.read("quotas").replace("-1", "max"), "25000\nmax\n");
        assert_eq!(project.read("starts").lines().count(), 1);
    }
}

#[test]
fn a_service_with_a_lasting_limit_starts_again_without_it_for_the_idle_comparison() {
    let project = with("cpu.cores = 1");
    project.shell("run -p p.toml --idle 1", "grep Cpus_allowed: /proc/$(cat pid)/status >>cores; false").expect(1);
    let cores = |mask: &str| -> u32 {
        mask.rsplit('\t').next().unwrap().chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum()
    };
    let own = std::fs::read_to_string("/proc/self/status").unwrap();
    let all = cores(own.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap());
    assert_eq!(project.read("cores").lines().map(cores).collect::<Vec<_>>(), [1, all]);
}

#[test]
fn a_server_that_dies_or_never_starts_is_the_harnesss_error_and_no_failed_test() {
    let kill = "kill $(cat pid); while kill -0 $(cat pid); do sleep 0.01; done; false";
    with("").shell("run -p p.toml", kill).expect(125).says("service `db` has ended");

    let project = Project::new();
    project.write("p.toml", "[[service]]\nname = 'db'\nstart = 'echo no such port; false'\nready = 'false'");
    project.shell("run -p p.toml", "touch ran").expect(125).says("no such port");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_server_that_is_running_already_is_not_mistaken_for_ours() {
    let project = with("");
    project.write("pid", std::process::id().to_string());
    project.shell("run -p p.toml", "true").expect(125).says("answers before it was started");
}
