//! Slots. Whose turn it is follows from the registry alone, so a restart loses nothing and daemons need not talk.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness_core::protocol::{SandboxId, Slots};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::Server;
use crate::registry::Lease;

/// A job's user and the number of slots that it asked for.
type Claim = (u32, u32);

/// How many of the jobs that came `earlier` must end before this one may run.
///
/// Where one user's jobs disagree on the count, the smallest holds, so none of them overtakes another. Another user's
/// count binds only that user, whose jobs take no more of our slots than they can run at once.
fn must_end(earlier: impl DoubleEndedIterator<Item = Claim>, (uid, mut slots): Claim) -> u32 {
    // For each user, the number of jobs and their largest count.
    let mut users = BTreeMap::<u32, (u32, u32)>::new();
    let (mut all, mut may_stay) = (0, 0);
    for (user, count) in earlier.rev() {
        let (jobs, most) = users.entry(user).or_default();
        (*jobs, *most) = (*jobs + 1, count.max(*most));
        if user == uid {
            slots = slots.min(count);
        }
        all += 1;
        if users.values().map(|&(jobs, most)| jobs.min(most)).sum::<u32>() < slots {
            may_stay = all;
        }
    }
    all - may_stay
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
    let earlier = earlier(job, leases).map(|(other, slots)| (other.uid, slots.count));
    job.slots.as_ref().map_or(0, |slots| must_end(earlier, (job.uid, slots.count)))
}

impl Server {
    pub(super) async fn wait_turn(self: &Arc<Self>, job: &Lease, patience: Duration) -> Result<u32> {
        let deadline = tokio::time::Instant::now() + patience;
        loop {
            let change = self.next_change();
            let leases = self.leases()?;
            ensure!(leases.iter().any(|lease| lease.id == job.id), "job {} was stopped while it waited", job.id);
            // Watch the jobs just ahead, since their own daemons may have died and would then never free their slots.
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
            if !self.registry().is_ok_and(|registry| registry.holds(id)) {
                return;
            }
            change.await;
        }
    }

    /// Completes after any change from this call on, and sometimes without one.
    fn next_change(self: &Arc<Self>) -> impl Future<Output = ()> {
        let sees_all =
            *self.sees_all_changes.get_or_init(|| self.config.is_some() || self.listen_to_registry().is_ok());
        let changed = self.changed.notified();
        async move {
            // Polls if the user has run out of inotify instances.
            if sees_all { changed.await } else { drop(tokio::time::timeout(Duration::from_millis(200), changed).await) }
        }
    }

    fn listen_to_registry(self: &Arc<Self>) -> Result<()> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        inotify.add_watch(&self.registry()?.directory, AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVED_TO)?;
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
    fn a_job_runs_once_fewer_than_its_slots_came_before_it_whoever_they_belong_to() {
        for users in [1, 2, 5] {
            let ahead = [0, 1, 2, 5].map(|earlier| must_end((0..earlier).map(|job| (job % users, 2)), (0, 2)));
            assert_eq!(ahead, [0, 0, 1, 4]);
        }
    }

    #[test]
    fn a_job_with_more_slots_does_not_join_one_of_its_users_that_asked_to_be_alone() {
        assert_eq!(must_end([(0, 1)].into_iter(), (0, 8)), 1);
        assert_eq!(must_end([(0, 8), (0, 1), (0, 8)].into_iter(), (0, 8)), 2);
    }

    #[test]
    fn a_user_who_asks_for_one_slot_takes_one_from_others_however_long_their_queue() {
        assert_eq!(must_end([(1, 1); 9].into_iter(), (0, 2)), 0);
        assert_eq!(must_end([(1, 1), (1, 1), (0, 2)].into_iter(), (0, 2)), 2);
    }
}
