//! The blocking client.

mod jobs;
mod link;

use std::collections::BTreeMap;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use harness_core::lock;
use harness_core::protocol::{Listing, Member, Quota, Request, Response, Sandbox, SandboxId, SandboxSpec};
use harness_core::record::Counters;
use harness_core::secrets::Secrets;
use harness_core::units::Span;

pub use self::jobs::Remaining;
use self::link::Link;
use crate::cgroup::teardown;
use crate::process::Identity;
use crate::registry::Registry;

/// How long a job waits for the service to come back.
const RESTART: Duration = Duration::from_secs(30);

/// A connection to the service or to a private daemon. Dropping it ends its sandboxes.
pub struct Daemon {
    link: Mutex<Link>,
    /// Hangs up when the daemon is gone for good.
    hangup: OwnedFd,
    kind: Kind,
    /// The top cgroups of each sandbox, should the daemon die.
    sandboxes: Mutex<BTreeMap<SandboxId, Vec<PathBuf>>>,
    job: Option<jobs::StartedJob>,
}

enum Kind {
    Service(PathBuf),
    Private(Child),
}

/// The service's socket, unless the environment rules the service out.
pub fn service_socket() -> Option<PathBuf> {
    let socket = std::env::var_os("HARNESS_SOCKET").unwrap_or_else(|| crate::SOCKET.into());
    (!socket.is_empty() && !crate::cgroups_are_off()).then(|| socket.into())
}

/// The repository whose job this process is part of, on GitHub or GitLab.
pub fn ci_project() -> Option<String> {
    ["GITHUB_REPOSITORY", "CI_PROJECT_PATH"].into_iter().find_map(|name| Some(storable(&std::env::var(name).ok()?)))
}

/// Whether the sandbox's IO limits are those of cgroup v1, which miss writes that the command does not flush itself.
pub fn misses_writeback(sandbox: &Sandbox) -> bool {
    sandbox.cgroups.iter().any(|top| top.join("blkio.throttle.write_bps_device").exists())
}

fn unexpected<T>(response: Response) -> Result<T> {
    bail!("the daemon gave the wrong kind of answer: {response:?}")
}

fn tear_down(tops: &[PathBuf]) -> Result<()> {
    if tops.iter().any(|top| nix::unistd::access(top, nix::unistd::AccessFlags::W_OK).is_ok()) {
        return teardown::destroy(tops);
    }
    // The cgroups are gone, or they are root's and systemd has the service sweep them.
    teardown::kill(tops);
    Ok(())
}

/// A private daemon may have died between making a sandbox and telling us of it.
fn end_own_leases() -> Result<()> {
    let (registry, own) = (Registry::of_user()?, Identity::own());
    // Newest first, since a job's sandbox encloses its attempt's.
    for lease in registry.leases()?.iter().rev().filter(|lease| Some(lease.owner) == own) {
        lease.destroy(Vec::new())?;
        registry.remove(lease.id);
    }
    Ok(())
}

/// Tries until the service answers or `patience` runs out.
fn connect_with_retries(socket: &Path, patience: Duration) -> Result<Link> {
    let started = Instant::now();
    loop {
        match Link::to_service(socket) {
            Err(error) if error.is::<io::Error>() && started.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(20));
            }
            outcome => return outcome,
        }
    }
}

impl Daemon {
    /// Uses the service if it may, or else starts `current_exe() __daemon`.
    /// On cgroup v2 this moves the caller, so call it before starting any process that is to be placed.
    pub fn connect() -> Result<Self> {
        let daemon = Self::connect_in_place()?;
        daemon.call(&Request::Settle)?;
        Ok(daemon)
    }

    /// Connects without moving the caller, for looking at or ending what others started.
    pub fn connect_in_place() -> Result<Self> {
        if let Some(socket) = service_socket() {
            match Self::connect_to(&socket) {
                Err(error) if error.is::<io::Error>() => {}
                outcome => return outcome,
            }
        }
        let (link, child) = Link::to_private_daemon()?;
        Self::over(link, Kind::Private(child))
    }

    /// Uses the service at this socket and no other daemon.
    pub fn connect_to(socket: &Path) -> Result<Self> {
        Self::connect_within(socket, Duration::ZERO)
    }

    fn connect_within(socket: &Path, patience: Duration) -> Result<Self> {
        let unusable = || format!("cannot use the service at {} (HARNESS_SOCKET= does without it)", socket.display());
        Self::over(connect_with_retries(socket, patience).with_context(unusable)?, Kind::Service(socket.into()))
    }

    fn over(link: Link, kind: Kind) -> Result<Self> {
        let hangup = link.stream().try_clone()?.into();
        Ok(Self { link: Mutex::new(link), hangup, kind, sandboxes: Mutex::default(), job: None })
    }

    pub fn is_service(&self) -> bool {
        matches!(self.kind, Kind::Service(_))
    }

    pub fn create(&self, mut spec: SandboxSpec) -> Result<Sandbox> {
        spec.label = storable(&spec.label);
        match self.call(&Request::Create { spec })? {
            Response::Created { sandbox } => {
                lock(&self.sandboxes).insert(sandbox.id, sandbox.cgroups.clone());
                Ok(sandbox)
            }
            other => unexpected(other),
        }
    }

    pub fn place(&self, id: SandboxId, members: &[Member]) -> Result<()> {
        // A request has a largest size.
        members.chunks(512).try_for_each(|some| self.call(&Request::Place { id, members: some.to_vec() }).map(drop))
    }

    pub fn set_quota(&self, id: SandboxId, quota: Option<Quota>) -> Result<()> {
        self.call(&Request::SetQuota { id, quota }).map(drop)
    }

    /// Returns once the clamp is on. A length of zero lifts it.
    pub fn stall(&self, id: SandboxId, length: Span) -> Result<()> {
        self.call(&Request::Stall { id, length }).map(drop)
    }

    /// While the service is away, a job's counters are all absent.
    pub fn sample(&self, id: SandboxId) -> Result<Counters> {
        match self.call_within(&Request::Sample { id }, Duration::ZERO) {
            Ok(Response::Counters { counters }) => Ok(counters),
            Err(error) if error.is::<io::Error>() && self.outlives_service() => Ok(Counters::default()),
            other => unexpected(other?),
        }
    }

    pub fn lift(&self, id: SandboxId) -> Result<()> {
        match self.call_within(&Request::Lift { id }, Duration::ZERO) {
            // A job must be able to end while the service is away.
            Err(error) if error.is::<io::Error>() && self.outlives_service() => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Kills what is left in the sandbox and removes it, with or without the daemon.
    pub fn destroy(&self, id: SandboxId) -> Result<()> {
        let outcome = self.call_within(&Request::Destroy { id }, Duration::ZERO);
        let tops = lock(&self.sandboxes).remove(&id).unwrap_or_default();
        match outcome {
            Err(error) if error.is::<io::Error>() => tear_down(&tops),
            outcome => outcome.map(drop),
        }
    }

    /// The user's own sandboxes and everybody's jobs, oldest first. In a CI job, whose log others may read, the jobs of
    /// other repositories are not named.
    pub fn list(&self) -> Result<Vec<Listing>> {
        match self.call(&Request::List { project: ci_project() })? {
            Response::Listed { sandboxes } => Ok(sandboxes),
            other => unexpected(other),
        }
    }

    /// Ends a sandbox or a job that another process owns.
    pub fn stop(&self, id: SandboxId) -> Result<()> {
        self.call(&Request::Stop { id }).map(drop)
    }

    fn outlives_service(&self) -> bool {
        self.job.is_some() && self.is_service()
    }

    fn call(&self, request: &Request) -> Result<Response> {
        self.call_within(request, RESTART)
    }

    /// An `io::Error` means that the daemon is gone; any other error is its refusal.
    fn call_within(&self, request: &Request, patience: Duration) -> Result<Response> {
        let mut link = lock(&self.link);
        let mut response = link.call(request);
        if let Kind::Service(socket) = &self.kind {
            // A few times, in case this very request is what kills it.
            for _ in 0..3 {
                if response.is_err() && self.job.is_some() {
                    let again =
                        connect_with_retries(socket, patience).map_err(|error| io::Error::other(format!("{error:#}")));
                    *link = again.context("the service has not come back")?;
                    response = link.call(request);
                }
            }
        }
        if response.is_err() && !self.outlives_service() {
            // Now, because the caller may be waiting for a process that is stalled for good.
            lock(&self.sandboxes).values().for_each(|tops| drop(tear_down(tops)));
        }
        match response.context("the daemon has died")? {
            Response::Refused { reason } => Err(anyhow!(reason)),
            response => Ok(response),
        }
    }
}

/// A label as the daemon may store and show it: without secrets, and short enough for a request.
fn storable(label: &str) -> String {
    Secrets::current().mask(label).chars().take(1024).collect()
}

/// Poll it for `POLLRDHUP` to learn that the daemon has died. For a job under the service, that never comes.
impl AsFd for Daemon {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.hangup.as_fd()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let ids: Vec<_> = lock(&self.sandboxes).keys().copied().collect();
        for id in ids {
            let _ = self.destroy(id);
        }
        let stays = self.leave_job();
        let _ = lock(&self.link).stream().shutdown(Shutdown::Both);
        if let Kind::Private(child) = &mut self.kind
            && !stays
            && !child.wait().is_ok_and(|status| status.success())
        {
            // If this fails, the next start sweeps.
            let _ = end_own_leases();
        }
    }
}
