//! What Linux tells of the machine, its processes, sockets and clocks. Whatever has ended meanwhile reads as absent.

pub mod clock;
pub mod cores;
pub mod machine;
pub mod process;
pub mod sock_diag;

/// From a pressure file, the microseconds in which some task waited.
pub fn pressure_usec(text: &str) -> Option<u64> {
    text.lines().next()?.rsplit_once("total=")?.1.parse().ok()
}
