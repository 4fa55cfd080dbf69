//! Waits and writes while its children exit, and fails at the first EINTR or short write.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::Duration;

unsafe extern "C" {
    fn epoll_create1(flags: i32) -> i32;
    fn epoll_pwait(epoll: i32, events: *mut [u64; 2], most: i32, timeout_ms: i32, mask: *const [u64; 16]) -> i32;
}

/// Its exit sends us SIGCHLD, which we ignore.
fn exit_soon() {
    drop(Command::new("sleep").arg("0.02").spawn().unwrap());
}

fn main() {
    for mask in [std::ptr::null(), &[0; 16]] {
        exit_soon();
        // SAFETY: the buffer has room for the one event asked for, and the mask is null or whole.
        let ready = unsafe { epoll_pwait(epoll_create1(0), &mut [0; 2], 1, 100, mask) };
        assert_eq!(ready, 0, "epoll: {}", std::io::Error::last_os_error());
    }

    let (mut socket, _peer) = UnixStream::pair().unwrap();
    socket.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
    exit_soon();
    assert_eq!(socket.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    let mut reader = Command::new("sh").args(["-c", "sleep 0.1; cat >/dev/null"]).stdin(Stdio::piped()).spawn().unwrap();
    exit_soon();
    assert_eq!(reader.stdin.take().unwrap().write(&vec![0; 1 << 20]).unwrap(), 1 << 20);
    reader.wait().unwrap();
}
