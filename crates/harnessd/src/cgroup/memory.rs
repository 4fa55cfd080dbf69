//! Memory and swap.

use harness_core::protocol::Role;
use harness_core::units::Bytes;

use super::host::Obstacle;
use super::tree::Branch;

/// Caps a role's memory and swap together.
pub fn limit(branch: &Branch, role: Role, most: Bytes) -> Result<(), Obstacle> {
    let cgroup = branch.group(role);
    let refused = |error| Obstacle::refusal(&error);
    // The kernel keeps whole pages.
    let most = most.0 / procfs::page_size() * procfs::page_size();
    cgroup.set_memory(branch.v2, most).map_err(refused)?;
    if cgroup.forbid_swap(branch.v2, most).map_err(refused)? || !harness_host::machine::has_swap() {
        return Ok(());
    }
    Err(Obstacle::new(
        "the kernel does not account for swap, so the command could swap its way past the limit",
        "boot with swapaccount=1, or run `sudo swapoff -a`",
    ))
}
