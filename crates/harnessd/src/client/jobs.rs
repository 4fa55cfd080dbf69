//! CI jobs and their slots.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use harness_core::protocol::{JobSpec, Request, Response, Sandbox, SandboxId};
use harness_core::units::Span;

use super::{Daemon, RESTART, service_socket, storable, unexpected};

/// The job that a connection started.
pub(super) struct StartedJob {
    /// `None` until the daemon has answered.
    id: Option<SandboxId>,
    /// Its owner is an ancestor, so it outlives this process.
    hooked: bool,
}

/// The processes that are still in a job, by what its end does to them.
pub struct Remaining {
    pub killed: Vec<i32>,
    pub kept: Vec<i32>,
}

impl Daemon {
    /// Connects, puts the job's owner in a sandbox of its own, and takes a place in the queue.
    ///
    /// A job that the caller owns ends when the `Daemon` is dropped; a hooked one at [`Self::release`] or its owner's
    /// death. Under the service, the job and the sandboxes that its owner makes survive a restart.
    pub fn start_job(spec: JobSpec) -> Result<(Self, Sandbox)> {
        // A private daemon has a queue of its own, so it must not stand in for a service that is restarting.
        let restarting = |socket: &Path| {
            let refused =
                |error: &io::Error| !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
            spec.slots.is_some() && std::os::unix::net::UnixStream::connect(socket).err().as_ref().is_none_or(refused)
        };
        match service_socket().filter(|socket| restarting(socket)) {
            Some(socket) => Self::connect_within(&socket, RESTART)?,
            None => Self::connect_in_place()?,
        }
        .into_job(spec)
    }

    /// [`Self::start_job`] over this connection.
    pub fn into_job(mut self, mut spec: JobSpec) -> Result<(Self, Sandbox)> {
        spec.label = storable(&spec.label);
        self.job =
            Some(StartedJob { id: None, hooked: spec.owner.is_some_and(|pid| pid != std::process::id() as i32) });
        if self.is_service() {
            self.hangup = nix::sys::eventfd::EventFd::from_flags(nix::sys::eventfd::EfdFlags::EFD_CLOEXEC)?.into();
        }
        match self.call(&Request::StartJob { spec })? {
            Response::Created { sandbox } => {
                self.job.iter_mut().for_each(|job| job.id = Some(sandbox.id));
                Ok((self, sandbox))
            }
            other => unexpected(other),
        }
    }

    /// Returns 0 as soon as the job may run, or else, after `patience` (at most a minute), how many must end first.
    pub fn wait_turn(&self, job: SandboxId, patience: Duration) -> Result<u32> {
        match self.call(&Request::WaitTurn { id: job, patience: Span(patience.min(Duration::from_secs(60))) })? {
            Response::Turn { ahead } => Ok(ahead),
            other => unexpected(other),
        }
    }

    /// What [`Self::release`] would kill, and what it would leave running.
    pub fn processes(&self, id: SandboxId) -> Result<Remaining> {
        match self.call(&Request::Processes { id })? {
            Response::Processes { pids, kept } => Ok(Remaining { killed: pids, kept }),
            other => unexpected(other),
        }
    }

    /// Frees the job's slot and kills its leftovers. Its owner, the caller and the processes between the two are spared.
    pub fn release(&self, job: SandboxId) -> Result<()> {
        self.call(&Request::Destroy { id: job }).map(drop)
    }

    /// Returns whether a private daemon stays behind to watch the job.
    pub(super) fn leave_job(&self) -> bool {
        let Some(StartedJob { id: Some(id), hooked }) = self.job else { return false };
        if !hooked {
            // If this fails, the owner's exit does the same.
            let _ = self.call_within(&Request::Destroy { id }, Duration::ZERO);
        }
        hooked
    }
}
