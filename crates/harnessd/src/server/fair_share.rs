//! Keeps one user's many connections from crowding out another user's one.

use std::sync::Arc;

use anyhow::Result;
use harness_core::protocol::Request;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::cgroup::scope::Scopes;

/// One user's part of the daemon.
///
/// Reading a process's files under `/proc` waits for that process's locks, which its user can keep held. So such reads
/// run on tokio's blocking pool, where each user gets only so many threads.
pub struct FairShare {
    /// Requests answered on the thread that also ends stalls.
    quick: Semaphore,
    /// Requests that take a thread of the pool.
    slow: Semaphore,
    /// Threads for work that is no request: identifying a client, finding an owner, ending a sandbox.
    background: Arc<Semaphore>,
    /// Each open connection holds a clone.
    connections: Arc<()>,
    pub scopes: Scopes,
}

impl Default for FairShare {
    fn default() -> Self {
        Self {
            quick: Semaphore::new(1),
            slow: Semaphore::new(8),
            background: Arc::new(Semaphore::new(8)),
            connections: Arc::default(),
            scopes: Scopes::default(),
        }
    }
}

/// Runs what may wait in the kernel on a thread of the pool.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

impl FairShare {
    /// Counts a connection until the result is dropped. `None` if the user has the `most` already.
    pub fn connect(&self, most: u32) -> Option<Arc<()>> {
        (Arc::strong_count(&self.connections) <= most as usize).then(|| self.connections.clone())
    }

    /// Waits for the user's turn. The permit is held while the request is answered.
    pub async fn turn(&self, request: &Request) -> Option<SemaphorePermit<'_>> {
        use Request::*;
        let permit = match request {
            Hello { .. } | Stall { .. } | WaitTurn { .. } | Stop { .. } => self.quick.acquire().await.ok(),
            _ => return self.slow.acquire().await.ok(),
        };
        // Timers and other users come between any two.
        tokio::task::yield_now().await;
        // These wait for the user's other requests.
        permit.filter(|_| !matches!(request, WaitTurn { .. } | Stop { .. }))
    }

    /// [`blocking`], on one of the user's background threads.
    pub async fn in_background<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.background.clone().acquire_owned().await?;
        blocking(move || {
            let _held_even_if_the_caller_gives_up = permit;
            work()
        })
        .await
    }
}
