//! `--record`: a recorder process inside the job's cgroup and on its cores, so that it feels what the job feels.

use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::{PathBufValueParser, TypedValueParser};
use harness_core::protocol::{Member, Role};
use harness_host::process::{self, Tree};
use harness_record::format;
use harness_record::recorder::Recorder;
use serde::{Deserialize, Serialize};

use super::log;
use harness_engine::Session;
use harness_engine::messages::{receive, send};
use harness_engine::{Leased, Plan, Ran};
use harness_engine::{load, procs};

pub const ENTRY: &str = "__record";
/// For the last sample; a disk that hangs must not hold up the job's end.
const GRACE: Duration = Duration::from_secs(2);

#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// Add what the machine does to the command to this file, for `profiles learn`
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(not_standard_output))]
    record: Option<PathBuf>,
}

fn not_standard_output(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path == Path::new("-") {
        Err("standard output is the command's; name a file, or ./- for that name")
    } else {
        Ok(path)
    }
}

/// The file to record in, if any.
pub struct Recording(Option<File>);

impl Record {
    pub fn open(&self) -> Result<Recording> {
        let open =
            |path: &Path| format::open_to_append(path).with_context(|| format!("cannot record in {}", path.display()));
        Ok(Recording(self.record.as_deref().map(open).transpose()?))
    }
}

impl Recording {
    pub fn attempt(&self, session: &Session, plan: Plan) -> Result<Ran> {
        session.attempt_beside(plan, |leased| self.start(std::process::id() as i32, Some(leased)))
    }

    /// Records `root` and its descendants until the result is dropped, from `sandbox` or else from where we are.
    pub fn start(&self, root: i32, sandbox: Option<&Leased>) -> Result<Option<Running>> {
        let Some(file) = &self.0 else { return Ok(None) };
        let mut command = procs::helper("runner");
        command.arg(ENTRY).stdin(Stdio::piped()).stdout(file.try_clone()?).stderr(Stdio::piped()).process_group(0);
        let mut process = command.spawn().context("cannot start the recorder")?;
        let mut answers = BufReader::new(process.stderr.take().expect("it is piped"));
        let mut running = Running { process, answers: None };
        if let Some(Leased { daemon, sandbox }) = sandbox {
            daemon.place(sandbox.id, &[Member { pid: running.process.id() as i32, role: Role::Command }])?;
        }
        let config = Config { root, cpus: sandbox.map(|leased| leased.sandbox.cpus.clone()) };
        send(running.process.stdin.as_ref().expect("it is piped"), &config).context("the recorder died")?;
        answer(&mut answers).context("cannot record")?;
        running.answers = Some(answers);
        Ok(Some(running))
    }
}

#[derive(Serialize, Deserialize)]
struct Config {
    root: i32,
    cpus: Option<Vec<usize>>,
}

/// The recorder answers once it has started, and again when it ends.
fn answer(from: &mut BufReader<ChildStderr>) -> Result<()> {
    receive::<Result<(), String>>(from).context("the recorder was killed")?.map_err(|cause| anyhow!(cause))
}

pub struct Running {
    process: Child,
    answers: Option<BufReader<ChildStderr>>,
}

impl Running {
    pub fn finish(&mut self) -> Result<()> {
        drop(self.process.stdin.take());
        let Some(mut answers) = self.answers.take() else { return Ok(()) };
        let (sender, ended) = channel();
        std::thread::spawn(move || sender.send(answer(&mut answers)));
        ended.recv_timeout(GRACE).context("the recorder did not finish")?.context("the recording is incomplete")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The job's result stands without its recording.
        let finished = self.finish().inspect_err(|error| log::line(&format!("{error:#}")));
        let _ = self.process.kill();
        let _ = if finished.is_ok() { self.process.wait().map(Some) } else { self.process.try_wait() };
    }
}

/// The recorder's process. It writes to standard output, and ends when standard input does.
pub fn main() -> Result<i32> {
    let config = receive(&mut io::stdin().lock()).context("this is for harnessctl's own use")?;
    send(io::stderr(), &record(&config).map_err(|error| format!("{error:#}")))?;
    Ok(0)
}

fn record(Config { root, cpus }: &Config) -> Result<()> {
    cpus.as_deref().map(harness_host::cores::keep_to).transpose()?;
    let disks = harnessd::disks::behind(Path::new(".")).unwrap_or_default();
    // Not `Stdout`, whose buffer could split a line between two writes.
    let file = File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
    let mut recorder = Recorder::start(&disks, &job(*root))?;
    let (open, closed) = channel::<()>();
    std::thread::Builder::new().spawn(move || (receive::<()>(&mut io::stdin().lock()), drop(open)))?;
    send(io::stderr(), &Ok::<(), String>(()))?;
    while closed.recv_timeout(recorder.interval()) == Err(RecvTimeoutError::Timeout) {
        format::write(&file, &recorder.sample(|| Some(job(*root))))?;
    }
    Ok(format::write(&file, &recorder.sample(|| None))?)
}

/// A profile's neighbours are children of `root` too, but they stand for other jobs.
fn job(root: i32) -> Tree {
    let is_neighbour = |pid| process::arguments(pid).get(1).is_some_and(|word| word == load::ENTRY);
    let mut tree = process::tree(root);
    tree.retain(|(pid, _)| !is_neighbour(*pid));
    tree.insert(0, (root, process::threads(root)));
    tree
}
