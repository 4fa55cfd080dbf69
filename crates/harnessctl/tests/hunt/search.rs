use crate::support::Project;

/// Passes if its peer ends within `$NAP` seconds.
const SLEEPER: &str = "(sleep 0.01; touch done.$$) & sleep $NAP; [ -e done.$$ ]";
/// A failure that no machine's own load can cause: the peer was stopped by a tracer.
const SENSITIVE: &str = r#"
import os, sys, threading, time
def peer():
    time.sleep(0.01)
thread = threading.Thread(target=peer)
thread.start()
streak = 0
while thread.is_alive():
    try:
        with open(f"/proc/self/task/{thread.native_id}/stat") as stat:
            streak = streak + 1 if stat.read().rsplit(") ")[1][0] == "t" else 0
    except OSError:
        break
    assert streak < 8, "the peer was held"
    time.sleep(0.005)
"#;

fn saved(hold_ms: u32) -> String {
    format!(
        "[[hold]]\nprocess = \"sleep 0.01\"\nthread = \"main\"\nat = \"timer\"\nto = 1\ndelay = \"{hold_ms}ms\"\n\
         [[found]]\ntest = {{ name = \"(the command)\" }}\ncause = \"\"\nmargin = \"50ms\"\nreplays = {{ failures = 20, attempts = 20 }}\n"
    )
}

#[test]
fn a_hunt_saves_a_profile_that_replays_the_failure() {
    let project = Project::new();
    project.write("test.py", SENSITIVE);
    let hunt = project
        .harnessctl("hunt --first --save flake.toml --json report.json", &["python3", "-I", "test.py"])
        .expect(1);
    let finding = &hunt.json["conclusion"]["findings"][0];
    assert!(finding["sentence"].as_str().unwrap().contains("thread"), "{finding}");
    assert_eq!(finding["without_delay"]["failures"], 0);
    project
        .harnessctl("run -p flake.toml --until-fail --repeat 10", &["python3", "-I", "test.py"])
        .expect(1)
        .says("the peer was held");
}

#[test]
fn a_command_that_fails_by_itself_is_listed_apart() {
    let project = Project::new();
    let hunt = project.shell("hunt --save flake.toml", "exit 1").expect(3).says("without contention");
    assert_eq!(hunt.json["conclusion"]["findings"], serde_json::json!([]));
    assert!(!project.path("flake.toml").exists());
}

#[test]
fn finding_nothing_is_never_called_stable() {
    let project = Project::new();
    let line = r#"export HUNT=$$; exec "$HARNESSCTL" hunt --jobs 2 -- sh -c 'echo >>count; [ $(wc -l <count) -lt 8 ] || { kill -INT $HUNT; exec sleep 1000; }'"#;
    let run = project.finish(project.program("sh").args(["-c", line]).output().unwrap()).expect(130);
    assert!(!run.says("covered").stderr.contains("stable"));
}

#[test]
fn a_hunt_that_cannot_start_its_command_or_has_bad_options_says_so_at_once() {
    let project = Project::new();
    project.harnessctl("hunt", &["no-such-program"]).expect(125).says("cannot run no-such-program");
    project.harnessctl("hunt --shard 3/2", &["true"]).expect(125);
}

#[test]
fn verify_passes_a_wait_on_a_signal_and_fails_the_unfixed_test() {
    let project = Project::new();
    project.write("flake.toml", saved(700));
    project.shell("verify -p flake.toml", &SLEEPER.replace("$NAP", "0.05")).expect(1).says("not fixed");
    project.write("flake.toml", format!("bound = \"50ms\"\n{}", saved(50)));
    project
        .shell("verify -p flake.toml", &SLEEPER.replace("sleep $NAP", "wait"))
        .expect(0)
        .says("the whole command passed");
}

#[test]
fn verify_never_passes_a_sleep_that_was_raised_past_the_bound() {
    let project = Project::new();
    project.write("flake.toml", format!("bound = \"50ms\"\n{}", saved(50)));
    let run = project.shell("verify -p flake.toml", &SLEEPER.replace("$NAP", "0.6"));
    // A machine that is itself overloaded may blur the timing, and then the verdict is "inconclusive".
    assert!([1, 3].contains(&run.status), "{}", run.stderr);
}

#[test]
fn verify_needs_a_profile_that_a_hunt_saved() {
    Project::new().harnessctl("verify -p ci-saturated", &["true"]).expect(125).says("hunt --save");
}
