use std::process::{Command, Stdio};

use harness_core::profile::{Neighbour, NeighbourKind, Profile};
use harness_core::record::*;
use harness_core::source::*;
use harness_core::stats::Tally;
use harness_report::{Summary, export, terminal};
use serde_json::Value;

pub fn header(kind: RunKind) -> RunHeader {
    RunHeader {
        kind,
        command: vec!["pnpm".into(), "test".into()],
        directory: "/project".into(),
        profile_name: "ci-saturated".into(),
        profile: Profile { neighbours: vec![Neighbour::steady(NeighbourKind::Cpu, 4)], ..Profile::default() },
        seed: 7,
        started_unix_ms: 1_800_000_000_000,
        machine: Machine { cores: 2, memory_bytes: 1 << 32, kernel: "6.1".into() },
        shard: None,
    }
}

/// `file:name`, or the command itself for an empty string.
pub fn id(test: &str) -> TestId {
    test.split_once(':').map_or(TestId::whole_command(), |(file, name)| TestId { file: file.into(), name: name.into() })
}

pub fn result(test: &str, status: TestStatus, message: &str) -> TestResult {
    let message = status.is_failure().then(|| message.into());
    TestResult { id: id(test), status, started_ms: Some(100.0), duration_ms: Some(50.0), message }
}

pub fn attempt(number: u32, tests: Vec<TestResult>) -> Attempt {
    Attempt {
        number,
        seed: 7,
        idle: false,
        copy: None,
        conditions: "4 CPU neighbours".into(),
        started_unix_ms: 0,
        duration_ms: 1000.0,
        outcome: Outcome::Exited(tests.iter().any(|test| test.status == TestStatus::Failed).into()),
        unenforced: Vec::new(),
        totals: Counters::default(),
        timeline: Vec::new(),
        delays: Vec::new(),
        tests,
        evidence: Evidence::default(),
        notes: Vec::new(),
    }
}

/// Attempts from a table: a mark for each, with the idle ones after `|`. `-` is no result and `U` is unfinished.
pub fn attempts(table: &[(&str, &str)]) -> Vec<Attempt> {
    let first_idle = table[0].1.find('|').unwrap_or(usize::MAX);
    let attempts = (0..table[0].1.replace('|', "").len()).map(|at| {
        let tests = table.iter().filter_map(|(test, marks)| {
            let status = match marks.replace('|', "").as_bytes()[at] {
                b'.' => TestStatus::Passed,
                b'F' => TestStatus::Failed,
                b'R' => TestStatus::Retried,
                b'U' => TestStatus::Unfinished,
                b'S' => TestStatus::Skipped,
                _ => return None,
            };
            Some(result(test, status, &format!("timed out after {}ms in /tmp/t{at}x/db.sock", 5000 + at)))
        });
        Attempt { idle: at >= first_idle, ..attempt(at as u32 + 1, tests.collect()) }
    });
    attempts.collect()
}

pub fn summary_of(header: RunHeader, attempts: &[Attempt]) -> Summary {
    let mut summary = Summary::new(header);
    attempts.iter().for_each(|attempt| summary.add(attempt));
    summary
}

pub fn run(attempts: &[Attempt]) -> Summary {
    summary_of(header(RunKind::Run), attempts)
}

pub fn finding(test: &str, margin_ms: f64) -> Finding {
    Finding {
        test: id(test),
        sentence: format!("a stall of {margin_ms} ms breaks it"),
        margin_ms: Some(margin_ms),
        shrunk: true,
        explanation: None,
        with_delay: Tally { failures: 5, attempts: 5 },
        without_delay: Tally { failures: 0, attempts: 5 },
        profile: Profile::default(),
    }
}

pub fn exported(summary: &Summary, export: fn(&Summary, &mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    export(summary, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn json(summary: &Summary) -> Value {
    serde_json::from_str(&exported(summary, export::json)).unwrap()
}

#[track_caller]
pub fn assert_says(summary: &Summary, phrases: &[&str]) {
    let text = terminal::render(summary, false);
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

/// Whether a program that the test needs is there. In CI it must be.
pub fn have(program: &str) -> bool {
    let found = Command::new(program).arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok();
    assert!(found || std::env::var_os("CI").is_none(), "CI must install {program}");
    if !found {
        // Past the test runner's capture, so that it is seen.
        std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {program} is not installed\n").as_bytes())
            .unwrap();
    }
    found
}

pub const HOSTILE: &str = "<script>alert(1)</script><img src=x>\"'&amp; ]]> | **b** [l](http://x.test) `c` @me\n# h\r\x1b[2J\0\u{9b}\u{202e}\u{ffff} {{ 7*7 }}";

/// A run with [`HOSTILE`] wherever text from outside can reach.
pub fn hostile(attempts: u32, kind: RunKind) -> Summary {
    let text = || HOSTILE.to_owned();
    let test = format!("{}:{HOSTILE}", HOSTILE.replace(':', ""));
    let thread = Thread { tid: 1, name: text(), state: 'S', waits_on: Some(text()) };
    let process = Process { command: text(), listening: vec![text()], threads: vec![thread], ..Process::default() };
    let attempts = (1..=attempts).map(|number| Attempt {
        conditions: text(),
        notes: vec![text()],
        delays: vec![Delay { at_ms: 1.0, length_ms: 9.0, target: Some(text()), hold: Some(0) }],
        evidence: Evidence {
            hung: vec![process.clone()],
            leftovers: vec![process.clone()],
            on_failure: Some(OnFailure {
                at_ms: 0.0,
                after_exit: false,
                test: Some(id(&test)),
                status: None,
                output: text(),
            }),
            probes: vec![ProbeReadings { name: text(), after: Some(number.into()), ..ProbeReadings::default() }],
            outside: vec![OutsideServer { address: text(), process: Some(text()) }],
            watched_env: vec![WatchedEnv { process: text(), values: [(text(), Some(text()))].into() }],
        },
        ..attempt(number, vec![result(&test, TestStatus::Failed, HOSTILE)])
    });
    let header = RunHeader { command: vec![text()], directory: text(), profile_name: text(), ..header(kind) };
    let mut summary = summary_of(header, &attempts.collect::<Vec<_>>());
    if kind == RunKind::Hunt {
        let line = Some(SourceLine { file: text(), line: 1, text: text() });
        let bar = Bar {
            lane: text(),
            kind: ActivityKind::Work,
            start_ms: 0.0,
            end_ms: 5.0,
            line: line.clone(),
            held_ms: 1.0,
        };
        let explanation = Explanation {
            late: line.clone(),
            fails: line,
            message: text(),
            advice: text(),
            earlier_test: Some(id(&test)),
            missing: vec![text()],
            comparison: Some(Comparison { failing: vec![bar], ..Comparison::default() }),
            ..Explanation::default()
        };
        let other = TestId { file: String::new(), name: text() };
        summary.conclude(Conclusion {
            headline: text(),
            findings: vec![Finding { sentence: text(), explanation: Some(explanation), ..finding(&test, 5.0) }],
            margins: vec![(other.clone(), Margin::Predicted(9.0))],
            unreached: vec![other],
            details: vec![text()],
            ..Conclusion::default()
        });
    }
    summary
}

pub fn every_hostile() -> [Summary; 3] {
    [hostile(1, RunKind::Run), hostile(3, RunKind::Run), hostile(3, RunKind::Hunt)]
}
