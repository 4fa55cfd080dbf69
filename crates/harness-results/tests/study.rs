//! The points and activities that the hooks report, from real runners on the programs in tests/runners/study.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use harness_core::points::{Mark, OWN, PointKind};
use harness_core::record::TestId;
use harness_core::source::{Activity, ActivityKind};
use harness_core::study::{Places, Study};
use harness_results::Collector;

/// The plugin for reruns would start a thread.
const PYTEST: &str = "pytest -q -p no:cacheprovider -p no:rerunfailures test_worker.py";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/runners/study").canonicalize().unwrap()
}

/// The place of the line that ends with this comment.
fn place(file: &str, comment: &str) -> String {
    let text = fs::read_to_string(root().join(file)).unwrap();
    let endings = [format!("// {comment}"), format!("# {comment}")];
    let at = text.lines().position(|line| endings.iter().any(|ending| line.ends_with(ending))).unwrap();
    format!("{file}:{}", at + 1)
}

fn study(tests: &[(&str, &str)], places: Places, activities: bool) -> Study {
    let ids = tests.iter().map(|&(file, name)| TestId { file: file.into(), name: name.into() });
    Study { root: root(), tests: (!tests.is_empty()).then(|| ids.collect()), places, activities }
}

struct Run {
    passed: bool,
    console: String,
    marks: Vec<Mark>,
    activities: Vec<Activity>,
}

/// `None`, after saying so, if the runners are not installed.
fn run(script: &str, study: &Study) -> Option<Run> {
    let home = root().join("..");
    if !home.join("node_modules").exists() || !home.join(".venv").exists() {
        let message = "the study's tests need tests/runners/install.sh";
        assert!(env::var_os("CI").is_none_or(|ci| ci.is_empty()), "{message}");
        // Past the capture of a passing test's output.
        io::stderr().write_all(format!("SKIPPED: {message}\n").as_bytes()).unwrap();
        return None;
    }
    let scratch = tempfile::Builder::new().prefix("with \"odd\" name ").tempdir().unwrap();
    let collector = Collector::new(scratch.path(), &root(), &[]).unwrap();
    collector.study(study).unwrap();
    let path = format!("{0}/node_modules/.bin:{0}/.venv/bin:{1}", home.display(), env::var("PATH").unwrap());
    let env: BTreeMap<OsString, OsString> = BTreeMap::from([
        ("PATH".into(), path.into()),
        ("OUTPUT".into(), scratch.path().into()),
        ("PYTHONDONTWRITEBYTECODE".into(), "1".into()),
    ]);
    let injection = collector.inject(&["sh", "-c", script].map(OsString::from), &env);
    let mut command = Command::new(&injection.argv[0]);
    command.args(&injection.argv[1..]).current_dir(root()).env_clear().envs(env).envs(injection.env);
    let output = command.output().unwrap();
    let marks = fs::read_to_string(collector.marks_path()).unwrap();
    Some(Run {
        passed: output.status.success(),
        console: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        marks: marks.lines().map(|line| Mark::parse(line.as_bytes()).unwrap()).collect(),
        activities: collector.finish(0.0).activities,
    })
}

fn passing(script: &str, study: &Study) -> Option<Run> {
    run(script, study).inspect(|run| assert!(run.passed, "{}", run.console))
}

fn places_of(activity: &Activity) -> Vec<String> {
    activity.stack.iter().map(|frame| format!("{}:{}", frame.file, frame.line)).collect()
}

impl Run {
    fn points(&self, wanted: PointKind) -> Vec<&str> {
        let points = self.marks.iter().filter_map(|mark| match mark {
            Mark::Point(kind, place) if *kind == wanted => Some(place.as_str()),
            _ => None,
        });
        points.collect()
    }

    /// The first activity of this kind that the line with this comment started.
    #[track_caller]
    fn activity(&self, kind: ActivityKind, file: &str, comment: &str) -> &Activity {
        let place = place(file, comment);
        let found = self.activities.iter().find(|each| each.kind == kind && places_of(each)[0] == place);
        found.unwrap_or_else(|| panic!("no {kind:?} at {place} in {:#?}", self.activities))
    }
}

#[test]
fn a_clock_reading_is_a_point_three_times_or_every_time_if_it_is_asked_for() {
    let test = [("orders.test.ts", "studied")];
    let Some(all) = passing("vitest run orders", &study(&test, Places::All, false)) else { return };
    let points = all.points(PointKind::Clock);
    assert!(points.len() == 3 && points.iter().all(|point| point.starts_with("src/orders.ts:")), "{points:?}");
    assert_eq!(all.activities, []);

    let only = passing("vitest run orders", &study(&test, Places::Only(vec![points[0].into()]), false)).unwrap();
    assert_eq!(only.points(PointKind::Clock), [points[0]; 5]);
}

#[test]
fn activities_name_typescript_lines_across_await_and_callbacks() {
    let Some(run) = passing("vitest run orders", &study(&[], Places::All, true)) else { return };
    run.activity(ActivityKind::Clock, "src/orders.ts", "reads the clock");
    let write = run.activity(ActivityKind::File, "src/orders.ts", "writes the file");
    assert!(places_of(write).contains(&place("orders.test.ts", "audits")), "{write:?}");
    assert!(write.detail.as_ref().unwrap().ends_with("/audit") && write.end_ms.is_some(), "{write:?}");
    let request = run.activity(ActivityKind::Network, "src/orders.ts", "sends the request");
    assert!(request.detail.as_ref().unwrap().starts_with("127.0.0.1:") && request.end_ms.is_some(), "{request:?}");

    let sleep = run.activity(ActivityKind::Sleep, "orders.test.ts", "sleeps");
    assert_eq!((&*sleep.lane, sleep.limit_ms, &*sleep.test.as_ref().unwrap().name), (OWN, Some(7.0), "studied"));
    let other = run.activity(ActivityKind::Sleep, "src/orders.ts", "sets a timer of its own");
    assert!(other.lane != OWN && other.end_ms.is_none(), "{other:?}");
    assert_eq!(run.activity(ActivityKind::Wait, "orders.test.ts", "polls").lane, OWN);
    let is_bare_await = |each: &&Activity| each.kind == ActivityKind::Wait && each.limit_ms.or(each.end_ms).is_none();
    let unanswered: Vec<_> =
        run.activities.iter().filter(is_bare_await).map(|each| places_of(each).remove(0)).collect();
    assert_eq!(unanswered, [place("orders.test.ts", "is never answered")]);
}

#[test]
fn the_clocks_and_timers_of_a_jest_sandbox_are_seen() {
    let Some(run) = passing("jest -c jest.config.json", &study(&[], Places::All, true)) else { return };
    for clock in ["now", "performance", "hrtime"] {
        run.activity(ActivityKind::Clock, "clock.jest.js", clock);
    }
    assert!(run.points(PointKind::Clock).iter().all(|point| point.starts_with("clock.jest.js:")), "{:?}", run.marks);
    assert_eq!(run.activity(ActivityKind::Sleep, "clock.jest.js", "sleeps").lane, OWN);
}

#[test]
fn a_killed_node_script_leaves_its_open_activities_and_its_childs() {
    let Some(run) = run("node script.cjs", &study(&[], Places::All, true)) else { return };
    assert_eq!(run.points(PointKind::Clock), [place("script.cjs", "reads the clock")]);
    let spawn = run.activity(ActivityKind::Spawn, "script.cjs", "starts a child");
    assert_ne!(run.activity(ActivityKind::Sleep, "src/child.py", "sleeps in the child").pid, spawn.pid);
    assert_eq!(run.activity(ActivityKind::Sleep, "script.cjs", "never ends").end_ms, None);
}

#[test]
fn a_killed_python_script_leaves_its_open_wait() {
    let Some(run) = run("python script.py", &study(&[], Places::Only(vec![]), true)) else { return };
    let wait = run.activity(ActivityKind::Wait, "script.py", "never ends");
    assert_eq!((&*wait.lane, wait.limit_ms, wait.end_ms), (OWN, Some(60_000.0), None));
}

#[test]
fn python_lines_are_points_once_there_is_a_second_thread() {
    let at = |comment| place("test_worker.py", comment);
    let Some(all) = passing(PYTEST, &study(&[], Places::All, false)) else { return };
    let lines = all.points(PointKind::Line);
    assert!(lines.contains(&&*at("signals")) && lines.contains(&&*at("sleeps")), "{lines:?}");
    assert!(!lines.contains(&&*at("runs alone")), "{lines:?}");
    assert_eq!(all.points(PointKind::Clock), [&at("reads the clock"); 3]);
    assert!(all.marks.contains(&Mark::ThreadName("worker".into())));

    let test = [("test_worker.py", "test_studied")];
    let only = passing(PYTEST, &study(&test, Places::Only(vec![at("reads the clock")]), false)).unwrap();
    assert_eq!(only.points(PointKind::Clock), [&at("reads the clock"); 5]);
    assert_eq!(only.points(PointKind::Line), [&at("reads the clock"); 5]);
}

#[test]
fn python_activities_cross_threads_tasks_and_processes() {
    let tests = [("test_worker.py", "test_studied"), ("test_worker.py", "test_async")];
    let Some(run) = passing(PYTEST, &study(&tests, Places::Only(vec![]), true)) else { return };
    let activity = |kind, comment| run.activity(kind, "test_worker.py", comment);
    let reading = activity(ActivityKind::Clock, "reads the clock");
    assert_eq!(reading.lane, "worker");
    assert_eq!(places_of(reading)[1], place("test_worker.py", "starts the thread"));
    for (kind, comment, limit_ms) in [
        (ActivityKind::Spawn, "starts the thread", None),
        (ActivityKind::Sleep, "sleeps", Some(7.0)),
        (ActivityKind::Wait, "waits", Some(60_000.0)),
        (ActivityKind::Sleep, "sleeps in the flow", Some(1.0)),
    ] {
        let found = activity(kind, comment);
        assert!(found.lane == OWN && found.limit_ms == limit_ms && found.end_ms.is_some(), "{found:?}");
    }
    let in_task = activity(ActivityKind::Sleep, "sleeps in a task");
    assert!(in_task.lane != OWN && in_task.end_ms.unwrap() >= in_task.start_ms + 1.9, "{in_task:?}");
    assert_eq!(places_of(in_task)[1], place("test_worker.py", "starts the task"));
    run.activity(ActivityKind::Sleep, "src/child.py", "sleeps in the child");
}

#[test]
fn a_trace_function_of_the_programs_own_stays_in_place() {
    let program = "import sys, pytest
def theirs(*_): pass
sys.settrace(theirs)
sys.exit(pytest.main(['-p', 'no:cacheprovider', '-k', 'studied']) or sys.gettrace() is not theirs)";
    let test = [("test_worker.py", "test_studied")];
    let Some(run) = passing(&format!("python -c \"{program}\""), &study(&test, Places::All, true)) else { return };
    assert!(run.points(PointKind::Line).contains(&&*place("test_worker.py", "sleeps")), "{:?}", run.marks);
    assert!(run.activity(ActivityKind::Wait, "test_worker.py", "waits").end_ms.is_some());
}
