//! No secret reaches a file that we write, wherever it was planted.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::outputs::FLAKY;
use crate::support::Project;

/// Prints each argument in the ways that programs do, leaves a child that has them all, and fails.
const LEAKY: &str = r#"
import base64, json, os, subprocess, sys, urllib.parse
names = ["DEPLOY_TOKEN", "ANY_NAME", "SIGNING_KEY", "DATABASE_URL", "PROFILE_SECRET", "API_KEY"]
values = [os.environ[name] for name in names] + [sys.argv[1].split("=", 1)[1], sys.argv[3]]
values.append(urllib.parse.unquote(urllib.parse.urlsplit(os.environ["DATABASE_URL"]).password))
for value in values:
    print(value, json.dumps(value), repr(value), urllib.parse.quote_plus(value), flush=True)
    print(base64.b64encode(("user:" + value).encode()).decode(), flush=True)
    for character in value:
        os.write(1, character.encode())
        os.write(2, b"\n")
    print(flush=True)
unknown = open("unknown").read()
subprocess.Popen(["sh", "-c", "sleep 100; :", unknown, *values], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
raise AssertionError(f"in {os.environ['MODE']}: {unknown} {values}")
"#;

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Exports the latest run, and returns everything that harness has written.
fn written(project: &Project) -> String {
    project
        .harnessctl("report --html out/a.html --json out/a.json --junit out/a.xml --markdown out/a.md", &[])
        .expect(0);
    let all = ["out", "state"].into_iter().flat_map(|folder| files(&project.path(folder)));
    all.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).collect()
}

#[test]
fn secrets_planted_at_random_are_in_no_file_and_the_console_is_untouched() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cores = Vec::new();
        let mut secret = |symbols: &[&str]| {
            let mut word = || (0..random.usize(12..24)).map(|_| random.alphanumeric()).collect::<String>() + "7";
            let (first, last) = (word(), word());
            cores.extend([first.clone(), last.clone()]);
            format!("{first}{}{last}", random.choice(symbols).unwrap())
        };
        let awkward = ["\"", "'", " ", "/", "&", "é", "\\", "=", "%"];
        let env = [
            ("DEPLOY_TOKEN", secret(&awkward)),
            ("ANY_NAME", secret(&["", "-"])),
            ("SIGNING_KEY", secret(&["\n", "\r\n"])),
            ("DATABASE_URL", format!("postgres://app:{}@localhost/db", secret(&["%2F", "%40", ""]))),
            ("MODE", "production".into()),
        ];
        let project = Project::new();
        let profile = format!("watch_env = [\"API_KEY\"]\n[env]\nPROFILE_SECRET = \"{}\"\n", secret(&[" ", "+"]));
        project.write("p.toml", profile).write("leaky.py", LEAKY).write("out/.keep", "");
        project.write("show", "printenv DEPLOY_TOKEN SIGNING_KEY PROFILE_SECRET");
        fs::set_permissions(project.path("show"), fs::Permissions::from_mode(0o755)).unwrap();
        project.write("unknown", format!("redis://default:{}@cache:6379", secret(&["", "!"])));
        let (key, password) = (format!("API_KEY={}", secret(&awkward)), format!("--password={}", secret(&awkward)));
        let command = ["env", &key, "python3", "-I", "leaky.py", &password, "--token", &secret(&awkward)];

        let mut run =
            project.command("run -p p.toml --json out/b.json --markdown out/b.md --on-failure ./show", &command);
        let run = project.finish(run.envs(env.clone()).output().unwrap()).expect(1);
        assert!(env[..4].iter().all(|(_, value)| run.stdout.contains(value)), "{}", run.stdout);
        let written = written(&project);
        assert!(written.contains("in production") && written.contains("${DEPLOY_TOKEN}"), "{written}");
        for piece in cores.iter().flat_map(|core| [&core[..8], &core[core.len() - 8..]]) {
            assert_eq!(written.lines().find(|line| line.contains(piece)), None, "seed {seed}: {piece}");
        }
        // Six characters of the secret in base64, at the offset that `user:` gives them.
        let encoded =
            run.stdout.lines().filter(|line| line.starts_with("dXNlcjp") && !line.starts_with("dXNlcjpwb3N0"));
        encoded.for_each(|line| assert!(!written.contains(&line[8..20]), "seed {seed}: {line}"));
    }
}

#[test]
fn a_saved_profile_has_no_secret_and_replays_with_new_ones() {
    let project = Project::new();
    project
        .write("p.toml", "[env]\nAPP_TOKEN = \"swordfish\"\nCACHE = \"redis://:marlin@cache\"\n")
        .write("out/.keep", "");
    let script = format!("echo \"$APP_TOKEN $CACHE\"; {FLAKY}");
    project.shell("hunt --first -p p.toml --save out/flake.toml", &script).expect(1);
    let written = written(&project);
    assert!(!written.contains("swordfish") && !written.contains("marlin"), "{written}");

    let replay = |cache: &str| {
        let mut command = project.command("run -p out/flake.toml", &["sh", "-c", &script]);
        project.finish(command.env("APP_TOKEN", "new one").env("CACHE", cache).output().unwrap())
    };
    project.shell("run -p out/flake.toml", &script).expect(125).says("env.APP_TOKEN");
    replay("redis://:tuna@elsewhere").expect(125).says("env.CACHE");
    assert_eq!(replay("redis://:tuna@cache").stdout, "new one redis://:tuna@cache\n");
}

#[test]
fn a_record_of_version_1_is_masked_on_its_way_out() {
    let project = Project::new();
    let record = include_str!("../released/v1/hunt.jsonl").replace("test_flaky.py", "db://app:swordfish@host");
    let json = project.write("record.jsonl", record).harnessctl("report . --json -", &[]).expect(0).stdout;
    assert!(json.contains("db://app:***@host") && !json.contains("swordfish"), "{json}");
}
