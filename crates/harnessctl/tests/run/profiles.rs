use crate::support::{Finished, Project};

fn refused(text: impl AsRef<[u8]>) -> Finished {
    let project = Project::new();
    let run = project.write("bad.toml", text).harnessctl("run -p bad.toml", &["touch", "ran"]).expect(125);
    assert!(!project.path("ran").exists());
    run
}

#[test]
fn a_bad_profile_gets_its_line_its_cause_and_the_nearest_spelling() {
    refused("[cpu]\n\nqouta = 1\n").says("bad.toml:3: unknown key `qouta`; did you mean `quota`?");
    refused("[cpu]\nqouta = \"none\"\n").says("bad.toml:2: unknown key `qouta`");
    refused("[memory]\nmax = \"4 GiG\"\n").says("bad.toml:2:").says("did you mean \"4 GiB\"?");
    refused("[[neighbour]]\nkind = \"dsik\"\n").says("bad.toml:2:").says("did you mean `disk`?");
    refused("extends = \"ci-saturate\"\n").says("bad.toml:1:").says("did you mean `ci-saturated`?");
    refused("[cpu]\ncores = 0\n").says("bad.toml:2: `cpu.cores` is 0; the smallest valid value is 1");
    refused("[cpu]\nquota = nan\n").says("bad.toml:2: `cpu.quota`");
    refused("\nextends = \"bad.toml\"\n").says("bad.toml:2:").says("cycle");
    refused("version = 3\nfuture = 1\n").says("bad.toml:1:").says("upgrade");
    refused("#".repeat(2 << 20)).says("over 1 MiB");
    refused(b"\xff\xfe[\0c\0").says("save it as UTF-8");
    refused(format!("a = {}", "[".repeat(100_000))).says("bad.toml:1:");
}

#[test]
fn a_profile_as_windows_saves_it_reads_the_same() {
    let project = Project::new();
    project.write("clean.toml", "[io]\nwrite = \"40 MiB/s\"\n[stalls]\nlongest = \"700ms\"\n");
    project.write("windows.toml", "\u{feff}[io]\r\nwrite = \"40mib/S\"\r\n[stalls]\r\nlongest = \"700 MS\"");
    let show = |file: &str| project.harnessctl(&format!("profiles show {file}"), &[]).expect(0).stdout;
    assert_eq!(show("windows.toml"), show("clean.toml"));
}

#[test]
fn every_built_in_profile_is_listed_and_shows_as_a_valid_profile() {
    let project = Project::new();
    let list = project.harnessctl("profiles", &[]).expect(0).stdout;
    assert!(list.contains("self-hosted runner, 3 concurrent PRs") && list.lines().count() >= 13);
    for name in list.lines().map(|line| line.split(' ').next().unwrap()) {
        let shown = project.harnessctl(&format!("profiles show {name}"), &[]).expect(0).stdout;
        assert!(name == "idle" || shown.contains("\nsource = "), "{name} names no source");
        assert_eq!(
            project.write("copy.toml", &shown).harnessctl("profiles show copy.toml", &[]).expect(0).stdout,
            shown
        );
    }
}

#[test]
fn the_projects_profile_comes_first_and_may_extend_its_namesake() {
    let project = Project::new();
    project.write(
        ".harness/profiles/ci-saturated.toml",
        "extends = \"ci-saturated\"\nstalls = \"none\"\n[cpu]\nquota = 0.7\n",
    );
    let shown = project
        .harnessctl("profiles show ci-saturated --set neighbour.0.workers=9 --set env.N=1", &[])
        .expect(0)
        .stdout;
    for line in ["cores = 2", "quota = 0.7", "workers = 9", "N = \"1\""] {
        assert!(shown.contains(line), "{shown}");
    }
    assert!(!shown.contains("[stalls]"));
}

#[test]
fn a_limit_that_the_user_wrote_must_be_enforced_and_a_built_in_one_need_not_be() {
    let project = Project::new();
    let run = |words| {
        project.finish(project.command(words, &["touch", "ran"]).env("HARNESS_CGROUPS", "off").output().unwrap())
    };
    run("run --set cpu.quota=0.5").expect(125).says("--set cpu.quota=0.5 asks for a CPU quota").says("fix:");
    assert!(!project.path("ran").exists());
    project.write("mine.toml", "extends = \"ci-saturated\"\n");
    run("run -p mine.toml").expect(0).says("passed under mine.toml without");
}
