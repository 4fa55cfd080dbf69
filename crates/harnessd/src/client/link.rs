//! One connection to a daemon.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use harness_core::protocol::{Request, Response, VERSION};
use nix::sys::socket::{MsgFlags, getsockopt, send, sockopt};

/// Beyond the longest that a daemon spends on any request.
const TIMEOUT: Duration = Duration::from_secs(90);

/// A list of every job that the default limits allow a hundred users is a third of this.
const LARGEST_RESPONSE: u64 = 64 << 20;

pub struct Link(BufReader<UnixStream>);

impl Link {
    /// An `io::Error` means that no service answered.
    pub fn to_service(socket: &Path) -> Result<Self> {
        let stream = UnixStream::connect(socket)?;
        let uid = getsockopt(&stream, sockopt::PeerCredentials)?.uid();
        let trusted = uid == 0 || uid == nix::unistd::geteuid().as_raw();
        ensure!(trusted, "it belongs to user {uid}, who is neither root nor you");
        Self::greet(stream)
    }

    pub fn to_private_daemon() -> Result<(Self, Child)> {
        let (ours, theirs) = UnixStream::pair()?;
        let program = std::env::current_exe()?;
        let log = if std::env::var_os("HARNESS_LOG").is_some() { Stdio::inherit() } else { Stdio::null() };
        // This path still works when the binary has been replaced or removed.
        let mut command = Command::new("/proc/self/exe");
        crate::process::inherit_no_descriptors(&mut command).context("cannot list this process's descriptors")?;
        let mut child = command
            .arg0(&program)
            .arg("__daemon")
            // GitHub's runner kills what carries this when a job ends, which is when the daemon has work to do.
            .env_remove("RUNNER_TRACKING_ID")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {} as a daemon", program.display()))?;
        match Self::greet(ours) {
            Ok(link) => Ok((link, child)),
            Err(error) => {
                let _ = child.wait();
                Err(error.context("the private daemon did not start; HARNESS_LOG=debug shows why"))
            }
        }
    }

    fn greet(stream: UnixStream) -> Result<Self> {
        stream.set_read_timeout(Some(TIMEOUT))?;
        let mut link = Self(BufReader::new(stream));
        match link.call(&Request::Hello { version: VERSION })? {
            Response::Hello { version: VERSION } => Ok(link),
            Response::Hello { version } => {
                bail!(
                    "it speaks protocol {version} and this client {VERSION}; install one release of both and restart it"
                )
            }
            Response::Refused { reason } => bail!(reason),
            other => bail!("it answered a hello with {other:?}"),
        }
    }

    pub fn stream(&self) -> &UnixStream {
        self.0.get_ref()
    }

    /// After an error the connection is closed, because a late answer would be taken for the next one.
    pub fn call(&mut self, request: &Request) -> io::Result<Response> {
        // A daemon that refuses a client says why and hangs up, perhaps before this is sent.
        let sent = self.send(request);
        if sent.is_err() {
            let _ = self.stream().shutdown(Shutdown::Write);
        }
        self.receive().inspect_err(|_| drop(self.stream().shutdown(Shutdown::Both)))
    }

    fn send(&self, request: &Request) -> io::Result<()> {
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        let mut rest = line.as_slice();
        while !rest.is_empty() {
            match send(self.stream().as_raw_fd(), rest, MsgFlags::MSG_NOSIGNAL) {
                Err(nix::Error::EINTR) => {}
                sent => rest = &rest[sent?..],
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> io::Result<Response> {
        let mut line = Vec::new();
        (&mut self.0).take(LARGEST_RESPONSE).read_until(b'\n', &mut line)?;
        if line.len() as u64 == LARGEST_RESPONSE {
            return Err(io::Error::new(ErrorKind::InvalidData, "its answer is over 64 MiB"));
        }
        if line.last() != Some(&b'\n') {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"));
        }
        Ok(serde_json::from_slice(&line)?)
    }
}
