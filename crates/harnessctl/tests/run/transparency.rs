use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use crate::support::Project;

#[test]
fn arguments_arrive_unchanged() {
    let project = Project::new();
    let words: [&[u8]; 6] = [b"$$", b"100%", b"two words", b"\xff\xfe", b"", b"--repeat"];
    let output = project.command("run", &["printf", "%s|"]).args(words.map(OsStr::from_bytes)).output().unwrap();
    assert_eq!(output.stdout, b"$$|100%|two words|\xff\xfe||--repeat|");
}

#[test]
fn the_streams_stay_apart_and_standard_input_arrives() {
    let project = Project::new();
    let mut command = project.command("run", &["sh", "-c", "cat; echo grumble >&2"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"typed\r\n").unwrap();
    let run = project.finish(child.wait_with_output().unwrap()).expect(0);
    assert_eq!(run.stdout, "typed\r\n");
    assert!(run.stderr.starts_with("grumble\n"), "{}", run.stderr);
}

#[test]
fn the_harness_begins_a_line_of_its_own_and_adds_nothing_to_standard_output() {
    let run = Project::new().shell("run -p idle --repeat 2", "printf out; printf grumble >&2").expect(0);
    assert_eq!(run.stdout, "outout");
    assert_eq!(run.stderr.matches("grumble\nharness: attempt").count(), 2, "{}", run.stderr);
}

#[test]
fn lines_keep_their_order_when_both_streams_go_to_one_place() {
    let project = Project::new();
    let script = r#""$HARNESSCTL" run -p idle -- sh -c 'for n in $(seq 200); do echo $n; echo $n >&2; done' 2>&1"#;
    let run = project.finish(project.program("sh").args(["-c", script]).output().unwrap()).expect(0);
    assert!(run.stdout.starts_with(&(1..=200).map(|n| format!("{n}\n{n}\n")).collect::<String>()));
}

#[test]
fn the_environment_and_other_descriptors_are_inherited() {
    let project = Project::new();
    let script = r#"MINE='a b' "$HARNESSCTL" run -- sh -c 'echo "$MINE $CI $PWD" >&7' 7>seven"#;
    project.finish(project.program("sh").args(["-c", script]).output().unwrap()).expect(0);
    assert_eq!(project.read("seven"), format!("a b true {}\n", project.root().display()));
}

#[test]
fn the_command_starts_with_the_signals_that_it_would_have_had() {
    let project = Project::new();
    let script = r#"trap '' HUP; show='grep -E ^Sig(Blk|Ign) /proc/self/status'; $show; "$HARNESSCTL" run -- $show"#;
    let run = project.finish(project.program("sh").args(["-c", script]).output().unwrap()).expect(0);
    // The C library keeps signals 32 and 33 to itself.
    let ordinary = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() & 0x7fff_ffff;
    let masks: Vec<u64> = run.stdout.lines().map(ordinary).collect();
    assert_eq!(masks[..2], masks[2..]);
}

#[test]
fn the_exit_status_is_the_commands() {
    let project = Project::new();
    project.shell("run", "exit 42").expect(42).says("failed (status 42) under ci-saturated");
    project.harnessctl("run", &["no-such-program"]).expect(127).says("not found");
    project.write("plain", "").harnessctl("run", &["./plain"]).expect(126);
    project.harnessctl("run --repeat many", &["true"]).expect(125);
}

#[test]
fn death_by_a_signal_is_never_a_pass() {
    let run = Project::new().shell("run", "kill -USR1 $$").expect(128 + libc::SIGUSR1);
    assert_eq!(run.attempt(0)["outcome"]["signalled"], libc::SIGUSR1);
}

#[test]
fn repeated_attempts_read_nothing_and_end_with_the_first_failures_status() {
    let project = Project::new();
    let run =
        project.shell("run -p idle --repeat 4 --seed 9", "cat; echo >>count; exit $(($(wc -l <count) - 1))").expect(1);
    let seeds: Vec<_> = (0..4).map(|index| run.attempt(index)["seed"].as_u64().unwrap()).collect();
    assert_eq!(seeds, [9, 10, 11, 12]);
}

#[test]
fn until_fail_stops_at_the_failure() {
    let project = Project::new();
    project.shell("run --until-fail", "echo >>count; [ $(wc -l <count) != 3 ]").expect(1);
    assert_eq!(project.read("count").lines().count(), 3);
}

#[test]
fn a_failure_among_repeats_is_compared_with_idle_attempts() {
    let run = Project::new().shell("run --repeat 2", "exit 1").expect(1);
    let idle: Vec<_> = run.json["attempts"].as_array().unwrap().iter().map(|attempt| attempt["idle"] == true).collect();
    assert_eq!(idle, [false, false, true, true]);
}
