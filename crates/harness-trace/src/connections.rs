//! One slow connection: what a thread sends is kept back and passed on later, while the thread runs on.
//!
//! The tracer takes a copy of the socket, tells the thread that its bytes went out, and sends them itself when they are
//! due. That needs nothing of the peer, so it also works for a server outside the sandbox. Whatever else is sent on
//! that socket meanwhile queues behind, so the stream stays in order.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;
use std::net::Shutdown;
use std::time::Duration;

use libc::pid_t;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use socket2::{SockAddr, Socket, Type};

use crate::ptrace::read_memory;

/// About what a socket's buffer takes. A thread that sends more than this waits until the connection flows again.
const MOST_KEPT: usize = 256 << 10;
/// Linux picks ports from here upwards, so they differ from run to run.
const FIRST_EPHEMERAL_PORT: u16 = 32768;
const RETRY: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

#[derive(Clone)]
pub struct Connection {
    pub place: String,
    /// The server's address.
    pub address: String,
}

/// What one call sends.
pub enum Output {
    Bytes(Vec<u8>),
    End,
}

struct Backlog {
    socket: Socket,
    /// Each part with the time at which it is due.
    parts: VecDeque<(Duration, Output)>,
}

/// Sockets are known by their inodes.
#[derive(Default)]
pub struct Connections {
    sides: HashMap<u64, Side>,
    /// `None` for a socket that is no connection to a server, such as one of a pair.
    known: HashMap<u64, Option<Connection>>,
    backlogs: HashMap<u64, Backlog>,
}

/// It needs Linux 5.6. Without it no connection is a point.
fn copy_socket(pid: pid_t, fd: i32) -> Option<Socket> {
    let process = pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
    pidfd_getfd(process, fd, PidfdGetfdFlags::empty()).ok().map(Socket::from)
}

/// Whether any of these processes is connected to something that is none of them.
pub fn reaches_outside(processes: &[pid_t]) -> bool {
    let descriptors = |&pid: &pid_t| {
        let entries = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        entries.filter_map(move |entry| copy_socket(pid, entry.file_name().to_str()?.parse().ok()?))
    };
    let ends =
        processes.iter().flat_map(descriptors).filter_map(|it| Some((it.local_addr().ok()?, it.peer_addr().ok())));
    let (ours, peers): (Vec<_>, Vec<_>) = ends.unzip();
    peers.iter().flatten().any(|peer| !peer.is_unnamed() && !ours.contains(peer))
}

fn describe(local: &SockAddr, peer: &SockAddr, side: Option<Side>) -> Option<Connection> {
    let is_fixed = |address: &SockAddr| match address.as_socket() {
        Some(address) => address.port() < FIRST_EPHEMERAL_PORT,
        None => !address.is_unnamed(),
    };
    let (word, server) = match side {
        Some(Side::Client) => ("request", peer),
        Some(Side::Server) => ("response", local),
        None if is_fixed(peer) => ("request", peer),
        None if is_fixed(local) => ("response", local),
        None => ("message", peer),
    };
    match server.as_socket() {
        Some(address) => {
            let place = if is_fixed(server) { format!("{word} {address}") } else { word.to_owned() };
            Some(Connection { place, address: address.to_string() })
        }
        None => Some(Connection { place: word.to_owned(), address: server.as_pathname()?.display().to_string() }),
    }
}

impl Connections {
    pub fn opened(&mut self, inode: u64, side: Side) {
        self.sides.insert(inode, side);
    }

    pub fn get(&mut self, pid: pid_t, fd: i32, inode: u64) -> Option<Connection> {
        if !self.known.contains_key(&inode) {
            let socket = copy_socket(pid, fd)?;
            // One that is still connecting is looked at again next time.
            let (local, peer) = (socket.local_addr().ok()?, socket.peer_addr().ok()?);
            let is_stream = socket.r#type().is_ok_and(|kind| kind == Type::STREAM);
            self.known.insert(inode, describe(&local, &peer, self.sides.remove(&inode)).filter(|_| is_stream));
        }
        self.known[&inode].clone()
    }

    /// While this is so, the tracer must see every send.
    pub fn any_backlog(&self) -> bool {
        !self.backlogs.is_empty()
    }

    /// When the last of what is kept back on this socket is due.
    pub fn flows_at(&self, inode: u64) -> Option<Duration> {
        Some(self.backlogs.get(&inode)?.parts.back()?.0)
    }

    /// Returns false if it cannot be kept.
    pub fn keep(&mut self, pid: pid_t, fd: i32, inode: u64, output: Output, due: Duration) -> bool {
        let due = due.max(self.flows_at(inode).unwrap_or_default());
        let parts = match self.backlogs.entry(inode) {
            Entry::Occupied(known) => &mut known.into_mut().parts,
            Entry::Vacant(new) => {
                let Some(socket) = copy_socket(pid, fd) else { return false };
                &mut new.insert(Backlog { socket, parts: VecDeque::new() }).parts
            }
        };
        let has_room = parts.iter().map(|(_, part)| part.len()).sum::<usize>() <= MOST_KEPT;
        parts.extend(has_room.then_some((due, output)));
        has_room
    }

    /// Sends what is due. Returns when to call it again.
    pub fn flush(&mut self, now: Duration) -> Option<Duration> {
        self.backlogs.values_mut().for_each(|backlog| backlog.flush(now));
        self.backlogs.retain(|_, backlog| !backlog.parts.is_empty());
        self.backlogs.values().map(|backlog| backlog.parts[0].0).min()
    }
}

impl Backlog {
    fn flush(&mut self, now: Duration) {
        while let Some((due, part)) = self.parts.front_mut().filter(|(due, _)| *due <= now) {
            let sent = match part {
                Output::Bytes(bytes) => self
                    .socket
                    .send_with_flags(bytes, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL)
                    .map(|count| drop(bytes.drain(..count))),
                Output::End => self.socket.shutdown(Shutdown::Write),
            };
            match sent {
                Ok(()) if part.len() == 0 => drop(self.parts.pop_front()),
                Err(error) if error.kind() != ErrorKind::WouldBlock => {
                    // The peer has gone, and the sender finds that out at its next call, as over a real network.
                    self.parts.clear();
                }
                _ => *due = now + RETRY,
            }
        }
    }
}

impl Output {
    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::End => 0,
        }
    }

    /// `None` unless the call sends plain bytes, and few enough, or ends the sending.
    pub fn of_call(tid: pid_t, number: i64, args: &[u64; 6]) -> Option<Self> {
        let words = |address: u64, count: u64| {
            let mut raw = vec![[0; 8]; usize::try_from(count).ok().filter(|count| *count <= 2048)?];
            read_memory(tid, address, raw.as_flattened_mut())?;
            Some(raw.into_iter().map(u64::from_ne_bytes).collect::<Vec<_>>())
        };
        let is_plain = |flags: u64| flags as i32 & !(libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL | libc::MSG_MORE) == 0;
        // Addresses and lengths in turn, as in an array of `iovec`.
        let pieces = match number {
            libc::SYS_shutdown if args[1] as i32 == libc::SHUT_WR => return Some(Self::End),
            libc::SYS_write => vec![args[1], args[2]],
            libc::SYS_sendto if is_plain(args[3]) => vec![args[1], args[2]],
            libc::SYS_writev => words(args[1], args[2].checked_mul(2)?)?,
            libc::SYS_sendmsg if is_plain(args[2]) => match words(args[1], 6)?[..] {
                [_name, _, pieces, count, _control, 0] => words(pieces, count.checked_mul(2)?)?,
                _ => return None,
            },
            _ => return None,
        };
        let mut bytes = Vec::new();
        for piece in pieces.chunks_exact(2).filter(|piece| piece[1] > 0) {
            let start = bytes.len();
            bytes.resize(start.checked_add(piece[1] as usize).filter(|end| *end <= MOST_KEPT)?, 0);
            read_memory(tid, piece[0], &mut bytes[start..])?;
        }
        Some(Self::Bytes(bytes))
    }
}
