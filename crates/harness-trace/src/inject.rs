//! Makes a program that has just been executed add the frequent calls to its own filter.
//!
//! Its first system call is swapped for `seccomp`, and made again afterwards.

use libc::pid_t;

use crate::ptrace;

/// Elsewhere the command starts with the whole filter.
pub const IS_POSSIBLE: bool = cfg!(target_arch = "x86_64");

/// While a thread has one, it must stop at the entry and the exit of every call.
pub enum Injection {
    Due,
    /// With the registers to go back to.
    Running(Box<libc::user_regs_struct>),
}

impl Injection {
    /// To be called at each of those stops. If a step fails, the process only has fewer points.
    pub fn step(self, tid: pid_t) -> Option<Self> {
        match self {
            Self::Running(saved) => native::repeat_call(tid, *saved),
            Self::Due => match ptrace::call_info(tid).ok()? {
                info if !info.is_entry() => return Some(Self::Due),
                info if info.arch == crate::filter::AUDIT_ARCH => {
                    return Some(Self::Running(Box::new(native::swap_call(tid)?)));
                }
                _ => {}
            },
        }
        None
    }
}

#[cfg(target_arch = "x86_64")]
mod native {
    use libc::{pid_t, user_regs_struct};
    use nix::sys::ptrace;
    use nix::unistd::Pid;

    use crate::calls::FREQUENT;
    use crate::filter::Filter;

    /// A function may keep data this far below the stack pointer.
    const RED_ZONE: u64 = 128;
    const SYSCALL_INSTRUCTION: u64 = 2;

    pub fn swap_call(tid: pid_t) -> Option<user_regs_struct> {
        let (tid, program) = (Pid::from_raw(tid), Filter::of(FREQUENT.iter().copied()).words());
        let saved = ptrace::getregs(tid).ok()?;
        // A `sock_fprog`, and then its instructions.
        let at = (saved.rsp - RED_ZONE - 8 * (2 + program.len() as u64)) & !15;
        for (index, word) in [program.len() as u64, at + 16].into_iter().chain(program).enumerate() {
            ptrace::write(tid, (at + 8 * index as u64) as _, word as _).ok()?;
        }
        let (orig_rax, rdi) = (libc::SYS_seccomp as u64, libc::SECCOMP_SET_MODE_FILTER.into());
        let rsi = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        ptrace::setregs(tid, user_regs_struct { orig_rax, rdi, rsi, rdx: at, ..saved }).ok()?;
        Some(saved)
    }

    pub fn repeat_call(tid: pid_t, saved: user_regs_struct) {
        let again = user_regs_struct { rip: saved.rip - SYSCALL_INSTRUCTION, rax: saved.orig_rax, ..saved };
        // It fails only if the thread has been killed.
        let _ = ptrace::setregs(Pid::from_raw(tid), again);
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod native {
    pub fn swap_call(_: libc::pid_t) -> Option<libc::user_regs_struct> {
        None
    }

    pub fn repeat_call(_: libc::pid_t, _: libc::user_regs_struct) {}
}
