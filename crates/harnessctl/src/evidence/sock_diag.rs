//! The kernel's socket tables, through sock_diag(7). `/proc/net` gives no peers for Unix sockets, and takes
//! over thirty times as long for TCP.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const HEADER: usize = 16;
/// Attributes of a Unix socket. Bit N of the request asks for attribute N.
const NAME: u16 = 0;
const PEER: u16 = 2;
const PENDING: u16 = 3;
/// States. Bit N of the request asks for sockets in state N.
const SYN_SENT: u8 = 2;
const TIME_WAIT: u8 = 6;
const CLOSED: u8 = 7;
const LISTENING: u8 = 10;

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
    // `struct unix_diag_req`
    let mut request = [0; 24];
    request[0] = libc::AF_UNIX as u8;
    request[4..8].fill(0xff);
    request[12..16].copy_from_slice(&(1_u32 << NAME | 1 << PEER | 1 << PENDING).to_ne_bytes());
    dump(&request, parse_unix).unwrap_or_default()
}

/// Those that listen or have been connected.
pub fn tcp() -> Vec<TcpSocket> {
    let states: u32 = 0xfff & !(1 << SYN_SENT | 1 << TIME_WAIT | 1 << CLOSED);
    let families = [libc::AF_INET, libc::AF_INET6].into_iter().flat_map(|family| {
        // `struct inet_diag_req_v2`
        let mut request = [0; 56];
        request[..2].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8]);
        request[4..8].copy_from_slice(&states.to_ne_bytes());
        dump(&request, parse_tcp).unwrap_or_default()
    });
    families.collect()
}

fn dump<T>(request: &[u8], parse: fn(&[u8]) -> Option<T>) -> nix::Result<Vec<T>> {
    let link = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag)?;
    let (length, flags) = ((HEADER + request.len()) as u32, (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16);
    let message =
        [&length.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], request];
    send(link.as_raw_fd(), &message.concat(), MsgFlags::empty())?;
    let (mut sockets, mut buffer) = (Vec::new(), vec![0; 32 << 10]);
    loop {
        let length = recv(link.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        let mut rest = &buffer[..length];
        while let Some(length) = u32_at(rest, 0) {
            match rest.get(HEADER..length as usize) {
                Some(body) if u16_at(rest, 4) == Some(SOCK_DIAG_BY_FAMILY) => sockets.extend(parse(body)),
                // The end, or a kernel built without this.
                _ => return Ok(sockets),
            }
            rest = after(rest, length as usize);
        }
    }
}

/// `struct unix_diag_msg`, then its attributes.
fn parse_unix(body: &[u8]) -> Option<UnixSocket> {
    let (inode, listening) = (u32_at(body, 4)?.into(), body[2] == LISTENING);
    let mut socket = UnixSocket { inode, listening, ..UnixSocket::default() };
    let mut rest = body.get(16..)?;
    while let Some(length) = u16_at(rest, 0).map(usize::from) {
        let value = rest.get(4..length)?;
        match u16_at(rest, 2)? {
            NAME => socket.name = Some(String::from_utf8_lossy(value).trim_end_matches('\0').replace('\0', "@")),
            PEER | PENDING => socket.peers.extend(value.chunks(4).filter_map(|peer| u32_at(peer, 0)).map(u64::from)),
            _ => {}
        }
        rest = after(rest, length);
    }
    Some(socket)
}

/// `struct inet_diag_msg`.
fn parse_tcp(body: &[u8]) -> Option<TcpSocket> {
    let inode = u32_at(body, 68)?.into();
    let address = |ip_at, port_at| {
        let ip = match i32::from(body[0]) {
            libc::AF_INET => IpAddr::from(bytes_at::<4>(body, ip_at)?),
            _ => IpAddr::from(bytes_at::<16>(body, ip_at)?).to_canonical(),
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes(bytes_at(body, port_at)?)))
    };
    Some(TcpSocket { inode, local: address(8, 4)?, remote: address(24, 6)?, listening: body[1] == LISTENING })
}

fn after(bytes: &[u8], length: usize) -> &[u8] {
    bytes.get(length.next_multiple_of(4)..).unwrap_or_default()
}

fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    bytes_at(bytes, at).map(u16::from_ne_bytes)
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes_at(bytes, at).map(u32::from_ne_bytes)
}
