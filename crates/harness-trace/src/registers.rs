//! The registers of a stopped thread that describe its system call. Only x86_64 has them here; elsewhere they read as
//! absent, so calls are neither skipped nor restarted.

use libc::pid_t;

#[derive(Clone, Copy)]
pub struct CallRegisters {
    /// Negative outside a call, and for a call that is to be skipped.
    pub number: i64,
    pub args: [u64; 6],
    pub result: i64,
}

#[cfg(target_arch = "x86_64")]
impl CallRegisters {
    /// The code segment of 64-bit programs. 32-bit ones number their calls differently.
    const LONG_MODE: u64 = 0x33;

    pub fn read(tid: pid_t) -> Option<Self> {
        let all = nix::sys::ptrace::getregs(nix::unistd::Pid::from_raw(tid)).ok()?;
        let args = [all.rdi, all.rsi, all.rdx, all.r10, all.r8, all.r9];
        (all.cs == Self::LONG_MODE).then_some(Self { number: all.orig_rax as i64, args, result: all.rax as i64 })
    }

    /// Returns false if the thread has been killed.
    pub fn write(self, tid: pid_t) -> bool {
        let (tid, [rdi, rsi, rdx, r10, r8, r9]) = (nix::unistd::Pid::from_raw(tid), self.args);
        let (orig_rax, rax) = (self.number as u64, self.result as u64);
        let changed = |all| libc::user_regs_struct { orig_rax, rax, rdi, rsi, rdx, r10, r8, r9, ..all };
        nix::sys::ptrace::getregs(tid).and_then(|all| nix::sys::ptrace::setregs(tid, changed(all))).is_ok()
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl CallRegisters {
    pub fn read(_: pid_t) -> Option<Self> {
        None
    }

    pub fn write(self, _: pid_t) -> bool {
        false
    }
}
