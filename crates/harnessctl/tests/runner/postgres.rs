//! Three pull requests and one Postgres.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use crate::jobs::Machine;
use crate::support::{skip, until};

/// Starts a server that allows two connections. Postgres refuses to run as root.
const SERVER: &str = r#"
[ "$(id -u)" != 0 ] || exec setpriv --reuid nobody --regid nogroup --clear-groups sh "$0"
[ -d db/data ] || initdb --no-sync --auth trust --username app --no-locale db/data >/dev/null
exec postgres -D db/data -k "$PGHOST" -c listen_addresses= -c max_connections=2 -c superuser_reserved_connections=0 \
    -c max_wal_senders=0 -c shared_buffers=1MB -c fsync=off
"#;

/// Holds a connection until $TOGETHER suites have tried to get one.
const SUITE: &str = r#"
psql -Xq -c '\! touch tried.$$; until [ $(ls tried.* | wc -l) -ge $TOGETHER ]; do sleep 0.02; done' ||
    { touch tried.$$; exit 1; }
"#;

/// Debian keeps the server's programs off the PATH.
fn path_with_postgres() -> Option<std::ffi::OsString> {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap();
    let folders: Vec<PathBuf> = versions.map(|it| it.path().join("bin")).chain(std::env::split_paths(&path)).collect();
    folders.iter().any(|folder| folder.join("initdb").exists()).then(|| std::env::join_paths(folders).unwrap())
}

#[test]
fn a_suite_that_passes_alone_fails_among_copies_and_passes_in_one_slot() {
    let Some(path) = path_with_postgres() else { return skip("Postgres is not installed") };
    let machine = Machine::new();
    let project = &machine.project;
    project.write("server", SERVER).write("suite", SUITE).write("db/.keep", "");
    for (name, mode) in [("", 0o755), ("server", 0o755), ("db", 0o777)] {
        std::fs::set_permissions(project.path(name), std::fs::Permissions::from_mode(mode)).unwrap();
    }
    let shell = |line: &str| {
        let mut command = machine.program("sh");
        command.args(["-c", line]).env("PATH", &path).env("PGHOST", project.path("db")).env("LC_ALL", "C");
        command.env("PGUSER", "app").env("PGDATABASE", "postgres").env("PGPORT", "5432").env("TOGETHER", "1");
        command
    };
    let run = |line: &str| project.finish(shell(&format!("rm -f tried.*; {line}")).output().unwrap());
    // A backend outlives its client for a moment, and would take a connection from the next.
    let quiet = "until [ $(cat /proc/$(head -1 db/data/postmaster.pid)/task/*/children | wc -w) -le 5 ]; do :; done";
    project.write("suite", format!("{SUITE}[ $TOGETHER != 1 ] || {quiet}"));

    project.write("p.toml", "[[service]]\nname = 'postgres'\nstart = 'sh server'\nready = 'pg_isready -q'");
    run("$HARNESSCTL run -p p.toml -- sh suite").expect(0);
    run("TOGETHER=3 $HARNESSCTL run -p p.toml --copies 3 -- sh suite").expect(1).says("too many clients");

    // The same against a server that runs outside, which a job of its own ends for us.
    let server = machine.spawn("server", &mut shell("exec $HARNESSCTL runner exec --timeout 5min -- sh server"));
    until("Postgres answers", || shell("pg_isready").stdout(Stdio::null()).status().unwrap().success());
    run("TOGETHER=3 $HARNESSCTL run -p idle --copies 3 -- sh suite").expect(1).says("too many clients");

    // All three are in the queue before any may start.
    let mut gate = machine.submit("gate", "--slots 1");
    let job = |name| machine.spawn(name, &mut shell("exec $HARNESSCTL runner exec --slots 1 -- sh suite"));
    let mut jobs = ["a", "b", "c"].map(job);
    jobs.iter().for_each(|job| job.await_words("waiting for a slot"));
    gate.end();
    assert_eq!(jobs.each_mut().map(|job| job.wait()), [Some(0); 3]);

    crate::support::signal(server.child.id(), nix::sys::signal::Signal::SIGINT);
    { server }.wait();
}
