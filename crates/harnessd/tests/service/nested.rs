//! A sandbox in a stalled one. On v1 the stall takes the inner quotas away, and must put the right ones back.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::protocol::{Role, Sandbox, SandboxId, SandboxSpec};
use harness_core::units::Span;
use harnessd::client::Daemon;

use crate::support::{Service, Waiting, quota, sandbox, until};

struct Nest {
    /// Owns the inner sandbox: a copy of this binary, which runs the same test inside the outer one.
    _inner_owner: Waiting,
    /// Clients of the daemons that made the outer sandbox and the inner one.
    daemons: [Daemon; 2],
    outer: SandboxId,
    inner: Sandbox,
    _services: Vec<Service>,
}

impl Nest {
    fn made_by(services: usize) -> Option<Self> {
        if let Some(socket) = std::env::var_os("NEST_SOCKET") {
            let daemon = Daemon::connect_to(socket.as_ref()).unwrap();
            let inner = daemon.create(SandboxSpec::default()).unwrap();
            println!("\n{}", serde_json::to_string(&inner).unwrap());
            std::io::stdin().lines().next();
            return None;
        }
        let services: Vec<_> = (0..services).map(|_| Service::start("")).collect();
        let service = services.last().unwrap();
        let daemons = [services[0].client(), service.client()];
        let outer = sandbox(&daemons[0], SandboxSpec::default())?.id;
        let (socket, binary, test) = (service.socket(), std::env::current_exe().unwrap(), std::thread::current());
        let copy = format!("NEST_SOCKET={socket:?} exec {binary:?} --exact --nocapture {}", test.name().unwrap());
        let mut inner_owner = Waiting::to_run(&copy);
        daemons[0].place(outer, &[inner_owner.as_a(Role::Command)]).unwrap();
        inner_owner.go();
        let mut said = BufReader::new(inner_owner.0.stdout.as_mut().unwrap()).lines();
        let inner = said.find_map(|line| serde_json::from_str(&line.unwrap()).ok()).expect("the copy died");
        Some(Self { _inner_owner: inner_owner, daemons, outer, inner, _services: services })
    }

    fn quota_file(&self) -> PathBuf {
        let in_each = |top: &PathBuf| ["cpu.max", "cpu.cfs_quota_us"].map(|file| top.join("work").join(file));
        self.inner.cgroups.iter().flat_map(in_each).find(|file| file.exists()).unwrap()
    }
}

/// If the whole suite runs under stalls, those take the quota away for a moment too.
fn expect_quota(file: &Path, microseconds: Option<u64>) {
    let read = || std::fs::read_to_string(file).unwrap().split_whitespace().next().unwrap().parse().ok();
    until(&format!("a quota of {microseconds:?}"), || read() == microseconds);
}

#[test]
fn a_quota_set_between_rapid_stalls_is_neither_refused_nor_undone() {
    let Some(nest) = Nest::made_by(2) else { return };
    let ([staller, setter], id) = (&nest.daemons, nest.inner.id);
    let mut stalls = 0;
    std::thread::scope(|scope| {
        let setting = scope.spawn(|| {
            for hundredths in (1..=10).cycle().take(200) {
                setter.set_quota(id, quota(f64::from(hundredths) / 100.0)).unwrap();
                std::thread::sleep(Duration::from_micros(500));
            }
        });
        while !setting.is_finished() || stalls == 0 {
            stalls += u32::from(staller.stall(nest.outer, Span(Duration::from_micros(200))).is_ok());
            std::thread::sleep(Duration::from_micros(400));
        }
    });
    staller.stall(nest.outer, Span::ms(0)).unwrap();
    expect_quota(&nest.quota_file(), Some(10_000));
}

#[test]
fn a_quota_lifted_during_a_stall_stays_lifted() {
    let Some(nest) = Nest::made_by(1) else { return };
    let daemon = &nest.daemons[0];
    daemon.set_quota(nest.inner.id, quota(0.1)).unwrap();
    until("a stall", || daemon.stall(nest.outer, Span::ms(200)).is_ok());
    daemon.lift(nest.inner.id).unwrap();
    daemon.stall(nest.outer, Span::ms(0)).unwrap();
    expect_quota(&nest.quota_file(), None);
}

#[test]
fn stalls_at_two_levels_lose_no_quota_beneath_them() {
    let Some(nest) = Nest::made_by(1) else { return };
    let (daemon, own) = (&nest.daemons[0], nest.quota_file());
    // The command's own cgroup has a quota file on both versions.
    let command = own.with_file_name("stall/command");
    let file = command.join(own.file_name().unwrap());
    std::fs::create_dir(command.join("third")).unwrap();
    until("the quota's write", || std::fs::write(&file, "10000").is_ok());
    for [first, second] in [[nest.outer, nest.inner.id], [nest.inner.id, nest.outer]] {
        until("a stall", || daemon.stall(first, Span::ms(60_000)).is_ok());
        // v1 may refuse this one.
        let _ = daemon.stall(second, Span::ms(60_000));
        [first, second].into_iter().for_each(|id| daemon.stall(id, Span::ms(0)).unwrap());
        expect_quota(&file, Some(10_000));
    }
}
