//! A job's name, its place in the queue and the wait for its turn.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness_core::protocol::{JobSpec, Leftovers, Sandbox, Slots};
use harness_core::units::short_ms;
use harnessd::client::{Daemon, ci_project, service_socket};

use super::log;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The hook scripts take a minute's silence for a hang.
const REMIND_EVERY: Duration = Duration::from_secs(20);
const MOST_NAMED: usize = 5;

#[derive(clap::Args)]
pub struct JobOptions {
    /// Wait until fewer than this many jobs of the group run on this machine; first come, first served
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    slots: Option<u32>,
    /// The jobs that share the slots
    #[arg(long, value_name = "NAME", default_value = "default", requires = "slots")]
    group: String,
    /// The job's name, which other jobs see [default: from GitHub's or GitLab's variables, or the program]
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
}

impl JobOptions {
    /// Makes a job of `owner`, or of this process, and puts it in the queue.
    pub fn enqueue(&self, owner: Option<i32>, default_label: &str, leftovers: Leftovers) -> Result<(Daemon, Sandbox)> {
        let label = self.label.clone().or_else(name_on_ci).unwrap_or_else(|| default_label.to_owned());
        let slots = self.slots.map(|count| Slots { group: self.group.clone(), count });
        let (daemon, job) = Daemon::start_job(JobSpec { label, owner, slots, project: ci_project(), leftovers })?;
        if self.slots.is_some() && !daemon.is_service() && service_socket().is_some_and(|socket| socket.exists()) {
            log::warning(
                "this user may not use the service, so other users' jobs do not count; see `harnessctl doctor`",
            );
        }
        Ok((daemon, job))
    }

    /// Returns true when it is the job's turn, or false as soon as it is `cancelled`.
    pub fn wait(&self, daemon: &Daemon, job: &Sandbox, mut cancelled: impl FnMut() -> bool) -> Result<bool> {
        let start = Instant::now();
        let mut told: Option<(u32, Instant)> = None;
        loop {
            let ahead = daemon.wait_turn(job.id, if told.is_some() { POLL_INTERVAL } else { Duration::ZERO })?;
            if ahead == 0 {
                let waited = short_ms(start.elapsed().as_secs_f64() * 1e3);
                told.inspect(|_| log::line(&format!("got a slot after {waited}")));
                return Ok(true);
            }
            if cancelled() {
                return Ok(false);
            }
            if told.is_none_or(|(count, when)| count != ahead || when.elapsed() > REMIND_EVERY) {
                told = Some((ahead, Instant::now()));
                let (group, running) = (&self.group, self.running(daemon)?);
                log::line(&format!("waiting for a slot in group {group}: {ahead} to end first; running: {running}"));
            }
        }
    }

    fn running(&self, daemon: &Daemon) -> Result<String> {
        let in_group = |slots: &Slots| slots.group == self.group;
        let jobs = daemon.list()?.into_iter().filter(|job| job.ahead == 0 && job.slots.as_ref().is_some_and(in_group));
        Ok(jobs.map(|job| job.label).take(MOST_NAMED).collect::<Vec<_>>().join("; "))
    }
}

/// Never the command's arguments: other jobs print this name in logs that do not mask this job's secrets.
fn name_on_ci() -> Option<String> {
    const NAMES: [[&str; 4]; 2] = [
        ["GITHUB_REPOSITORY", "GITHUB_JOB", "GITHUB_REF_NAME", "GITHUB_RUN_ID"],
        ["CI_PROJECT_PATH", "CI_JOB_NAME", "CI_COMMIT_REF_NAME", "CI_PIPELINE_ID"],
    ];
    NAMES.iter().find_map(|names| match names.map(|name| std::env::var(name).ok()) {
        [Some(project), Some(job), Some(branch), Some(run)] => Some(format!("{project} {job} on {branch}, run {run}")),
        _ => None,
    })
}
