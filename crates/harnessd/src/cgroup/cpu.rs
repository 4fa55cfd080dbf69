//! Quota, stalls, weights and cores.

use std::time::Duration;

use anyhow::{Context, Result};
use harness_core::protocol::{Quota, Role};
use harness_core::units::Span;

use super::tree::{Branch, Tree};
use super::{Cgroup, quota_lock};

/// The least that the kernel grants: 1 ms in 1 s.
const STALL_QUOTA: Quota = Quota { cpus: 0.001, period: Span::ms(1000) };
pub const LONGEST_STALL: Duration = Duration::from_secs(60);

/// The quota and the period in microseconds.
fn microseconds(quota: Quota) -> (u64, u64) {
    let period = quota.period.0.as_micros() as u64;
    ((quota.cpus * period as f64).round() as u64, period)
}

/// Refuses what the kernel would, with the valid range.
pub fn check(quota: Quota) -> Result<()> {
    let (runtime, period) = microseconds(quota);
    anyhow::ensure!((1000..=1_000_000).contains(&period), "a CPU period is from 1ms to 1s, not {}", quota.period);
    let least = 1000.0 / period as f64;
    anyhow::ensure!(runtime >= 1000 && quota.cpus <= 8192.0, "a CPU quota is from {least} to 8192, not {}", quota.cpus);
    Ok(())
}

fn write_quota(cgroup: &Cgroup, v2: bool, quota: Option<Quota>) -> Result<()> {
    match quota.map(microseconds) {
        None => cgroup.lift_quota(v2),
        Some((runtime, period)) => cgroup.set_quota(v2, runtime, period),
    }
}

fn v1_cpus(cgroup: &Cgroup) -> Option<f64> {
    Some(cgroup.number("cpu.cfs_quota_us")? as f64 / cgroup.number("cpu.cfs_period_us")? as f64)
}

/// Sets the quota of the command and of each copy. On v1 that waits for an outer run's stall to end.
pub fn set_quota(tree: &Tree, branch: &Branch, quota: Option<Quota>) -> Result<()> {
    let _unstalled = if branch.v2 { Vec::new() } else { quota_lock::wait_for_shared(branch, LONGEST_STALL)? };
    // v1 rejects a quota above an ancestor's. That one is tighter, and holds in any case.
    let fits = |quota: &Quota| branch.top.ancestors().filter_map(|it| v1_cpus(&it)).all(|most| most >= quota.cpus);
    let quota = quota.filter(|quota| branch.v2 || fits(quota));
    let cgroup = |role| if role == Role::Command { branch.work() } else { branch.group(role) };
    tree.commands().try_for_each(|role| write_quota(&cgroup(role), branch.v2, quota))
}

/// The state of a sandbox's stall, during which the command and the burner get [`STALL_QUOTA`].
#[derive(Debug, Default)]
pub struct Stall {
    /// v1 also rejects a quota below a descendant's, so a nested run's quotas step aside for as long as the stall.
    displaced: Vec<(Cgroup, u64)>,
    locks: quota_lock::Held,
}

impl Stall {
    pub fn begin(&mut self, branch: &Branch) -> Result<()> {
        let ready = if branch.v2 || !self.locks.is_empty() { Ok(()) } else { self.displace(branch) };
        let begun = ready.and_then(|()| write_quota(&branch.stall(), branch.v2, Some(STALL_QUOTA)));
        begun.inspect_err(|_| drop(self.end(branch)))
    }

    fn displace(&mut self, branch: &Branch) -> Result<()> {
        self.locks = quota_lock::exclusive(branch)?;
        let beneath = branch.group(Role::Command).subtree();
        if beneath.len() > 1 {
            // Of two stalls that overlap, the first to end could not put the quotas back.
            self.locks.extend(quota_lock::shared(branch)?);
        }
        for nested in beneath.into_iter().filter(|nested| v1_cpus(nested).is_some_and(|cpus| cpus > STALL_QUOTA.cpus)) {
            self.displaced.extend(nested.number("cpu.cfs_quota_us").map(|runtime| (nested.clone(), runtime)));
            let _ = write_quota(&nested, false, None);
        }
        Ok(())
    }

    pub fn end(&mut self, branch: &Branch) -> Result<()> {
        let ended = write_quota(&branch.stall(), branch.v2, None);
        for (nested, runtime) in self.displaced.drain(..) {
            // Fails if that run has ended.
            let _ = nested.write("cpu.cfs_quota_us", runtime);
        }
        self.locks.clear();
        ended
    }
}

/// Makes the neighbours count as `jobs` jobs against the command's one.
pub fn weigh_neighbours(branch: &Branch, jobs: f64) -> Result<()> {
    let (default, most) = if branch.v2 { (100.0, 10_000) } else { (1024.0, 262_144) };
    branch.group(Role::Neighbour).set_weight(branch.v2, ((jobs * default).round() as u64).clamp(2, most))
}

/// Stops members from widening their own affinity; no `cpus` means the caller's.
pub fn confine(branch: &Branch, cpus: &[usize]) -> Result<()> {
    let list = cpus.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    if branch.v2 {
        // Without it the affinity still holds.
        let _ = branch.top.set_cpus(true, &list);
        return Ok(());
    }
    // A v1 cpuset takes no process until it has both.
    let callers = |file| branch.origin.read(file).with_context(|| format!("cannot read {file}"));
    let (nodes, list) = (callers("cpuset.mems")?, if cpus.is_empty() { callers("cpuset.cpus")? } else { list });
    branch.top.subtree().iter().try_for_each(|cgroup| {
        cgroup.set_memory_nodes(false, &nodes)?;
        cgroup.set_cpus(false, &list)
    })
}
