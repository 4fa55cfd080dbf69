//! One client's connection.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use harness_core::lock;
use harness_core::protocol::{JobSpec, Request, Response, Sandbox, SandboxId, VERSION};
use nix::sys::signal::Signal;
use tokio::net::UnixStream;

use super::connection::Connection;
use super::fair_share::{FairShare, blocking};
use super::{Ending, Server, Watched, place};
use crate::cgroup::host::Shortfall;
use crate::cgroup::{Controller, cpu};
use crate::process::Peer;
use crate::registry::{Kind, Lease};

/// A client that is told to end writes its report and cleans up within 7 s.
const GRACE: Duration = Duration::from_secs(8);

/// Serves a client until it goes or `shutdown` completes, then ends its attempts. Returns the jobs that outlive it.
pub async fn serve(server: Arc<Server>, stream: UnixStream, shutdown: impl Future<Output = ()>) -> Vec<SandboxId> {
    let session = Session::open(server.clone(), &stream).await;
    let mut connection = Connection::new(stream, server.config.is_some());
    let (outcome, jobs) = match session {
        Ok(mut session) => (session.serve_requests(&mut connection, shutdown).await, session.close().await),
        Err(error) => (Err(error), Vec::new()),
    };
    if let Err(error) = outcome {
        tracing::info!("dropped a client: {error:#}");
        let _ = tokio::time::timeout(Duration::from_millis(100), connection.respond(&refusal(&error))).await;
    }
    jobs
}

fn refusal(error: &anyhow::Error) -> Response {
    Response::Refused { reason: format!("{error:#}") }
}

struct Session {
    server: Arc<Server>,
    share: Arc<FairShare>,
    peer: Arc<Peer>,
    greeted: bool,
    placement: Placement,
    made: Vec<Arc<Watched>>,
    _counted: Arc<()>,
}

/// Whether the client has been moved to where its sandboxes can have controllers.
enum Placement {
    NotTried,
    Tried(Option<Shortfall>),
}

impl Session {
    async fn open(server: Arc<Server>, stream: &UnixStream) -> Result<Self> {
        let share = server.share(Peer::uid(stream)?);
        let most = server.config.as_ref().map_or(u32::MAX, |config| config.per_user.connections);
        let counted = share
            .connect(most)
            .with_context(|| format!("this user has all {most} connections that per_user.connections allows"))?;
        let (socket, private) = (stream.as_fd().try_clone_to_owned()?, server.config.is_none());
        let identified = share.in_background(move || {
            let peer = Peer::of(&socket)?;
            ensure!(private || peer.process.shares_our_pids(), "the client is in another pid namespace");
            Ok(Arc::new(peer))
        });
        let (peer, placement) = (identified.await?, Placement::NotTried);
        Ok(Self { server, share, peer, greeted: false, placement, made: Vec::new(), _counted: counted })
    }

    async fn serve_requests(&mut self, connection: &mut Connection, shutdown: impl Future<Output = ()>) -> Result<()> {
        // The peer's children may hold the socket open after it has died.
        let peer = self.peer.clone();
        let mut over = std::pin::pin!(async {
            tokio::select! { () = peer.process.exited() => {}, () = shutdown => {} }
        });
        loop {
            let request = tokio::select! { request = connection.request() => request?, () = &mut over => None };
            let Some(request) = request else { return Ok(()) };
            ensure!(self.greeted || matches!(request, Request::Hello { .. }), "the first request must be a hello");
            // Only a wait for a slot can be cancelled. Other requests are short, and must not be left half done.
            let response = if matches!(request, Request::WaitTurn { .. }) {
                tokio::select! {
                    response = self.answer(request) => response,
                    () = connection.hung_up() => return Ok(()),
                    () = &mut over => return Ok(()),
                }
            } else {
                self.answer(request).await
            };
            connection.respond(&response.unwrap_or_else(|error| refusal(&error))).await?;
        }
    }

    async fn close(self) -> Vec<SandboxId> {
        let mut outliving = Vec::new();
        for watched in self.made.iter().rev() {
            match watched.lease.kind {
                Kind::HookedJob => outliving.push(watched.lease.id),
                Kind::Job | Kind::JobAttempt if self.server.config.is_some() => {}
                _ => drop(self.server.end(watched, Ending::Natural).await),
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
            Request::Settle => drop(self.settle().await?),
            Request::Create { spec } => {
                let shortfall = self.settle().await?;
                return self.adopt(blocking(move || server.create(&peer, shortfall.as_ref(), spec)).await?);
            }
            Request::StartJob { spec } => return self.start_job(spec).await,
            Request::Place { id, members } => {
                let (watched, strict) = (self.find(id)?, server.config.is_some());
                blocking(move || place::members(&watched, &peer, &members, strict)).await?;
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
                let watched = self.find(id)?;
                let counters = blocking(move || Ok(lock(&watched.sampler).sample(&watched.lease.tree))).await?;
                return Ok(Response::Counters { counters });
            }
            Request::Lift { id } => {
                let watched = self.find(id)?;
                tokio::task::spawn_blocking(move || watched.lift()).await?;
            }
            Request::Destroy { id } => {
                // Ending one twice is no error: `stop` may have come first.
                if let Ok(watched) = self.find(id) {
                    server.end(&watched, Ending::Released(peer.identity)).await?;
                }
            }
            Request::WaitTurn { id, patience } => {
                return Ok(Response::Turn { ahead: server.wait_turn(&self.find(id)?.lease, patience.0).await? });
            }
            Request::Processes { id } => {
                let lease = self.find(id)?.lease.clone();
                return blocking(move || Ok(leftovers(&lease, &peer))).await;
            }
            Request::List { project } => {
                let sandboxes = blocking(move || server.list(peer.uid, project.as_deref())).await?;
                return Ok(Response::Listed { sandboxes });
            }
            Request::Stop { id } => self.stop(id).await?,
        }
        Ok(Response::Done)
    }

    async fn settle(&mut self) -> Result<Option<Shortfall>> {
        if let Placement::Tried(shortfall) = &self.placement {
            return Ok(shortfall.clone());
        }
        let (share, peer, private) = (self.share.clone(), self.peer.clone(), self.server.config.is_none());
        let shortfall = blocking(move || Ok(share.scopes.settle(&peer.process, &peer, private).err())).await?;
        self.placement = Placement::Tried(shortfall.clone());
        Ok(shortfall)
    }

    async fn start_job(&mut self, spec: JobSpec) -> Result<Response> {
        let (server, share, peer) = (self.server.clone(), self.share.clone(), self.peer.clone());
        let started = blocking(move || {
            let owner = place::ancestor(&peer, spec.owner.unwrap_or(peer.process.pid))?;
            // What a hook starts is part of the job, unless joining would free it of limits of its own.
            let joins = place::are_together(&owner, &peer.process);
            let shortfall = share.scopes.settle(&owner, &peer, server.config.is_none()).err();
            Ok((server.start_job(&peer, &owner, joins, shortfall.as_ref(), spec)?, shortfall))
        });
        let (job, shortfall) = started.await?;
        if job.0.owner == self.peer.identity {
            self.placement = Placement::Tried(shortfall);
        }
        self.adopt(job)
    }

    fn adopt(&mut self, (lease, sandbox): (Lease, Sandbox)) -> Result<Response> {
        tracing::info!(lease.id, lease.uid, lease.owner.pid, ?lease.kind, "made");
        self.made.retain(|watched| !watched.ended.initialized());
        self.made.push(self.server.watch(&Arc::new(lease))?);
        Ok(Response::Created { sandbox })
    }

    /// Another user's sandbox looks the same as none.
    fn find(&self, id: SandboxId) -> Result<Arc<Watched>> {
        let watched = lock(&self.server.watched).get(&id).map(|watched| watched.lease.clone());
        let lease = watched.or_else(|| self.server.leases().ok()?.into_iter().find(|lease| lease.id == id));
        let lease = lease.filter(|lease| lease.is_open_to(self.peer.uid));
        self.server.watch(&lease.with_context(|| format!("you have no sandbox {id}; `harnessctl status` lists them"))?)
    }

    async fn stop(&self, id: SandboxId) -> Result<()> {
        let watched = self.find(id)?;
        if watched.lease.owner == self.peer.identity {
            bail!("sandbox {id} is the client's own");
        }
        // The owner is told to end first, or it would count the kill as a failure and start its next attempt.
        // A hooked job's owner is the CI runner, which must live to report the job.
        let owner = watched.lease.owner;
        if watched.lease.kind != Kind::HookedJob
            && let Some(owner) = self.share.in_background(move || Ok(owner.open()?)).await?
        {
            owner.signal(Signal::SIGTERM);
            owner.signal(Signal::SIGCONT);
            let _ = tokio::time::timeout(GRACE, self.server.wait_gone(id)).await;
        }
        self.server.end(&watched, Ending::Stopped(self.peer.identity)).await
    }
}

/// What ending the sandbox now would kill, and what it would leave running. Blocks.
fn leftovers(lease: &Lease, client: &Peer) -> Response {
    let (callers, mut pids) = (lease.callers(client.identity), lease.tree.pids());
    pids.retain(|&pid| pid != std::process::id() as i32 && callers.iter().all(|caller| caller.pid != pid));
    let kept: BTreeSet<i32> = lease.kept().iter().map(|process| process.pid).collect();
    let (kept, pids) = pids.into_iter().partition(|pid| kept.contains(pid));
    Response::Processes { pids, kept }
}
