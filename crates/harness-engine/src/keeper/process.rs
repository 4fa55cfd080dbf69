//! The keeper's own process.

use std::ffi::OsString;
use std::fs::File;
use std::io::BufReader;
use std::os::fd::FromRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use harness_core::secrets::Secrets;
use harness_trace::{Event, Tracer};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::SigSet;
use nix::sys::time::TimeValLike;
use tracing_subscriber::filter::LevelFilter;

use super::child::Child;
use super::{Launch, Report};
use crate::messages::{receive, send};
use crate::procs;

/// Names a file for the tracer's log. Standard error is the command's.
const TRACER_LOG: &str = "HARNESS_TRACER_LOG";

pub fn main(descriptor: Option<OsString>) -> Result<i32> {
    let descriptor =
        descriptor.and_then(|word| word.to_str()?.parse().ok()).context("this is for harnessctl's own use")?;
    // SAFETY: `Keeper::spawn` passes this descriptor to us alone, and nothing here has used it yet.
    let socket = unsafe { UnixStream::from_raw_fd(descriptor) };
    fcntl(&socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    // The terminal's signals are for the command. We end when the socket does.
    let callers_mask = SigSet::all().thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK)?;
    nix::sys::prctl::set_child_subreaper(true)?;
    if let Some(path) = std::env::var_os(TRACER_LOG) {
        let log = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot write {}", path.display()))?;
        tracing_subscriber::fmt().with_max_level(LevelFilter::DEBUG).with_writer(log).init();
    }

    let private = std::fs::Permissions::from_mode(0o700);
    let scratch = tempfile::Builder::new().prefix("harness-").permissions(private).tempdir().with_context(|| {
        format!("cannot make a folder in {}; free some space there or set TMPDIR", std::env::temp_dir().display())
    })?;
    // If harnessctl is gone, the next read says so.
    let report = |report| drop(send(&socket, &report));
    report(Report::Ready { scratch: scratch.path().to_owned() });

    let mut orders = BufReader::new(socket.try_clone()?);
    let Some((launch, directory)) = receive::<(Launch, OsString)>(&mut orders) else { return Ok(0) };
    std::env::set_current_dir(directory)?;
    let mut child = Child::fork(&launch, callers_mask, &socket)?;
    // Process labels are masked as they are made, so that a saved one still matches.
    let text = |(name, value): &(OsString, OsString)| (name.to_string_lossy().into(), value.to_string_lossy().into());
    launch.trace.is_some().then(|| Secrets::declare(&launch.env.iter().map(text).collect(), &launch.argv));
    let mut tracer = match launch.trace.map(|plan| Tracer::seize(child.pid, plan)).transpose() {
        Ok(tracer) => tracer,
        Err(error) => {
            report(Report::CannotTrace(format!("ptrace failed with {error}")));
            return Ok(0);
        }
    };
    report(Report::Forked { pid: child.pid.as_raw() });
    if receive::<()>(&mut orders).is_none() {
        return Ok(0);
    }

    let undertaker = std::thread::spawn(move || {
        receive::<()>(&mut orders);
        procs::kill_tree(std::process::id() as i32);
        drop(scratch);
        std::process::exit(0);
    });
    tracer.iter_mut().for_each(Tracer::start_clock);
    child.release()?;
    let untraced = |status| if libc::WIFSTOPPED(status) { Event::Stopped } else { Event::Ended(status) };
    let events: Box<dyn Iterator<Item = Event>> = match tracer {
        Some(tracer) => Box::new(tracer),
        None => Box::new(harness_trace::reap(child.pid).map(untraced)),
    };
    for event in events {
        match event {
            Event::Held(delay, lateness) => report(Report::Held(delay, lateness)),
            Event::Did(activity) => report(Report::Did(activity)),
            Event::Skipped(test) => report(Report::Skipped(test)),
            Event::Deadlocked => report(Report::Deadlocked),
            Event::Counted(points) => report(Report::Counted(points)),
            Event::Stopped => report(Report::Stopped),
            Event::Ended(status) => report(match child.failure() {
                Some(super::child::FILTER_REFUSED) => Report::CannotTrace("the kernel refused a seccomp filter".into()),
                failure => Report::Ended { status, cpu_usec: children_cpu_usec(), started: failure.is_none() },
            }),
        }
    }
    report(Report::Alone);
    let _ = undertaker.join();
    Ok(0)
}

fn children_cpu_usec() -> u64 {
    getrusage(UsageWho::RUSAGE_CHILDREN)
        .map_or(0, |usage| (usage.user_time() + usage.system_time()).num_microseconds() as u64)
}
