//! The machine's size and kernel.
//!
//! Never ask `sysinfo` about processes here: that raises the limit on open files, which the command would inherit.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// How many cores the calling thread may run on.
pub fn cores() -> u32 {
    crate::cores::allowed().map_or(1, |cores| cores.len() as u32)
}

fn with_memory() -> System {
    System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()))
}

pub fn memory_bytes() -> Option<u64> {
    Some(with_memory().total_memory()).filter(|&bytes| bytes > 0)
}

pub fn has_swap() -> bool {
    with_memory().total_swap() > 0
}

/// As `uname -r` prints it.
pub fn kernel() -> Option<String> {
    System::kernel_version()
}

#[cfg(test)]
mod tests {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};

    use super::*;

    #[test]
    fn the_facts_are_the_kernels_and_reading_them_leaves_the_limit_on_open_files_alone() {
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, hard - 1, hard).unwrap();
        let meminfo = <procfs::Meminfo as procfs::Current>::current().unwrap();
        assert_eq!((memory_bytes(), has_swap()), (Some(meminfo.mem_total), meminfo.swap_total > 0));
        assert_eq!(kernel().unwrap() + "\n", std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap());
        assert_eq!(getrlimit(Resource::RLIMIT_NOFILE).unwrap(), (hard - 1, hard));
    }
}
