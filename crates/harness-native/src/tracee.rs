//! The memory and registers of a traced process, and what `/proc` says of it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libc::pid_t;

use crate::elf::u64_at;

pub struct Memory(File);

impl Memory {
    pub fn open(pid: pid_t) -> Option<Self> {
        File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).ok().map(Self)
    }

    pub fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        u64_at(&self.read(address, 8)?, 0)
    }

    /// A string, given as Go and Rust give one.
    pub fn text(&self, address: u64, length: u64) -> Option<String> {
        const LONGEST: u64 = 1 << 16;
        String::from_utf8((length <= LONGEST).then(|| self.read(address, length as usize))??).ok()
    }

    /// It also writes to code.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.0.write_all_at(bytes, address).ok()
    }
}

/// Indexes into [`Registers::general`], in the order of the instruction set.
pub const RAX: usize = 0;
pub const RCX: usize = 1;
pub const RDX: usize = 2;
pub const RBX: usize = 3;
pub const RSP: usize = 4;
pub const RSI: usize = 6;
pub const R8: usize = 8;
pub const R9: usize = 9;
pub const R14: usize = 14;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub general: [u64; 16],
    pub ip: u64,
    pub flags: u64,
    pub thread_pointer: u64,
}

/// A thread in a ptrace stop.
#[derive(Clone, Copy)]
pub struct Thread<'a> {
    pub tid: pid_t,
    pub registers: Registers,
    pub memory: &'a Memory,
    /// What the loader added to the program's addresses.
    pub bias: u64,
}

#[cfg(target_arch = "x86_64")]
impl Registers {
    fn general_of(r: &mut libc::user_regs_struct) -> [&mut u64; 16] {
        let libc::user_regs_struct {
            rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15, ..
        } = r;
        [rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15]
    }

    pub fn get(tid: pid_t) -> Option<Self> {
        let mut raw = nix::sys::ptrace::getregs(nix::unistd::Pid::from_raw(tid)).ok()?;
        let general = Self::general_of(&mut raw).map(|value| *value);
        Some(Self { general, ip: raw.rip, flags: raw.eflags, thread_pointer: raw.fs_base })
    }

    /// Sets the general registers and the instruction pointer.
    pub fn set(&self, tid: pid_t) -> Option<()> {
        let tid = nix::unistd::Pid::from_raw(tid);
        let mut raw = nix::sys::ptrace::getregs(tid).ok()?;
        Self::general_of(&mut raw).into_iter().zip(self.general).for_each(|(register, value)| *register = value);
        raw.rip = self.ip;
        nix::sys::ptrace::setregs(tid, raw).ok()
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Registers {
    pub fn get(_: pid_t) -> Option<Self> {
        None
    }

    pub fn set(&self, _: pid_t) -> Option<()> {
        None
    }
}

/// Whether the thread's SIGTRAP comes from an `int3`, and not from `kill`.
pub fn hit_int3(tid: pid_t) -> bool {
    nix::sys::ptrace::getsiginfo(nix::unistd::Pid::from_raw(tid)).is_ok_and(|info| info.si_code == libc::SI_KERNEL)
}

/// Where the program's entry point was loaded.
pub fn entry(pid: pid_t) -> Option<u64> {
    let pairs = fs::read(format!("/proc/{pid}/auxv")).ok()?;
    u64_at(pairs.chunks(16).find(|pair| u64_at(pair, 0) == Some(libc::AT_ENTRY as _))?, 8)
}

/// The target of `exe` or `cwd`.
pub fn link(pid: pid_t, name: &str) -> PathBuf {
    fs::read_link(format!("/proc/{pid}/{name}")).unwrap_or_default()
}
