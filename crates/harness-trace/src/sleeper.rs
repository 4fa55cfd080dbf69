//! Reads when a sleeping thread will wake, without tracing it.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::calls::{Call, Timeout};
use crate::ptrace::read_memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alarm {
    /// This long after it fell asleep.
    After(Duration),
    /// This long from now.
    In(Duration),
}

/// The call that a thread is blocked in. `None` if it is running or may not be looked at.
pub fn call_of(pid: i32, tid: i32) -> Option<Call> {
    let line = std::fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")).ok()?;
    let mut words = line.split_whitespace();
    let number = words.next()?.parse().ok()?;
    let mut args = [0; 6];
    for arg in &mut args {
        *arg = u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
    }
    Call::decode(number, &args)
}

/// `None` if the thread is running, waits without a limit, or may not be looked at.
pub fn alarm_of(pid: i32, tid: i32) -> Option<Alarm> {
    read_alarm(tid, call_of(pid, tid)?.timeout())
}

pub fn read_alarm(tid: i32, timeout: Timeout) -> Option<Alarm> {
    let time_at = |address, nanoseconds_per_unit: u64| {
        let mut raw = [[0; 8]; 2];
        read_memory(tid, address, raw.as_flattened_mut())?;
        let [seconds, units] = raw.map(u64::from_ne_bytes);
        let seconds = Duration::from_secs(u32::try_from(seconds).ok()?.into());
        Some(seconds + Duration::from_nanos(units.checked_mul(nanoseconds_per_unit)?))
    };
    match timeout {
        Timeout::None => None,
        Timeout::Milliseconds(ms) => Some(Alarm::After(Duration::from_millis(ms as u64))),
        Timeout::Length(address) => time_at(address, 1).map(Alarm::After),
        Timeout::Timeval(address) => time_at(address, 1000).map(Alarm::After),
        Timeout::Deadline(address, clock) => {
            let now = clock_gettime(ClockId::from_raw(clock)).ok()?;
            Some(Alarm::In(time_at(address, 1)?.saturating_sub(now.into())))
        }
    }
}
