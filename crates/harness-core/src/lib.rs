//! Plain data shared by every part of harness: profiles, protocol messages,
//! run records and statistics. Nothing here starts a process or touches a cgroup.

pub mod budget;
pub mod points;
pub mod profile;
pub mod protocol;
pub mod record;
pub mod secrets;
pub mod source;
pub mod stats;
pub mod study;
pub mod text;
pub mod units;

/// A lock that a panic elsewhere does not turn into a failure to clean up.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
