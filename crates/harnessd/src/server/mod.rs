//! The server that both the service and a private daemon run.

mod connection;
mod create;
mod fair_share;
mod list;
mod place;
mod queue;
mod session;

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use harness_core::lock;
use harness_core::protocol::{Leftovers, SandboxId};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::io::unix::AsyncFd;
use tokio::sync::{Notify, OnceCell};

pub use session::serve;

use self::fair_share::FairShare;
use crate::cgroup::counters::Sampler;
use crate::cgroup::{Controller, cpu, limits};
use crate::config::Config;
use crate::process::Identity;
use crate::registry::{Kind, Lease, Registry};

/// One thread answers and times stalls. Whatever can wait in the kernel goes to the blocking pool.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    crate::process::prefer_prompt_wake_ups();
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    // Threads are kept, because by the time of a clean-up the command may have left no room for a new one.
    let keep = Duration::from_secs(365 * 24 * 3600);
    tokio::runtime::Builder::new_current_thread().enable_all().thread_keep_alive(keep).build()
}

pub struct Server {
    /// `None` in a private daemon, whose one client has no less privilege than itself.
    config: Option<Config>,
    /// A private daemon can run attempts without one.
    registry: Result<Registry, String>,
    watched: Mutex<HashMap<SandboxId, Arc<Watched>>>,
    shares: Mutex<HashMap<u32, Arc<FairShare>>>,
    /// Signalled when a lease may have ended.
    changed: Notify,
    /// Whether `changed` covers every change to the registry, those of other daemons too.
    sees_all_changes: OnceLock<bool>,
}

/// Why a sandbox ends.
enum Ending {
    /// Its owner or its connection has gone.
    Natural,
    /// This client is done with it.
    Released(Identity),
    /// This client ran `harnessctl stop`, which keeps no leftovers.
    Stopped(Identity),
}

/// A lease that this daemon watches.
struct Watched {
    lease: Arc<Lease>,
    /// Ends a stall. Tokio's own timers round up to a millisecond.
    timer: TimerFd,
    stall: Mutex<cpu::Stall>,
    sampler: Mutex<Sampler>,
    ended: OnceCell<Result<(), String>>,
    removed: Notify,
}

impl Watched {
    fn stall(&self, length: Duration) -> Result<()> {
        let branch = self.lease.tree.with(Controller::Cpu).context("this sandbox has no cpu controller")?;
        if length.is_zero() {
            self.timer.unset()?;
            return lock(&self.stall).end(branch);
        }
        lock(&self.stall).begin(branch)?;
        Ok(self.timer.set(Expiration::OneShot(TimeSpec::from_duration(length)), TimerSetTimeFlags::empty())?)
    }

    fn lift(&self) {
        // Fails only where there can be no stall.
        let _ = self.stall(Duration::ZERO);
        limits::lift(&self.lease.tree);
    }

    /// Runs for as long as the runtime does.
    async fn end_stalls(&self, timer: AsyncFd<OwnedFd>) {
        while let Ok(mut ready) = timer.readable().await {
            ready.clear_ready();
            // Fails if a new stall has set the timer again since it fired.
            if self.timer.wait().is_ok()
                && let Err(error) = self.stall(Duration::ZERO)
            {
                tracing::debug!(self.lease.id, "cannot end a stall: {error:#}");
            }
        }
    }
}

impl Server {
    pub fn new(config: Option<Config>, registry: Result<Registry>) -> Arc<Self> {
        Arc::new(Self {
            config,
            registry: registry.map_err(|error| format!("{error:#}; set HARNESS_STATE_DIR to a directory of your own")),
            watched: Mutex::default(),
            shares: Mutex::default(),
            changed: Notify::new(),
            sees_all_changes: OnceLock::new(),
        })
    }

    fn registry(&self) -> Result<&Registry> {
        self.registry.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))
    }

    fn leases(&self) -> Result<Vec<Arc<Lease>>> {
        match &self.registry {
            Ok(registry) => registry.leases(),
            Err(_) => Ok(lock(&self.watched).values().map(|watched| watched.lease.clone()).collect()),
        }
    }

    /// Starts to watch a lease, unless this daemon does already. It ends when its owner does.
    fn watch(self: &Arc<Self>, lease: &Arc<Lease>) -> Result<Arc<Watched>> {
        let mut all = lock(&self.watched);
        if let Some(watched) = all.get(&lease.id) {
            return Ok(watched.clone());
        }
        let watched = Arc::new(Watched {
            lease: lease.clone(),
            timer: TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?,
            stall: Mutex::default(),
            sampler: Mutex::default(),
            ended: OnceCell::new(),
            removed: Notify::new(),
        });
        let timer = crate::process::readiness(&watched.timer)?;
        all.insert(lease.id, watched.clone());
        let (server, in_task) = (self.clone(), watched.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = server.owner_exited(&in_task.lease) => {}
                () = in_task.removed.notified() => {}
                () = in_task.end_stalls(timer) => return,
            }
            let _ = server.end(&in_task, Ending::Natural).await;
        });
        Ok(watched)
    }

    async fn owner_exited(&self, lease: &Lease) {
        let (share, owner) = (self.share(lease.uid), lease.owner);
        loop {
            match share.in_background(move || Ok(owner.open()?)).await {
                Ok(Some(process)) => return process.exited().await,
                Ok(None) => return,
                // Descriptors have run out.
                Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }

    fn share(&self, uid: u32) -> Arc<FairShare> {
        lock(&self.shares).entry(uid).or_default().clone()
    }

    /// Kills what is in the sandbox and removes it. A job's owner is spared.
    async fn end(&self, watched: &Watched, ending: Ending) -> Result<()> {
        let ended = watched.ended.get_or_init(|| async {
            let mut lease = Lease::clone(&watched.lease);
            let share = self.share(lease.uid);
            let destroyed = share.in_background(move || match ending {
                Ending::Natural => lease.destroy(Vec::new()),
                Ending::Released(client) => lease.destroy(lease.callers(client)),
                Ending::Stopped(client) => {
                    lease.leftovers = Leftovers::KillAll;
                    lease.destroy(lease.callers(client))
                }
            });
            let outcome = destroyed.await.map_err(|error| format!("{error:#}"));
            self.unregister(&watched.lease, outcome.as_ref().err());
            watched.removed.notify_one();
            outcome
        });
        ended.await.clone().map_err(anyhow::Error::msg)
    }

    /// Takes a lease off the record, and frees its slot.
    fn unregister(&self, lease: &Lease, failure: Option<&String>) {
        match failure {
            None => tracing::info!(lease.id, "ended"),
            Some(failure) => tracing::warn!(lease.id, "{failure}"),
        }
        if let Ok(registry) = &self.registry {
            // What could not be removed stays on record for a later sweep, but holds no slot.
            let kept = failure.is_some() && registry.rewrite(&Lease { slots: None, ..lease.clone() }).is_ok();
            if !kept {
                registry.remove(lease.id);
            }
        }
        lock(&self.watched).remove(&lease.id);
        self.changed.notify_waiters();
    }

    /// Ends what dead owners left. The service also ends the attempts of
    /// clients that it has lost, and takes up the jobs again.
    pub async fn sweep(self: &Arc<Self>) -> Result<()> {
        let mut endings = tokio::task::JoinSet::new();
        for lease in self.leases()? {
            let service = self.config.is_some();
            if !lease.owner.is_alive() || (service && lease.kind == Kind::Attempt) {
                let (server, watched) = (self.clone(), self.watch(&lease)?);
                endings.spawn(async move { server.end(&watched, Ending::Natural).await });
            } else if service {
                // The last daemon may have died in the middle of a stall.
                let _ = self.watch(&lease)?.stall(Duration::ZERO);
            }
        }
        endings.join_all().await;
        Ok(())
    }

    /// For a signal that asks a private daemon to end: lets its client finish quickly.
    pub fn lift_all(&self) {
        lock(&self.watched).values().for_each(|watched| watched.lift());
    }
}
