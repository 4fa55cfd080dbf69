use std::time::Duration;

use harness_core::budget::DelayBudget;
use harness_core::points::{Hold, Mark, PointKind};
use harness_core::profile::{Cpu, Io, Memory, Profile, ProfileError, SearchPath, resolve};
use harness_core::protocol::{Member, Quota, Request, Role, SandboxSpec};
use harness_core::record::TestId;
use harness_core::units::{Bytes, Rate, Span};
use proptest::option::of;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn read(text: &[u8], overrides: &[String]) -> Result<Profile, ProfileError> {
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    resolve(file.path().to_str().unwrap(), overrides, &SearchPath::default()).map(|resolved| resolved.profile)
}

prop_compose! {
    fn hold()(file: String, name: String, process: String, from in 1..99_u32, width in of(0..9_u32), ms in 1..700_u64) -> Hold {
        let (test, to) = (Some(TestId { file, name }), width.map(|width| from + width));
        Hold { test, process, at: Some(PointKind::Wake), from, to, ..Hold::new(None, "", "main", Span::ms(ms)) }
    }
}

prop_compose! {
    fn profile()(
        description: Option<String>,
        cores in of(1..64_u32),
        quota in of(0.01..64.0),
        write in of(4096..1_u64 << 40),
        max in of(4 << 20..1_u64 << 40),
        holds in prop::collection::vec(hold(), 0..3),
        env in prop::collection::btree_map("[A-Z_.]{1,8}", "none|\\PC*", 0..3),
    ) -> Profile {
        let (cpu, io) = (Cpu { cores, quota, period: None }, Io { write: write.map(Bytes).map(Rate), ..Io::default() });
        Profile { version: Some(1), description, cpu, io, memory: Memory { max: max.map(Bytes) }, holds, env, ..Profile::default() }
    }
}

fn request() -> impl Strategy<Value = Request> {
    let quota = (1..6400_u32, 1..1000_u64)
        .prop_map(|(cents, ms)| Quota { cpus: f64::from(cents) / 100.0, period: Span::ms(ms) });
    prop_oneof![
        (any::<String>(), profile()).prop_map(|(label, profile)| Request::Create {
            spec: SandboxSpec { label, io: profile.io, memory: profile.memory.max, ..SandboxSpec::default() }
        }),
        (any::<u64>(), of(quota)).prop_map(|(id, quota)| Request::SetQuota { id, quota }),
        (any::<u64>(), any::<u32>())
            .prop_map(|(id, ns)| Request::Stall { id, length: Span(Duration::from_nanos(ns.into())) }),
        any::<(u64, i32, u32)>()
            .prop_map(|(id, pid, copy)| Request::Place { id, members: vec![Member { pid, role: Role::Copy(copy) }] }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_written_profile_reads_back_the_same(profile in profile()) {
        prop_assert_eq!(read(profile.to_toml().as_bytes(), &[]).unwrap(), profile);
    }

    #[test]
    fn a_damaged_profile_is_refused_with_its_name_or_reads_as_a_valid_one(
        profile in profile(),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut text = profile.to_toml().into_bytes();
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut text) = *byte & 0x7f);
        match read(&text, &[]) {
            Ok(damaged) => prop_assert!(read(damaged.to_toml().as_bytes(), &[]).is_ok()),
            Err(error) => prop_assert!(error.to_string().contains(".toml"), "{error}"),
        }
    }

    #[test]
    fn any_override_is_applied_or_refused_with_its_text(
        assignment in "(cpu|io|hold|env|neighbour|stalls|bound)(\\.(0|7|quota|write|delay|x)){0,3}=(none|-1|1e400|\\[\\]|\\{\\}|[0-9.]{1,22} ?[a-zA-Z/]{0,5})",
    ) {
        if let Err(error) = read(b"extends = 'ci-saturated'", std::slice::from_ref(&assignment)) {
            prop_assert!(error.to_string().contains(&assignment), "{error}");
        }
    }

    #[test]
    fn a_request_is_one_line_and_arrives_as_it_was_sent(request in request()) {
        let line = serde_json::to_string(&request).unwrap();
        prop_assert!(!line.contains('\n'));
        prop_assert_eq!(serde_json::from_str::<Request>(&line).unwrap(), request);
    }

    #[test]
    fn a_mark_carries_any_name(file: String, name: String) {
        let line = format!("B{}\n", serde_json::json!([file, name]));
        prop_assert_eq!(Mark::parse(line.as_bytes()), Some(Mark::Begin(TestId { file, name })));
    }

    #[test]
    fn no_window_holds_more_delay_than_the_bound(wishes in prop::collection::vec((0..300_u64, 1..900_u64), 1..40)) {
        let (mut budget, mut now, mut delayed) = (DelayBudget::new(Duration::from_millis(700)), 0, vec![false; 14_000]);
        for (pause, wanted) in wishes {
            now += pause;
            let granted = budget.available(Duration::from_millis(now), Duration::from_millis(wanted)).as_millis() as u64;
            budget.spend(Duration::from_millis(now), Duration::from_millis(granted));
            delayed[now as usize..(now + granted) as usize].fill(true);
        }
        let sums: Vec<u32> = delayed.iter().scan(0, |sum, delayed| { *sum += u32::from(*delayed); Some(*sum) }).collect();
        prop_assert!(sums[13_999] > 0 && sums.windows(1401).all(|window| window[1400] - window[0] <= 700));
    }
}
