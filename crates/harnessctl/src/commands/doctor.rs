//! Tries each capability on a real process.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use harness_core::profile::{Profile, Stalls};
use harness_core::protocol::{Member, Role};
use harness_core::record::{Limit, Outcome};
use harness_core::units::{Bytes, Rate, Span};
use harnessd::client::{Daemon, misses_writeback, service_socket};

use crate::progress::print;
use harness_core::study::Tracing;
use harness_engine::CannotTrace;
use harness_engine::attempt::{self, Setting};
use harness_engine::load::Worker;
use harness_engine::signals::Stopwatch;
use harness_engine::{Config, Disks, Leased, Plan, Silent};

#[derive(clap::Args)]
#[command(after_help = "Exits 0 if everything works, and 1 if anything is missing.")]
pub struct Args {}

const ALLOW_TRACING: &str = "run outside any debugger, with `sysctl kernel.yama.ptrace_scope` at 0 or 1; \
    in a container, add `--cap-add SYS_PTRACE`";

struct Check {
    name: &'static str,
    /// What works; or the cause and the fix.
    found: Result<String, (String, String)>,
}

pub fn run(_: Args) -> Result<i32> {
    let (daemon, disks) = (Daemon::connect()?, Disks::find());
    let limits = [
        ("CPU quota", Limit::Quota),
        ("stalls", Limit::Stalls),
        ("IO limits", Limit::Io),
        ("memory limit", Limit::Memory),
        ("process limit", Limit::Pids),
    ];
    let mut checks = vec![Check { name: "daemon", found: which_daemon(&daemon) }];
    checks.extend(limits.map(|(name, limit)| Check { name, found: try_limit(&daemon, &disks, limit) }));
    let holds = try_tracing(&daemon, &disks).map_err(|error| match error.downcast() {
        Ok(CannotTrace(cause)) => (cause, ALLOW_TRACING.into()),
        Err(error) => failed(error),
    });
    checks.push(Check { name: "holds", found: holds });
    print(&render(&checks))?;
    Ok(checks.iter().any(|check| check.found.is_err()).into())
}

fn failed(error: anyhow::Error) -> (String, String) {
    (format!("{error:#}"), "run again with HARNESS_LOG=debug to see the daemon's log".into())
}

fn which_daemon(daemon: &Daemon) -> Result<String, (String, String)> {
    let Some(socket) = service_socket().filter(|socket| socket.exists()) else {
        return Ok("a private one for each run".into());
    };
    let at = socket.display();
    match nix::unistd::access(&socket, nix::unistd::AccessFlags::W_OK) {
        _ if daemon.is_service() => Ok(format!("the service at {at}")),
        Ok(()) => Err((format!("no service answers at {at}"), "run `sudo systemctl restart harnessd.socket`".into())),
        Err(_) => Err((
            format!("this user may not use the service at {at}, so each run has a private daemon"),
            "run `sudo usermod -aG harness \"$(id -un)\"` and log in again".into(),
        )),
    }
}

fn try_limit(daemon: &Daemon, disks: &Disks, limit: Limit) -> Result<String, (String, String)> {
    let mut profile = Profile::default();
    match limit {
        Limit::Quota => (profile.cpu.quota, profile.cpu.period) = (Some(0.1), Some(Span::ms(10))),
        Limit::Stalls => profile.stalls = Some(Stalls::default()),
        Limit::Io => profile.io.write = Some(Rate(Bytes::mib(1024))),
        Limit::Memory => profile.memory.max = Some(Bytes::mib(256)),
        Limit::Pids => profile.pids.max = Some(64),
    }
    let leased = Leased::create(daemon, &profile, disks, "doctor", 1).map_err(failed)?;
    match leased.sandbox.unenforced.first() {
        Some(missing) => Err((missing.cause.clone(), missing.fix.clone())),
        None => exercise(&leased, limit).map(String::from).map_err(failed),
    }
}

fn exercise(Leased { daemon, sandbox, .. }: &Leased, limit: Limit) -> Result<&'static str> {
    let mut worker = Worker::spawn()?;
    daemon.place(sandbox.id, &[Member { pid: worker.pid(), role: Role::Command }])?;
    if limit == Limit::Io && misses_writeback(sandbox) {
        return Ok("set on a process and read back; cgroup v1 limits only direct and flushed writes");
    }
    if !matches!(limit, Limit::Quota | Limit::Stalls) {
        return Ok("set on a process and read back");
    }
    let started = Instant::now();
    while daemon.sample(sandbox.id)?.throttled_usec.unwrap_or(0) == 0 {
        ensure!(started.elapsed() < Duration::from_secs(20), "the kernel took the limit, but throttled nothing");
        if limit == Limit::Stalls {
            daemon.stall(sandbox.id, Span::ms(20))?;
        }
        worker.burn(Duration::from_millis(25));
    }
    Ok("throttled a busy process")
}

/// Runs this very program under the tracer.
fn try_tracing(daemon: &Daemon, disks: &Disks) -> Result<String> {
    let config = Config { command: vec![std::env::current_exe()?.into(), "--version".into()], ..Config::default() };
    let plan = Plan { tracing: Some(Tracing::everything()), ..Plan::new(Profile::default()) };
    let setting = Setting {
        config: &config,
        observer: Arc::new(Silent),
        number: 1,
        seed: 0,
        conditions: String::new(),
        logs: vec![None],
        clock: Stopwatch::start(),
        expect_marks: false,
    };
    let ran = attempt::run(&plan, &setting, &Leased::create(daemon, &plan.profile, disks, "doctor", 1)?)?;
    let outcome = ran.attempts[0].outcome;
    ensure!(outcome == Outcome::Exited(0), "a traced process ended with status {}", outcome.status());
    Ok("traced a process with ptrace and seccomp".into())
}

fn render(checks: &[Check]) -> String {
    let mut text = String::new();
    for (index, Check { name, found }) in checks.iter().enumerate() {
        text += &match found {
            Ok(detail) => format!("ok       {name:14} {detail}\n"),
            Err(_) if index > 0 && checks[index - 1].found == *found => format!("missing  {name:14} as above\n"),
            Err((cause, fix)) => format!("missing  {name:14} {cause}\n{:24}fix: {fix}\n", ""),
        };
    }
    text
}
