//! What the sockets of a process are connected to.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use harness_host::sock_diag::{self, TcpSocket, UnixSocket};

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
    let sockets = sock_diag::unix();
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
    let sockets = sock_diag::tcp();
    let ends: HashSet<_> = sockets.iter().map(|socket| (socket.local, socket.remote)).collect();
    let listeners: HashMap<_, _> =
        sockets.iter().filter(|one| one.listening).map(|one| (one.local, one.inode)).collect();
    let listener_at = |address: SocketAddr| {
        let hosts = [address.ip(), Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
        hosts.into_iter().find_map(|host| listeners.get(&SocketAddr::new(host, address.port())).copied())
    };
    let roles = sockets.iter().map(|&TcpSocket { inode, local, remote, listening }| {
        let client = |server| Role::Client { address: remote.to_string(), server };
        let role = if listening {
            Role::Listener(local.to_string())
        } else if listener_at(local).is_some() {
            Role::Other
        } else if remote.ip().is_loopback() || remote.ip() == local.ip() || ends.contains(&(remote, local)) {
            listener_at(remote).map_or(Role::Other, |listener| client(Some(listener)))
        } else {
            client(None)
        };
        (inode, role)
    });
    roles.collect()
}
