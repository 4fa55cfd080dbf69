//! The command's standard streams: relayed to ours, logged, and shown to the result scanners.

mod log;
mod relay;
mod terminal;

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use harness_core::lock;
use harness_core::secrets::Secrets;
use harness_results::Collector;
use nix::fcntl::{FcntlArg, fcntl};

use crate::config::Observer;
use crate::keeper::Group;
use log::{Log, LogWriter};
use relay::{Output, Relays};
use terminal::Terminal;

/// Fewer, larger reads keep a command that prints much at its own speed.
const PIPE_SIZE: i32 = 1 << 20;

/// How much of our console the command has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Console {
    /// All of it, as if we were not there.
    Attached,
    /// Its output is shown; it reads `/dev/null`.
    Shown,
    /// Its output is only logged.
    Hidden,
}

pub struct Streams {
    pub group: Group,
    outputs: Vec<Output>,
    terminal: Option<Terminal>,
}

impl Streams {
    /// Also returns the command's ends.
    pub fn open(console: Console) -> Result<(Self, [Stdio; 3])> {
        let ours = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
        let (stdout, stderr) = (ours(&io::stdout())?, ours(&io::stderr())?);
        let identity = |file: &File| file.metadata().ok().map(|about| (about.dev(), about.ino()));
        // One channel for `2>&1` and for a terminal, which keeps the order of lines.
        let merged = console == Console::Hidden || identity(&stdout) == identity(&stderr);
        let interactive = console == Console::Attached && stdout.is_terminal() && terminal::is_ours();

        let mut terminal = None;
        let mut outputs = Vec::new();
        let mut channel = |to: File, interactive: bool, is_stderr: bool| -> Result<OwnedFd> {
            let to = (console != Console::Hidden).then_some(to);
            let (from, theirs) = match &to {
                Some(to) if to.is_terminal() => terminal::mirror(to, interactive)?,
                _ => {
                    let (from, theirs) = io::pipe()?;
                    // Refused once the user has many large pipes, and then the default will do.
                    let _ = fcntl(&from, FcntlArg::F_SETPIPE_SZ(PIPE_SIZE));
                    (File::from(OwnedFd::from(from)), theirs.into())
                }
            };
            if interactive {
                terminal = Some(Terminal::take(from.try_clone()?)?);
            }
            outputs.push(Output { from, to, is_stderr });
            Ok(theirs)
        };
        let out = channel(stdout, interactive, merged)?;
        let err = if merged { out.try_clone()? } else { channel(stderr, false, true)? };
        let (stdin, group) = match console {
            _ if interactive => (out.try_clone()?.into(), Group::Foreground),
            Console::Attached if File::open("/dev/tty").is_ok() => (Stdio::inherit(), Group::Shared),
            Console::Attached => (Stdio::inherit(), Group::Detached),
            _ => (Stdio::null(), Group::Detached),
        };
        Ok((Self { group, outputs, terminal }, [stdin, out.into(), err.into()]))
    }

    pub fn relay(
        self,
        log: Option<&Path>,
        collector: Option<&Collector>,
        observer: &Arc<dyn Observer>,
    ) -> Result<Relaying> {
        let log = Arc::new(Mutex::new(Log::create(log, Secrets::current())));
        let mut relays = Relays::new()?;
        for output in self.outputs {
            relays.output(output, LogWriter::new(&log), collector.map(Collector::scanner), observer.clone())?;
        }
        if let Some(terminal) = &self.terminal {
            relays.input(terminal.keyboard()?)?;
        }
        Ok(Relaying { relays, log, terminal: self.terminal })
    }
}

pub struct Relaying {
    relays: Relays,
    log: Arc<Mutex<Log>>,
    terminal: Option<Terminal>,
}

impl Relaying {
    /// To be called once the command's processes are gone. Returns the output's last lines, and what went wrong.
    pub fn finish(self) -> (String, Vec<String>) {
        let mut problems = self.relays.finish();
        drop(self.terminal);
        let (tail, problem) = lock(&self.log).finish();
        problems.extend(problem);
        (tail, problems)
    }
}
