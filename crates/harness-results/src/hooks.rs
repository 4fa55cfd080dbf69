//! Puts our hooks where Node and Python will load them. The environment carries them through any wrapper.
//!
//! A script may replace a variable and a task runner may filter it out. So each hooked process restores the variables
//! for its children, and where only a shell comes between, a shim on the `PATH` does.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::{env, fs, io};

type Env = BTreeMap<OsString, OsString>;
type Variables = Vec<(OsString, OsString)>;

/// Names the folder of the hooks that may report, which silences those of an outer harness.
const HOOKS_ENV: &str = "HARNESS_HOOKS";

/// The programs that get a shim, if they are on the `PATH`.
const LAUNCHERS: &[&str] =
    &["node", "python", "python3", "pytest", "coverage", "uv", "uvx", "poetry", "pipenv", "pdm", "hatch", "tox", "nox"];

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../hooks/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "preload.cjs",
    "environment.cjs",
    "journal.cjs",
    "focus.cjs",
    "vitest.cjs",
    "vitest-main.cjs",
    "mocha.cjs",
    "jest.cjs",
    "node-runner.cjs",
    "playwright.cjs",
    "turbo.cjs",
    "sitecustomize.py",
    "_harness_environment.py",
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
        let hooks = Self { folder: text.to_owned() };
        fs::create_dir_all(folder.join("bin"))?;
        for (name, source) in FILES {
            fs::write(folder.join(name), source)?;
        }
        fs::write(folder.join("root"), root.as_os_str().as_encoded_bytes())?;
        fs::write(folder.join("preload"), hooks.preload() + "\n")?;
        fs::write(folder.join("variables.json"), "{}")?;
        fs::write(folder.join("shim.sh"), include_str!("../hooks/shim.sh"))?;
        fs::set_permissions(folder.join("shim.sh"), fs::Permissions::from_mode(0o755))?;
        Ok(hooks)
    }

    /// For a command whose tests would be the only ones to start Node or Python.
    pub fn silence() -> Variables {
        vec![(HOOKS_ENV.into(), OsString::new())]
    }

    fn preload(&self) -> String {
        format!("--require \"{}/preload.cjs\"", self.folder.replace('\\', "\\\\").replace('"', "\\\""))
    }

    /// `claim` in environment.cjs and in _harness_environment.py undoes exactly this.
    pub fn variables(&self, argv: &[OsString], env: &Env) -> Variables {
        let folder = &self.folder;
        // Ours loads last, after any preload that makes packages resolvable.
        let node_options = match set_in(env, "NODE_OPTIONS") {
            Some(theirs) => [theirs, self.preload().as_ref()].join(OsStr::new(" ")),
            None => self.preload().into(),
        };
        // The slash tells sitecustomize.py that the variable was empty.
        let python_path = match set_in(env, "PYTHONPATH") {
            Some(theirs) => [folder.as_ref(), theirs].join(OsStr::new(":")),
            None => format!("{folder}/").into(),
        };
        let mut variables = vec![
            ("NODE_OPTIONS".into(), node_options),
            ("PYTHONPATH".into(), python_path),
            (HOOKS_ENV.into(), folder.into()),
        ];
        variables.extend(self.install_shims(argv, env).map(|path| ("PATH".into(), path)));
        variables
    }

    /// Returns the `PATH` that leads to the shims, if the command needs it.
    fn install_shims(&self, argv: &[OsString], env: &Env) -> Option<OsString> {
        // A shim is a shell script, and some shells drop the variables whose names they cannot use.
        let survives_a_shell = |name: &OsString| {
            let name = name.as_encoded_bytes();
            name.starts_with(b"BASH_FUNC_") || name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        let path = set_in(env, "PATH").filter(|_| env.keys().all(survives_a_shell))?;
        let shims = Path::new(&self.folder).join("bin");
        for name in LAUNCHERS.iter().filter(|name| env::split_paths(path).any(|folder| folder.join(name).is_file())) {
            symlink("../shim.sh", shims.join(name)).ok()?;
        }
        // Nothing can replace a variable before the command itself starts.
        let is_launcher = argv.first().is_some_and(|program| LAUNCHERS.iter().any(|name| program == name));
        (!is_launcher).then(|| [shims.as_os_str(), path].join(OsStr::new(":")))
    }

    /// Has the preload set these again where they were filtered out, but without the user's own part of each.
    pub fn restore_when_missing(&self, variables: &Variables, env: &Env) {
        let mut defaults = BTreeMap::new();
        for (name, value) in variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str())) {
            let theirs = set_in(env, name).and_then(OsStr::to_str).unwrap_or_default();
            let ours = value.strip_prefix(theirs).and_then(|rest| rest.strip_prefix([' ', ','])).unwrap_or(value);
            // The preload adds to these three, whether they are missing or not.
            if !["NODE_OPTIONS", "PYTHONPATH", "PATH"].contains(&name) {
                defaults.insert(name, ours);
            }
        }
        // If this fails, a runner that is left without its hook is reported.
        _ = fs::write(Path::new(&self.folder).join("variables.json"), serde_json::json!(defaults).to_string());
    }
}

pub(crate) fn set_in<'a>(env: &'a Env, name: &str) -> Option<&'a OsStr> {
    env.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
}
