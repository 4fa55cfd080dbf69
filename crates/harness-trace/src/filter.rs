//! The seccomp filter that hands waits, wakes and marks to the tracer.

use harness_core::points::MARK_OFFSET;
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};
use nix::errno::Errno;

use crate::calls;

#[cfg(target_arch = "x86_64")]
pub const AUDIT_ARCH: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
pub const AUDIT_ARCH: u32 = 0xC000_00B7;

/// Offsets in the kernel's `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;

/// Assembled here because filter libraries kill programs of another
/// architecture, and a 32-bit helper of a test suite must simply run.
pub struct Filter(Vec<sock_filter>);

impl Default for Filter {
    /// What the command starts with. A filter can never be taken away, so the frequent calls are added later.
    fn default() -> Self {
        let at_once = if crate::inject::IS_POSSIBLE { &[] } else { calls::FREQUENT };
        Self::of(calls::watched().chain(at_once.iter().copied()))
    }
}

impl Filter {
    /// Stops these calls, reads of a stream, and marks.
    pub(crate) fn of(numbers: impl Iterator<Item = c_long>) -> Self {
        let statement = |code: u32, k| sock_filter { code: code as u16, jt: 0, jf: 0, k };
        let load = |offset| statement(BPF_LD | BPF_W | BPF_ABS, offset);
        let skip_unless = |k, skip| sock_filter { jf: skip, ..statement(BPF_JMP | BPF_JEQ | BPF_K, k) };
        let allow = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW);
        let trace = statement(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE);

        let mut body = vec![load(NUMBER)];
        body.extend(numbers.flat_map(|number| [skip_unless(number as u32, 1), trace]));
        for (number, argument, value) in [(libc::SYS_read, 2, calls::STREAM_READ), (libc::SYS_pwrite64, 3, MARK_OFFSET)]
        {
            body.extend([skip_unless(number as u32, 4), load(ARGUMENTS + 8 * argument)]);
            body.extend([skip_unless(value as u32, 1), trace, allow]);
        }
        let head = [load(ARCH), skip_unless(AUDIT_ARCH, body.len() as u8)];
        Self(head.into_iter().chain(body).chain([allow]).collect())
    }

    /// Each instruction as it lies in little-endian memory.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn words(&self) -> Vec<u64> {
        let word = |it: &sock_filter| {
            u64::from(it.code) | u64::from(it.jt) << 16 | u64::from(it.jf) << 24 | u64::from(it.k) << 32
        };
        self.0.iter().map(word).collect()
    }

    /// Applies to the calling thread and all that it starts, for good. The
    /// thread must be traced already, or the filtered calls fail with ENOSYS.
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
