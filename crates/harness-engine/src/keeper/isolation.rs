//! Gives a command a view of the machine that is its own, so that several attempts can run at once and not meet.
//!
//! It gets a loopback of its own and no other network, and what it writes to the repository, the home folder and the
//! temporary folders goes to memory and is gone with it. That takes mount, network and, for an ordinary user, user
//! namespaces.

use std::fs::{self, File};
use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use harness_core::profile::repository_root;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid};

use crate::procs;

pub const ENTRY: &str = "__isolate";
/// Servers' sockets and shared memory lie here. The command finds them empty.
const HIDDEN: [&str; 2] = ["/run", "/dev/shm"];

/// Whether this machine allows it, in this working directory.
pub fn is_possible() -> bool {
    let Ok(scratch) = tempfile::tempdir() else { return false };
    procs::helper(ENTRY).arg(scratch.path()).status().is_ok_and(|status| status.success())
}

pub fn main(scratch: Option<std::ffi::OsString>) -> i32 {
    i32::from(scratch.is_none_or(|scratch| enter(Path::new(&scratch)).is_err()))
}

/// For a process with one thread. Only `scratch`, where the hooks report, stays shared with the machine.
pub fn enter(scratch: &Path) -> io::Result<()> {
    let (cwd, user, group) = (std::env::current_dir()?, geteuid(), getegid());
    let own = CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWIPC;
    let is_privileged = unshare(own).is_ok();
    if !is_privileged {
        unshare(own | CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // From here on no mount reaches the machine.
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)?;

    let (scratch, changes) = (scratch.canonicalize()?, scratch.join("changes"));
    fs::create_dir(&changes)?;
    mount_memory(&changes)?;
    // Both are about to be covered, so they are reached through descriptors.
    let (shared, changes) = (File::open(&scratch)?, File::open(&changes)?);
    let path_of = |file: &File| format!("/proc/self/fd/{}", file.as_raw_fd());
    for (index, folder) in written_folders(&cwd).iter().enumerate() {
        let [upper, work] = ["upper", "work"].map(|name| format!("{}/{name}{index}", path_of(&changes)));
        fs::create_dir(&upper).and_then(|()| fs::create_dir(&work))?;
        fs::set_permissions(&upper, folder.metadata()?.permissions())?;
        let lower = File::open(folder)?;
        let attributes = if is_privileged { "" } else { ",userxattr" };
        let options = format!("lowerdir={},upperdir={upper},workdir={work}{attributes}", path_of(&lower));
        mount(Some("overlay"), folder, Some("overlay"), MsFlags::empty(), Some(options.as_str()))?;
    }
    HIDDEN.iter().map(Path::new).filter(|folder| folder.is_dir()).try_for_each(mount_memory)?;
    mount(Some(path_of(&shared).as_str()), &scratch, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)?;
    std::env::set_current_dir(cwd)?;
    bring_up_loopback()
}

fn mount_memory(folder: &Path) -> io::Result<()> {
    Ok(mount(Some("tmpfs"), folder, Some("tmpfs"), MsFlags::empty(), Some("size=5%"))?)
}

/// Where tests write. None lies inside another.
fn written_folders(cwd: &Path) -> Vec<PathBuf> {
    let usual = [repository_root(cwd).to_owned(), std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let home = std::env::home_dir().filter(|home| home != Path::new("/"));
    let mut folders: Vec<PathBuf> = usual.into_iter().chain(home).flat_map(|it| it.canonicalize()).collect();
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

fn bring_up_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: an `ifreq` of zeros is valid, and the kernel only reads it.
    Errno::result(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })?;
    Ok(())
}
