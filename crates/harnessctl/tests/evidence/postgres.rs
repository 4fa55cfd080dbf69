use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};

use crate::given_time;
use crate::support::{Project, signal, skip, until};

/// A server that answers only on a socket in its own folder.
struct Postgres {
    server: Child,
    psql: String,
    _folder: tempfile::TempDir,
}

impl Postgres {
    fn programs() -> Option<PathBuf> {
        let versions = std::fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
        versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max()
    }

    fn start(programs: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o700)).unwrap();
        // Postgres refuses to run as root.
        let user = Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
        std::os::unix::fs::chown(&folder, user.as_ref().map(|user| user.uid.as_raw()), None).unwrap();
        let program = |name: &str| {
            let mut command = Command::new(programs.join(name));
            command.current_dir(&folder).args(["-D", "data"]).env("LC_ALL", "C");
            if let Some(user) = &user {
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            command
        };
        let made = program("initdb").args(["--no-sync", "--auth=trust", "--username=suite"]).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        let options = ["-F", "-h", "", "-p", "5432", "-k"];
        let server = program("postgres").args(options).arg(folder.path()).stderr(Stdio::null()).spawn().unwrap();
        let psql =
            format!("{}/psql -XAtq -h {} -p 5432 -U suite postgres", programs.display(), folder.path().display());
        let postgres = Self { server, psql, _folder: folder };
        let answers = || Command::new("sh").arg("-c").arg(format!("{} -c 'select 1'", postgres.psql)).output().unwrap();
        until("Postgres answers", || answers().status.success());
        postgres
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        signal(self.server.id(), Signal::SIGQUIT);
        let _ = self.server.wait();
    }
}

#[test]
fn a_suite_that_leaks_a_schema_each_attempt_is_reported() {
    let Some(programs) = Postgres::programs() else { return skip("Debian's postgresql is not installed") };
    let (postgres, project) = (Postgres::start(&programs), Project::new());
    let psql = &postgres.psql;
    let probe = |name, prefix| {
        format!(
            "[[probe]]\nname = '{name}'\ncommand = '''{psql} -c \"select count(*) from pg_namespace where nspname ~ '^{prefix}'\"'''\n"
        )
    };
    project.write("p.toml", probe("schemas", "leaked") + &probe("tidy", "dropped"));
    let suite = format!(
        "echo >> runs; {psql} -c \"create schema leaked_$(wc -l < runs); create schema dropped; drop schema dropped\""
    );
    let run = project.shell("run --profile p.toml --repeat 3", &suite).expect(0);
    run.says("leak: schemas grows from attempt to attempt: 0 → 1 → 2 → 3").says("    tidy: 0 → 0 → 0 → 0");

    project.harnessctl("report --html report.html", &[]).expect(0);
    assert!(project.read("report.html").contains(r#"<div class="lane leak">"#));

    let query = |seconds| project.shell("run --profile idle", &format!("{psql} -c 'select pg_sleep({seconds})'"));
    given_time(query, |run| run.stderr.contains(".s.PGSQL.5432 (postgres)")).says("outside the sandbox, not limited");
}
