//! Threads that copy bytes, so that a slow reader can hold up the command but never its supervision.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use harness_results::Scanner;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;

use super::log::LogWriter;
use crate::config::{Event, Observer};
use crate::signals;

const CHUNK: usize = 256 << 10;
/// More than any pipe or terminal holds; a writer outside the attempt cannot keep us longer.
const MOST_TO_DRAIN: usize = 2 << 20;
const PATIENCE_AFTER_INTERRUPT: Duration = Duration::from_millis(500);

pub struct Output {
    pub from: File,
    pub to: Option<File>,
    /// `to` is where the harness speaks.
    pub is_stderr: bool,
}

pub struct Relays {
    /// Closing it tells the threads that nothing more will come.
    stop: (PipeReader, PipeWriter),
    /// Each output thread holds a sender, and reports its trouble through it.
    problems: (Sender<String>, Receiver<String>),
}

impl Relays {
    pub fn new() -> io::Result<Self> {
        Ok(Self { stop: io::pipe()?, problems: channel() })
    }

    pub fn output(
        &mut self,
        output: Output,
        log: LogWriter,
        scanner: Option<Scanner>,
        observer: Arc<dyn Observer>,
    ) -> io::Result<()> {
        let Output { mut from, mut to, is_stderr } = output;
        let (stop, problems) = (self.stop.0.try_clone()?, self.problems.0.clone());
        fcntl(&from, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let on_terminal = to.as_ref().is_some_and(io::IsTerminal::is_terminal);
        let copy = move || {
            // Declared in this order so that the scanner and the log have finished before the sender says so.
            let (problems, mut scanner, mut log) = (problems, scanner, log);
            let (mut buffer, mut allowance) = (vec![0; CHUNK], usize::MAX);
            while allowance > 0 {
                if allowance > MOST_TO_DRAIN && !readable(&from, &stop) {
                    allowance = MOST_TO_DRAIN;
                }
                let bytes = match from.read(&mut buffer) {
                    Ok(count @ 1..) => &buffer[..count],
                    Err(error) if error.kind() == ErrorKind::WouldBlock && allowance > MOST_TO_DRAIN => continue,
                    _ => return,
                };
                allowance = allowance.saturating_sub(bytes.len());
                let mut written = Ok(());
                match &mut to {
                    Some(to) if on_terminal => observer.around_output(
                        bytes.ends_with(
                            b"
",
                        ),
                        &mut || written = write_all(to, bytes),
                    ),
                    Some(to) => written = write_all(to, bytes),
                    None => {}
                }
                if is_stderr && to.is_some() {
                    observer.notify(Event::Output(bytes));
                }
                log.write(bytes);
                scanner.iter_mut().for_each(|scanner| scanner.feed(bytes));
                match written {
                    // Nobody reads any more, which would end the command too.
                    Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                        return signals::interrupt(Signal::SIGPIPE, false);
                    }
                    Err(error) => {
                        let _ = problems.send(format!("the command's output could not be passed on: {error}"));
                        to = None;
                    }
                    Ok(()) => {}
                }
            }
        };
        std::thread::Builder::new().spawn(copy).map(drop)
    }

    /// Passes what the user types to the command's terminal.
    pub fn input(&mut self, mut to: File) -> io::Result<()> {
        let stop = self.stop.0.try_clone()?;
        let mut from = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let copy = move || {
            let mut buffer = [0; 4096];
            while readable(&from, &stop) {
                let Ok(count @ 1..) = from.read(&mut buffer) else { return };
                if write_all(&mut to, &buffer[..count]).is_err() {
                    return;
                }
            }
        };
        std::thread::Builder::new().spawn(copy).map(drop)
    }

    /// Waits until the output has been passed on, unless the run is interrupted and nobody reads it.
    pub fn finish(self) -> Vec<String> {
        let (sender, reports) = self.problems;
        drop((sender, self.stop));
        let (start, mut problems) = (Instant::now(), Vec::new());
        while signals::interrupted().is_none() || start.elapsed() < PATIENCE_AFTER_INTERRUPT {
            match reports.recv_timeout(Duration::from_millis(100)) {
                Ok(problem) => problems.push(problem),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        problems
    }
}

/// False once `stop` has closed.
fn readable(from: &File, stop: &PipeReader) -> bool {
    let mut watched = [from.as_fd(), stop.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
    while poll(&mut watched, PollTimeout::NONE) == Err(Errno::EINTR) {}
    watched[1].any() == Some(false)
}

/// Our own streams may have been made non-blocking by whoever shares them.
fn write_all(to: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match to.write(bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                let _ = poll(&mut [PollFd::new(to.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
