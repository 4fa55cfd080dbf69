//! Reads requests and writes responses, within limits of size, time and rate.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use harness_core::protocol::{Request, Response};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

const LARGEST_REQUEST: u64 = 64 << 10;
/// For a greeting, for the rest of a request that has begun, and for a response to be taken.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The most requests in a second. The busiest real client, with stalls 1 ms apart, sends a fifth of this.
const MOST_A_SECOND: u32 = 5000;

pub struct Connection {
    stream: BufReader<UnixStream>,
    /// False in a private daemon, whose one client may be suspended for any time, and may send at any rate.
    enforces_limits: bool,
    greeted: bool,
    /// When the current second began, and the requests in it so far.
    second: (Instant, u32),
}

impl Connection {
    pub fn new(stream: UnixStream, enforces_limits: bool) -> Self {
        Self {
            stream: BufReader::with_capacity(1024, stream),
            enforces_limits,
            greeted: false,
            second: (Instant::now(), 0),
        }
    }

    /// `None` when the client has gone.
    pub async fn request(&mut self) -> Result<Option<Request>> {
        if std::mem::replace(&mut self.greeted, true) || !self.enforces_limits {
            self.stream.fill_buf().await?;
        }
        let mut line = Vec::new();
        let mut limited = (&mut self.stream).take(LARGEST_REQUEST);
        timeout(TIMEOUT, limited.read_until(b'\n', &mut line))
            .await
            .ok()
            .context("no whole request came within 10 s")??;
        if line.last() != Some(&b'\n') {
            ensure!((line.len() as u64) < LARGEST_REQUEST, "a request is at most 64 KiB");
            return Ok(None);
        }
        if self.second.0.elapsed() > Duration::from_secs(1) {
            self.second = (Instant::now(), 0);
        }
        self.second.1 += 1;
        ensure!(
            !self.enforces_limits || self.second.1 <= MOST_A_SECOND,
            "over {MOST_A_SECOND} requests came in a second"
        );
        serde_json::from_slice(&line).map(Some).context("malformed request")
    }

    pub async fn respond(&mut self, response: &Response) -> Result<()> {
        let mut line = serde_json::to_vec(response)?;
        line.push(b'\n');
        Ok(timeout(TIMEOUT, self.stream.write_all(&line)).await.ok().context("the client takes no responses")??)
    }

    /// Completes when the client hangs up, and never if it sends more instead.
    pub async fn hung_up(&mut self) {
        if self.stream.fill_buf().await.is_ok_and(|more| !more.is_empty()) {
            std::future::pending().await
        }
    }
}
