//! The table by which Go's runtime maps addresses to functions and lines. Even a stripped binary has it.
//! This reads the formats of Go 1.18 and later.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use memchr::memmem;

use crate::elf::{Elf, c_string, u32_at, u64_at};

/// The magic number, then padding, the size of an instruction and that of a pointer.
const HEADER_1_18: [u8; 8] = [0xF0, 0xFF, 0xFF, 0xFF, 0, 0, 1, 8];
const HEADER_1_20: [u8; 8] = [0xF1, 0xFF, 0xFF, 0xFF, 0, 0, 1, 8];

/// Offsets in `runtime.moduledata`. The base of function data has moved between versions, and is searched for.
const MODULE_TEXT: u64 = 176;
const MODULE_FUNCTION_DATA: Range<u64> = 296..400;

/// Offsets in `runtime._func`.
const NAME: usize = 4;
const STACK_SIZES: usize = 16;
const FILES: usize = 20;
const LINES: usize = 24;
const TABLE_COUNT: usize = 28;
const UNIT: usize = 32;
/// The indexes of the inlining tree among a function's tables and among its data.
const INLINE_TABLE: usize = 2;
const INLINE_DATA: usize = 3;

/// What differs between the formats.
struct Format {
    function_size: usize,
    inlined_size: usize,
    inlined_name: usize,
    inlined_parent: usize,
}

pub struct Table {
    elf: Rc<Elf>,
    format: Format,
    count: usize,
    /// The addresses of the table's parts.
    names: u64,
    units: u64,
    files: u64,
    values: u64,
    functions: u64,
    module: u64,
    text: u64,
    function_data: OnceCell<Option<u64>>,
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    table: &'a Table,
    record: &'a [u8],
    pub entry: u64,
    pub end: u64,
}

/// A line in a function, which may have been inlined.
pub struct Position<'a> {
    pub function: &'a str,
    pub file: FileId,
    pub line: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u32);

impl Table {
    pub fn find(elf: Rc<Elf>) -> Option<Self> {
        let named = [".gopclntab", ".data.rel.ro.gopclntab"].into_iter().find_map(|name| elf.section(name));
        if let Some(address) = named.map(|section| section.address) {
            return Self::at(elf, address);
        }
        // An external linker merges it into this section.
        let merged = elf.section(".data.rel.ro")?;
        let mut starts = [&HEADER_1_18, &HEADER_1_20].into_iter().flat_map(|it| memmem::find_iter(merged.data, it));
        starts.find_map(|offset| Self::at(elf.clone(), merged.address + offset as u64))
    }

    fn at(elf: Rc<Elf>, address: u64) -> Option<Self> {
        let header = elf.bytes(address);
        let format = match *header.first_chunk()? {
            HEADER_1_18 => Format { function_size: 40, inlined_size: 20, inlined_name: 12, inlined_parent: 16 },
            HEADER_1_20 => Format { function_size: 44, inlined_size: 16, inlined_name: 4, inlined_parent: 8 },
            _ => return None,
        };
        let part = |index: usize| address.checked_add(u64_at(header, 32 + 8 * index)?);
        let (names, units, files, values, functions) = (part(0)?, part(1)?, part(2)?, part(3)?, part(4)?);
        let count = (u64_at(header, 8)? as usize).min(elf.bytes(functions).len() / 8);
        let module = find_module(&elf, address, names)?;
        let text = elf.pointer(module + MODULE_TEXT)?;
        let function_data = OnceCell::new();
        Some(Self { elf, format, count, names, units, files, values, functions, module, text, function_data })
    }

    /// Quicker than looking at every function.
    pub fn mentions(&self, function: &str) -> bool {
        let names = self.elf.bytes(self.names).get(..self.units.saturating_sub(self.names) as usize);
        memmem::find(names.unwrap_or_default(), format!("\0{function}\0").as_bytes()).is_some()
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        let list = self.elf.bytes(self.functions);
        (0..self.count).filter_map(move |index| self.function(list, index))
    }

    fn function<'a>(&'a self, list: &'a [u8], index: usize) -> Option<Function<'a>> {
        let entry = |index: usize| Some(self.text + u64::from(u32_at(list, 8 * index)?));
        let record = list.get(u32_at(list, 8 * index + 4)? as usize..)?;
        Some(Function { table: self, record, entry: entry(index)?, end: entry(index + 1)? })
    }

    pub fn function_at(&self, address: u64) -> Option<Function<'_>> {
        let offset = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let list = self.elf.bytes(self.functions);
        let entries = list.get(..8 * self.count)?.as_chunks::<8>().0;
        let index = entries.partition_point(|entry| u32_at(entry, 0) <= Some(offset)).checked_sub(1)?;
        self.function(list, index).filter(|function| address < function.end)
    }

    pub fn path(&self, file: FileId) -> &str {
        c_string(self.elf.bytes(self.files + u64::from(file.0))).unwrap_or_default()
    }

    fn name(&self, offset: u32) -> Option<&str> {
        c_string(self.elf.bytes(self.names + u64::from(offset)))
    }

    /// The base is the candidate from which the first few inlining trees make sense.
    fn function_data(&self) -> Option<u64> {
        *self.function_data.get_or_init(|| {
            let samples = Vec::from_iter(self.functions().filter(|it| it.inline_tree().is_some()).take(16));
            let fits = |base: u64, function: &Function| {
                let (name, parent) = function.inlined(base, 0)?;
                let before = self.elf.bytes(self.names + u64::from(name.checked_sub(1)?)).first()?;
                Some(*before == 0 && self.name(name)?.contains('.') && parent < function.end)
            };
            let mut bases = MODULE_FUNCTION_DATA.step_by(8).filter_map(|at| self.elf.pointer(self.module + at));
            bases.find(|base| samples.iter().all(|function| fits(*base, function) == Some(true)))
        })
    }
}

/// `runtime.firstmoduledata` begins with pointers to the table and to its names.
fn find_module(elf: &Elf, table: u64, names: u64) -> Option<u64> {
    let start = [table.to_le_bytes(), names.to_le_bytes()].concat();
    let mut sections = [".go.module", ".noptrdata"].into_iter().filter_map(|name| elf.section(name));
    sections.find_map(|section| Some(section.address + memmem::find(section.data, &start)? as u64)).or_else(|| {
        let mut pointers = elf.relocations().filter(|(_, target)| *target == table).map(|(at, _)| at);
        pointers.find(|at| elf.pointer(at + 8) == Some(names))
    })
}

impl<'a> Function<'a> {
    pub fn name(&self) -> &'a str {
        u32_at(self.record, NAME).and_then(|offset| self.table.name(offset)).unwrap_or_default()
    }

    /// How far the return address is above the stack pointer.
    pub fn stack_size(&self, address: u64) -> Option<u64> {
        self.value(STACK_SIZES, address).map(u64::from)
    }

    pub fn file(&self, address: u64) -> Option<FileId> {
        let index = u64::from(u32_at(self.record, UNIT)?) + u64::from(self.value(FILES, address)?);
        u32_at(self.table.elf.bytes(self.table.units + 4 * index), 0).map(FileId)
    }

    /// The line at `address` and the lines whose calls were inlined to get there, innermost first.
    pub fn positions(&self, mut address: u64) -> Vec<Position<'a>> {
        const DEEPEST: usize = 64;
        let mut positions = Vec::new();
        while let Some((file, line)) = self.file(address).zip(self.value(LINES, address)) {
            let Some(index) = self.inline_index(address) else {
                positions.push(Position { function: self.name(), file, line });
                break;
            };
            let call = self.table.function_data().and_then(|base| self.inlined(base, index));
            let Some((name, parent)) = call.filter(|_| positions.len() < DEEPEST) else { break };
            positions.push(Position { function: self.table.name(name).unwrap_or_default(), file, line });
            address = parent;
        }
        positions
    }

    fn inline_index(&self, address: u64) -> Option<u32> {
        let has_table = u32_at(self.record, TABLE_COUNT)? as usize > INLINE_TABLE;
        has_table.then(|| self.value(self.table.format.function_size + 4 * INLINE_TABLE, address))?
    }

    /// Its offset from the base of function data.
    fn inline_tree(&self) -> Option<u32> {
        let size = self.table.format.function_size;
        let has_data = usize::from(*self.record.get(size - 1)?) > INLINE_DATA;
        let at = size + 4 * (u32_at(self.record, TABLE_COUNT)? as usize + INLINE_DATA);
        u32_at(self.record, at).filter(|offset| has_data && *offset != u32::MAX)
    }

    /// The name of an inlined function, and an address that has the line of the call to it.
    fn inlined(&self, base: u64, index: u32) -> Option<(u32, u64)> {
        let Format { inlined_size, inlined_name, inlined_parent, .. } = self.table.format;
        let tree = self.table.elf.bytes(base.checked_add(self.inline_tree()?.into())?);
        let call = tree.get(index as usize * inlined_size..)?;
        Some((u32_at(call, inlined_name)?, self.entry + u64::from(u32_at(call, inlined_parent)?)))
    }

    /// Looks up `address` in the run-length table whose offset is at `field`. A negative value means none.
    fn value(&self, field: usize, address: u64) -> Option<u32> {
        let offset = u32_at(self.record, field).filter(|offset| *offset != 0)?;
        let mut bytes = self.table.elf.bytes(self.table.values + u64::from(offset));
        let (mut value, mut end) = (-1_i32, self.entry);
        while end <= address {
            let change = varint(&mut bytes).filter(|change| *change != 0 || end == self.entry)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end += u64::from(varint(&mut bytes)?);
        }
        value.try_into().ok()
    }
}

pub fn varint(bytes: &mut &[u8]) -> Option<u32> {
    let length = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    let digits = bytes.split_off(..length)?;
    Some(digits.iter().rev().fold(0, |value, byte| value << 7 | u32::from(byte & 0x7F)))
}
