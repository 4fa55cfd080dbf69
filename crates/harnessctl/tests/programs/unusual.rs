//! Does one thing that a careless tracer breaks, chosen by its argument. The call numbers are x86_64's.

use std::io::Error;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

unsafe extern "C" {
    fn syscall(number: i64, ...) -> i64;
    fn signal(signal: i32, handler: extern "C" fn(i32)) -> usize;
}

const SIGWINCH: i32 = 28;
const EINTR: i32 = 4;
const ETIME: i32 = 62;

extern "C" fn ignore(_: i32) {}

/// Lets every call pass but `seccomp`, which kills the process, and then runs another program.
fn filter_and_exec() {
    let instruction = |code: u64, skip_if_false: u64, value: u64| code | skip_if_false << 24 | value << 32;
    let filter = [instruction(0x20, 0, 0), instruction(0x15, 1, 317), instruction(6, 0, 1 << 31), instruction(6, 0, 0x7FFF_0000)];
    // SAFETY: these are prctl(NO_NEW_PRIVS) and prctl(SECCOMP), with a program that outlives the call.
    unsafe {
        assert_eq!(syscall(157, 38_i64, 1_i64, 0_i64, 0_i64, 0_i64), 0);
        assert_eq!(syscall(157, 22_i64, 2_i64, &[filter.len() as u64, filter.as_ptr() as u64]), 0);
    }
    panic!("{}", Command::new("true").exec());
}

/// Waits on an empty ring until its time limit, while a child exits.
fn wait_on_ring() {
    // SAFETY: io_uring_setup writes its 120 bytes of parameters.
    let ring = unsafe { syscall(425, 4_i64, &mut [0_u64; 15]) };
    if ring < 0 {
        return eprintln!("SKIPPED: this kernel allows no io_uring");
    }
    drop(Command::new("sleep").arg("0.02").spawn().unwrap());
    let limit = [0_u64, 200_000_000];
    // SAFETY: io_uring_enter reads its 24 bytes of arguments, and the time limit that they point to.
    let result = unsafe { syscall(426, ring, 0_i64, 1_i64, 9_i64, &[0, 0, limit.as_ptr() as u64], 24_i64) };
    assert_eq!((result, Error::last_os_error().raw_os_error()), (-1, Some(ETIME)));
}

/// A signal that was ignored when a wait began gets a handler meanwhile, and must interrupt the wait.
fn install_handler_late() {
    let pid = i64::from(std::process::id());
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_millis(50));
            // SAFETY: the handler does nothing, and tgkill touches no memory.
            unsafe {
                signal(SIGWINCH, ignore);
                syscall(234, pid, pid, i64::from(SIGWINCH));
            }
        }
    });
    // SAFETY: these are epoll_create1 and epoll_wait, with room for the one event asked for.
    let result = unsafe { syscall(232, syscall(291, 0_i64), &mut [0_u64; 2], 1_i64, 60_000_i64) };
    assert_eq!((result, Error::last_os_error().raw_os_error()), (-1, Some(EINTR)));
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "seccomp" => filter_and_exec(),
        "io-uring" => wait_on_ring(),
        _ => install_handler_late(),
    }
}
