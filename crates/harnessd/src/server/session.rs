//! One client's connection.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use harness_core::lock;
use harness_core::protocol::{JobSpec, Request, Response, Sandbox, SandboxId, VERSION};
use nix::sys::signal::Signal;
use tokio::net::UnixStream;

use super::share::Share;
use super::wire::Wire;
use super::{Live, Server, blocking, place};
use crate::cgroup::host::Obstacle;
use crate::cgroup::{Controller, cpu};
use crate::ledger::{Kind, Lease};
use crate::process::{Identity, Peer};

/// A client that is told to end writes its report and cleans up within 7 s.
const GRACE: Duration = Duration::from_secs(8);

/// Serves a client until it goes or `shutdown` completes, then ends its attempts. Returns the jobs that outlive it.
pub async fn serve(server: Arc<Server>, stream: UnixStream, shutdown: impl Future<Output = ()>) -> Vec<SandboxId> {
    let session = Peer::of(&stream).and_then(|peer| Session::open(server.clone(), peer));
    let mut wire = Wire::new(stream, server.config.is_some());
    let (outcome, jobs) = match session {
        Ok(mut session) => (session.converse(&mut wire, shutdown).await, session.close().await),
        Err(error) => (Err(error), Vec::new()),
    };
    if let Err(error) = outcome {
        tracing::info!("dropped a client: {error:#}");
        let _ = tokio::time::timeout(Duration::from_millis(100), wire.respond(&refusal(&error))).await;
    }
    jobs
}

fn refusal(error: &anyhow::Error) -> Response {
    Response::Refused { reason: format!("{error:#}") }
}

struct Session {
    server: Arc<Server>,
    share: Arc<Share>,
    peer: Arc<Peer>,
    greeted: bool,
    /// `None` until tried.
    settled: Option<Result<(), Obstacle>>,
    made: Vec<Arc<Live>>,
}

impl Session {
    fn open(server: Arc<Server>, peer: Peer) -> Result<Self> {
        let share = lock(&server.shares).entry(peer.uid).or_default().clone();
        if let Some(config) = &server.config {
            ensure!(peer.process.shares_our_pids(), "the client is in another pid namespace");
            // One reference is the server's.
            let (open, most) = (Arc::strong_count(&share) - 1, config.per_user.connections);
            ensure!(open <= most as usize, "this user has all {most} connections that per_user.connections allows");
        }
        Ok(Self { server, share, peer: Arc::new(peer), greeted: false, settled: None, made: Vec::new() })
    }

    async fn converse(&mut self, wire: &mut Wire, shutdown: impl Future<Output = ()>) -> Result<()> {
        // The peer's children may hold the socket open after it has died.
        let peer = self.peer.clone();
        let mut over = std::pin::pin!(async {
            tokio::select! { () = peer.process.exited() => {}, () = shutdown => {} }
        });
        loop {
            let request = tokio::select! { request = wire.request() => request?, () = &mut over => None };
            let Some(request) = request else { return Ok(()) };
            ensure!(self.greeted || matches!(request, Request::Hello { .. }), "the first request must be a hello");
            // Anything else is short, and must not be dropped half done.
            let response = if matches!(request, Request::WaitTurn { .. }) {
                tokio::select! {
                    response = self.answer(request) => response,
                    () = wire.hung_up() => return Ok(()),
                    () = &mut over => return Ok(()),
                }
            } else {
                self.answer(request).await
            };
            wire.respond(&response.unwrap_or_else(|error| refusal(&error))).await?;
        }
    }

    async fn close(self) -> Vec<SandboxId> {
        let mut outliving = Vec::new();
        for live in self.made.iter().rev() {
            match live.lease.kind {
                Kind::HookedJob => outliving.push(live.lease.id),
                Kind::Job | Kind::JobAttempt if self.server.config.is_some() => {}
                _ => drop(self.server.end(live, Vec::new()).await),
            }
        }
        outliving
    }

    async fn answer(&mut self, request: Request) -> Result<Response> {
        let (server, peer) = (self.server.clone(), self.peer.clone());
        let share = self.share.clone();
        let _turn = share.turn(&request).await;
        match request {
            Request::Hello { version } => {
                self.greeted = version == VERSION;
                return Ok(Response::Hello { version: VERSION });
            }
            Request::Settle => drop(self.settle().await),
            Request::Create { spec } => {
                let unsettled = self.settle().await;
                return self.adopt(blocking(move || server.create(&peer, unsettled.as_ref(), spec)).await?);
            }
            Request::StartJob { spec } => return self.start_job(spec).await,
            Request::Place { id, members } => {
                let (live, strict) = (self.find(id)?, server.config.is_some());
                blocking(move || place::members(&live, &peer, &members, strict)).await?;
            }
            Request::SetQuota { id, quota } => {
                let lease = self.find(id)?.lease.clone();
                quota.map_or(Ok(()), cpu::check)?;
                match lease.tree.with(Controller::Cpu).cloned() {
                    Some(branch) => blocking(move || cpu::set_quota(&lease.tree, &branch, quota)).await?,
                    None => ensure!(quota.is_none(), "this sandbox has no cpu controller"),
                }
            }
            Request::Stall { id, length } => {
                ensure!(length.0 <= cpu::LONGEST_STALL, "a stall lasts at most a minute");
                self.find(id)?.stall(length.0)?;
            }
            Request::Sample { id } => {
                let live = self.find(id)?;
                return Ok(Response::Counters { counters: lock(&live.meter).sample(&live.lease.tree) });
            }
            Request::Lift { id } => {
                let live = self.find(id)?;
                tokio::task::spawn_blocking(move || live.lift()).await?;
            }
            Request::Destroy { id } => {
                // Ending one twice is no error: `stop` may have come first.
                if let Ok(live) = self.find(id) {
                    server.end(&live, self.spared(&live.lease)).await?;
                }
            }
            Request::WaitTurn { id, patience } => {
                return Ok(Response::Turn { ahead: server.wait_turn(&self.find(id)?.lease, patience.0).await? });
            }
            Request::Processes { id } => {
                let lease = self.find(id)?.lease.clone();
                let (spared, mut pids) = (self.spared(&lease), blocking(move || Ok(lease.tree.pids())).await?);
                pids.retain(|&pid| pid != std::process::id() as i32 && spared.iter().all(|it| it.pid != pid));
                return Ok(Response::Processes { pids });
            }
            Request::List => return Ok(Response::Listed { sandboxes: blocking(move || server.list(peer.uid)).await? }),
            Request::Stop { id } => self.stop(id).await?,
        }
        Ok(Response::Done)
    }

    async fn settle(&mut self) -> Option<Obstacle> {
        if self.settled.is_none() {
            let private = self.server.config.is_none();
            self.settled = Some(self.server.scopes.settle(&self.peer.process, &self.peer, private).await);
        }
        self.settled.clone()?.err()
    }

    async fn start_job(&mut self, spec: JobSpec) -> Result<Response> {
        let (server, peer) = (self.server.clone(), self.peer.clone());
        let owner = place::ancestor(&peer, spec.owner.unwrap_or(peer.process.pid))?;
        // What a hook starts is part of the job, unless joining would free it of limits of its own.
        let joins = place::are_together(&owner, &peer.process);
        let settled = server.scopes.settle(&owner, &peer, server.config.is_none()).await;
        if owner.pid == peer.process.pid {
            self.settled = Some(settled);
        }
        self.adopt(blocking(move || server.start_job(&peer, &owner, joins, spec)).await?)
    }

    fn adopt(&mut self, (lease, sandbox): (Lease, Sandbox)) -> Result<Response> {
        tracing::info!(lease.id, lease.uid, lease.owner.pid, ?lease.kind, "made");
        self.made.retain(|live| !live.ended.initialized());
        self.made.push(self.server.watch(&Arc::new(lease))?);
        Ok(Response::Created { sandbox })
    }

    /// Another user's sandbox looks the same as none.
    fn find(&self, id: SandboxId) -> Result<Arc<Live>> {
        let watched = lock(&self.server.live).get(&id).map(|live| live.lease.clone());
        let lease = watched.or_else(|| self.server.leases().ok()?.into_iter().find(|lease| lease.id == id));
        let lease = lease.filter(|lease| lease.is_open_to(self.peer.uid));
        self.server.watch(&lease.with_context(|| format!("you have no sandbox {id}; `harnessctl status` lists them"))?)
    }

    /// A job's owner, and the client with the processes between the two.
    fn spared(&self, lease: &Lease) -> Vec<Identity> {
        let between = self.peer.identity.lineage().take_while(|ancestor| *ancestor != lease.owner);
        if lease.kind.is_job() { between.chain([lease.owner]).collect() } else { Vec::new() }
    }

    async fn stop(&self, id: SandboxId) -> Result<()> {
        let live = self.find(id)?;
        if live.lease.owner == self.peer.identity {
            bail!("sandbox {id} is the client's own");
        }
        // A run left alone would count the kill as a failure and start its next attempt.
        // A hooked job's owner is the CI runner, which must live to report the job.
        if live.lease.kind != Kind::HookedJob
            && let Some(owner) = live.lease.owner.open()?
        {
            owner.signal(Signal::SIGTERM);
            owner.signal(Signal::SIGCONT);
            let _ = tokio::time::timeout(GRACE, self.server.wait_gone(id)).await;
        }
        self.server.end(&live, self.spared(&live.lease)).await
    }
}
