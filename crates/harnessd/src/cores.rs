//! Which cores a sandbox gets.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The `count` cores among `allowed` that other sandboxes have `taken` least often, in order.
pub fn choose(allowed: &[usize], count: Option<u32>, taken: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut users: BTreeMap<usize, usize> = allowed.iter().map(|&cpu| (cpu, 0)).collect();
    for cpu in taken {
        users.entry(cpu).and_modify(|users| *users += 1);
    }
    let mut cpus: Vec<usize> = users.keys().copied().collect();
    // The lowest cores serve most interrupts.
    cpus.sort_by_key(|cpu| (users[cpu], Reverse(*cpu)));
    cpus.truncate(count.map_or(usize::MAX, |count| count.max(1) as usize));
    cpus.sort_unstable();
    cpus
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sandboxes_share_no_core_while_there_are_enough() {
        let allowed: Vec<usize> = (0..64).collect();
        let mut taken = Vec::new();
        for _ in 0..32 {
            taken.extend(choose(&allowed, Some(2), taken.clone()));
        }
        taken.sort_unstable();
        assert_eq!(taken, allowed);
    }

    #[test]
    fn more_cores_than_the_host_has_means_all_that_are_allowed() {
        assert_eq!(choose(&[5, 3], Some(4), [3, 9]), [3, 5]);
        assert_eq!(choose(&[5, 3], None, []), [3, 5]);
    }
}
