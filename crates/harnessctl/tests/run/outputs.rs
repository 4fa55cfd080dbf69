//! The files that options name: what is refused, what is kept, and what `-` means.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::Project;

/// Fails when its child is held for a fifth of a second.
pub const FLAKY: &str = "(sleep 0.01; echo >done) & sleep 0.2; test -e done; status=$?; wait; rm done; exit $status";

#[test]
fn save_refuses_before_the_hunt_to_replace_anything_but_a_saved_profile() {
    let project = Project::new();
    project.write("notes.txt", "mine").write("own.toml", "[cpu]\ncores = 1\n").write("folder/file", "");
    project.write("saved.toml", include_str!("../released/v1/saved.toml"));
    symlink("saved.toml", project.path("link")).unwrap();
    symlink("nothing", project.path("dangling")).unwrap();
    nix::unistd::mkfifo(&project.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (name, cause) in [
        ("notes.txt", "not a profile"),
        ("own.toml", "not a profile"),
        ("link", "a link"),
        ("dangling", "a link"),
        ("pipe", "a pipe"),
        ("folder", "a folder"),
        ("new/", "a folder"),
        ("notes.txt/flake.toml", "ot a directory"),
    ] {
        project.harnessctl(&format!("hunt --save {name}"), &["touch", "ran"]).expect(125).says(name).says(cause);
    }
    assert_eq!(project.read("notes.txt"), "mine");
    assert!(project.path("link").is_symlink() && !project.path("ran").exists());
}

#[test]
fn save_makes_missing_folders_and_replaces_its_own_file_however_an_editor_stored_it() {
    let (project, path) = (Project::new(), ".harness/flakes/a.toml");
    project.shell(&format!("hunt --first --save {path}"), FLAKY).expect(1);
    project.write(path, format!("\u{feff}{}# old\r\n", project.read(path).replace('\n', "\r\n")));
    project.shell(&format!("hunt --first --save {path}"), FLAKY).expect(1);
    assert!(project.read(path).contains("[[found]]") && !project.read(path).contains("# old"));
}

#[test]
fn a_dash_is_standard_output() {
    let project = Project::new();
    assert!(project.harnessctl("run -p idle --json -", &["true"]).expect(0).stdout.starts_with("{\"version\""));
    assert!(project.harnessctl("run -p idle --markdown -", &["true"]).expect(0).stdout.starts_with("## harness: "));
    let saved = project.shell("hunt --first --save -", FLAKY).expect(1).stdout;
    assert_eq!(saved.matches("[[found]]").count(), 1, "{saved}");
    assert!(!project.path("-").exists());
}

#[test]
fn a_bad_glob_is_named_as_one() {
    Project::new().harnessctl("run -p idle --junit [", &["true"]).expect(125).says("not a valid glob");
}

#[test]
fn a_record_with_an_endless_line_is_refused_in_bounded_memory() {
    let project = Project::new();
    for start in ["", include_str!("../released/v1/run.jsonl")] {
        project.write("run/record.jsonl", start);
        fs::File::options().write(true).open(project.path("run/record.jsonl")).unwrap().set_len(1 << 30).unwrap();
        let line = r#"ulimit -v 500000; exec "$HARNESSCTL" report run"#;
        project.finish(project.program("sh").args(["-c", line]).output().unwrap()).expect(125).says("limit of 128 MiB");
    }
}
