//! Unix sockets and their peers, from the kernel's sock_diag(7). /proc/net/unix does not give peers.

use std::os::fd::AsRawFd;

use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const HEADER: usize = 16;
/// Attributes of a reply. Bit N of the request asks for attribute N.
const NAME: u16 = 0;
const PEER: u16 = 2;
const PENDING: u16 = 3;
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

pub fn all() -> nix::Result<Vec<UnixSocket>> {
    let link = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkSockDiag)?;
    send(link.as_raw_fd(), &request(), MsgFlags::empty())?;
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

/// A netlink header, then `struct unix_diag_req` for sockets in any state.
fn request() -> [u8; 40] {
    let mut request = [0; 40];
    request[..4].copy_from_slice(&40_u32.to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request[HEADER] = libc::AF_UNIX as u8;
    request[20..24].fill(0xff);
    request[28..32].copy_from_slice(&(1_u32 << NAME | 1 << PEER | 1 << PENDING).to_ne_bytes());
    request
}

/// `struct unix_diag_msg`, then its attributes.
fn parse(body: &[u8]) -> Option<UnixSocket> {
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

fn after(bytes: &[u8], length: usize) -> &[u8] {
    bytes.get(length.next_multiple_of(4)..).unwrap_or_default()
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}
