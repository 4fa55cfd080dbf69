//! `harnessctl`'s end of a keeper.

use std::io::BufReader;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};

use super::{ENTRY, Launch, Report};
use crate::messages::{receive, send};
use crate::procs;

#[derive(Debug)]
pub struct CannotTrace(pub String);

impl std::fmt::Display for CannotTrace {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "holds need tracing, and {}; leave any debugger, or see `harnessctl doctor`", self.0)
    }
}

impl std::error::Error for CannotTrace {}

/// Dropping it kills the command's whole tree.
pub struct Keeper {
    process: Child,
    socket: UnixStream,
    reports: Option<BufReader<UnixStream>>,
    /// A private folder that lives as long as the keeper.
    pub scratch: PathBuf,
}

impl Keeper {
    /// `streams` become the command's standard input, output and error.
    pub fn spawn(streams: [Stdio; 3], own_group: bool) -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let descriptor = theirs.as_raw_fd();
        let [stdin, stdout, stderr] = streams;
        let mut command = procs::helper(ENTRY);
        command.arg(descriptor.to_string()).stdin(stdin).stdout(stdout).stderr(stderr);
        if own_group {
            // A SIGKILL to our process group must leave the keeper to clean up.
            command.process_group(0);
        }
        // SAFETY: `fcntl` is async-signal-safe, and `theirs` stays open until `spawn` has returned.
        unsafe {
            command.pre_exec(move || {
                Ok(fcntl(BorrowedFd::borrow_raw(descriptor), FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)
            });
        }
        let process = command.spawn().context("cannot start a process")?;
        drop(theirs);
        let reports = Some(BufReader::new(socket.try_clone()?));
        let mut keeper = Self { process, socket, reports, scratch: PathBuf::new() };
        let Some(Report::Ready { scratch }) = keeper.next() else {
            bail!(
                "cannot make a scratch folder in {}; free some space there or set TMPDIR",
                std::env::temp_dir().display()
            )
        };
        keeper.scratch = scratch;
        Ok(keeper)
    }

    fn next(&mut self) -> Option<Report> {
        receive(self.reports.as_mut()?)
    }

    /// Every process of the command descends from this one.
    pub fn pid(&self) -> i32 {
        self.process.id() as i32
    }

    /// Returns the pid of the command, which waits for [`Self::release`].
    pub fn fork(&mut self, launch: &Launch) -> Result<i32> {
        self.fork_in(launch, Path::new("."))
    }

    /// The same in another working directory.
    pub fn fork_in(&mut self, launch: &Launch, directory: &Path) -> Result<i32> {
        send(&self.socket, &(launch, directory.as_os_str())).context("the command's keeper died")?;
        match self.next() {
            Some(Report::Forked { pid }) => Ok(pid),
            Some(Report::CannotTrace(cause)) => Err(CannotTrace(cause).into()),
            _ => bail!("the command's keeper died"),
        }
    }

    /// Lets the command start. `listener` gets each report, and `None` if the keeper ends.
    pub fn release(&mut self, listener: impl Fn(Option<Report>) + Send + 'static) -> Result<()> {
        let mut reports = self.reports.take().context("the command has started already")?;
        std::thread::Builder::new().spawn(move || {
            std::iter::from_fn(|| receive(&mut reports)).for_each(|report| listener(Some(report)));
            listener(None);
        })?;
        send(&self.socket, &()).context("the command's keeper died")
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        if !self.process.wait().is_ok_and(|status| status.success()) {
            let _ = std::fs::remove_dir_all(&self.scratch);
        }
    }
}
