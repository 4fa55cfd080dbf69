//! Source lines from DWARF, for Rust, C and C++.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gimli::{CloneStableDeref, EndianReader, LittleEndian, Reader as _, StableDeref};
use harness_core::source::Frame;

use crate::elf::Elf;
use crate::project::Project;

#[derive(Clone)]
struct Bytes(Rc<Elf>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.file()
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Bytes")
    }
}

// SAFETY: the bytes are a mapping, which stays where it is until the last clone is dropped.
unsafe impl StableDeref for Bytes {}
// SAFETY: clones share that mapping.
unsafe impl CloneStableDeref for Bytes {}

type Reader = EndianReader<LittleEndian, Bytes>;
type Unit = gimli::Unit<Reader>;

pub struct Lines {
    elf: Rc<Elf>,
    dwarf: gimli::Dwarf<Reader>,
    context: OnceCell<Option<addr2line::Context<Reader>>>,
    project: Rc<Project>,
    names: RefCell<HashMap<PathBuf, Option<Rc<str>>>>,
}

/// A function that has some of the project's lines.
pub struct OwnCode {
    pub code: Range<u64>,
    /// Where each line begins. `None` is a line of other code that was inlined.
    pub rows: Vec<(u64, Option<FileAndLine>)>,
}

type FileAndLine = (Rc<str>, u32);

fn load(elf: &Rc<Elf>) -> Option<gimli::Dwarf<Reader>> {
    let whole = Reader::new(Bytes(elf.clone()), LittleEndian);
    gimli::Dwarf::load(|id| Ok::<_, ()>(whole.range(elf.section_range(id.name()).unwrap_or_default()))).ok()
}

fn path(text: &Reader) -> PathBuf {
    text.to_string_lossy().unwrap_or_default().into_owned().into()
}

impl Lines {
    /// `None` unless some of the file was compiled from the project's source, with debug information.
    pub fn read(elf: Rc<Elf>, project: Rc<Project>) -> Option<Self> {
        let lines = Self { dwarf: load(&elf)?, elf, context: OnceCell::new(), project, names: RefCell::default() };
        let is_own = lines.own_units().next().is_some();
        is_own.then_some(lines)
    }

    fn name(&self, path: PathBuf) -> Option<Rc<str>> {
        self.names.borrow_mut().entry(path).or_insert_with_key(|path| self.project.name(path).map(Rc::from)).clone()
    }

    fn own_units(&self) -> impl Iterator<Item = Unit> {
        let mut headers = self.dwarf.units();
        let own = std::iter::from_fn(move || headers.next().ok()?).filter(|it| self.is_own(it) == Some(true));
        own.filter_map(|header| self.dwarf.unit(header).ok())
    }

    /// Reads only the unit's first entry.
    fn is_own(&self, header: &gimli::UnitHeader<Reader>) -> Option<bool> {
        let abbreviations = self.dwarf.abbreviations(header).ok()?;
        let mut entries = header.entries(&abbreviations);
        let (_, root) = entries.next_dfs().ok()??;
        let text = |name| match root.attr_value(name).ok()?? {
            // An index into the strings needs the whole unit.
            value @ gimli::AttributeValue::DebugStrOffsetsIndex(_) => {
                self.dwarf.attr_string(&self.dwarf.unit(header.clone()).ok()?, value).ok()
            }
            gimli::AttributeValue::DebugLineStrRef(offset) => self.dwarf.line_string(offset).ok(),
            value => value.string_value(&self.dwarf.debug_str),
        };
        let source = path(&text(gimli::DW_AT_comp_dir)?).join(path(&text(gimli::DW_AT_name)?));
        // rustc names a unit `src/lib.rs/@/hash`.
        Some(self.name(source.iter().take_while(|part| *part != "@").collect()).is_some())
    }

    /// The project's frames at one address, innermost first.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let context = self.context.get_or_init(|| addr2line::Context::from_dwarf(load(&self.elf)?).ok());
        let found = context.as_ref().and_then(|context| context.find_frames(address).skip_all_loads().ok());
        let Some(mut found) = found else { return Vec::new() };
        let own = |frame: addr2line::Frame<Reader>| {
            let location = frame.location?;
            let (file, line) = (self.name(Path::new(location.file?).into())?.to_string(), location.line?);
            let function = frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?)));
            Some(Frame { file, line, function: function.unwrap_or_default() })
        };
        std::iter::from_fn(|| found.next().ok()?).filter_map(own).collect()
    }

    pub fn own_code(&self) -> Vec<OwnCode> {
        self.own_units().filter_map(|unit| self.own_code_in(&unit)).flatten().collect()
    }

    fn own_code_in(&self, unit: &Unit) -> Option<Vec<OwnCode>> {
        let program = unit.line_program.clone()?;
        let text = |value| self.dwarf.attr_string(unit, value).map(|it| path(&it)).unwrap_or_default();
        let file_name = |index| {
            let file = program.header().file(index)?;
            let folder = file.directory(program.header()).map(text).unwrap_or_default();
            self.name(path(unit.comp_dir.as_ref()?).join(folder).join(text(file.path_name())))
        };
        let files = Vec::from_iter((0..=program.header().file_names().len() as u64).map(file_name));
        files.iter().flatten().next()?;
        let (mut table, mut rows, mut functions) = (program.rows(), Vec::new(), Vec::new());
        while let Ok(Some((_, row))) = table.next_row() {
            if !row.end_sequence() {
                let file = files.get(row.file_index() as usize).cloned().flatten();
                rows.push((row.address(), file.zip(row.line().map(|line| line.get() as u32))));
            // The linker leaves the lines of a function that it has dropped at address 0.
            } else if rows.iter().any(|(_, line)| line.is_some()) && rows[0].0 != 0 {
                functions.push(OwnCode { code: rows[0].0..row.address(), rows: std::mem::take(&mut rows) });
            } else {
                rows.clear();
            }
        }
        Some(functions)
    }
}

/// Any name but one of Rust's is left as it is.
pub fn demangle(name: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(name))
}
