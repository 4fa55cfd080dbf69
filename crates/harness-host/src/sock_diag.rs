//! The kernel's socket tables, through sock_diag(7). `/proc/net` gives no peers for Unix sockets, and takes
//! over thirty times as long for TCP.

use std::io;
use std::net::SocketAddr;

use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkBuffer, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP, TCP_LISTEN};
use netlink_packet_sock_diag::inet::{self, ExtensionFlags, InetRequest, InetResponseHeader, SocketId};
use netlink_packet_sock_diag::unix::nlas::UnixDiagName;
use netlink_packet_sock_diag::unix::{self, ShowFlags, UnixRequest, UnixResponse};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;

#[derive(Debug, Default)]
pub struct UnixSocket {
    pub inode: u64,
    /// An accepted socket has the name of its listener. An abstract name starts with `@`.
    pub name: Option<String>,
    pub listening: bool,
    /// Its peer, or for a listener the clients that it has yet to accept.
    pub peers: Vec<u64>,
}

pub struct TcpSocket {
    pub inode: u64,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub listening: bool,
}

pub fn unix() -> Vec<UnixSocket> {
    let request = UnixRequest {
        // The crate names only two of the states.
        state_flags: unix::StateFlags::from_bits_retain(u32::MAX),
        show_flags: ShowFlags::NAME | ShowFlags::PEER | ShowFlags::ICONS,
        inode: 0,
        cookie: [0; 8],
    };
    let read = |answer| match answer {
        SockDiagMessage::UnixResponse(response) => Some(unix_socket(&response)),
        _ => None,
    };
    dump(SockDiagMessage::UnixRequest(request), read).unwrap_or_default()
}

/// Those that listen or have been connected.
pub fn tcp() -> Vec<TcpSocket> {
    let families = [(AF_INET, SocketId::new_v4()), (AF_INET6, SocketId::new_v6())];
    let sockets = families.into_iter().flat_map(|(family, socket_id)| {
        let states = !(inet::StateFlags::SYN_SENT | inet::StateFlags::TIME_WAIT | inet::StateFlags::CLOSE);
        let request =
            InetRequest { family, protocol: IPPROTO_TCP, extensions: ExtensionFlags::empty(), states, socket_id };
        let read = |answer| match answer {
            SockDiagMessage::InetResponse(response) => Some(tcp_socket(&response.header)),
            _ => None,
        };
        dump(SockDiagMessage::InetRequest(request), read).unwrap_or_default()
    });
    sockets.collect()
}

fn dump<T>(request: SockDiagMessage, read: impl Fn(SockDiagMessage) -> Option<T>) -> io::Result<Vec<T>> {
    let mut message = NetlinkMessage::from(request);
    message.header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);
    let link = Socket::new(NETLINK_SOCK_DIAG)?;
    link.send(&bytes, 0)?;

    // The kernel sends at most this much at once.
    let (mut sockets, mut received) = (Vec::new(), Vec::with_capacity(32 << 10));
    loop {
        received.clear();
        link.recv(&mut received, 0)?;
        let mut rest = received.as_slice();
        while !rest.is_empty() {
            let length = NetlinkBuffer::new_checked(rest).map_err(io::Error::other)?.length() as usize;
            match NetlinkMessage::deserialize(rest).map(|answer| answer.payload) {
                Ok(NetlinkPayload::InnerMessage(answer)) => sockets.extend(read(answer)),
                // The end, or a kernel built without this.
                Ok(_) => return Ok(sockets),
                // One socket that cannot be read must not hide the others.
                Err(_) => {}
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn unix_socket(response: &UnixResponse) -> UnixSocket {
    let name = response.name().map(|name| match name {
        UnixDiagName::Pathname(path) => path.to_string_lossy().into_owned(),
        UnixDiagName::Abstract(name) => {
            format!("@{}", String::from_utf8_lossy(name).trim_end_matches('\0').replace('\0', "@"))
        }
    });
    let waiting = response.pending_connections().unwrap_or_default().iter().copied();
    UnixSocket {
        inode: response.header.inode.into(),
        name,
        listening: response.header.state == TCP_LISTEN,
        peers: response.peer().into_iter().chain(waiting).map(u64::from).collect(),
    }
}

fn tcp_socket(header: &InetResponseHeader) -> TcpSocket {
    let ends = &header.socket_id;
    TcpSocket {
        inode: header.inode.into(),
        local: SocketAddr::new(ends.source_address.to_canonical(), ends.source_port),
        remote: SocketAddr::new(ends.destination_address.to_canonical(), ends.destination_port),
        listening: header.state == TCP_LISTEN,
    }
}
