//! The runners behind package managers and task runners. Each `quick` script replaces NODE_OPTIONS or PYTHONPATH.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use harness_core::record::Outcome;

use crate::fixture::Fixture;

const QUICK: &[&str] = &[
    "Passed packages/one/mocha.cjs > in mocha",
    "Passed packages/two/node.cjs > in node",
    "Passed packages/two/test_two.py > test_in_pytest",
];

fn project(name: &str) -> Option<Fixture> {
    let probe = "test -d .venv -a -d launchers/workspace/node_modules -a -f launchers/pnp/.pnp.cjs";
    let fixture = Fixture::new(&format!("launchers/{name}"), probe)?.with_on_path("launchers/node_modules/.bin");
    let offline = ["TURBO_TELEMETRY_DISABLED", "TURBO_NO_UPDATE_NOTIFIER", "PYTHONDONTWRITEBYTECODE"];
    Some(offline.iter().fold(fixture, |fixture, name| fixture.with(name, "1")))
}

#[test]
fn every_runner_reports_as_pnpm_installs_and_starts_it() {
    let Some(fixture) = project("workspace") else { return };
    let others = [
        "Passed packages/one/v.test.js > in vitest",
        "Passed packages/one/p.spec.js > in Playwright",
        "Passed packages/two/j.test.js > in jest",
    ];
    fixture.run("pnpm -r test && pnpm --filter two quick").expect(&[QUICK, &others].concat());
}

#[test]
fn every_node_runner_reports_under_yarns_plug_and_play() {
    let Some(fixture) = project("pnp") else { return };
    fixture.run("node ../node_modules/@yarnpkg/cli-dist/bin/yarn.js test").expect(&[
        "Passed v.test.js > in vitest",
        "Passed p.spec.js > in Playwright",
        "Passed mocha.cjs > in mocha",
        "Passed j.test.js > in jest",
        "Passed node.cjs > in node",
    ]);
}

#[test]
fn scripts_that_replace_the_variables_report_under_npm_and_yarn_1() {
    let Some(fixture) = project("workspace") else { return };
    for manager in
        ["npm run", "SKIP_YARN_COREPACK_CHECK=1 node ../../../node_modules/yarn-classic/bin/yarn.js --offline"]
    {
        fixture.run(&format!("cd packages/one && {manager} quick && cd ../two && {manager} quick")).expect(QUICK);
    }
}

#[test]
fn pytest_reports_under_uv_and_tox() {
    let Some(fixture) = Fixture::new("launchers/tox", "test -d .venv -a -d launchers/.venv") else { return };
    let fixture = fixture.with_on_path("launchers/.venv/bin").with("PYTHONDONTWRITEBYTECODE", "1");
    let uv = "PYTHONPATH=. uv run --offline --no-cache --no-project --python ../../.venv \
              pytest -p no:cacheprovider ../workspace/packages/two";
    for script in [uv, r#"VIRTUALENV_NO_SEED=1 tox run --workdir "$OUTPUT""#] {
        fixture.run(script).expect(&["Passed ../workspace/packages/two/test_two.py > test_in_pytest"]);
    }
}

/// A remote cache that has nothing and accepts anything. Returns its address, and the requests that it has had.
fn remote_cache() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let log = requests.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head =
                Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            _ = reader.read_exact(&mut vec![0; length.unwrap_or(0)]);
            let Some(request) = head.first() else { continue };
            log.lock().unwrap().push(request.clone());
            let status = if request.starts_with("GET") && !request.contains("/status") { 404 } else { 200 };
            let body = r#"{"status":"enabled"}"#;
            _ = write!(
                &stream,
                "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (address, requests)
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = glob::glob(&format!("{}/**/*", folder.display())).unwrap().flatten();
    paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

/// Fills the caches with a run of the user's own, then checks that each script runs every test and touches neither.
fn expect_caches_untouched(fixture: Fixture, local: &Path, remote: &Mutex<Vec<String>>, scripts: &[&str]) {
    let (status, console) = fixture.run_without_hooks(scripts[0]);
    let (stored, requests) = (contents(local), std::mem::take(&mut *remote.lock().unwrap()));
    assert!(status.success() && !stored.is_empty(), "{console}");
    assert!(requests.iter().any(|request| request.starts_with("PUT")), "{requests:?}");
    for script in scripts {
        assert_eq!(fixture.run(script).expect(QUICK).outcome, Outcome::Exited(0), "{script}");
    }

    let replay = fixture.focused_on("packages/two/node.cjs");
    assert!(replay.run(scripts[0]).expect(&QUICK[1..2]).status.success());
    assert_eq!(*remote.lock().unwrap(), [""; 0]);
    assert!(contents(local) == stored, "the local cache has changed");

    // As in a container, which our variables do not reach.
    let unset = "unset NODE_OPTIONS TURBO_CACHE NX_SKIP_NX_CACHE; PATH=${PATH#*/hooks/bin:}";
    let run =
        replay.tolerating_problems().run(&format!("{unset}; NX_CACHE_DIRECTORY='{}' {}", local.display(), scripts[0]));
    assert_eq!(run.outcome, Outcome::Cached, "{}", run.console);
    assert!(run.problems[0].contains("replayed a cached result"));
}

#[test]
fn behind_turborepo_every_attempt_runs_and_no_cache_is_read_or_written() {
    let Some(fixture) = project("workspace") else { return };
    let (local, (address, requests)) = (tempfile::tempdir().unwrap(), remote_cache());
    let fixture = fixture.with("TURBO_API", &address).with("TURBO_TOKEN", "mock").with("TURBO_TEAM", "mock");
    let fixture = fixture.with("TURBO_CACHE_DIR", local.path().to_str().unwrap());
    let scripts = [
        "turbo run quick --env-mode=strict",
        "TURBO_FORCE=true turbo quick --cache local:rw,remote:rw",
        "turbo quick --no-cache --remote-only",
    ];
    expect_caches_untouched(fixture, local.path(), &requests, &scripts);
}

#[test]
fn behind_nx_every_attempt_runs_and_no_cache_is_read_or_written() {
    let Some(fixture) = project("workspace") else { return };
    let ([local, data], (address, requests)) = ([(); 2].map(|()| tempfile::tempdir().unwrap()), remote_cache());
    let fixture = fixture.with("NX_SELF_HOSTED_REMOTE_CACHE_SERVER", &address).with("NX_DAEMON", "false");
    let fixture = fixture.with("NX_CACHE_DIRECTORY", local.path().to_str().unwrap());
    let fixture = fixture.with("NX_WORKSPACE_DATA_DIRECTORY", data.path().to_str().unwrap());
    expect_caches_untouched(fixture, local.path(), &requests, &["nx run-many -t quick"]);
}
