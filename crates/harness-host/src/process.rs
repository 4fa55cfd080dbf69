//! Processes and threads, through `/proc`. Where `procfs` would refuse a name that is not UTF-8, or open a folder for
//! each reading, the file is read directly.

use std::fs;

use procfs::FromRead;
use procfs::process::{Schedstat, Stat};

/// Each process with its threads.
pub type Tree = Vec<(i32, Vec<i32>)>;

pub fn stat(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// A process and its ancestors, nearest first. It ends early where a parent's pid has been recycled.
pub fn lineage(pid: i32) -> impl Iterator<Item = Stat> {
    let parent = |child: &Stat| stat(child.ppid).filter(|parent| parent.starttime <= child.starttime);
    std::iter::successors(stat(pid), parent).take(1024)
}

/// Empty for a process that is in the middle of an exec.
pub fn arguments(pid: i32) -> Vec<String> {
    words(pid, "cmdline")
}

/// A variable in the environment with which the process started.
pub fn variable(pid: i32, name: &str) -> Option<String> {
    words(pid, "environ").iter().find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.into()))
}

fn words(pid: i32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// The numbers on each of these lines of a thread's `status`.
pub fn status<const N: usize>(tid: i32, keys: [&str; N]) -> [Vec<u32>; N] {
    let status = fs::read(format!("/proc/{tid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    keys.map(|key| {
        let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
        line.split_whitespace().filter_map(|number| number.parse().ok()).collect()
    })
}

/// How long a thread has run and waited for a core, in nanoseconds, and how often.
pub fn schedule(pid: i32, tid: i32) -> Option<Schedstat> {
    Schedstat::from_file(format!("/proc/{pid}/task/{tid}/schedstat")).ok()
}

/// Each thread of a tree, after its process.
pub fn all_threads(tree: &Tree) -> impl Iterator<Item = (i32, i32)> {
    tree.iter().flat_map(|(pid, tids)| tids.iter().map(|tid| (*pid, *tid)))
}

pub fn threads(pid: i32) -> Vec<i32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The processes beneath `root`, parents first.
pub fn tree(root: i32) -> Tree {
    let mut found = vec![(root, threads(root))];
    let mut next = 0;
    while let Some((pid, tids)) = found.get(next) {
        let lists = tids.iter().filter_map(|tid| fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).ok());
        let children = lists.collect::<Vec<_>>().join(" ");
        found.extend(children.split_whitespace().filter_map(|word| word.parse().ok()).map(|pid| (pid, threads(pid))));
        next += 1;
    }
    found.split_off(1)
}

pub fn descendants(root: i32) -> Vec<i32> {
    tree(root).into_iter().map(|(pid, _)| pid).collect()
}

/// The kernel's letter for a thread's state.
pub fn state(pid: i32, tid: i32) -> Option<char> {
    let stat = fs::read(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
    let name_end = stat.iter().rposition(|byte| *byte == b')')?;
    stat.get(name_end + 2).map(|letter| char::from(*letter))
}

/// The processes beneath `root` that have not ended.
pub fn living(root: i32) -> Vec<i32> {
    let alive =
        |(pid, tids): &(i32, Vec<i32>)| tids.iter().any(|tid| state(*pid, *tid).is_some_and(|state| state != 'Z'));
    tree(root).into_iter().filter(alive).map(|(pid, _)| pid).collect()
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::io::Read;
    use std::os::unix::ffi::OsStrExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_whose_name_is_not_text_is_still_read() {
        let script = OsStr::from_bytes(b"printf '\xff) R' >/proc/$$/comm; echo; read -r _");
        let mut child =
            Command::new("sh").arg("-c").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let (own, pid) = (std::process::id() as i32, child.id() as i32);

        assert_eq!(tree(own), [(pid, vec![pid])]);
        assert_eq!(lineage(pid).map(|process| process.pid).take(2).collect::<Vec<_>>(), [pid, own]);
        assert_eq!(status(pid, ["PPid:"]), [[own as u32]]);
        assert_eq!(arguments(pid)[..2], ["sh", "-c"]);
        assert!(schedule(pid, pid).is_some_and(|times| times.pcount > 0));

        child.wait().unwrap();
        assert_eq!((state(pid, pid), living(own)), (None, vec![]));
    }
}
