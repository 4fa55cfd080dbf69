//! The signals that `harnessctl` receives, and a clock that stands still while it is suspended.

use std::io::{PipeReader, Read};
use std::os::fd::IntoRawFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::Result;
use harness_core::lock;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::Signal::{self, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, raise, sigaction};

#[derive(Clone, Copy)]
pub enum Notice {
    /// The run must end. `from_terminal`: our whole process group got the signal.
    End {
        signal: Signal,
        from_terminal: bool,
    },
    Forward(Signal),
    /// We are about to stop, and do so once every listener has returned.
    Pause,
    Resume,
    Resize,
}

type Listener = Box<dyn Fn(Notice) + Send>;

const ENDINGS: [Signal; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

static PIPE: AtomicI32 = AtomicI32::new(-1);
static INTERRUPTED: AtomicI32 = AtomicI32::new(0);
static SUSPENSIONS: AtomicU64 = AtomicU64::new(0);
/// Locked for the length of a suspension, so that nobody reads the clock before it is corrected.
static PAUSED: Mutex<Duration> = Mutex::new(Duration::ZERO);
static LISTENERS: Mutex<Vec<(u64, Listener)>> = Mutex::new(Vec::new());

extern "C" fn handle(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let errno = Errno::last_raw();
    if ENDINGS.iter().any(|ending| *ending as i32 == signal) {
        // At once, or a command that died of the same signal could be counted as a failure.
        note_interruption(signal);
    }
    // SAFETY: the kernel passes a valid `info` to an SA_SIGINFO handler, and `write` is async-signal-safe.
    unsafe {
        let message = [signal as u8, u8::from((*info).si_code == libc::SI_KERNEL)];
        libc::write(PIPE.load(SeqCst), message.as_ptr().cast(), message.len());
    }
    Errno::set_raw(errno);
}

fn set_handler(signal: Signal, handler: SigHandler) -> nix::Result<SigHandler> {
    // SAFETY: the only function that we install is `handle`, which is async-signal-safe.
    unsafe { sigaction(signal, &SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty())) }
        .map(|old| old.handler())
}

/// Handlers rather than a blocked mask, which every child would inherit.
pub fn install() -> Result<()> {
    if PIPE.load(SeqCst) >= 0 {
        return Ok(());
    }
    let (reader, writer) = std::io::pipe()?;
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    PIPE.store(writer.into_raw_fd(), SeqCst);
    for signal in ENDINGS.into_iter().chain([SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH]) {
        // What the caller ignores, as `nohup` does, stays ignored for us and for the command.
        if matches!(set_handler(signal, SigHandler::SigAction(handle))?, SigHandler::SigIgn) {
            set_handler(signal, SigHandler::SigIgn)?;
        }
    }
    std::thread::spawn(move || dispatch(reader));
    Ok(())
}

fn dispatch(mut pipe: PipeReader) {
    let mut message = [0; 2];
    let mut own_stop = false;
    while pipe.read_exact(&mut message).is_ok() {
        match Signal::try_from(i32::from(message[0])) {
            Ok(SIGTSTP) => {
                suspend();
                own_stop = true;
            }
            // Otherwise it follows a SIGSTOP, which we could not see.
            Ok(SIGCONT) => drop(SUSPENSIONS.fetch_add(u64::from(!std::mem::take(&mut own_stop)), SeqCst)),
            Ok(SIGWINCH) => notify(Notice::Resize),
            Ok(signal @ (SIGUSR1 | SIGUSR2)) => notify(Notice::Forward(signal)),
            Ok(signal) => interrupt(signal, message[1] == 1),
            Err(_) => {}
        }
    }
}

fn suspend() {
    let mut paused = lock(&PAUSED);
    let since = Instant::now();
    SUSPENSIONS.fetch_add(1, SeqCst);
    notify(Notice::Pause);
    // By SIGTSTP itself, so that the shell reports it as usual and an orphaned process group carries on.
    let _ = set_handler(SIGTSTP, SigHandler::SigDfl).and_then(|_| raise(SIGTSTP));
    let _ = set_handler(SIGTSTP, SigHandler::SigAction(handle));
    notify(Notice::Resume);
    *paused += since.elapsed();
}

fn notify(notice: Notice) {
    lock(&LISTENERS).iter().for_each(|(_, listener)| listener(notice));
}

/// Ends the run as this signal would.
pub fn interrupt(signal: Signal, from_terminal: bool) {
    note_interruption(signal as i32);
    notify(Notice::End { signal, from_terminal });
}

fn note_interruption(signal: i32) {
    let _ = INTERRUPTED.compare_exchange(0, signal, SeqCst, SeqCst);
}

/// The first signal that asked the run to end.
pub fn interrupted() -> Option<i32> {
    Some(INTERRUPTED.load(SeqCst)).filter(|signal| *signal != 0)
}

/// Grows each time we are suspended.
pub fn suspensions() -> u64 {
    SUSPENSIONS.load(SeqCst)
}

/// Listens until it is dropped.
pub struct Subscription(u64);

/// `listener` runs on the signal thread and must not read a [`Stopwatch`].
pub fn subscribe(listener: impl Fn(Notice) + Send + 'static) -> Subscription {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let id = NEXT.fetch_add(1, SeqCst);
    lock(&LISTENERS).push((id, Box::new(listener)));
    Subscription(id)
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&LISTENERS).retain(|(id, _)| *id != self.0);
    }
}

#[derive(Clone, Copy)]
pub struct Stopwatch {
    start: Instant,
    paused_before: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { paused_before: *lock(&PAUSED), start: Instant::now() }
    }

    pub fn elapsed(&self) -> Duration {
        let paused = *lock(&PAUSED) - self.paused_before;
        self.start.elapsed().saturating_sub(paused)
    }

    pub fn elapsed_ms(&self) -> f64 {
        self.elapsed().as_secs_f64() * 1e3
    }
}
