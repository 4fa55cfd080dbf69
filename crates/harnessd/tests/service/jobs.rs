use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Duration;

use harness_core::protocol::{JobSpec, Listing, SandboxSpec, Slots};
use harnessd::client::Daemon;
use nix::sys::signal::Signal;

use crate::support::{Service, Waiting, sandbox, until};

/// A job's owner is moved and all that it starts is killed, so it cannot be the test process.
/// It is a copy of this binary, running the same test, which begins by calling [`act_if_job`].
struct Job {
    process: Waiting,
    said: std::io::Lines<BufReader<ChildStdout>>,
}

fn act_if_job() {
    let Ok(spec) = std::env::var("JOB") else { return };
    let daemon = Daemon::connect_to(std::env::var("JOB_SOCKET").unwrap().as_ref()).unwrap();
    let (daemon, job) = daemon.into_job(serde_json::from_str(&spec).unwrap()).unwrap();
    let (mut children, mut attempt) = (Vec::new(), None);
    println!("\nsaid queued");
    for order in std::io::stdin().lines() {
        match order.unwrap().as_str() {
            "wait" => while daemon.wait_turn(job.id, Duration::from_secs(60)).unwrap() > 0 {},
            "spawn" => children.push(Waiting::to_run("true")),
            "create" => attempt = Some(daemon.create(SandboxSpec::default()).unwrap().id),
            "reconnect" => daemon.set_quota(attempt.unwrap(), None).unwrap(),
            "release" => daemon.release(job.id).unwrap(),
            other => panic!("no such order: {other}"),
        }
        children.retain_mut(|child| child.0.try_wait().unwrap().is_none());
        println!("said {}", children.len());
    }
    std::process::exit(0);
}

impl Job {
    fn start(service: &Service, label: &str, group: &str, count: u32) -> Self {
        let spec =
            JobSpec { label: label.into(), slots: Some(Slots { group: group.into(), count }), ..JobSpec::default() };
        let mut copy = Command::new(std::env::current_exe().unwrap());
        copy.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        copy.env("JOB", serde_json::to_string(&spec).unwrap()).env("JOB_SOCKET", service.socket());
        let mut child = copy.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut job = Self { said: BufReader::new(child.stdout.take().unwrap()).lines(), process: Waiting(child) };
        assert_eq!(job.hear(), "queued");
        job
    }

    fn tell(&mut self, order: &str) {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{order}").unwrap();
    }

    fn hear(&mut self) -> String {
        self.said.find_map(|line| Some(line.ok()?.strip_prefix("said ")?.to_owned())).expect("the job died")
    }

    /// Returns how many children the job has afterwards.
    fn order(&mut self, order: &str) -> String {
        self.tell(order);
        self.hear()
    }
}

fn queue(service: &Service) -> Vec<String> {
    let line = |job: Listing| job.job.then(|| format!("{} {}", job.label, job.ahead));
    service.client().list().unwrap().into_iter().filter_map(line).collect()
}

#[test]
fn jobs_run_in_order_and_a_dead_one_frees_its_slot() {
    act_if_job();
    let service = Service::start("");
    let [a, mut b, _c] = ["a", "b", "c"].map(|label| Job::start(&service, label, "ci", 1));
    let _elsewhere = Job::start(&service, "d", "db", 1);
    assert_eq!(queue(&service), ["a 0", "b 1", "c 2", "d 0"]);
    b.tell("wait");
    drop(a);
    b.hear();
    assert_eq!(queue(&service), ["b 0", "c 1", "d 0"]);
}

#[test]
fn a_restart_neither_kills_a_job_nor_admits_another() {
    act_if_job();
    let mut service = Service::start("");
    let [mut a, mut b] = ["a", "b"].map(|label| Job::start(&service, label, "ci", 1));
    a.order("spawn");
    a.order("create");
    b.tell("wait");
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        service.restart(signal);
        assert_eq!(a.order("reconnect"), "1");
        assert_eq!(queue(&service), ["a 0", "b 1"]);
    }
    drop(a);
    b.hear();
    until("the end of the job's sandbox", || service.client().list().unwrap().len() == 1);
}

#[test]
fn a_release_kills_the_leftovers_and_spares_the_owner() {
    act_if_job();
    let service = Service::start("");
    let daemon = service.client();
    let Some(_) = sandbox(&daemon, SandboxSpec::default()) else { return };
    let mut job = Job::start(&service, "a", "ci", 1);
    job.order("spawn");
    let id = daemon.list().unwrap().last().unwrap().id;
    assert_eq!(daemon.processes(id).unwrap().killed.len(), 1);
    until("the leftover's death", || job.order("release") == "0");
    assert!(queue(&service).is_empty());
}

#[test]
fn a_jobs_owner_must_be_an_ancestor_of_the_client() {
    let service = Service::start("");
    let child = Waiting::to_run("true");
    let spec = JobSpec { owner: Some(child.0.id() as i32), ..JobSpec::default() };
    let error = service.client().into_job(spec).map(drop).unwrap_err();
    assert!(error.to_string().contains("not an ancestor"), "{error}");
}
