//! Writes the record of a made-up large run, for bench/report.py: `large_record FOLDER TESTS ATTEMPTS`.

use std::error::Error;
use std::path::Path;

use harness_core::profile::{Neighbour, NeighbourKind, Profile};
use harness_core::record::*;
use harness_report::store::Store;

const TESTS_IN_A_FILE: u32 = 25;
const ATTEMPT_MS: f64 = 60_000.0;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, tests, attempts] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: large_record FOLDER TESTS ATTEMPTS".into());
    };
    let (tests, attempts): (u32, u32) = (tests.parse()?, attempts.parse()?);
    let mut writer = Store::at(Path::new(folder)).create(&RunHeader {
        kind: RunKind::Run,
        command: vec!["large-suite".into()],
        directory: "/project".into(),
        profile_name: "made-up".into(),
        profile: Profile { neighbours: vec![Neighbour::steady(NeighbourKind::Cpu, 4)], ..Profile::default() },
        seed: 1,
        started_unix_ms: 0,
        machine: Machine::default(),
        shard: None,
    })?;
    let mut random = fastrand::Rng::with_seed(1);
    for number in 1..=attempts {
        let idle = number > attempts - attempts / 10;
        writer.append(&Attempt {
            number,
            seed: number.into(),
            idle,
            copy: None,
            conditions: "made up".into(),
            started_unix_ms: 0,
            duration_ms: ATTEMPT_MS,
            outcome: Outcome::Exited((!idle).into()),
            unenforced: Vec::new(),
            totals: Counters::default(),
            timeline: timeline(&mut random),
            delays: Vec::new(),
            tests: (0..tests).map(|test| result(test, tests, idle, &mut random)).collect(),
            evidence: Evidence::default(),
            notes: Vec::new(),
        })?;
    }
    println!("{}", writer.folder().display());
    Ok(())
}

/// Under load, one test in a hundred fails one time in five, each time with a message of its own.
fn result(test: u32, tests: u32, idle: bool, random: &mut fastrand::Rng) -> TestResult {
    let failed = !idle && test % 200 < 2 && random.u32(..5) == 0;
    TestResult {
        id: TestId {
            file: format!("packages/service/src/module-{}.test.ts", test / TESTS_IN_A_FILE),
            name: format!("when the request is valid > stores and returns record {test}"),
        },
        status: if failed { TestStatus::Failed } else { TestStatus::Passed },
        started_ms: Some(ATTEMPT_MS * f64::from(test) / f64::from(tests)),
        duration_ms: Some(random.f64() * if idle { 50.0 } else { 300.0 }),
        message: failed
            .then(|| format!("no reply in {} ms from /tmp/s{test}/api.sock\n  at wait.ts:9", random.u32(..))),
    }
}

fn timeline(random: &mut fastrand::Rng) -> Vec<Sample> {
    let mut totals = [0; 4];
    let samples = (1..=600).map(|step| {
        totals = totals.map(|total| total + random.u64(..100_000));
        let [cpu_usec, throttled_usec, run_delay_usec, disk_write_bytes] = totals.map(Some);
        let counters = Counters { cpu_usec, throttled_usec, run_delay_usec, disk_write_bytes, ..Counters::default() };
        Sample { at_ms: ATTEMPT_MS * f64::from(step) / 600.0, counters }
    });
    samples.collect()
}
