//! Plain data shared by every part of harness: profiles, protocol messages,
//! run records and statistics. Nothing here starts a process or touches a cgroup.

pub mod budget;
pub mod points;
pub mod profile;
pub mod protocol;
pub mod record;
pub mod stats;
pub mod units;
