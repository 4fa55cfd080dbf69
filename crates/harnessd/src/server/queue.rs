//! Slots. Whose turn it is follows from the ledger alone, so a restart loses nothing and daemons need not talk.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness_core::protocol::{SandboxId, Slots};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::Server;
use crate::ledger::Lease;

/// How many of the jobs that came `earlier` must end before one with `count` slots may run.
///
/// Where jobs disagree on the count, the smallest holds, so none overtakes another.
fn must_end(earlier: impl DoubleEndedIterator<Item = u32>, count: u32) -> u32 {
    let (mut least, mut waiting, mut may_stay) = (count, 0, 0);
    for count in earlier.rev() {
        least = least.min(count);
        waiting += 1;
        if waiting < least {
            may_stay = waiting;
        }
    }
    waiting - may_stay
}

fn earlier<'a>(
    job: &'a Lease,
    leases: &'a [Arc<Lease>],
) -> impl DoubleEndedIterator<Item = (&'a Arc<Lease>, &'a Slots)> {
    let queued =
        leases.iter().filter(|other| other.id < job.id).filter_map(|other| Some((other, other.slots.as_ref()?)));
    queued.filter(|(_, theirs)| job.slots.as_ref().is_some_and(|ours| ours.group == theirs.group))
}

pub fn ahead(job: &Lease, leases: &[Arc<Lease>]) -> u32 {
    job.slots.as_ref().map_or(0, |slots| must_end(earlier(job, leases).map(|(_, it)| it.count), slots.count))
}

impl Server {
    pub(super) async fn wait_turn(self: &Arc<Self>, job: &Lease, patience: Duration) -> Result<u32> {
        let deadline = tokio::time::Instant::now() + patience;
        loop {
            let change = self.next_change();
            let leases = self.leases()?;
            ensure!(leases.iter().any(|lease| lease.id == job.id), "job {} was stopped while it waited", job.id);
            // Their own daemons may be dead. One of the nearest must end before this job's turn can come.
            let nearest = job.slots.as_ref().map_or(0, |slots| slots.count as usize);
            earlier(job, &leases).rev().take(nearest).try_for_each(|(other, _)| self.watch(other).map(drop))?;
            let ahead = ahead(job, &leases);
            if ahead == 0 || tokio::time::timeout_at(deadline, change).await.is_err() {
                return Ok(ahead);
            }
        }
    }

    /// Waits until this daemon or another has ended the lease.
    pub async fn wait_gone(self: &Arc<Self>, id: SandboxId) {
        loop {
            let change = self.next_change();
            if !self.ledger().is_ok_and(|ledger| ledger.holds(id)) {
                return;
            }
            change.await;
        }
    }

    /// Completes after any change from this call on, and sometimes without one.
    fn next_change(self: &Arc<Self>) -> impl Future<Output = ()> {
        let heard = *self.hears_others.get_or_init(|| self.config.is_some() || self.listen_to_ledger().is_ok());
        let changed = self.changed.notified();
        async move {
            // A user has only so many inotify instances.
            if heard { changed.await } else { drop(tokio::time::timeout(Duration::from_millis(200), changed).await) }
        }
    }

    fn listen_to_ledger(self: &Arc<Self>) -> Result<()> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        inotify.add_watch(&self.ledger()?.directory, AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVED_TO)?;
        let events = crate::process::readiness(&inotify)?;
        let server = self.clone();
        tokio::spawn(async move {
            while let Ok(mut ready) = events.readable().await {
                ready.clear_ready();
                while inotify.read_events().is_ok() {}
                server.changed.notify_waiters();
            }
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_runs_once_fewer_than_its_slots_came_before_it() {
        assert_eq!([0, 1, 2, 5].map(|earlier| must_end(vec![2; earlier].into_iter(), 2)), [0, 0, 1, 4]);
    }

    #[test]
    fn a_job_with_more_slots_does_not_join_one_that_asked_to_be_alone() {
        assert_eq!(must_end([1].into_iter(), 8), 1);
        assert_eq!(must_end([8, 1, 8].into_iter(), 8), 2);
    }
}
