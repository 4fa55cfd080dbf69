//! Limits and clean-up against the real kernel, through `harnessctl`. Tests assert on the kernel's counters.

mod clean_up;
mod commands;
mod limits;
mod old_kernel;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;

use support::{Finished, Project};

/// Spins until something outside ends it, or the test process has gone.
fn spin() -> String {
    format!("while kill -0 {} 2>/dev/null; do :; done", std::process::id())
}

/// Whether the host enforces these `--set` options. If not, the test is skipped, loudly.
fn host_gives(project: &Project, sets: &str) -> bool {
    let tried = project.harnessctl(&format!("run --profile idle {sets}"), &["true"]);
    if tried.status != 0 {
        support::skip(&tried.expect(125).says("fix: ").stderr);
        return false;
    }
    true
}

fn total(finished: &Finished, counter: &str) -> u64 {
    finished.attempt(0)["totals"][counter].as_u64().unwrap_or_else(|| panic!("no {counter}: {}", finished.attempt(0)))
}

/// The top cgroup, in each hierarchy, of the innermost sandbox that a process is in.
fn sandbox_of(pid: u32) -> Vec<PathBuf> {
    let process = procfs::process::Process::new(pid as i32).unwrap();
    let is_sandbox = |name: &&str| name.starts_with("harness-") && name.matches('-').count() == 3;
    let paths: Vec<_> = process.cgroups().unwrap().into_iter().map(|cgroup| cgroup.pathname).collect();
    let mounts = process.mountinfo().unwrap();
    let mut tops = Vec::new();
    for path in &paths {
        let Some(name) = path.rsplit('/').find(is_sandbox) else { continue };
        let top = &path[..path.find(name).unwrap() + name.len()];
        let mounts = mounts.iter().filter(|mount| mount.fs_type.starts_with("cgroup"));
        tops.extend(
            mounts.filter_map(|it| Some(it.mount_point.join(top.strip_prefix(&it.root)?.trim_start_matches('/')))),
        );
    }
    tops.retain(|top| top.exists());
    tops
}
