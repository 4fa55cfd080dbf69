//! The Java agent, under real JVMs and JUnits, on the project in tests/runners/jvm.

#[allow(dead_code, reason = "the other runners' tests use the rest")]
#[path = "runners/fixture.rs"]
mod fixture;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use harness_core::record::TestId;
use harness_core::source::{Activity, ActivityKind};
use harness_core::study::{Places, Study};
use harness_results::Collector;

use crate::fixture::{Fixture, Run};

const THREE: &str = "src/test/java/shop/ThreeTest.java";
const FOUR: &str = "src/test/java/shop/FourTest.java";
const FIVE: &str = "src/test/java/shop/FiveTest.java";
const TILL: &str = "src/main/java/shop/Till.java";
const TILL_CHECK: &str = "src/test/java/shop/TillCheck.java";
const PLATFORM: &str = "java org.junit.platform.console.ConsoleLauncher --disable-banner --details=none";
const CORE: &str = "java org.junit.runner.JUnitCore";
const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/jvm");

/// Debian's jars.
static JARS: LazyLock<String> = LazyLock::new(|| {
    let names = "junit4 hamcrest apiguardian-api opentest4j picocli univocity-parsers junit-jupiter-api \
        junit-jupiter-engine junit-jupiter-params junit-vintage-engine junit-platform-commons junit-platform-console \
        junit-platform-engine junit-platform-launcher junit-platform-reporting opentest4j-reporting-events \
        opentest4j-reporting-schema";
    Vec::from_iter(names.split_whitespace().map(|name| format!("/usr/share/java/{name}.jar"))).join(":")
});

/// The project's classes, compiled once.
static CLASSES: LazyLock<String> = LazyLock::new(|| {
    let classes = format!("{SCRATCH}/classes");
    let mut javac = Command::new("sh");
    let script = r#"mkdir -p "$0" && javac -nowarn -source 8 -target 8 -d "$0" -cp "$1" src/*/java/shop/*.java"#;
    let output = javac.args(["-c", script, &classes, &JARS]).current_dir(project()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    classes
});

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/runners/jvm").canonicalize().unwrap()
}

/// With `HARNESS_LOG` the agent prints its own faults, which changes the console.
fn variables() -> [(&'static str, String); 5] {
    let class_path = format!("{}:{}", *CLASSES, *JARS);
    [
        ("CLASSPATH", class_path),
        ("CLASSES", CLASSES.clone()),
        ("JARS", JARS.clone()),
        ("XDG_CACHE_HOME", SCRATCH.into()),
        ("HARNESS_LOG", "debug".into()),
    ]
}

fn jvm(also_needs: &str) -> Option<Fixture> {
    let probe = format!("command -v javac && test -f /usr/share/java/junit-jupiter-api.jar && {also_needs}");
    let fixture = Fixture::new("jvm", &probe)?;
    Some(variables().iter().fold(fixture, |fixture, (name, value)| fixture.with(name, value)))
}

/// The JVM itself says that it has read the variable.
fn without_notice(script: &str) -> String {
    format!("{{ {script}; echo $?; }} 2>&1 | grep -v '^Picked up JAVA_TOOL_OPTIONS'")
}

fn three() -> Vec<String> {
    results(THREE, "ThreeTest", &["Passed testPasses", "Failed testFails", "Failed testThrows"])
}

fn four() -> Vec<String> {
    let tests = ["Passed passes", "Failed fails", "Skipped ignored", "Skipped assumes", "Passed endsInterrupted"];
    results(FOUR, "FourTest", &[&tests[..], &["Passed runsOtherTests"]].concat())
}

fn results(file: &str, class: &str, tests: &[&str]) -> Vec<String> {
    let line = |(status, name)| format!("{status} {}", TestId { file: file.into(), name: format!("{class} > {name}") });
    tests.iter().map(|test| line(test.split_once(' ').unwrap())).collect()
}

#[track_caller]
fn expect<'a>(run: &'a Run, groups: &[Vec<String>]) -> &'a Run {
    run.expect(&Vec::from_iter(groups.iter().flatten().map(String::as_str))).expect_reasons(&[])
}

#[test]
fn junit_3_reports_under_its_own_runner() {
    let Some(fixture) = jvm("true") else { return };
    let run = fixture.run_unchanged(&without_notice("java junit.textui.TestRunner shop.ThreeTest"));
    expect(&run, &[three()]).expect_marks_around("ThreeTest > testPasses");
    assert_eq!(run.edges("ThreeTest > testFails"), "BF");
    let failed = run.tests.iter().find(|test| test.id.name.ends_with("testFails")).unwrap();
    assert!(failed.message.as_ref().unwrap().ends_with("\tat shop.ThreeTest.testFails(ThreeTest.java:24)"));
}

#[test]
fn junit_4_reports_each_test_once_and_not_those_that_a_test_runs() {
    let Some(fixture) = jvm("true") else { return };
    let classes = "shop.FourTest 'shop.FourTest$Rows' 'shop.FourTest$Broken'";
    let run = fixture.run_unchanged(&without_notice(&format!("{CORE} {classes}")));
    let inner = ["Passed Rows > isOne[0]", "Failed Rows > isOne[1]", "Failed Broken > (setup or teardown)"];
    expect(&run, &[four(), results(FOUR, "FourTest", &inner)]).expect_marks_around("FourTest > passes");
    assert_eq!(run.edges("FourTest > endsInterrupted"), "BE");
}

#[test]
fn junit_5_reports_its_own_tests_and_vintage_ones_once() {
    let Some(fixture) = jvm("true") else { return };
    let run = fixture.run_unchanged(&without_notice(&format!("{PLATFORM} -c shop.FiveTest -c shop.ThreeTest")));
    let five = [
        "Passed passes",
        "Skipped disabled",
        "Skipped assumes",
        "Passed isOne(int)[1]",
        "Failed isOne(int)[2]",
        "Passed made[1]",
        "Failed unmade",
        "Passed Inner > passes",
    ];
    expect(&run, &[three(), results(FIVE, "FiveTest", &five)]).expect_marks_around("FiveTest > passes");
    assert_eq!(run.edges("ThreeTest > testPasses"), "BE");
}

#[test]
fn a_focus_leaves_out_other_files_and_tests_and_repeats_its_own() {
    let all = format!("{PLATFORM} -c shop.FiveTest -c shop.ThreeTest -c shop.FourTest -c 'shop.FourTest$Broken'");
    for (file, class, method) in [(THREE, "ThreeTest", "testPasses"), (FIVE, "FiveTest", "Inner > passes")] {
        let (Some(fixture), name) = (jvm("true"), format!("{class} > {method}")) else { return };
        let run = fixture.focused_on_tests(file, &[&name], 2).run(&all);
        expect(&run, &[results(file, class, &[&format!("Passed {method}")])]);
        assert_eq!(run.edges(&name), "BEBEBE");
        assert!(run.status.success() && !run.console.contains(" 0 containers skipped"), "{}", run.console);
    }
    let both = format!("{CORE} shop.ThreeTest shop.FourTest");
    assert_eq!(
        jvm("true").unwrap().focused_on_tests(FOUR, &["FourTest > fails"], 1).run(&both).marks.lines().count(),
        8
    );
    expect(&jvm("true").unwrap().focused_on(FOUR).run(&both), &[four()]);
}

#[test]
fn surefire_reports_from_its_fork() {
    let Some(fixture) = jvm("test -d /usr/share/maven-repo/org/apache/maven/surefire") else { return };
    let goal = "org.apache.maven.plugins:maven-surefire-plugin:2.22.3:test -Dtest=ThreeTest,FourTest";
    // Maven writes to its local repository, so that is a folder of links.
    let maven = format!("mvn -B -o -Dmaven.repo.local=$OUTPUT/repository {goal}");
    let run = fixture.run(&format!("cp -rs /usr/share/maven-repo $OUTPUT/repository && {maven}"));
    expect(&run, &[three(), four()]).expect_marks_around("FourTest > passes");
}

#[test]
fn gradle_runs_tests_that_are_up_to_date_and_leaves_no_daemon() {
    let Some(fixture) = jvm("command -v gradle") else { return };
    let gradle = "gradle --offline -g $OUTPUT/home --project-cache-dir $OUTPUT/cache test --tests '*.testPasses'";
    let run = fixture.run(&format!("{gradle} && {gradle} && ! grep -rqs 'daemon being returned' $OUTPUT/home"));
    expect(&run, &[results(THREE, "ThreeTest", &["Passed testPasses"])]);
    assert_eq!(run.edges("ThreeTest > testPasses"), "BEBE");
    assert!(run.status.success() && !run.console.contains("Starting a Gradle Daemon"), "{}", run.console);
}

fn environment(changes: &[(&str, &str)]) -> BTreeMap<OsString, OsString> {
    let base = variables().into_iter().chain([("PATH", env::var("PATH").unwrap())]);
    let changes = changes.iter().map(|&(name, value)| (name, value.to_owned()));
    base.chain(changes).map(|(name, value)| (name.into(), value.into())).collect()
}

/// The value of `JAVA_TOOL_OPTIONS` that a command in this folder gets.
fn options(folder: &Path, changes: &[(&str, &str)]) -> Option<String> {
    let scratch = tempfile::tempdir().unwrap();
    let injection =
        Collector::new(scratch.path(), folder, &[]).unwrap().inject(&["make".into()], &environment(changes));
    let options = injection.env.into_iter().find(|(name, _)| name == "JAVA_TOOL_OPTIONS");
    options.map(|(_, value)| value.into_string().unwrap())
}

#[test]
fn the_agent_is_left_out_where_it_is_useless_or_would_stop_the_jvm() {
    let Some(_) = jvm("true") else { return };
    let empty = tempfile::tempdir().unwrap();
    let elsewhere = empty.path().to_str().unwrap();
    assert!(options(&project(), &[("JAVA_TOOL_OPTIONS", "-Xss2m")]).unwrap().starts_with("-Xss2m -javaagent:"));
    assert_eq!(options(empty.path(), &[]), None, "not a JVM project");
    assert_eq!(options(&project(), &[("PATH", elsewhere), ("XDG_CACHE_HOME", elsewhere)]), None, "no javac");
    assert!(options(&project(), &[("PATH", elsewhere)]).is_some(), "no javac, but a cached agent");

    fs::create_dir(empty.path().join("bin")).unwrap();
    fs::write(empty.path().join("bin/java"), "").unwrap();
    for release in ["MODULES=\"java.base\"", "JAVA_VERSION=\"1.7.0_80\""] {
        fs::write(empty.path().join("release"), release).unwrap();
        assert_eq!(options(&project(), &[("JAVA_HOME", elsewhere)]), None, "{release}");
    }
}

#[test]
fn a_damaged_cache_is_not_used() {
    let Some(_) = jvm("true") else { return };
    let cache = tempfile::tempdir().unwrap();
    let changes = [("XDG_CACHE_HOME", cache.path().to_str().unwrap())];
    options(&project(), &changes).unwrap();
    let file = fs::read_dir(cache.path().join("harness")).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&file).unwrap();
    fs::write(&file, &whole[..whole.len() / 2]).unwrap();
    options(&project(), &changes).unwrap();
    assert!(fs::read(&file).unwrap() == whole);
}

/// The marks and activities of a script that passes, and in which the agent reports no fault.
fn run_study(study: &Study, script: &str) -> (String, Vec<Activity>) {
    let scratch = tempfile::tempdir().unwrap();
    let collector = Collector::new(scratch.path(), &study.root, &[]).unwrap();
    collector.study(study).unwrap();
    let (argv, env) = (["sh", "-c", &without_notice(script)].map(OsString::from), environment(&[]));
    let injection = collector.inject(&argv, &env);
    let mut command = Command::new(&argv[0]);
    let output = command.args(&argv[1..]).current_dir(&study.root).env_clear().envs(env).envs(injection.env).output();
    let console = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(console.lines().last() == Some("0") && !console.contains("\tat "), "{console}");
    let marks = fs::read_to_string(collector.marks_path()).unwrap();
    (marks, collector.finish(0.0).activities)
}

/// `TillCheck`, with `testCounts` under study.
fn studied(places: Places, activities: bool) -> Option<(String, Vec<Activity>)> {
    jvm("true")?;
    let tests = Some(vec![TestId { file: TILL_CHECK.into(), name: "TillCheck > testCounts".into() }]);
    Some(run_study(
        &Study { root: project(), tests, places, activities },
        "java junit.textui.TestRunner shop.TillCheck",
    ))
}

/// Empty source files make the agent take the libraries for the project's own code.
#[test]
fn every_class_of_real_libraries_is_valid_after_editing() {
    let Some(_) = jvm("test -f /usr/share/java/commons-lang3.jar") else { return };
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for name in ["junit4.jar", "commons-lang3.jar"] {
        fs::copy(Path::new("/usr/share/java").join(name), root.join(name)).unwrap();
        let listing = Command::new("jar").arg("tf").arg(root.join(name)).output().unwrap().stdout;
        for class in String::from_utf8(listing).unwrap().lines().filter(|entry| entry.ends_with(".class")) {
            let source = root.join("src").join(class).with_extension("java");
            fs::create_dir_all(source.parent().unwrap()).unwrap();
            fs::write(source, "").unwrap();
        }
    }
    let script = format!("export CLASSPATH=*:$CLASSPATH; java shop.Verifier *.jar && {CORE} shop.TillCheck");
    let (marks, _) = run_study(&Study { root, tests: None, places: Places::All, activities: true }, &script);
    assert!(marks.contains("P[\"clock\",\"src/org/junit/runner/Result.java:"), "{marks}");
}

#[test]
fn a_study_reports_the_first_passes_of_each_hand_over_and_clock_reading() {
    let Some((marks, activities)) = studied(Places::All, false) else { return };
    let count = |kind, file, line| marks.matches(&format!("P[\"{kind}\",\"{file}:{line}\"]\n")).count();
    assert_eq!([13, 14, 16].map(|line| count("line", TILL, line)), [1, 3, 3], "{marks}");
    assert_eq!([count("clock", TILL, 18), count("line", TILL_CHECK, 9), count("line", TILL_CHECK, 13)], [1; 3]);
    assert_eq!(marks.matches("N[\"cashier\"]\n").count(), 1, "{marks}");
    assert_eq!(activities, []);
}

#[test]
fn a_study_of_one_place_reports_every_pass_of_it_and_no_other() {
    let Some((marks, _)) = studied(Places::Only(vec![format!("{TILL}:14")]), false) else { return };
    let points = Vec::from_iter(marks.lines().filter(|line| line.starts_with('P')));
    assert_eq!(points, [&format!("P[\"line\",\"{TILL}:14\"]"); 5]);
}

#[test]
fn activities_name_the_lines_of_sleeps_waits_and_other_threads() {
    let Some((_, activities)) = studied(Places::All, true) else { return };
    let of = |kind| Vec::from_iter(activities.iter().filter(|activity| activity.kind == kind));
    let lines = |activity: &Activity| Vec::from_iter(activity.stack.iter().map(|it| (it.file.clone(), it.line)));
    let limits = Vec::from_iter(of(ActivityKind::Sleep).iter().map(|sleep| (sleep.stack[0].line, sleep.limit_ms)));
    assert_eq!(limits, [(11, Some(3.0)), (12, Some(1.5))]);
    let wait = of(ActivityKind::Wait).into_iter().find(|wait| wait.lane == "test").unwrap();
    assert_eq!((lines(wait), wait.limit_ms), (vec![(TILL_CHECK.into(), 10)], Some(120_000.0)));
    let [clock] = of(ActivityKind::Clock)[..] else { panic!("{activities:#?}") };
    assert_eq!(lines(clock), [(TILL.into(), 18), (TILL_CHECK.into(), 9)]);
    assert_eq!((&*clock.lane, &*clock.stack[0].function), ("cashier", "Till.run"));
    assert!(clock.pid == wait.pid && clock.tid != wait.tid && clock.start_ms < wait.end_ms.unwrap());
}
