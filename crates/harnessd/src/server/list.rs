//! What each user may see.

use std::sync::Arc;

use anyhow::Result;
use harness_core::protocol::{Listing, Owner, Role};

use super::{Server, queue};
use crate::cgroup::counters;
use crate::registry::Lease;

impl Server {
    /// `project` is the repository whose job log the answer may end up in. Blocks.
    pub(super) fn list(&self, uid: u32, project: Option<&str>) -> Result<Vec<Listing>> {
        let leases = self.leases()?;
        let labels_shared = self.config.as_ref().is_some_and(|config| config.share_job_labels);
        let visible = leases.iter().filter(|lease| lease.kind.is_job() || lease.is_open_to(uid));
        let listing = |lease: &Arc<Lease>| {
            let own = lease.is_open_to(uid);
            let of_other_project = project.zip(lease.project.as_deref()).is_some_and(|(ours, theirs)| ours != theirs);
            let label = match (labels_shared, own, of_other_project) {
                (false, false, _) => "another user's job",
                (false, true, true) => "another repository's job",
                _ => &lease.label,
            };
            Listing {
                id: lease.id,
                label: label.into(),
                owner: own.then_some(Owner { pid: lease.owner.pid, uid: lease.uid }),
                job: lease.kind.is_job(),
                slots: lease.slots.clone(),
                ahead: queue::ahead(lease, &leases),
                started_unix_ms: lease.started_unix_ms,
                cpus: lease.cpus.clone(),
                cpu_usec: counters::cpu_usec(&lease.tree, Role::Command),
            }
        };
        Ok(visible.map(listing).collect())
    }
}
