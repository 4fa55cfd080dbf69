//! The servers that a profile names. Each lives across attempts in a sandbox of its own.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use harness_core::profile::{Cpu, Profile, Service};
use harness_core::protocol::{Member, Role};
use harness_core::record::{Limit, Unenforced};
use harness_host::process;
use harnessd::client::Daemon;
use nix::sys::signal::Signal;

use crate::config::{Observer, Silent};
use crate::keeper::{Group, Keeper, Launch, Report};
use crate::load::Worker;
use crate::procs;
use crate::sandbox::{Disks, Leased};
use crate::signals::{self, Stopwatch};
use crate::stalls::{self, Delivered, Style, Target};
use crate::streams::{Console, Relaying, Streams};

const READY_WITHIN: Duration = Duration::from_secs(60);
const READY_EVERY: Duration = Duration::from_millis(50);
const GRACE_TO_STOP: Duration = Duration::from_secs(2);

pub struct Running<'a> {
    name: String,
    reports: Receiver<Option<Report>>,
    relaying: Option<Relaying>,
    keeper: Keeper,
    /// The limits that hold for as long as it runs, and not only during attempts.
    limits: Profile,
    leased: Leased<'a>,
}

impl<'a> Running<'a> {
    /// Returns once the service is ready. Its quota and stalls apply only during attempts.
    pub fn start(daemon: &'a Daemon, service: &Service, profile: &Profile, disks: &Disks) -> Result<Self> {
        let name = service.name.clone();
        let limits = lasting_limits(service);
        // Ready for stalls in any case, since a hunt may try them.
        let wanted = Profile { cpu: service.cpu, stalls: Some(Default::default()), ..limits.clone() };
        let leased = Leased::create(daemon, &wanted, disks, &format!("service {name}"), 1)?;
        let written = |missing: &&Unenforced| missing.limit != Limit::Stalls || service.stalls.is_some();
        if let Some(Unenforced { limit, cause, fix }) = leased.sandbox.unenforced.iter().find(written) {
            bail!("service `{name}` asks for {limit}, which this machine cannot give: {cause}\n  fix: {fix}");
        }
        if service.cpu.quota.is_some() {
            daemon.set_quota(leased.sandbox.id, None)?;
        }
        if is_ready(service, profile)? {
            bail!(
                "service `{name}` answers before it was started, so its limits would miss it; stop the one that is running"
            );
        }

        let (streams, ends) = Streams::open(Console::Hidden)?;
        let mut keeper = Keeper::spawn(ends, true)?;
        let pid = keeper.fork(&Launch {
            argv: ["sh", "-c", &service.start].map(Into::into).into(),
            env: profile.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            cpus: leased.sandbox.cpus.clone(),
            group: Group::Detached,
            isolation: None,
            trace: None,
        })?;
        daemon.place(leased.sandbox.id, &[Member { pid, role: Role::Command }])?;
        let relaying = Some(streams.relay(None, None, &(Arc::new(Silent) as Arc<dyn Observer>))?);
        let (sender, reports) = channel();
        // The start command may return and leave the server behind, as `pg_ctl start` does.
        keeper.release(move |report| {
            if matches!(report, Some(Report::Alone) | None) {
                let _ = sender.send(report);
            }
        })?;

        let mut running = Self { name, reports, relaying, keeper, limits, leased };
        let start = Instant::now();
        while !is_ready(service, profile)? && signals::interrupted().is_none() {
            running.check(READY_EVERY)?;
            if start.elapsed() > READY_WITHIN {
                bail!("service `{}` was not ready within a minute; try its `ready` command by hand", running.name);
            }
        }
        Ok(running)
    }

    /// Fails if no process of the service is left, now or within `wait`.
    fn check(&mut self, wait: Duration) -> Result<()> {
        if self.reports.recv_timeout(wait).is_ok() {
            let output = self.relaying.take().map(|relaying| relaying.finish().0).unwrap_or_default();
            bail!("service `{}` has ended; its last output:\n{}", self.name, console::strip_ansi_codes(&output));
        }
        Ok(())
    }

    pub fn can_be_slowed(&self) -> bool {
        self.leased.sandbox.enforces(Limit::Stalls)
    }

    /// Applies the quota and the stalls of `profile`'s entry for this service until `over`.
    fn slow(&mut self, profile: &Profile, seed: u64, over: &AtomicBool) -> Result<Delivered> {
        let Some(service) = profile.services.iter().find(|service| service.name == self.name) else {
            return Ok(Delivered::default());
        };
        let (daemon, id, quota) = (self.leased.daemon, self.leased.sandbox.id, service.cpu.as_quota());
        quota.map(|quota| daemon.set_quota(id, Some(quota))).transpose()?;
        let mut delivered = Delivered::default();
        if let Some(stalls) = &service.stalls {
            // A new one each time, because a worker ends with the thread that spawned it.
            let mut burner = Worker::spawn()?;
            daemon.place(id, &[Member { pid: burner.pid(), role: Role::Burner }])?;
            let target = Target::new(self.keeper.pid(), None, Stopwatch::start()).always_testing();
            delivered = stalls::drive(
                Style::new(stalls, profile.realism_bound(), seed),
                target,
                &self.leased,
                &mut burner,
                over,
            )?;
        }
        while !over.load(SeqCst) {
            std::thread::park();
        }
        quota.map(|_| daemon.set_quota(id, None)).transpose()?;
        // A dead server would fail every test, and that is no finding.
        self.check(if process::living(self.keeper.pid()).is_empty() { GRACE_TO_STOP } else { Duration::ZERO })?;
        delivered.stalls.iter_mut().for_each(|stall| stall.target = Some(format!("service {}", self.name)));
        Ok(delivered)
    }
}

fn lasting_limits(service: &Service) -> Profile {
    let cpu = Cpu { cores: service.cpu.cores, ..Cpu::default() };
    Profile { cpu, io: service.io, memory: service.memory, ..Profile::default() }
}

/// Starts again each service whose cores, IO or memory `profile` sets otherwise, or an attempt that is meant to be
/// free of contention would still meet a slow server.
pub fn refit<'a>(services: &mut Vec<Running<'a>>, daemon: &'a Daemon, profile: &Profile, disks: &Disks) -> Result<()> {
    for service in &profile.services {
        services.retain(|running| running.name != service.name || running.limits == lasting_limits(service));
        if services.iter().all(|running| running.name != service.name) {
            services.push(Running::start(daemon, service, profile, disks)?);
        }
    }
    Ok(())
}

/// Runs an attempt with the services slowed as `profile` says. Also returns their stalls.
pub fn during<T>(
    services: &mut [Running],
    profile: &Profile,
    seed: u64,
    attempt: impl FnOnce() -> Result<T>,
) -> Result<(T, Vec<Delivered>)> {
    let over = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let drivers: Vec<_> =
            services.iter_mut().map(|service| scope.spawn(move || service.slow(profile, seed, over))).collect();
        let result = attempt();
        over.store(true, SeqCst);
        drivers.iter().for_each(|driver| driver.thread().unpark());
        let delivered = drivers.into_iter().map(|driver| driver.join().expect("a service's driver panicked"));
        let delivered = delivered.collect::<Result<_>>();
        Ok((result?, delivered?))
    })
}

fn is_ready(service: &Service, profile: &Profile) -> Result<bool> {
    let mut command = Command::new("sh");
    command.args(["-c", &service.ready]).envs(&profile.env).process_group(0);
    let mut check =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().context("cannot run sh")?;
    let start = Instant::now();
    while check.try_wait()?.is_none() {
        if start.elapsed() > READY_WITHIN / 6 || signals::interrupted().is_some() {
            procs::signal_all(&[-(check.id() as i32)], Signal::SIGKILL);
        }
        std::thread::sleep(READY_EVERY / 10);
    }
    Ok(check.wait()?.success())
}

impl Drop for Running<'_> {
    /// Asks first, so that a database can shut down cleanly. The keeper then kills what remains.
    fn drop(&mut self) {
        let _ = self.leased.daemon.lift(self.leased.sandbox.id);
        let processes = process::living(self.keeper.pid());
        procs::signal_all(&processes, Signal::SIGTERM);
        if !processes.is_empty() {
            let _ = self.reports.recv_timeout(GRACE_TO_STOP);
        }
    }
}
