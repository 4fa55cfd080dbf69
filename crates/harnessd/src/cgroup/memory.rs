//! Memory and swap.

use harness_core::protocol::Role;
use harness_core::units::Bytes;
use nix::unistd::{SysconfVar, sysconf};

use super::host::Obstacle;
use super::tree::Branch;

/// Caps a role's memory and swap together.
pub fn limit(branch: &Branch, role: Role, most: Bytes) -> Result<(), Obstacle> {
    let cgroup = branch.group(role);
    let set = |file, value| cgroup.set(file, value).map_err(|error| Obstacle::refusal(&error));
    // The kernel keeps whole pages.
    let page = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, |size| size as u64);
    let most = most.0 / page * page;
    let (memory, swap, swap_value) = match branch.v2 {
        true => ("memory.max", "memory.swap.max", 0),
        false => ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", most),
    };
    set(memory, most)?;
    if cgroup.has(swap) {
        set(swap, swap_value)
    } else if !branch.v2 {
        // In a v1 cgroup, unlike globally, 0 means never.
        set("memory.swappiness", 0)
    } else if nix::sys::sysinfo::sysinfo().is_ok_and(|info| info.swap_total() > 0) {
        Err(Obstacle::new(
            "the kernel does not account for swap, so the command could swap its way past the limit",
            "boot with swapaccount=1, or run `sudo swapoff -a`",
        ))
    } else {
        Ok(())
    }
}
