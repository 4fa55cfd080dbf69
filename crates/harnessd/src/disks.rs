//! Finds the whole disks behind a directory. The client does this, because the daemon opens no path of a client's.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use harness_core::protocol::Disk;
use nix::sys::stat::{major, minor};
use procfs::process::MountInfo;

/// The disks that IO limits must name to slow down files under `path`, or why there are none.
pub fn behind(path: &Path) -> Result<Vec<Disk>, String> {
    let real = path.canonicalize().map_err(|error| format!("cannot find {}: {error}", path.display()))?;
    let devices = devices(&real, &mounts(), 0).map_err(|cause| format!("{} is on {cause}", path.display()))?;
    let mut disks: Vec<_> = devices.iter().filter_map(|device| whole_disk(device)).collect();
    disks.sort_by_key(|disk| (disk.major, disk.minor));
    disks.dedup();
    if disks.is_empty() { Err(format!("/sys shows no disk behind {}", path.display())) } else { Ok(disks) }
}

/// This process's mounts, oldest first. One with a strange name does not hide the others.
pub(crate) fn mounts() -> Vec<MountInfo> {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    String::from_utf8_lossy(&table).lines().filter_map(|line| MountInfo::from_line(line).ok()).collect()
}

/// Undoes the escapes of the mount table.
fn unescaped(text: &str) -> PathBuf {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\054", ","), ("\\134", "\\")];
    escapes.iter().fold(text.to_owned(), |text, (escape, plain)| text.replace(escape, plain)).into()
}

fn in_sysfs(device: u64) -> Option<PathBuf> {
    fs::canonicalize(format!("/sys/dev/block/{}:{}", major(device), minor(device))).ok()
}

/// The sysfs directories of the block devices that hold `path`'s filesystem.
fn devices(path: &Path, mounts: &[MountInfo], depth: u32) -> Result<Vec<PathBuf>, String> {
    if let Some(device) = fs::metadata(path).ok().and_then(|file| in_sysfs(file.dev())) {
        return Ok(vec![device]);
    }
    let covering = mounts.iter().map(|mount| (unescaped(&mount.mount_point.to_string_lossy()), mount));
    let deepest = covering.filter(|(at, _)| path.starts_with(at)).max_by_key(|(at, _)| at.as_os_str().len());
    let (_, mount) = deepest.ok_or("no known mount")?;
    if mount.fs_type == "overlay" {
        let upper = mount.super_options.get("upperdir").and_then(Option::as_deref).map(unescaped);
        return match upper.and_then(|upper| upper.canonicalize().ok()) {
            Some(upper) if depth < 4 => devices(&upper, mounts, depth + 1),
            _ => Err("an overlay whose upper directory is out of sight, as in a container; use a volume".into()),
        };
    }
    // btrfs gives its files made-up device numbers, but names one real device as its source.
    let source = mount.mount_source.as_deref().and_then(|source| fs::metadata(unescaped(source)).ok());
    let device = source.filter(|file| file.file_type().is_block_device()).and_then(|file| in_sysfs(file.rdev()));
    let device = device.ok_or_else(|| format!("{}, which has no disk", mount.fs_type))?;
    let mut pools = entries(Path::new("/sys/fs/btrfs")).into_iter().map(|pool| entries(&pool.join("devices")));
    Ok(pools.find(|members| members.contains(&device)).unwrap_or_else(|| vec![device]))
}

/// What a directory's entries point to.
fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(|it| it.path().canonicalize().ok()).collect()
}

/// The device to limit: for a partition its disk, and otherwise the device itself.
///
/// Never what lies beneath a device mapper or RAID device. Encryption, thin provisioning and parity pass writes on from
/// kernel threads, and a limit on the disk below does not see whose they are.
fn whole_disk(device: &Path) -> Option<Disk> {
    let device = if device.join("partition").exists() { device.parent()? } else { device };
    parse_number(fs::read_to_string(device.join("dev")).ok()?.trim())
}

/// From `MAJOR:MINOR`.
pub(crate) fn parse_number(text: &str) -> Option<Disk> {
    let (major, minor) = text.split_once(':')?;
    Some(Disk { major: major.parse().ok()?, minor: minor.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_leads_to_its_disk_and_a_mapped_device_to_itself() {
        let sys = tempfile::tempdir().unwrap();
        let (partition, mapped) = (sys.path().join("sda/sda1"), sys.path().join("dm-0"));
        fs::create_dir_all(&partition).unwrap();
        fs::create_dir_all(mapped.join("slaves")).unwrap();
        for (file, text) in [("sda/dev", "8:0\n"), ("sda/sda1/partition", "1\n"), ("dm-0/dev", "253:0\n")] {
            fs::write(sys.path().join(file), text).unwrap();
        }
        std::os::unix::fs::symlink(&partition, mapped.join("slaves/sda1")).unwrap();
        assert_eq!(whole_disk(&partition), Some(Disk { major: 8, minor: 0 }));
        assert_eq!(whole_disk(&mapped), Some(Disk { major: 253, minor: 0 }));
    }

    #[test]
    fn a_filesystem_without_a_disk_is_named() {
        assert_eq!(behind(Path::new("/proc")), Err("/proc is on proc, which has no disk".into()));
    }
}
