//! Puts our hooks where Node and Python will load them. The environment carries them through any wrapper.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{fs, io};

/// Names the folder of the hooks that may report, which silences those of an outer harness.
const HOOKS_ENV: &str = "HARNESS_HOOKS";

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../hooks/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "preload.cjs",
    "journal.cjs",
    "focus.cjs",
    "vitest.cjs",
    "vitest-main.cjs",
    "mocha.cjs",
    "jest.cjs",
    "node-test.cjs",
    "playwright.cjs",
    "sitecustomize.py",
    "_harness_pytest.py"
];

pub(crate) struct Hooks {
    folder: String,
}

impl Hooks {
    /// Test files are named from `root`. Both paths are canonical, as Node and Python will see them.
    pub fn install(folder: &Path, root: &Path) -> io::Result<Self> {
        let Some(text) = folder.to_str().filter(|text| !text.contains(':')) else {
            let cause = "cannot go in NODE_OPTIONS and PYTHONPATH; use a folder whose path is UTF-8 and has no colon";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{} {cause}", folder.display())));
        };
        fs::create_dir(folder)?;
        for (name, source) in FILES {
            fs::write(folder.join(name), source)?;
        }
        fs::write(folder.join("root"), root.as_os_str().as_encoded_bytes())?;
        Ok(Self { folder: text.to_owned() })
    }

    /// For a command whose tests would be the only ones to start Node or Python.
    pub fn silence() -> Vec<(OsString, OsString)> {
        vec![(HOOKS_ENV.into(), OsString::new())]
    }

    /// `claim` in journal.cjs and in _harness_pytest.py undoes exactly this.
    pub fn variables(&self, env: &BTreeMap<OsString, OsString>) -> Vec<(OsString, OsString)> {
        let folder = &self.folder;
        let require = format!("--require \"{}/preload.cjs\"", folder.replace('\\', "\\\\").replace('"', "\\\""));
        // Ours loads last, after any preload that makes packages resolvable.
        let node_options = match set_in(env, "NODE_OPTIONS") {
            Some(theirs) => [theirs, require.as_ref()].join(OsStr::new(" ")),
            None => require.into(),
        };
        // The slash tells sitecustomize.py that the variable was empty.
        let python_path = match set_in(env, "PYTHONPATH") {
            Some(theirs) => [folder.as_ref(), theirs].join(OsStr::new(":")),
            None => format!("{folder}/").into(),
        };
        vec![
            ("NODE_OPTIONS".into(), node_options),
            ("PYTHONPATH".into(), python_path),
            (HOOKS_ENV.into(), folder.into()),
        ]
    }
}

pub(crate) fn set_in<'a>(env: &'a BTreeMap<OsString, OsString>, name: &str) -> Option<&'a OsStr> {
    env.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
}
