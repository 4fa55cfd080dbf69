//! Rust test binaries that use libtest and have their symbols.

mod cargo;
mod runner;
mod scan;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use libc::pid_t;
use memchr::memmem;

pub use self::cargo::Runs;
pub use self::runner::Runner;
use crate::elf::Elf;
use crate::project::Project;
use crate::sites::Sites;
use crate::tracee;

/// One test binary, for all the processes that run it.
pub struct Program {
    pub elf: Rc<Elf>,
    project: Rc<Project>,
    moments: HashMap<u64, runner::Moment>,
    sites: OnceCell<Rc<Sites>>,
}

impl Program {
    pub fn read(elf: Rc<Elf>, project: Rc<Project>, pid: pid_t) -> Option<Self> {
        // Searching the symbols of every program would be slow. Before version 1.73, rustc did not sign its work.
        let signed = elf.section(".comment").is_some_and(|it| memmem::find(it.data, b"rustc version").is_some());
        let is_rust = signed || tracee::link(pid, "exe").parent().is_some_and(|folder| folder.ends_with("deps"));
        let moments = is_rust.then(|| runner::moments(&elf))??;
        Some(Self { elf, project, moments, sites: OnceCell::new() })
    }
}

/// A demangled name without its type arguments, the same in both of rustc's manglings: `Mutex<T>::lock` and
/// `<Mutex<u8>>::lock` are both `Mutex::lock`, and `<File as Read>::read` is `File as Read::read`.
fn plain_name(demangled: &str) -> String {
    let (mut name, mut depth) = (String::new(), 0_u32);
    for letter in demangled.strip_prefix('<').unwrap_or(demangled).replace("->", "").chars() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => name.push(letter),
            _ => {}
        }
    }
    name.replace("::::", "::").trim_end_matches("::").into()
}
