//! The harness daemon owns kernel state and nothing of the user's: it makes
//! cgroups, sets and reads their limits, queues jobs and cleans up.
//!
//! The same server runs as the system service and as one client's private daemon.

mod cgroup;
pub mod client;
pub mod config;
mod cores;
pub mod disks;
mod private;
mod process;
mod registry;
mod server;
pub mod service;

pub use private::private_main;

/// Where the service listens.
pub const SOCKET: &str = "/run/harness/harnessd.sock";

/// `HARNESS_CGROUPS=off` runs as on a host without cgroups.
fn cgroups_are_off() -> bool {
    std::env::var("HARNESS_CGROUPS").is_ok_and(|value| value.trim().eq_ignore_ascii_case("off"))
}

/// Logs to standard error at the level in `HARNESS_LOG`, or else at `default`.
fn start_logging(default: tracing::Level) {
    let level = std::env::var("HARNESS_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(default);
    let format = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr);
    // The journal stamps each line itself.
    if std::env::var_os("JOURNAL_STREAM").is_some() { format.without_time().init() } else { format.init() }
}
