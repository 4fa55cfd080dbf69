use std::os::unix::process::ExitStatusExt;

use harness_core::profile::Io;
use harness_core::protocol::{Member, Role, Sandbox, SandboxSpec};
use harness_core::record::Limit;
use harness_core::units::{Bytes, Rate, Span};
use harnessd::client::Daemon;
use nix::sys::signal::Signal;

use crate::support::{SPIN, Service, Waiting, is_gone, quota, sandbox, until};

#[test]
fn a_quota_can_be_set_later_and_throttles() {
    let service = Service::start("");
    let daemon = service.client();
    let Some(sandbox) = sandbox(&daemon, SandboxSpec::default()) else { return };
    let mut spinner = Waiting::to_run(SPIN);
    daemon.place(sandbox.id, &[spinner.as_a(Role::Command)]).unwrap();
    assert_eq!(daemon.sample(sandbox.id).unwrap().throttled_usec, Some(0));
    daemon.set_quota(sandbox.id, quota(0.01)).unwrap();
    spinner.go();
    until("throttling", || daemon.sample(sandbox.id).unwrap().throttled_usec > Some(0));
    daemon.destroy(sandbox.id).unwrap();
    assert_eq!(spinner.0.wait().unwrap().signal(), Some(9));
    assert!(is_gone(&sandbox));
}

#[test]
fn a_stall_throttles_and_ends_by_itself() {
    let service = Service::start("");
    let daemon = service.client();
    let Some(sandbox) = sandbox(&daemon, SandboxSpec::default()) else { return };
    let mut spinner = Waiting::to_run(SPIN);
    daemon.place(sandbox.id, &[spinner.as_a(Role::Command)]).unwrap();
    spinner.go();
    let counters = || daemon.sample(sandbox.id).unwrap();
    until("throttling", || daemon.stall(sandbox.id, Span::ms(50)).is_ok() && counters().throttled_usec > Some(0));
    // At a stall's 1 ms a second this would outlast the test's patience.
    let enough = counters().cpu_usec.unwrap() + 200_000;
    until("the stall's end", || counters().cpu_usec > Some(enough));
}

#[test]
fn the_burners_and_the_neighbours_time_is_not_the_commands() {
    let service = Service::start("");
    let daemon = service.client();
    let spec = SandboxSpec { neighbour_workers: 1, neighbour_jobs: 2.0, copies: 1, ..SandboxSpec::default() };
    let Some(sandbox) = sandbox(&daemon, spec) else { return };
    let roles = [Role::Burner, Role::Neighbour, Role::Copy(1)];
    let mut others = roles.map(|_| Waiting::to_run(SPIN));
    let members: Vec<_> = others.iter().zip(roles).map(|(other, role)| other.as_a(role)).collect();
    daemon.place(sandbox.id, &members).unwrap();
    others.iter_mut().for_each(Waiting::go);
    until("the neighbour's work", || daemon.sample(sandbox.id).unwrap().neighbour_cpu_usec > Some(20_000));
    assert_eq!(daemon.sample(sandbox.id).unwrap().cpu_usec, Some(0));
}

#[test]
fn a_quota_that_the_kernel_would_reject_is_refused_with_the_smallest_valid_one() {
    let service = Service::start("");
    let error = service.client().create(SandboxSpec { quota: quota(0.001), ..SandboxSpec::default() }).unwrap_err();
    assert!(error.to_string().contains("from 0.01 "), "{error}");
}

#[test]
fn only_the_clients_descendants_can_be_placed() {
    let service = Service::start("");
    let daemon = service.client();
    let id = daemon.create(SandboxSpec::default()).unwrap().id;
    for pid in [std::process::id() as i32, 0, -1] {
        let error = daemon.place(id, &[Member { pid, role: Role::Command }]).unwrap_err().to_string();
        assert!(error.contains(&format!("process {pid}")), "{error}");
    }
}

#[test]
fn concurrent_sandboxes_get_different_cores() {
    let service = Service::start("");
    let mask = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)).unwrap();
    let allowed_cpus: Vec<_> =
        (0..nix::sched::CpuSet::count()).filter(|&cpu| mask.is_set(cpu).unwrap()).take(2).collect();
    let spec = SandboxSpec { cores: Some(1), allowed_cpus: allowed_cpus.clone(), ..SandboxSpec::default() };
    let clients = [service.client(), service.client()];
    let mut chosen: Vec<_> = clients.iter().flat_map(|client| client.create(spec.clone()).unwrap().cpus).collect();
    chosen.sort_unstable();
    chosen.dedup();
    assert_eq!(chosen, allowed_cpus);
}

#[test]
fn an_io_limit_under_the_floor_is_named_as_not_enforced() {
    let service = Service::start("[io_floor]\nrate = \"4 MiB/s\"");
    let io = Io { write: Some(Rate(Bytes::mib(3))), ..Io::default() };
    let unenforced = service.client().create(SandboxSpec { io, ..SandboxSpec::default() }).unwrap().unenforced;
    assert_eq!(unenforced.len(), 1);
    assert!(unenforced[0].limit == Limit::Io && unenforced[0].cause.contains("4 MiB/s"), "{unenforced:?}");
}

#[test]
fn caps_count_all_of_a_users_sandboxes() {
    let service = Service::start("[per_user]\nsandboxes = 2\nneighbours = 3\nmemory = \"100 MiB\"");
    let (first, second) = (service.client(), service.client());
    let spec = |neighbour_workers, mib| SandboxSpec {
        neighbour_workers,
        neighbour_memory: Bytes::mib(mib),
        ..SandboxSpec::default()
    };
    let refusal = |spec| second.create(spec).unwrap_err().to_string();
    let held = first.create(spec(2, 60)).unwrap();
    assert!(refusal(spec(2, 0)).contains("per_user.neighbours = 3"));
    assert!(refusal(spec(1, 60)).contains("per_user.memory = 100 MiB"));
    second.create(spec(1, 40)).unwrap();
    assert!(refusal(spec(0, 0)).contains("per_user.sandboxes = 2"));
    first.destroy(held.id).unwrap();
    second.create(spec(2, 60)).unwrap();
}

#[test]
fn each_copy_counts_as_a_sandbox() {
    let service = Service::start("[per_user]\nsandboxes = 4");
    let daemon = service.client();
    let with_copies = |copies| daemon.create(SandboxSpec { copies, ..SandboxSpec::default() });
    with_copies(2).unwrap();
    assert!(with_copies(1).unwrap_err().to_string().contains("per_user.sandboxes = 4"));
    with_copies(0).unwrap();
}

fn stalled(daemon: &Daemon) -> Option<(Sandbox, Waiting)> {
    let (sandbox, mut spinner) = (sandbox(daemon, SandboxSpec::default())?, Waiting::to_run(SPIN));
    daemon.place(sandbox.id, &[spinner.as_a(Role::Command)]).unwrap();
    spinner.go();
    daemon.stall(sandbox.id, Span::ms(60_000)).unwrap();
    Some((sandbox, spinner))
}

#[test]
fn the_next_start_removes_what_a_crash_left_in_mid_stall() {
    let mut service = Service::start("");
    let daemon = service.client();
    let Some((sandbox, mut spinner)) = stalled(&daemon) else { return };
    service.restart(Signal::SIGKILL);
    assert!(is_gone(&sandbox));
    assert_eq!(spinner.0.wait().unwrap().signal(), Some(9));
}

#[test]
fn a_client_cleans_up_when_its_daemon_has_died() {
    let mut service = Service::start("");
    let daemon = service.client();
    let Some((sandbox, mut spinner)) = stalled(&daemon) else { return };
    service.end(Signal::SIGKILL);
    drop(daemon);
    assert!(is_gone(&sandbox));
    assert_eq!(spinner.0.wait().unwrap().signal(), Some(9));
}
