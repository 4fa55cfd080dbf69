//! The GitHub Action, run by a stand-in for the runner on a clone like the one that actions/checkout leaves.

mod support;

use std::path::{Path, PathBuf};

use support::{Finished, Project, binary};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUITE: &str = "const { test } = require('node:test');
const assert = require('node:assert');
const { readFile } = require('node:fs/promises');
test('old', () => {});
";
const FLAKY_TEST: &str = "test('reads', async () => {
  let text;
  readFile(__filename).then((read) => (text = read));
  await new Promise((resolve) => setTimeout(resolve, 300));
  assert.ok(text);
});
";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// A job for a pull request that appends to the suite.
struct Job {
    project: Project,
    /// Whether the runner has harnessctl, as a self-hosted one may.
    installed: bool,
}

impl Job {
    fn new(appended: &str, installed: bool) -> Self {
        let project = Project::new();
        project.write("origin/a.test.js", SUITE).write("appended", appended);
        let job = Self { project, installed };
        job.sh(
            "cd origin; commit() { git add .; git -c user.name=test -c user.email=test@example.invalid commit -qm $1; }
            git init -qb main; commit base; git checkout -qb topic; cat ../appended >>a.test.js; commit change
            git clone -q --depth 1 --branch topic file://$PWD ../workspace",
        );
        job
    }

    fn sh(&self, script: &str) {
        self.project.finish(self.project.program("sh").args(["-ec", script]).output().unwrap()).expect(0);
    }

    fn expression(text: &str, inputs: &[(&str, &str)]) -> String {
        match text.trim_start_matches("${{ ").trim_end_matches(" }}") {
            "github.action_repository" => "owner/harness".into(),
            "github.action_ref" => format!("v{VERSION}"),
            "github.event.repository.default_branch" => "main".into(),
            "github.event.merge_group.base_sha" => String::new(),
            other => {
                let input = other.strip_prefix("inputs.").unwrap_or_else(|| panic!("the stand-in lacks {other}"));
                inputs.iter().find(|(name, _)| *name == input).map_or("", |(_, value)| value).into()
            }
        }
    }

    /// Runs the steps of action.yml until one fails, and returns the last that ran.
    fn run(&self, inputs: &[(&str, &str)]) -> Finished {
        let action = std::fs::read_to_string(repository().join("action.yml")).unwrap();
        let mut last = None;
        for step in action.split("\n    - ").skip(1) {
            let fields = || step.lines().filter_map(|line| line.trim().split_once(": "));
            let script = fields().find(|(key, _)| *key == "run").unwrap().1.trim_matches('\'');
            let variables = fields().filter(|(key, _)| !key.contains(char::is_lowercase));
            let mut path = Vec::from_iter(self.project.read("path").lines().map(PathBuf::from));
            path.extend(self.installed.then(|| binary().with_file_name("")));
            let others = std::env::var_os("PATH").unwrap();
            path.extend(std::env::split_paths(&others).filter(|folder| !folder.join("harnessctl").exists()));
            let mut bash = self.project.program("bash");
            bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
                .current_dir(self.project.path("workspace"))
                .envs(variables.map(|(key, value)| (key, Self::expression(value, inputs))))
                .envs(
                    [
                        ("GITHUB_PATH", "path"),
                        ("GITHUB_OUTPUT", "output"),
                        ("GITHUB_STEP_SUMMARY", "summary"),
                        ("RUNNER_TEMP", "tmp"),
                    ]
                    .map(|(key, name)| (key, self.project.path(name))),
                )
                .env("GITHUB_ACTIONS", "true")
                .env("GITHUB_ACTION_PATH", repository())
                .env("GITHUB_BASE_REF", "main")
                .env("GITHUB_SERVER_URL", format!("file://{}", self.project.root().display()))
                .env("PATH", std::env::join_paths(path).unwrap());
            if last.insert(self.project.finish(bash.output().unwrap())).status != 0 {
                break;
            }
        }
        last.unwrap()
    }
}

#[test]
fn a_new_flaky_test_fails_the_job_with_an_annotation_and_a_summary() {
    let job = Job::new(FLAKY_TEST, true);
    let step = job.run(&[("command", "node --test")]).expect(1);
    assert!(step.stdout.lines().any(|line| line.starts_with("::error file=a.test.js,line=8,")), "{}", step.stdout);
    assert!(job.project.read("summary").contains("reads"));
    assert_eq!(job.project.read("output"), "status=1\n");
}

#[test]
fn a_hosted_runner_gets_the_release_if_it_matches_its_checksum() {
    let job = Job::new("// No test has changed.\n", false);
    let release = format!("owner/harness/releases/download/v{VERSION}");
    job.sh(&format!(
        r#"name=harness-{VERSION}-$(uname -m)-linux; mkdir -p {release} $name/bin; ln -s "$HARNESSCTL" $name/bin/harnessctl
        tar czf {release}/$name.tar.gz $name; cd {release}; sha256sum $name.tar.gz >SHA256SUMS"#
    ));
    job.run(&[("command", "touch ran && false"), ("min-margin", "100ms"), ("budget", "1min")]).expect(0);
    assert_eq!(job.project.read("output"), "status=0\n");
    assert!(!job.project.path("workspace/ran").exists());

    job.sh(&format!("rm path; echo >>$(ls {release}/*.tar.gz)"));
    assert!(job.run(&[("command", "true")]).expect(2).stdout.contains("does not match"));
}
