//! Pseudo-terminals that stand in for the user's.

use std::fs::File;
use std::io::{self, stdin};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::termios::{OutputFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::signals::{self, Notice, Subscription};

/// Whether standard input is our terminal, and we are in its foreground.
pub fn is_ours() -> bool {
    tcgetpgrp(stdin()) == Ok(getpgrp())
}

/// A pseudo-terminal set up like `real`: our end and the command's.
pub fn mirror(real: &File, interactive: bool) -> Result<(File, OwnedFd)> {
    let ours =
        posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).context("cannot open a pseudo-terminal")?;
    grantpt(&ours)?;
    unlockpt(&ours)?;
    let theirs = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(ptsname_r(&ours)?)?;
    let mut settings = tcgetattr(real)?;
    if !interactive {
        // The real terminal stays as it is, and it turns line feeds into new lines itself.
        settings.output_flags.remove(OutputFlags::OPOST);
    }
    tcsetattr(&theirs, SetArg::TCSANOW, &settings)?;
    copy_size(real, &ours);
    Ok((OwnedFd::from(ours).into(), theirs.into()))
}

fn copy_size(from: impl AsFd, to: impl AsFd) {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: both requests take the address of one `winsize`.
    unsafe {
        if libc::ioctl(from.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) == 0 {
            libc::ioctl(to.as_fd().as_raw_fd(), libc::TIOCSWINSZ, &size);
        }
    }
}

/// The user's terminal in raw mode, so that every key goes to the command's. Dropping it restores the settings.
pub struct Terminal {
    pty: File,
    settings: Termios,
    listening: Option<Subscription>,
}

impl Terminal {
    pub fn take(pty: File) -> Result<Self> {
        let settings = tcgetattr(stdin())?;
        let (mut raw, cooked, resized) = (settings.clone(), settings.clone(), pty.try_clone()?);
        cfmakeraw(&mut raw);
        apply(&raw);
        let listening = signals::subscribe(move |notice| match notice {
            Notice::Pause => apply(&cooked),
            Notice::Resume => {
                apply(&raw);
                copy_size(stdin(), &resized);
            }
            Notice::Resize => copy_size(stdin(), &resized),
            _ => {}
        });
        Ok(Self { pty, settings, listening: Some(listening) })
    }

    /// What is written here, the command reads as typed.
    pub fn keyboard(&self) -> io::Result<File> {
        self.pty.try_clone()
    }
}

/// After `bg`, or a hang-up, the terminal is no longer ours to set.
fn apply(settings: &Termios) {
    if is_ours() {
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, settings);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.listening = None;
        apply(&self.settings);
    }
}
