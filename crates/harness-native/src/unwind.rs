//! Stacks of Rust, C and C++ threads, unwound by the tables that exceptions use.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule, UnwindContext, UnwindSection};
use harness_core::source::Frame;
use libc::pid_t;
use procfs::FromRead;
use procfs::process::{MMPermissions, MMapPath, MemoryMaps};

use crate::dwarf::Lines;
use crate::elf::Elf;
use crate::project::Project;
use crate::tracee::{self, Memory, RSP, Registers};

const DEEPEST: usize = 256;
/// The index in [`Registers::general`] of each register, in DWARF's order.
const DWARF_REGISTERS: [usize; 16] = [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];

/// A program or a shared library.
struct Module {
    elf: Rc<Elf>,
    /// `None` if it has none of the project's code.
    lines: Option<Lines>,
}

/// The modules of all processes, by path and inode.
pub struct Modules {
    project: Rc<Project>,
    known: HashMap<(PathBuf, u64), Option<Rc<Module>>>,
}

impl Modules {
    pub fn new(project: Rc<Project>) -> Self {
        Self { project, known: HashMap::new() }
    }

    fn get(&mut self, path: &Path, inode: u64) -> Option<Rc<Module>> {
        let read = || {
            let elf = Rc::new(Elf::open(path)?);
            Some(Rc::new(Module { lines: Lines::read(elf.clone(), self.project.clone()), elf }))
        };
        self.known.entry((path.into(), inode)).or_insert_with(read).clone()
    }
}

struct Mapping {
    range: Range<u64>,
    offset: u64,
    path: PathBuf,
    inode: u64,
}

/// The code that one process has mapped.
#[derive(Default)]
pub struct AddressSpace {
    mappings: Vec<Mapping>,
    runs_own_code: OnceCell<bool>,
}

impl AddressSpace {
    /// False for an interpreter, whose stack says nothing of the project.
    pub fn runs_own_code(&self, tid: pid_t, modules: &mut Modules) -> bool {
        *self.runs_own_code.get_or_init(|| {
            let path = tracee::link(tid, "exe");
            let inode = path.metadata().map_or(0, |it| std::os::unix::fs::MetadataExt::ino(&it));
            modules.get(&path, inode).is_some_and(|module| module.lines.is_some())
        })
    }

    /// `at` stands in for the thread's own address.
    pub fn stack(
        &mut self,
        tid: pid_t,
        mut registers: Registers,
        at: Option<u64>,
        memory: &Memory,
        modules: &mut Modules,
    ) -> Vec<Frame> {
        let (mut frames, mut context) = (Vec::new(), UnwindContext::new());
        for depth in 0..DEEPEST {
            // A return address is that of the instruction after the call.
            let ip = registers.ip.wrapping_sub((depth > 0).into());
            let Some((module, address)) = self.find(tid, ip, modules) else { break };
            let shown = at.filter(|_| depth == 0).map_or(address, |at| address.wrapping_add(at.wrapping_sub(ip)));
            frames.extend(module.lines.iter().flat_map(|lines| lines.frames(shown)));
            let outer = caller(&module.elf, address, &registers, memory, &mut context);
            let Some(outer) = outer.or_else(|| (depth == 0).then(|| caller_of_leaf(&registers, memory))?) else {
                break;
            };
            registers = outer;
        }
        frames
    }

    /// The module that holds `ip`, and the linker's address for it.
    fn find(&mut self, tid: pid_t, ip: u64, modules: &mut Modules) -> Option<(Rc<Module>, u64)> {
        if !self.mappings.iter().any(|mapping| mapping.range.contains(&ip)) {
            let all = MemoryMaps::from_file(format!("/proc/{tid}/maps")).ok()?;
            let code = all.into_iter().filter(|it| it.perms.contains(MMPermissions::EXECUTE));
            self.mappings = Vec::from_iter(code.map(|it| {
                let path = if let MMapPath::Path(path) = it.pathname { path } else { PathBuf::new() };
                Mapping { range: it.address.0..it.address.1, offset: it.offset, path, inode: it.inode }
            }));
        }
        let mapping = self.mappings.iter().find(|mapping| mapping.range.contains(&ip))?;
        let module = modules.get(&mapping.path, mapping.inode)?;
        let address = module.elf.address_of(ip - mapping.range.start + mapping.offset)?;
        Some((module, address))
    }
}

/// For code without rules, such as the few instructions around the system call in glibc's `clone`.
fn caller_of_leaf(registers: &Registers, memory: &Memory) -> Option<Registers> {
    let mut outer = Registers { ip: memory.word(registers.general[RSP])?, ..*registers };
    outer.general[RSP] += 8;
    Some(outer)
}

/// The registers that the function at `address` will return with.
fn caller(
    elf: &Elf,
    address: u64,
    registers: &Registers,
    memory: &Memory,
    context: &mut UnwindContext<usize>,
) -> Option<Registers> {
    let (index, rules) = (elf.section(".eh_frame_hdr"), elf.section(".eh_frame")?);
    let bases = BaseAddresses::default().set_eh_frame(rules.address);
    let rules = EhFrame::new(rules.data, LittleEndian);
    let row = match index {
        Some(index) => {
            let bases = bases.set_eh_frame_hdr(index.address);
            let index = EhFrameHdr::new(index.data, LittleEndian).parse(&bases, 8).ok()?;
            index.table()?.unwind_info_for_address(&rules, &bases, context, address, EhFrame::cie_from_offset)
        }
        None => rules.unwind_info_for_address(&bases, context, address, EhFrame::cie_from_offset),
    };
    let row = row.ok()?;
    let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
    let frame = registers.general[*DWARF_REGISTERS.get(usize::from(register.0))?].wrapping_add_signed(offset);
    let mut outer = Registers { ip: 0, ..*registers };
    outer.general[RSP] = frame;
    for (register, rule) in row.registers() {
        let RegisterRule::Offset(offset) = *rule else { continue };
        let saved = memory.word(frame.wrapping_add_signed(offset))?;
        match DWARF_REGISTERS.get(usize::from(register.0)) {
            Some(&index) => outer.general[index] = saved,
            None if *register == gimli::X86_64::RA => outer.ip = saved,
            None => {}
        }
    }
    (outer.ip != 0).then_some(outer)
}
