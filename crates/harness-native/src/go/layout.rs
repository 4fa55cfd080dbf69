//! Where the fields of Go's own structures are. They move with every version, so they are read from the descriptions
//! that the binary keeps for reflection, which stripping leaves in place.

use super::table::{Function, varint};
use crate::elf::{Elf, u64_at};
use crate::tracee::{Memory, Thread};
use crate::x86;

/// Offsets in `abi.Type` and in the descriptions of pointers and structures that extend it.
const KIND: usize = 23;
const POINTER_ELEMENT: u64 = 48;
const STRUCT_FIELDS: usize = 56;
const STRUCT_SIZE: usize = 80;
const FIELD_SIZE: usize = 24;
const KIND_STRUCT: u8 = 25;
const MOST_FIELDS: u64 = 256;

/// `testing.common`, with which `testing.T` begins.
pub struct TestLayout {
    pub name: u64,
    pub level: u64,
    pub failed: u64,
    pub skipped: u64,
}

/// `runtime.g`, and `runtime.m` for `current`.
pub struct GoroutineLayout {
    pub stack: u64,
    pub thread: u64,
    /// The stack pointer and then the instruction pointer with which it last left its stack.
    pub saved: u64,
    pub id: u64,
    pub started_at: u64,
    pub started_by: u64,
    pub current: u64,
}

impl TestLayout {
    /// `run` is `testing.(*T).Run`.
    pub fn read(elf: &Elf, run: Function, thread: &Thread) -> Option<Self> {
        let test = Struct::allocated_in(elf, run, thread, "common")?;
        let common = Struct::read(thread.memory, test.field("common")?.description)?;
        let [name, level, failed, skipped] = ["name", "level", "failed", "skipped"].map(|name| common.offset(name));
        Some(Self { name: name?, level: level?, failed: failed?, skipped: skipped? })
    }
}

impl GoroutineLayout {
    /// `allocate` is `runtime.malg`.
    pub fn read(elf: &Elf, allocate: Function, thread: &Thread) -> Option<Self> {
        let g = Struct::allocated_in(elf, allocate, thread, "goid")?;
        let m = Struct::read(thread.memory, thread.memory.word(g.field("m")?.description + POINTER_ELEMENT)?)?;
        Some(Self {
            stack: g.offset("stack")?,
            thread: g.offset("m")?,
            saved: g.offset("sched")?,
            id: g.offset("goid")?,
            started_at: g.offset("startpc")?,
            started_by: g.offset("gopc")?,
            current: m.offset("curg")?,
        })
    }
}

struct Struct(Vec<Field>);

struct Field {
    name: Vec<u8>,
    description: u64,
    offset: u64,
}

impl Struct {
    /// Among the types that `function` names, the structure that has this field.
    fn allocated_in(elf: &Elf, function: Function, thread: &Thread, field: &str) -> Option<Self> {
        let code = x86::instructions(elf, function.entry).take_while(|it| it.ip() < function.end);
        let named = code.filter_map(|it| x86::address_taken(&it));
        named
            .filter_map(|address| Self::read(thread.memory, address + thread.bias))
            .find(|it| it.field(field).is_some())
    }

    fn read(memory: &Memory, description: u64) -> Option<Self> {
        let header = memory.read(description, STRUCT_SIZE).filter(|header| header[KIND] & 0x1F == KIND_STRUCT)?;
        let count = u64_at(&header, STRUCT_FIELDS + 8).filter(|count| *count <= MOST_FIELDS)?;
        let list = memory.read(u64_at(&header, STRUCT_FIELDS)?, count as usize * FIELD_SIZE)?;
        let field = |record: &[u8]| {
            // A byte of flags, then the length.
            let encoded = memory.read(u64_at(record, 0)?, 32)?;
            let mut name = &encoded[1..];
            let length = varint(&mut name)? as usize;
            let name = name.get(..length).unwrap_or_default().into();
            Some(Field { name, description: u64_at(record, 8)?, offset: u64_at(record, 16)? })
        };
        let mut fields: Vec<Field> = list.chunks(FIELD_SIZE).map(field).collect::<Option<_>>()?;
        // Go 1.18 keeps a flag in the lowest bit, which makes the last field seem to lie outside.
        if fields.last()?.offset > u64_at(&header, 0)? {
            fields.iter_mut().for_each(|field| field.offset >>= 1);
        }
        Some(Self(fields))
    }

    fn field(&self, name: &str) -> Option<&Field> {
        self.0.iter().find(|field| field.name == name.as_bytes())
    }

    fn offset(&self, name: &str) -> Option<u64> {
        self.field(name).map(|field| field.offset)
    }
}
