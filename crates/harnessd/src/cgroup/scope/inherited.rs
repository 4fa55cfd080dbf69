//! The limits of the cgroups that a process leaves, repeated where it goes.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;

use crate::cgroup::Cgroup;

/// Each holds one number, or `max`.
const CEILINGS: [&str; 4] = ["memory.max", "memory.high", "memory.swap.max", "pids.max"];
const OTHERS: [&str; 4] = ["cpu.max", "io.max", "cpuset.cpus", "cpuset.mems"];

type Files = BTreeMap<&'static str, String>;

/// The limit files of a cgroup and of each one above it, nearest first.
pub struct Inherited(Vec<(Cgroup, Files)>);

impl Inherited {
    pub fn from(origin: &Cgroup) -> Self {
        let files = |cgroup: &Cgroup| {
            CEILINGS.into_iter().chain(OTHERS).filter_map(|it| Some((it, cgroup.read(it)?))).collect()
        };
        Self(origin.ancestors().map(|cgroup| (cgroup.clone(), files(&cgroup))).collect())
    }

    /// The limits on the unit itself that `uid` cannot lift, with their values. A second cgroup with the same limits
    /// would double what the user gets.
    pub fn imposed(&self, uid: u32) -> Vec<(PathBuf, String)> {
        // The root cgroup has no type.
        let is_in_unit = |it: &Cgroup| it.ancestors().any(|up| up.has("cgroup.type") && !up.name().ends_with(".slice"));
        let mut imposed = Vec::new();
        for (cgroup, files) in self.0.iter().filter(|(cgroup, _)| is_in_unit(cgroup)) {
            let sums =
                tightest(&[files]).into_iter().filter(|(file, value)| !file.starts_with("cpuset") && value != "0");
            imposed.extend(sums.map(|(file, value)| (cgroup.0.join(file), value)));
        }
        imposed.retain(|(path, _)| path.metadata().is_ok_and(|file| file.uid() != uid));
        imposed
    }

    /// Sets all that it can, and returns the first failure.
    pub fn apply(&self, to: &Cgroup) -> Result<()> {
        let left: Vec<_> = self.0.iter().filter(|(it, _)| !to.0.starts_with(&it.0)).map(|(_, files)| files).collect();
        let outcomes: Vec<_> = tightest(&left).into_iter().map(|(file, value)| to.write(file, value)).collect();
        outcomes.into_iter().collect()
    }
}

/// What to write for one cgroup to be as tight as all of these together.
fn tightest(levels: &[&Files]) -> Vec<(&'static str, String)> {
    let values = |file| levels.iter().filter_map(move |files| files.get(file));
    let mut writes = Vec::new();
    for file in CEILINGS {
        writes
            .extend(values(file).filter_map(|it| it.parse::<u64>().ok()).min().map(|least| (file, least.to_string())));
    }
    let share =
        |text: &str| text.split_once(' ').and_then(|(a, b)| Some(a.parse::<f64>().ok()? / b.parse::<f64>().ok()?));
    let quotas = values("cpu.max").filter_map(|text| Some((share(text)?, text)));
    writes.extend(quotas.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, text)| ("cpu.max", text.clone())));
    for file in ["cpuset.cpus", "cpuset.mems"] {
        writes.extend(values(file).find(|list| !list.is_empty()).map(|nearest| (file, nearest.clone())));
    }
    let mut rules = BTreeMap::new();
    for (device, words) in values("io.max").flat_map(|text| text.lines()).filter_map(|line| line.split_once(' ')) {
        for (key, value) in words.split(' ').filter_map(|word| word.split_once('=')) {
            if let Ok(value) = value.parse::<u64>() {
                rules.entry((device, key)).and_modify(|least| *least = value.min(*least)).or_insert(value);
            }
        }
    }
    writes.extend(rules.into_iter().map(|((device, key), value)| ("io.max", format!("{device} {key}={value}"))));
    writes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_each_limit_is_repeated() {
        let files = |files: [(&'static str, &str); 4]| files.map(|(file, text)| (file, text.to_owned())).into();
        let inner =
            [("memory.max", "max"), ("pids.max", "9"), ("cpu.max", "5000 10000"), ("io.max", "8:0 rbps=7 wbps=max")];
        let outer =
            [("memory.max", "4096"), ("pids.max", "10"), ("cpu.max", "20000 100000"), ("io.max", "8:0 rbps=9 wbps=3")];
        let writes: Vec<_> =
            tightest(&[&files(inner), &files(outer)]).iter().map(|(a, b)| format!("{a} {b}")).collect();
        assert_eq!(
            writes,
            ["memory.max 4096", "pids.max 9", "cpu.max 20000 100000", "io.max 8:0 rbps=7", "io.max 8:0 wbps=3"]
        );
    }
}
