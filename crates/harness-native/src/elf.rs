//! An x86-64 ELF file, mapped so that only the pages that are looked at are read.
//! Addresses here are the linker's. In a process they are higher by its load bias.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use object::LittleEndian as LE;
use object::elf::{
    EM_X86_64, FileHeader64, PT_LOAD, R_X86_64_RELATIVE, Rela64, SHF_COMPRESSED, SHT_RELA, SHT_SYMTAB, STT_FUNC,
    SectionHeader64,
};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

type Header = FileHeader64<LE>;

pub struct Elf {
    map: Mmap,
    pub entry: u64,
    segments: Vec<Segment>,
}

struct Segment {
    address: u64,
    offset: u64,
    size: u64,
}

#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub address: u64,
    pub data: &'a [u8],
}

pub struct Symbol<'a> {
    pub code: Range<u64>,
    /// Mangled.
    pub name: &'a [u8],
}

impl Elf {
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: the kernel refuses writes to a running program, and linkers and installers replace a file by a new
        // one. Nothing here relies on two reads of a byte agreeing.
        let map = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let header = Header::parse(&*map).ok().filter(|header| header.e_machine(LE) == EM_X86_64)?;
        let loaded = header.program_headers(LE, &*map).ok()?.iter().filter(|segment| segment.p_type(LE) == PT_LOAD);
        let segments =
            loaded.map(|it| Segment { address: it.p_vaddr(LE), offset: it.p_offset(LE), size: it.p_filesz(LE) });
        Some(Self { entry: header.e_entry(LE), segments: segments.collect(), map })
    }

    fn sections(&self) -> SectionTable<'_, Header> {
        Header::parse(&*self.map).and_then(|header| header.sections(LE, &*self.map)).unwrap_or_default()
    }

    fn section_header(&self, name: &str) -> Option<&SectionHeader64<LE>> {
        Some(self.sections().section_by_name(LE, name.as_bytes())?.1)
    }

    pub fn section(&self, name: &str) -> Option<Section<'_>> {
        let header = self.section_header(name)?;
        Some(Section { address: header.sh_addr(LE), data: header.data(LE, &*self.map).ok()? })
    }

    pub fn file(&self) -> &[u8] {
        &self.map
    }

    /// Where a section lies in [`Self::file`], unless it is compressed.
    pub fn section_range(&self, name: &str) -> Option<Range<usize>> {
        let header = self.section_header(name).filter(|it| it.sh_flags(LE) & u64::from(SHF_COMPRESSED) == 0)?;
        let (start, size) = header.file_range(LE)?;
        Some(start as usize..start.checked_add(size)? as usize).filter(|range| range.end <= self.map.len())
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let within = |it: &Segment| Some(it.address + offset.checked_sub(it.offset).filter(|at| *at < it.size)?);
        self.segments.iter().find_map(within)
    }

    /// None in a stripped file.
    pub fn functions(&self) -> impl Iterator<Item = Symbol<'_>> {
        let table = self.sections().symbols(LE, &*self.map, SHT_SYMTAB).unwrap_or_default();
        table.iter().filter(|it| it.st_type() == STT_FUNC && it.st_size(LE) > 0).filter_map(move |it| {
            let code = it.st_value(LE)..it.st_value(LE).checked_add(it.st_size(LE))?;
            Some(Symbol { code, name: it.name(LE, table.strings()).ok()? })
        })
    }

    /// From `address` to the end of its segment. Empty if the file holds nothing there.
    pub fn bytes(&self, address: u64) -> &[u8] {
        let within = |segment: &Segment| {
            let data = self.map.get(segment.offset as usize..)?.get(..segment.size as usize)?;
            data.get(address.checked_sub(segment.address)? as usize..).filter(|rest| !rest.is_empty())
        };
        self.segments.iter().find_map(within).unwrap_or_default()
    }

    /// The pointers that the loader fills in: where each is, and what it points to.
    pub fn relocations(&self) -> impl Iterator<Item = (u64, u64)> {
        let tables = self.sections().iter().filter(|header| header.sh_type(LE) == SHT_RELA);
        let all = tables.flat_map(|header| header.data_as_array::<Rela64<LE>, _>(LE, &*self.map).unwrap_or_default());
        all.filter(|it| it.r_type(LE, false) == R_X86_64_RELATIVE)
            .map(|it| (it.r_offset.get(LE), it.r_addend.get(LE) as u64))
    }

    /// Slow, but it needs no process in which the loader has run.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        let relocated = || self.relocations().find(|(at, _)| *at == address).map(|(_, target)| target);
        u64_at(self.bytes(address), 0).filter(|word| *word != 0).or_else(relocated)
    }
}

pub fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

pub fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// The text before the first zero byte.
pub fn c_string(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(&bytes[..memchr::memchr(0, bytes)?]).ok()
}
