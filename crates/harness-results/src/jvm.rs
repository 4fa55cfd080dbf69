//! The Java agent that reports JUnit's tests. Its source is in hooks/jvm, and the user's own JDK compiles it.

mod project;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io, process};

use harness_core::record::TestId;
use harness_core::study::{Focus, Places, Study};
use serde::de::DeserializeOwned;

use crate::hooks::set_in;

type Env = BTreeMap<OsString, OsString>;

/// The one variable that every JVM reads, whatever starts it.
const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
/// The manifest and Agent.java know the jar by this name.
const JAR: &str = "harness-agent.jar";

macro_rules! embed {
    ($($name:literal),*) => {
        [$((concat!($name, ".java"), include_str!(concat!("../hooks/jvm/", $name, ".java")))),*]
    };
}

#[rustfmt::skip]
const SOURCES: &[(&str, &str)] = &embed![
    "Activities", "Agent", "Bytes", "Calls", "ClassFile", "Code", "Focus", "Framework", "Hooks", "JUnit3", "JUnit4",
    "JUnit5", "Journal", "Json", "Marks", "Op", "Reflect", "Settings", "Sites", "Sources", "StackMap", "Study",
    "TestId", "Tests"
];
const MANIFEST: &str = include_str!("../hooks/jvm/MANIFEST.MF");

/// The variables that make each JVM of the command load the agent. None if it has no JVM, or the agent cannot be had:
/// the command then runs as it is, with no results.
pub(crate) fn variables(folder: &Path, argv: &[OsString], env: &Env) -> Vec<(OsString, OsString)> {
    let Ok(root) = fs::read_to_string(folder.join("root")).map(PathBuf::from) else { return Vec::new() };
    if !project::names_a_jvm(argv) && !project::is_jvm_project(&root) {
        return Vec::new();
    }
    let Ok(option) = install(folder, &root, env) else { return Vec::new() };
    let options = match set_in(env, OPTIONS) {
        Some(theirs) => [theirs, option.as_ref()].join(OsStr::new(" ")),
        None => option.into(),
    };
    vec![(OPTIONS.into(), options)]
}

/// Puts the agent and its settings in the attempt's folder, and returns the option that loads it.
fn install(folder: &Path, root: &Path, env: &Env) -> io::Result<String> {
    let jar = folder.join(JAR);
    // The JVM would take what follows `=` for the agent's argument, and refuse to start.
    let path = jar.to_str().filter(|path| !path.contains('=')).ok_or(io::ErrorKind::InvalidInput)?;
    if tools("java", env).iter().any(|java| lacks_agents(java)) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    fs::write(&jar, agent(folder, env).ok_or(io::ErrorKind::NotFound)?)?;
    fs::write(folder.join("rerun.gradle"), include_str!("../hooks/jvm/rerun.gradle"))?;
    let option = quoted(&format!("-javaagent:{path}"));
    fs::write(folder.join("jvm-settings"), settings(folder, root, &option, env))?;
    Ok(option)
}

/// The JVM joins quoted stretches as a shell does, but has no escapes.
fn quoted(option: &str) -> String {
    if option.contains(|letter: char| letter.is_whitespace() || "'\"".contains(letter)) {
        format!("'{}'", option.replace('\'', "'\"'\"'"))
    } else {
        option.to_owned()
    }
}

/// What Settings.java reads. The JDK has no reader for the JSON that the other hooks get.
fn settings(folder: &Path, root: &Path, option: &str, env: &Env) -> Vec<u8> {
    fn read<T: DeserializeOwned>(path: PathBuf) -> Option<T> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
    let mut bytes = Vec::new();
    let mut set = |key: &str, value: &dyn AsRef<OsStr>| {
        bytes.extend([key.as_bytes(), b"\0", value.as_ref().as_bytes(), b"\0"].concat());
    };
    let array = |test: &TestId| serde_json::json!([test.file, test.name]).to_string();
    set("folder", &root);
    let repository = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
    set("repository", &repository);
    project::sources(repository, root).iter().for_each(|source| set("source", source));
    set("option", &option);
    if set_in(env, "HARNESS_LOG").is_some() {
        set("log", &"");
    }
    if let Some(Focus { files, tests, repeats }) = read(folder.join("focus.json")) {
        files.iter().for_each(|file| set("focus-file", file));
        tests.iter().for_each(|test| set("focus-test", &array(test)));
        set("repeats", &repeats.to_string());
    }
    if let Some(Study { root, tests, places, activities, .. }) = read(folder.join("study.json")) {
        set("study-root", &root);
        match tests {
            Some(tests) => tests.iter().for_each(|test| set("study-test", &array(test))),
            None => set("every-test", &""),
        }
        match places {
            Places::Only(places) => places.iter().for_each(|place| set("place", place)),
            Places::All => set("every-place", &""),
        }
        if activities {
            set("activities", &"");
        }
    }
    bytes
}

/// The program in `JAVA_HOME`, which Maven and Gradle use, and the first on the `PATH`.
fn tools(name: &str, env: &Env) -> Vec<PathBuf> {
    let real = |folder: PathBuf| folder.join(name).canonicalize().ok();
    let at_home = set_in(env, "JAVA_HOME").and_then(|home| real(Path::new(home).join("bin")));
    at_home.into_iter().chain(set_in(env, "PATH").and_then(|path| env::split_paths(path).find_map(real))).collect()
}

/// Whether the runtime would refuse to start with the agent: it is too old, or jlink has cut its support for agents.
fn lacks_agents(java: &Path) -> bool {
    let release = java.ancestors().nth(2).and_then(|home| fs::read_to_string(home.join("release")).ok());
    release.unwrap_or_default().lines().any(|line| match line.split_once('=') {
        Some(("MODULES", modules)) => !modules.contains("java.instrument"),
        Some(("JAVA_VERSION", version)) => version.starts_with("\"1.") && !version.starts_with("\"1.8"),
        _ => false,
    })
}

/// The jar, from the user's cache or else compiled. Attempts that start together wait for one compilation, and a
/// compiler that failed is not tried again.
fn agent(scratch: &Path, env: &Env) -> Option<Vec<u8>> {
    static COMPILED: Mutex<BTreeMap<PathBuf, Option<Vec<u8>>>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let cache = cache_path(env);
    if let Some(jar) = cache.as_deref().and_then(read_cached) {
        return Some(jar);
    }
    let jar = tools("javac", env).into_iter().find_map(|javac| {
        compiled.entry(javac).or_insert_with_key(|javac| compile(javac, &scratch.join("jvm"), env).ok()).clone()
    })?;
    // Without a cache, each run of harnessctl compiles once.
    _ = cache.map(|path| write_cached(&path, &jar));
    Some(jar)
}

/// For Java 8, whichever JDK compiles it, so that any JVM from 8 on can load it.
fn compile(javac: &Path, build: &Path, env: &Env) -> io::Result<Vec<u8>> {
    fs::create_dir_all(build.join("classes"))?;
    for (name, source) in SOURCES.iter().chain(&[("MANIFEST.MF", MANIFEST)]) {
        fs::write(build.join(name), source)?;
    }
    let run = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        // The quick compiler alone halves the time of so short a run.
        command.arg("-J-XX:TieredStopAtLevel=1").args(arguments).current_dir(build).env_clear().envs(env);
        let output = command.env_remove(OPTIONS).env_remove("CLASSPATH").stdin(Stdio::null()).output()?;
        if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr))) }
    };
    let names = Vec::from_iter(SOURCES.iter().map(|(name, _)| *name));
    let javac_for = |version: &[&str]| run(javac, &[version, &["-proc:none", "-d", "classes"], &names].concat());
    // JDK 8 has no `--release`.
    javac_for(&["--release", "8"]).or_else(|_| javac_for(&["-source", "8", "-target", "8"]))?;
    let beside = Some(javac.with_file_name("jar")).filter(|jar| jar.exists());
    let jar = beside.or_else(|| tools("jar", env).pop()).ok_or(io::ErrorKind::NotFound)?;
    run(&jar, &["cfm0", JAR, "MANIFEST.MF", "-C", "classes", "."])?;
    fs::read(build.join(JAR))
}

fn cache_path(env: &Env) -> Option<PathBuf> {
    let absolute = |name| set_in(env, name).map(Path::new).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").map(Path::to_owned).or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    Some(cache.join(format!("harness/jvm-agent-{:016x}", checksum((SOURCES, MANIFEST)))))
}

/// The file is the jar's checksum and then the jar, since a damaged jar would keep every JVM from starting.
fn read_cached(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (sum, jar) = bytes.split_first_chunk()?;
    (u64::from_le_bytes(*sum) == checksum(jar)).then(|| jar.to_vec())
}

fn write_cached(path: &Path, jar: &[u8]) -> io::Result<()> {
    let draft = path.with_extension(process::id().to_string());
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let written = fs::write(&draft, [&checksum(jar).to_le_bytes(), jar].concat());
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

fn checksum(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
