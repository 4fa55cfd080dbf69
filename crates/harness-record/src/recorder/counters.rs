//! Helpers for the kernel's counters.

/// The numbers among the words of a text.
pub fn numbers(text: &str) -> Vec<u64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

pub fn ticks_to_usec(ticks: u64) -> u64 {
    ticks * (1_000_000 / procfs::ticks_per_second())
}

/// How much each counter has grown since `before`, which it replaces.
pub fn growth<const N: usize>(before: &mut Option<[u64; N]>, now: Option<[u64; N]>) -> Option<[u64; N]> {
    let (before, now) = std::mem::replace(before, now).zip(now)?;
    Some(std::array::from_fn(|at| now[at].saturating_sub(before[at])))
}
