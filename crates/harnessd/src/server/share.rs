//! Keeps one user's many connections from crowding out another user's one.

use harness_core::protocol::Request;
use tokio::sync::{Semaphore, SemaphorePermit};

/// One user's part of the daemon. Each of the user's connections holds a reference to it.
pub struct Share {
    /// Requests answered on the thread that also ends stalls.
    quick: Semaphore,
    /// Requests that take a thread of the pool.
    slow: Semaphore,
}

impl Default for Share {
    fn default() -> Self {
        Self { quick: Semaphore::new(1), slow: Semaphore::new(8) }
    }
}

impl Share {
    /// Waits for the user's turn. The permit is held while the request is answered.
    pub async fn turn(&self, request: &Request) -> Option<SemaphorePermit<'_>> {
        use Request::*;
        let permit = match request {
            Hello { .. } | Stall { .. } | Sample { .. } | WaitTurn { .. } | Stop { .. } => {
                self.quick.acquire().await.ok()
            }
            _ => return self.slow.acquire().await.ok(),
        };
        // Timers and other users come between any two.
        tokio::task::yield_now().await;
        // These wait for the user's other requests.
        permit.filter(|_| !matches!(request, WaitTurn { .. } | Stop { .. }))
    }
}
