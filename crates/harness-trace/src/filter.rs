//! The seccomp filter that hands marks to the tracer, and lets every other call pass.

use harness_core::points::MARK_OFFSET;
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use nix::errno::Errno;

#[cfg(target_arch = "x86_64")]
pub const AUDIT_ARCH: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
pub const AUDIT_ARCH: u32 = 0xC000_00B7;

/// Offsets in the kernel's `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const FOURTH_ARGUMENT: u32 = 40;

/// Assembled here because filter libraries kill programs of another
/// architecture, and a 32-bit helper of a test suite must simply run.
pub struct Filter(Vec<sock_filter>);

impl Default for Filter {
    fn default() -> Self {
        let statement = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
        let load = |offset| statement(BPF_LD | BPF_W | BPF_ABS, offset);
        let skip_unless = |k, skip| sock_filter { jf: skip, ..statement(BPF_JMP | BPF_JEQ | BPF_K, k) };
        Self(vec![
            load(ARCH),
            skip_unless(AUDIT_ARCH, 5),
            load(NUMBER),
            skip_unless(libc::SYS_pwrite64 as u32, 3),
            load(FOURTH_ARGUMENT),
            skip_unless(MARK_OFFSET as u32, 1),
            statement(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE),
            statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW),
        ])
    }
}

impl Filter {
    /// Applies to the calling thread and all that it starts, for good. The
    /// thread must be traced already, or its marks fail with ENOSYS.
    pub fn install(&self) -> nix::Result<()> {
        match self.load() {
            // Only without CAP_SYS_ADMIN is `no_new_privs` the price, and it stops `sudo` from working.
            Err(Errno::EACCES) => nix::sys::prctl::set_no_new_privs().and_then(|()| self.load()),
            other => other,
        }
    }

    fn load(&self) -> nix::Result<()> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // Without this flag, some kernels slow a filtered program with speculation mitigations.
        let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the kernel only reads `program`, which points at instructions that outlive the call.
        Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
            .map(drop)
    }
}
