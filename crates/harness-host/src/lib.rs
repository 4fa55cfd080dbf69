//! What Linux tells of processes, cores and clocks. Whatever has ended meanwhile reads as absent.

pub mod clock;
pub mod cores;
pub mod process;

/// From a pressure file, the microseconds in which some task waited.
pub fn pressure_usec(text: &str) -> Option<u64> {
    text.lines().next()?.rsplit_once("total=")?.1.parse().ok()
}
