//! A saved flake's life: replayed from any folder, verified against false and true fixes, and checked.

use crate::support::Project;

const TEST: &str = "web/job.test.js";
const FLAKY: &str = "const { setTimeout: sleep } = require('node:timers/promises');
const fs = require('node:fs/promises');
require('node:test')('writes', async () => {
  let done = false;
  const writing = fs.writeFile('out.log', '').then(() => (done = true));
  await sleep(200);
  require('node:assert').ok(done);
});
require('node:test')('adds', () => {});
";

fn git(project: &Project, words: &str) {
    let mut git = project.program("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(words.split(' '));
    project.finish(git.output().unwrap()).expect(0);
}

fn repository(test: &str) -> Project {
    let project = Project::new();
    project.write(TEST, test).write(".gitignore", "tmp\nstate\n*.log\n");
    ["init -q", "add .", "commit -qm first"].iter().for_each(|words| git(&project, words));
    project
}

fn with_saved_flake() -> Project {
    let project = repository(FLAKY);
    project
        .harnessctl("hunt --budget 90s --first --test writes --save .harness/flakes/a.toml", &["node", "--test"])
        .expect(1);
    project
}

#[test]
fn a_saved_flake_replays_from_any_folder_and_is_stale_once_its_test_is_renamed() {
    let project = with_saved_flake();
    for command in [&[][..], &["node", "--test"]] {
        let mut elsewhere = project.command("run -p ../.harness/flakes/a.toml", command);
        project.finish(elsewhere.current_dir(project.path("web")).output().unwrap()).expect(1);
    }
    project.write(TEST, format!("\n\n{FLAKY}")).harnessctl("check --junit check.xml", &[]).expect(1).says("BACK");
    assert!(project.read("check.xml").contains("<failure"));

    project.write(TEST, FLAKY.replace("'writes'", "'saves'"));
    project.harnessctl("run -p .harness/flakes/a.toml", &[]).expect(3).says("never delivered");
    project.harnessctl("check", &[]).expect(3).says("did not run");
}

#[test]
fn no_false_fix_is_called_fixed_and_a_true_one_is() {
    let project = with_saved_flake();
    let verify = |source: String, options: &str| {
        project.write(TEST, source).harnessctl(&format!("verify -p .harness/flakes/a.toml {options}"), &[])
    };
    verify(FLAKY.into(), "").expect(1).says("not fixed");
    verify(FLAKY.replace("200", "1200"), "").expect(1).says("only hidden");
    verify(FLAKY.replace("sleep(200)", "sleep(600).then(() => sleep(600))"), "").expect(1).says("only hidden");
    verify(FLAKY.replace("  require('node:assert').ok(done);\n", ""), "").expect(1).says("removed");
    project.harnessctl("verify -p .harness/flakes/a.toml", &["true"]).expect(3);

    verify(FLAKY.replace("await sleep(200)", "await writing"), "--before HEAD --markdown fix.md").expect(0);
    assert!(project.read("fix.md").contains("0 of 10 after"), "{}", project.read("fix.md"));
    project.harnessctl("check", &[]).expect(0).says("1 passed, 0 back, 0 stale");
}

#[test]
fn the_gate_stops_a_new_flake_and_lets_the_rest_through() {
    let project = repository(&FLAKY.replace("await sleep(200)", "await writing"));
    project.harnessctl("hunt --budget 90s --changed HEAD", &["false"]).expect(0).says("no test was added or edited");
    project.write(TEST, FLAKY.replace("await sleep(200)", "await writing.then(() => {})"));
    project.harnessctl("hunt --budget 90s --changed HEAD", &["node", "--test"]).expect(0).says("covered 1 test");
    let stopped = project
        .write(TEST, FLAKY)
        .harnessctl("hunt --budget 90s --changed HEAD --annotate", &["node", "--test"])
        .expect(1);
    assert!(stopped.stdout.contains("::error file=web/job.test.js"), "{}", stopped.stdout);

    git(&project, "commit -qam second");
    project.write(TEST, FLAKY.replace("let done", "var done"));
    project
        .harnessctl("hunt --budget 90s --changed HEAD", &["node", "--test"])
        .expect(0)
        .says("the base has this flake too");
}

#[test]
fn a_pattern_that_matches_nothing_lists_the_nearest_names() {
    repository(FLAKY).harnessctl("hunt --budget 90s --test wirtes", &["node", "--test"]).expect(125).says("writes");
}

#[test]
fn on_failure_and_pause_see_the_state_that_the_teardown_would_erase() {
    let test = "const fs = require('node:fs'), { test, afterEach } = require('node:test');
        afterEach(() => fs.rmSync('row'));
        test('fails', () => { fs.writeFileSync('row', 'still here'); throw new Error('no'); });";
    let project = Project::new();
    project.write("a.test.js", test).write("look", "sleep 0.3; cat row");
    let mut command = project.command("run -p idle --json report.json", &[]);
    let run =
        project.finish(command.args(["--on-failure", "sh look", "--", "node", "--test"]).output().unwrap()).expect(1);
    assert_eq!(run.attempt(0)["evidence"]["on_failure"]["output"].as_str().map(str::trim), Some("still here"));

    let mut command = project.command("run -p idle --pause", &["node", "--test"]);
    let errors = std::fs::File::create(project.path("errors")).unwrap();
    let mut paused =
        command.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::null()).stderr(errors).spawn().unwrap();
    crate::support::until("it pauses", || project.read("errors").contains("press Enter"));
    assert!(project.path("row").exists() && project.read("errors").contains("a.test.js"));
    std::io::Write::write_all(paused.stdin.as_mut().unwrap(), b"\n").unwrap();
    assert!(paused.wait().unwrap().code() == Some(1) && !project.path("row").exists());
}
