use harness_core::profile::{Neighbour, NeighbourKind, SearchPath, resolve};

use super::*;
use crate::format::{DiskLoad, Job, Load, Throttling};

const MACHINE: Machine = Machine { cores: 2, memory_bytes: Some(8 << 30) };
const SPEED: Speed = Speed { method: 1, steps_per_ms: 1000 };

/// A second in which the job used `used` cores, its threads ran for `served` of the time, and others used `others`.
fn second(used: f64, served: f32, others: f64) -> Sample {
    let usec = |cores: f64| (cores * 1e6) as u64;
    Sample {
        machine: MACHINE,
        speed: SPEED,
        gaps: vec![(0, 120), if others > 0.0 { (17, 3) } else { (2, 1) }],
        load: Load { length_usec: usec(1.0), busy_usec: Some(usec(used + others)), ..Load::default() },
        job: Some(Job { cpu_usec: usec(used), served: Some(served), ..Job::default() }),
        ..Sample::default()
    }
}

fn calm() -> Sample {
    second(1.0, 1.0, 0.0)
}

fn learn_at(steps_per_ms: u32, spells: &[(usize, Sample)]) -> Profile {
    let mut learner = Learner::default();
    spells.iter().for_each(|(seconds, sample)| (0..*seconds).for_each(|_| learner.add(sample)));
    learner.finish(&ReplayMachine { machine: MACHINE, speeds: vec![Speed { steps_per_ms, ..SPEED }] }).unwrap().profile
}

fn learn(spells: &[(usize, Sample)]) -> Profile {
    learn_at(SPEED.steps_per_ms, spells)
}

fn steady(workers: u32) -> Vec<Neighbour> {
    vec![Neighbour::steady(NeighbourKind::Cpu, workers)]
}

#[test]
fn a_job_that_only_crowds_itself_learns_no_contention() {
    assert!(!learn(&[(60, calm())]).contends());
    assert!(!learn(&[(60, second(2.0, 0.125, 0.0))]).contends());
}

#[test]
fn one_bad_minute_among_calm_ones_is_what_is_learnt() {
    assert_eq!(learn(&[(240, calm()), (60, second(1.0, 0.5, 1.0)), (240, calm())]).neighbours, steady(2));
}

#[test]
fn a_job_that_only_waits_learns_from_the_machines_run_queue() {
    let mut waiting = second(0.01, 0.5, 1.99);
    waiting.load.runnable_per_core = Some(2.5);
    assert_eq!(learn(&[(60, waiting)]).neighbours, steady(8));
}

#[test]
fn a_faster_machine_gets_more_load_and_a_slower_one_less() {
    let halved = [(60, second(1.0, 0.5, 1.0))];
    assert_eq!(learn_at(2000, &halved).neighbours, steady(6));
    assert_eq!(learn_at(1050, &halved).neighbours, steady(2));
    assert_eq!(learn_at(500, &halved).neighbours, []);
}

#[test]
fn a_slowdown_with_short_gaps_comes_back_in_short_bursts() {
    let compiling = Sample { gaps: vec![(0, 120), (4, 3)], ..second(0.8, 0.4, 1.2) };
    let [neighbour] = learn(&[(60, compiling)]).neighbours[..] else { panic!() };
    assert!(neighbour.busy < Some(Span::ms(4)) && neighbour.idle >= Some(Span::ms(1)), "{neighbour:?}");
}

#[test]
fn steal_counts_as_load() {
    let mut stolen = calm();
    (stolen.load.steal_usec, stolen.gaps) = (Some(1_000_000), vec![(0, 120), (17, 3)]);
    assert_eq!(learn(&[(60, stolen)]).neighbours, steady(4));
}

#[test]
fn a_quota_comes_back_as_a_quota_and_not_as_stalls_or_neighbours() {
    let throttling =
        Throttling { quota_usec: 40_000, period_usec: 100_000, throttled_periods: 10, throttled_usec: 600_000 };
    let throttled = Sample { throttling: Some(throttling), gaps: vec![(0, 50), (58, 10)], ..second(0.4, 0.4, 0.0) };
    let profile = learn(&[(60, throttled.clone())]);
    assert_eq!((profile.cpu.quota, profile.stalls, profile.neighbours), (Some(0.4), None, vec![]));
    assert_eq!(learn_at(2000, &[(60, throttled)]).cpu.quota, Some(0.2));
}

#[test]
fn unexplained_gaps_become_stalls_and_the_longest_of_any_minute_is_the_bound() {
    let paused = |ms| Sample { gaps: vec![(0, 100), (ms, 1)], ..second(0.5, 0.25, 1.5) };
    let brief = Sample { gaps: vec![(400, 1)], ..calm() };
    let profile = learn(&[(60, paused(200)), (1, brief), (59, calm())]);
    let stalls = profile.stalls.unwrap();
    assert_eq!([stalls.shortest, stalls.longest, stalls.every], [200, 200, 1000].map(|ms| Some(Span::ms(ms))));
    assert_eq!(profile.bound, Some(Span::ms(400)));
}

#[test]
fn a_slow_disk_is_a_limit_and_only_the_writes_of_others_are_a_neighbour() {
    let writing = |written_bytes| {
        let mut sample = calm();
        sample.load.disk =
            Some(DiskLoad { requests: 80, latency_usec: 800_000, busy_usec: 800_000, written_bytes: 99 });
        sample.job = sample.job.map(|job| Job { written_bytes, ..job });
        learn(&[(60, sample)])
    };
    assert_eq!((writing(99).io.write_iops, writing(99).neighbours), (Some(100), vec![]));
    assert_eq!(writing(0).neighbours[0].busy, Some(Span::ms(160)));
}

#[test]
fn any_numbers_give_a_profile_that_loads() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("learnt.toml");
    let mut random = fastrand::Rng::with_seed(1);
    let mut any = || random.choice([0, 1, 3, 900, 100_000, 1_000_000, 7_000_000, u64::MAX]).unwrap();
    let mut learnt = 0;
    for _ in 0..1000 {
        let mut learner = Learner::default();
        for _ in 0..2 {
            let disk = DiskLoad { requests: any(), latency_usec: any(), busy_usec: any(), written_bytes: any() };
            let [quota_usec, period_usec, throttled_periods, throttled_usec] = [any(), any(), any(), any()];
            let throttling = Throttling { quota_usec, period_usec, throttled_periods, throttled_usec };
            learner.add(&Sample {
                machine: Machine { cores: any() as u32, memory_bytes: Some(any()) },
                speed: Speed { method: 1, steps_per_ms: any() as u32 },
                gaps: vec![(any() as u32, any() as u32), (any() as u32, any() as u32)],
                load: Load {
                    length_usec: any(),
                    busy_usec: Some(any()),
                    steal_usec: Some(any()),
                    runnable_per_core: Some(any() as f32 - 2.0),
                    memory_pressure_usec: Some(any()),
                    disk: Some(disk),
                    ..Load::default()
                },
                job: Some(Job { cpu_usec: any(), served: Some(any() as f32 / 4.0), ..Job::default() }),
                throttling: (any() < 900).then_some(throttling),
                ..Sample::default()
            });
        }
        let Ok(Learnt { profile, .. }) = learner.finish(&ReplayMachine { machine: MACHINE, speeds: vec![SPEED] })
        else {
            continue;
        };
        std::fs::write(&path, profile.to_toml()).unwrap();
        let loaded = resolve(path.to_str().unwrap(), &[], &SearchPath::from_env());
        assert!(loaded.is_ok(), "{:?}\n{}", loaded.err(), profile.to_toml());
        learnt += 1;
    }
    assert!(learnt > 300, "{learnt}");
}
