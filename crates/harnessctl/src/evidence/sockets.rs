//! What the sockets of a process are connected to.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use procfs::net::TcpState;

use super::unix_sockets::{self, UnixSocket};

/// The inodes of a process's sockets.
pub fn held_by(pid: i32) -> impl Iterator<Item = u64> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors.filter_map(|descriptor| inode(&fs::read_link(descriptor.path()).ok()?))
}

/// The inode in `socket:[123]`.
pub fn inode(link: &Path) -> Option<u64> {
    link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

#[derive(Debug, PartialEq)]
pub enum Role {
    Listener(String),
    /// `server` is the inode of the server's socket, if that is on this machine.
    Client {
        address: String,
        server: Option<u64>,
    },
    /// Accepted, or one of a pair.
    Other,
}

/// The kernel's tables, each read at most once and only if it is needed.
pub struct Sockets {
    unix: LazyCell<HashMap<u64, Role>>,
    tcp: LazyCell<HashMap<u64, Role>>,
}

impl Sockets {
    pub fn new() -> Self {
        Self { unix: LazyCell::new(unix_roles), tcp: LazyCell::new(tcp_roles) }
    }

    /// `None` for a socket that is not connected yet, or of another protocol.
    pub fn role(&self, inode: u64) -> Option<&Role> {
        self.unix.get(&inode).or_else(|| self.tcp.get(&inode))
    }
}

fn unix_roles() -> HashMap<u64, Role> {
    let sockets = unix_sockets::all().unwrap_or_default();
    let by_inode: HashMap<u64, &UnixSocket> = sockets.iter().map(|socket| (socket.inode, socket)).collect();
    let listeners: HashMap<_, _> =
        sockets.iter().filter(|one| one.listening).map(|one| (&one.name, one.inode)).collect();
    let client_of = |peer: &UnixSocket| {
        let server = if peer.listening { peer.inode } else { *listeners.get(&peer.name).unwrap_or(&peer.inode) };
        Some(Role::Client { address: peer.name.clone()?, server: Some(server) })
    };
    let mut roles = HashMap::new();
    for socket in &sockets {
        let peer = socket.peers.first().and_then(|peer| by_inode.get(peer));
        match (&socket.name, peer) {
            (Some(name), _) if socket.listening => {
                roles.insert(socket.inode, Role::Listener(name.clone()));
                roles.extend(socket.peers.iter().filter_map(|waiting| Some((*waiting, client_of(socket)?))));
            }
            (None, Some(peer)) => drop(roles.insert(socket.inode, client_of(peer).unwrap_or(Role::Other))),
            (Some(_), _) => drop(roles.insert(socket.inode, Role::Other)),
            (None, None) => {}
        }
    }
    roles
}

fn tcp_roles() -> HashMap<u64, Role> {
    let plain = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let entries = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    let entries: Vec<_> =
        entries.map(|one| (plain(one.local_address), plain(one.remote_address), one.state, one.inode)).collect();
    let ends: HashMap<_, _> = entries.iter().map(|(local, remote, _, inode)| ((*local, *remote), *inode)).collect();
    let listeners = entries.iter().filter(|(_, _, state, _)| *state == TcpState::Listen);
    let listeners: Vec<_> = listeners.map(|(address, _, _, inode)| (*address, *inode)).collect();
    let listener_at = |address: SocketAddr| {
        let serves =
            |at: &SocketAddr| at.port() == address.port() && (at.ip() == address.ip() || at.ip().is_unspecified());
        listeners.iter().find(|(at, _)| serves(at)).map(|(_, inode)| *inode)
    };
    let roles = entries.iter().filter_map(|(local, remote, state, inode)| {
        let client = |server| Role::Client { address: remote.to_string(), server };
        let role = match state {
            TcpState::Listen => Role::Listener(local.to_string()),
            TcpState::SynSent => return None,
            _ if listener_at(*local).is_some() => Role::Other,
            _ if remote.ip().is_loopback() || ends.contains_key(&(*remote, *local)) => {
                listener_at(*remote).map_or(Role::Other, |listener| client(Some(listener)))
            }
            _ => client(None),
        };
        Some((*inode, role))
    });
    roles.collect()
}
