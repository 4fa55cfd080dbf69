//! The walkthrough works as written, in a copy of examples/shop.

mod support;

use std::path::Path;

use support::{Project, binary, skip};

/// Runs the page's shell lines in one shell, since they need one Postgres. A line that should fail ends in `# exits N`.
fn script(page: &str) -> String {
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let checked = blocks.flat_map(str::lines).map(|line| {
        let expected = line.split_once("# exits ").map_or("0", |(_, status)| status);
        let shown = line.replace('\'', "");
        format!("echo \"at $SECONDS s:\" '{shown}'\n{line}\nstatus=$?; ((status == {expected})) || {{ echo \"exited $status\"; exit 1; }}\n")
    });
    checked.collect()
}

#[test]
#[ignore = "its example is a flaky test, which needs an idle machine; CI runs it alone with --ignored"]
fn the_walkthrough_leads_from_a_log_to_a_proven_fix_and_a_gate() {
    let project = Project::new();
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let path = format!(
        "{}:{}:{}",
        binary().with_file_name("").display(),
        std::env::var("PATH").unwrap(),
        repository.join("tests/runners/node_modules/.bin").display()
    );
    let bash = |script: &str| {
        let mut bash = project.program("bash");
        bash.args(["-c", script]).env("PATH", &path).env("EXAMPLES", repository.join("examples"));
        bash.envs([
            ("TURBO_TELEMETRY_DISABLED", "1"),
            ("GIT_CONFIG_GLOBAL", project.path("gitconfig").to_str().unwrap()),
        ]);
        project.finish(bash.output().unwrap())
    };
    if bash("command -v pnpm && command -v chromium && test -x $(pg_config --bindir)/initdb").status != 0 {
        return skip("pnpm, chromium or Postgres is not installed");
    }
    project.write("gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
    project.write("steps.sh", script(include_str!("../../../docs/walkthrough.md")));
    let walk = bash(
        r#"set -e; tar -cC "$EXAMPLES" --exclude node_modules --exclude .turbo shop | tar -x; cd shop
        ./with-postgres bash ../steps.sh 2>&1"#,
    )
    .expect(0);
    println!("{}", walk.stdout);
    for shown in [
        "the same failure",
        "packages/api/src/orders.ts:6",
        "packages/api/test/orders.test.ts:11",
        "fails  packages/web/test/Basket.test.tsx:20",
    ] {
        assert!(walk.stdout.contains(shown), "`{shown}` is not in:\n{}", walk.stdout);
    }
    assert!(project.read("shop/proof.md").contains("writes an audit row"));
}
