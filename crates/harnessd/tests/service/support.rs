//! A real service on a socket of its own, and processes to put in its sandboxes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use harness_core::protocol::{Member, Quota, Request, Response, Role, Sandbox, SandboxSpec, VERSION};
use harness_core::units::Span;
use harnessd::client::Daemon;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub struct Service {
    pub child: Child,
    pub directory: tempfile::TempDir,
}

fn harnessd(directory: &std::path::Path) -> Command {
    let mut command = Command::new(std::env::var_os("HARNESSD").unwrap_or(env!("CARGO_BIN_EXE_harnessd").into()));
    command.args(["--socket", "socket", "--state", "state", "--config", "config.toml"]).current_dir(directory);
    command.env_remove("HARNESS_LOG").stderr(Stdio::piped());
    command
}

fn launch(directory: &std::path::Path) -> Child {
    let mut child = harnessd(directory).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(log.any(|line| line.ends_with("listening")), "the service did not start");
    std::thread::spawn(move || log.count());
    child
}

impl Service {
    pub fn start(config: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("config.toml"), config).unwrap();
        let service = Self { child: launch(directory.path()), directory };
        // On cgroup v2 the first sandbox moves this process, which must not happen under a running test.
        static SETTLED: std::sync::Once = std::sync::Once::new();
        SETTLED.call_once(|| drop(service.raw().greeted().call(&Request::Settle)));
        service
    }

    pub fn socket(&self) -> PathBuf {
        self.directory.path().join("socket")
    }

    pub fn client(&self) -> Daemon {
        Daemon::connect_to(&self.socket()).unwrap()
    }

    pub fn raw(&self) -> Raw {
        Raw(BufReader::new(UnixStream::connect(self.socket()).unwrap()))
    }

    pub fn end(&mut self, signal: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
            self.child.wait().unwrap();
        }
    }

    pub fn restart(&mut self, signal: Signal) {
        self.end(signal);
        self.child = launch(self.directory.path());
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.end(Signal::SIGTERM);
        harnessd(self.directory.path()).arg("--sweep").output().unwrap();
    }
}

/// A client that writes its own bytes.
pub struct Raw(pub BufReader<UnixStream>);

impl Raw {
    pub fn greeted(mut self) -> Self {
        assert_eq!(self.call(&Request::Hello { version: VERSION }), Response::Hello { version: VERSION });
        self
    }

    pub fn call(&mut self, request: &Request) -> Response {
        self.send(format!("{}\n", serde_json::to_string(request).unwrap()).as_bytes());
        self.response().unwrap()
    }

    /// The service may hang up half way.
    pub fn send(&mut self, bytes: &[u8]) {
        let _ = self.0.get_mut().write_all(bytes);
    }

    pub fn response(&mut self) -> Option<Response> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    pub fn refusal(&mut self) -> String {
        match self.response() {
            Some(Response::Refused { reason }) => reason,
            other => panic!("not refused: {other:?}"),
        }
    }
}

/// A shell that runs its script once told to, and is killed when dropped.
pub struct Waiting(pub Child);

impl Waiting {
    pub fn to_run(script: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read go && {script}")]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(shell.spawn().unwrap())
    }

    pub fn as_a(&self, role: Role) -> Member {
        Member { pid: self.0.id() as i32, role }
    }

    pub fn go(&mut self) {
        self.0.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Spins for as long as the test process lives.
pub const SPIN: &str = "while kill -0 $PPID; do :; done";

/// A sandbox with all that `spec` asks for; `None`, loudly, where the host cannot give that.
pub fn sandbox(daemon: &Daemon, spec: SandboxSpec) -> Option<Sandbox> {
    let sandbox = daemon.create(SandboxSpec { stalls: true, ..spec }).unwrap();
    let Some(missing) = sandbox.unenforced.first() else { return Some(sandbox) };
    assert!(std::env::var_os("CI").is_none(), "CI skips no test: {missing:?}");
    // Past the test runner's capture.
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {}", std::thread::current().name().unwrap(), missing.cause);
    None
}

pub fn quota(cpus: f64) -> Option<Quota> {
    Some(Quota { cpus, period: Span::ms(100) })
}

/// Waits for a state of the kernel that nothing signals.
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn is_gone(sandbox: &Sandbox) -> bool {
    sandbox.cgroups.iter().all(|top| !top.exists())
}
