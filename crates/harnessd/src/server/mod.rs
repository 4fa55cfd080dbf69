//! The server that both the service and a private daemon run.

mod create;
mod list;
mod place;
mod queue;
mod session;
mod share;
mod wire;

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use harness_core::lock;
use harness_core::protocol::SandboxId;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::time::TimeSpec;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::io::unix::AsyncFd;
use tokio::sync::{Notify, OnceCell};

pub use session::serve;

use crate::cgroup::counters::Meter;
use crate::cgroup::scope::Scopes;
use crate::cgroup::{Controller, cpu, limits};
use crate::config::Config;
use crate::ledger::{Kind, Lease, Ledger};
use crate::process::Identity;

/// One thread answers and times stalls. Whatever can wait in the kernel goes to [`blocking`].
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    crate::process::prefer_prompt_wake_ups();
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    // Threads are kept, because by the time of a clean-up the command may have left no room for a new one.
    let keep = Duration::from_secs(365 * 24 * 3600);
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(32).thread_keep_alive(keep).build()
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

pub struct Server {
    /// `None` in a private daemon, whose one client has no less privilege than itself.
    config: Option<Config>,
    /// A private daemon can run attempts without one.
    ledger: Result<Ledger, String>,
    scopes: Scopes,
    live: Mutex<HashMap<SandboxId, Arc<Live>>>,
    shares: Mutex<HashMap<u32, Arc<share::Share>>>,
    /// Signalled when a lease may have ended.
    changed: Notify,
    /// Whether other daemons' changes to the ledger are signalled too.
    hears_others: OnceLock<bool>,
}

/// A lease that this daemon watches.
struct Live {
    lease: Arc<Lease>,
    /// Ends a stall. Tokio's own timers round up to a millisecond.
    timer: TimerFd,
    clamp: Mutex<cpu::Clamp>,
    meter: Mutex<Meter>,
    ended: OnceCell<Result<(), String>>,
    dismissed: Notify,
}

impl Live {
    fn stall(&self, length: Duration) -> Result<()> {
        let branch = self.lease.tree.with(Controller::Cpu).context("this sandbox has no cpu controller")?;
        if length.is_zero() {
            self.timer.unset()?;
            return lock(&self.clamp).open(branch);
        }
        lock(&self.clamp).close(branch)?;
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
    pub fn new(config: Option<Config>, ledger: Result<Ledger>) -> Arc<Self> {
        Arc::new(Self {
            config,
            ledger: ledger.map_err(|error| format!("{error:#}; set HARNESS_STATE_DIR to a directory of your own")),
            scopes: Scopes::default(),
            live: Mutex::default(),
            shares: Mutex::default(),
            changed: Notify::new(),
            hears_others: OnceLock::new(),
        })
    }

    fn ledger(&self) -> Result<&Ledger> {
        self.ledger.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))
    }

    fn leases(&self) -> Result<Vec<Arc<Lease>>> {
        match &self.ledger {
            Ok(ledger) => ledger.leases(),
            Err(_) => Ok(lock(&self.live).values().map(|live| live.lease.clone()).collect()),
        }
    }

    /// Starts to watch a lease, unless this daemon does already. It ends when its owner does.
    fn watch(self: &Arc<Self>, lease: &Arc<Lease>) -> Result<Arc<Live>> {
        let mut all = lock(&self.live);
        if let Some(live) = all.get(&lease.id) {
            return Ok(live.clone());
        }
        let owner = lease.owner.open()?;
        let live = Arc::new(Live {
            lease: lease.clone(),
            timer: TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?,
            clamp: Mutex::default(),
            meter: Mutex::default(),
            ended: OnceCell::new(),
            dismissed: Notify::new(),
        });
        let timer = crate::process::readiness(&live.timer)?;
        all.insert(lease.id, live.clone());
        let (server, watched) = (self.clone(), live.clone());
        tokio::spawn(async move {
            if let Some(owner) = owner {
                tokio::select! {
                    () = owner.exited() => {}
                    () = watched.dismissed.notified() => {}
                    () = watched.end_stalls(timer) => return,
                }
            }
            let _ = server.end(&watched, Vec::new()).await;
        });
        Ok(live)
    }

    /// Kills all in the sandbox but a job's owner and those `spared`, and removes it.
    async fn end(self: &Arc<Self>, live: &Live, spared: Vec<Identity>) -> Result<()> {
        let (server, lease) = (self.clone(), live.lease.clone());
        let ended = live.ended.get_or_init(|| async {
            let outcome = blocking(move || lease.dismantle(spared)).await.map_err(|error| format!("{error:#}"));
            server.strike(&live.lease, outcome.as_ref().err());
            live.dismissed.notify_one();
            outcome
        });
        ended.await.clone().map_err(anyhow::Error::msg)
    }

    fn strike(&self, lease: &Lease, trouble: Option<&String>) {
        match trouble {
            None => tracing::info!(lease.id, "ended"),
            Some(trouble) => tracing::warn!(lease.id, "{trouble}"),
        }
        if let Ok(ledger) = &self.ledger {
            // What could not be removed stays on record for a later sweep, but holds no slot.
            let kept = trouble.is_some() && ledger.rewrite(&Lease { slots: None, ..lease.clone() }).is_ok();
            if !kept {
                ledger.remove(lease.id);
            }
        }
        lock(&self.live).remove(&lease.id);
        self.changed.notify_waiters();
    }

    /// Ends what dead owners left. The service also ends the attempts of
    /// clients that it has lost, and takes up the jobs again.
    pub async fn sweep(self: &Arc<Self>) -> Result<()> {
        let mut endings = tokio::task::JoinSet::new();
        for lease in self.leases()? {
            let service = self.config.is_some();
            if !lease.owner.is_alive() || (service && lease.kind == Kind::Attempt) {
                let (server, live) = (self.clone(), self.watch(&lease)?);
                endings.spawn(async move { server.end(&live, Vec::new()).await });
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
        lock(&self.live).values().for_each(|live| live.lift());
    }
}
