//! Names a test as the console output of the command that runs it does.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use harness_core::record::TestId;
use harness_host::process::{arguments, variable};
use libc::pid_t;

use crate::tracee;

/// How often each test has begun in an attempt. Where two binaries have the same one, the second is `name #2`.
#[derive(Clone, Default)]
pub struct Runs(Rc<RefCell<HashMap<TestId, u32>>>);

pub struct Naming {
    file: String,
    /// `None` under nextest, which runs a test again only to retry it.
    runs: Option<Runs>,
}

impl Naming {
    pub fn new(pid: pid_t, runs: &Runs) -> Self {
        let parent = procfs::process::Process::new(pid).and_then(|it| it.stat()).map_or(0, |stat| stat.ppid);
        if variable(pid, "NEXTEST").is_some() && tracee::link(parent, "exe").ends_with("cargo-nextest") {
            let file = variable(pid, "NEXTEST_BINARY_ID").or_else(|| Target::of(pid)?.binary_id());
            return Self { file: file.unwrap_or_default(), runs: None };
        }
        let file = cargo_names_target(pid, parent).then(|| Target::of(pid)?.heading());
        Self { file: file.flatten().unwrap_or_default(), runs: Some(runs.clone()) }
    }

    pub fn identify(&self, name: &str) -> TestId {
        let mut id = TestId { file: self.file.clone(), name: name.replace("::", " > ") };
        if let Some(Runs(runs)) = &self.runs {
            let count = *runs.borrow_mut().entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
            if count > 1 {
                id.name = format!("{} #{count}", id.name);
            }
        }
        id
    }
}

/// Whether cargo prints `Running` and the target's source. It does not when it is quiet or verbose.
fn cargo_names_target(pid: pid_t, parent: pid_t) -> bool {
    let cargo = arguments(parent);
    let (own, passed_on) = cargo.split_at(cargo.iter().position(|word| word == "--").unwrap_or(cargo.len()));
    let quiets = |words: &[String]| words.iter().filter(|word| *word == "--quiet").count();
    let is_quiet = quiets(&arguments(pid)) > quiets(passed_on);
    let is_verbose = own.iter().any(|word| matches!(&**word, "-v" | "-vv" | "--verbose"))
        || variable(pid, "CARGO_TERM_VERBOSE").as_deref() == Some("true");
    tracee::link(parent, "exe").ends_with("cargo") && !is_quiet && !is_verbose
}

/// What cargo built a test binary from.
struct Target {
    package: String,
    /// With `_` for `-`.
    crate_name: String,
    /// From the package's folder.
    source: String,
    /// As in cargo's fingerprint: `lib-name`, `bin-name`, `integration-test-name`.
    kind_and_name: String,
}

impl Target {
    fn of(pid: pid_t) -> Option<Self> {
        let binary = tracee::link(pid, "exe");
        let (crate_name, hash) = binary.file_name()?.to_str()?.rsplit_once('-')?;
        let package = variable(pid, "CARGO_PKG_NAME")?;
        let folder = variable(pid, "CARGO_MANIFEST_DIR")?;
        // The first file that the binary depends on is its root, given from the workspace's folder.
        let dependencies = fs::read_to_string(binary.with_extension("d")).ok()?.replace("\\ ", "\0");
        let root = dependencies.split_once(": ")?.1.split_whitespace().next()?.replace('\0', " ");
        let in_package = |base: &Path| {
            let path = base.join(&root);
            Some(path.strip_prefix(&folder).ok().filter(|_| path.exists())?.to_str()?.to_owned())
        };
        let source = Path::new(&folder).ancestors().find_map(in_package).unwrap_or(root);

        let fingerprints = binary.parent()?.with_file_name(".fingerprint").join(format!("{package}-{hash}"));
        let mut files = fs::read_dir(fingerprints).into_iter().flatten().flatten();
        let recorded = files.find_map(|it| Some(it.file_name().to_str()?.strip_prefix("dep-test-")?.to_owned()));
        let kind_and_name = recorded.unwrap_or_else(|| match source.split_once('/') {
            Some(("tests", _)) => format!("integration-test-{crate_name}"),
            Some(("benches", _)) => format!("bench-{crate_name}"),
            _ => format!("lib-{crate_name}"),
        });
        Some(Self { package, crate_name: crate_name.into(), source, kind_and_name })
    }

    fn heading(&self) -> Option<String> {
        let is_unit = !["integration-test-", "bench-"].iter().any(|kind| self.kind_and_name.starts_with(kind));
        Some(if is_unit { format!("{} ({})", self.crate_name, self.source) } else { self.source.clone() })
    }

    /// For the versions of nextest that do not pass it on.
    fn binary_id(&self) -> Option<String> {
        if let Some(name) = self.kind_and_name.strip_prefix("integration-test-") {
            return Some(format!("{}::{name}", self.package));
        }
        Some(match self.kind_and_name.split_once('-')? {
            ("lib", _) => self.package.clone(),
            (kind, name) => format!("{}::{kind}/{name}", self.package),
        })
    }
}
