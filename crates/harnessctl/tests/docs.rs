//! The examples in the documentation work as written.

mod support;

use support::{Project, binary};

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Runs each line in the example's folder. A line that should fail ends in `# exits N`.
fn run_lines<'a>(
    project: Project,
    lines: impl Iterator<Item = &'a str>,
    accepts: impl Fn(&str, i32, i32) -> bool,
) -> Project {
    project.example("");
    let (ours, theirs) = (binary().with_file_name(""), std::env::var("PATH").unwrap());
    let path = format!("{}:{}:{theirs}", project.path("bin").display(), ours.display());
    for line in lines {
        let expected = line.split_once("# exits ").map_or(0, |(_, status)| status.parse().unwrap());
        let mut command = project.program("sh");
        command.args(["-c", &line.replace("~/.local/state", "state")]).env("PATH", &path);
        let run = project.finish(command.output().unwrap());
        assert!(accepts(line, run.status, expected), "{line}\nexited {}:\n{}{}", run.status, run.stdout, run.stderr);
    }
    project
}

#[test]
fn shards_run_under_gnu_parallel_and_their_records_merge() {
    if Project::new().program("parallel").arg("--version").output().is_err() {
        return support::skip("GNU parallel is not installed");
    }
    let lines = blocks(include_str!("../../../docs/commands.md"), "sh").flat_map(str::lines);
    // GNU parallel exits with the number of hunts that found something.
    let project =
        run_lines(Project::new(), lines, |line, status, _| status <= if line.starts_with("parallel") { 2 } else { 0 });
    assert_eq!(
        std::fs::read_dir(project.path("state/harness/runs"))
            .unwrap()
            .flatten()
            .filter(|run| run.path().is_dir())
            .count(),
        2
    );
}

/// These need a repository, a log or a saved flake, and tests/walkthrough.rs runs them on one.
fn is_of_walkthrough(line: &str) -> bool {
    ["--from", "--changed", ".harness/flakes", "harnessctl check"].iter().any(|word| line.contains(word))
}

#[test]
fn the_other_command_lines_shown_run_to_a_verdict() {
    let (project, record) = (Project::new(), include_str!("released/v1/run.jsonl"));
    project
        .write("shard-1/record.jsonl", record)
        .write("shard-2/record.jsonl", record.replacen("\"seed\":", "\"seed\":1", 1));
    project.write("flake.toml", include_str!("released/v1/saved.toml"));
    project.write("more.jsonl", include_str!("released/v1/recording.jsonl"));
    // A suite that always fails, which settles a hunt at once.
    std::fs::create_dir(project.path("bin")).unwrap();
    for program in ["pnpm", "mvn", "psql", "uv", "npm", "yarn", "npx", "tox", "make", "rspec"] {
        std::os::unix::fs::symlink("/bin/false", project.path("bin").join(program)).unwrap();
    }
    let pages = [
        include_str!("../../../README.md"),
        include_str!("../../../docs/reports.md"),
        include_str!("../../../docs/runner.md"),
        include_str!("../../../docs/test-runners.md"),
    ];
    let lines = pages.iter().flat_map(|page| blocks(page, "sh")).flat_map(str::lines);
    let project = run_lines(
        project,
        lines.filter(|line| line.starts_with("harnessctl ") && !is_of_walkthrough(line)),
        |line, status, _| match line.split(' ').nth(1).unwrap() {
            "report" | "profiles" => status == 0,
            "doctor" => status <= 1,
            "hunt" => status == 3,
            _ => status == 1,
        },
    );
    assert!(project.read("our-ci.toml").contains("bound") && project.read("report.html").contains("pnpm test"));
}

#[test]
fn the_profiles_shown_are_valid() {
    let pages = [
        include_str!("../../../docs/profiles.md"),
        include_str!("../../../docs/reports.md"),
        include_str!("../../../docs/runner.md"),
    ];
    let profiles: Vec<&str> =
        pages.iter().flat_map(|page| blocks(page, "toml")).filter(|text| !text.contains("[[runners]]")).collect();
    assert!(profiles.len() >= 3);
    for text in profiles {
        Project::new().write("shown.toml", text).harnessctl("profiles show shown.toml", &[]).expect(0);
    }
}

#[test]
fn manual_pages_and_completions_know_every_verb() {
    let project = Project::new();
    project.harnessctl("manual man", &[]).expect(0);
    assert!(project.read("man/harnessctl-hunt.1").contains("shard"));
    assert!(project.harnessctl("completions bash", &[]).expect(0).stdout.contains("--until-fail"));
}
