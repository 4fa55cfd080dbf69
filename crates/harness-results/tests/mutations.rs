//! Seeded mutation of good input. Set PROPTEST_CASES to search for longer.

mod support;

use std::collections::HashSet;

use harness_results::Results;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use support::{from_console, from_journal, from_junit};

const JOURNAL: &str = r#"{"file":"f","name":"t","step":"began","at":1.5}
{"file":"f","name":"t","step":"retrying","at":2.5,"message":"\u001b[31mboom"}
{"file":"f","name":"t","step":"passed","at":3.5}
"#;

const TOKENS: &[&str] = &[
    "\n",
    "\r",
    "\t",
    "    ",
    "\x1b[",
    "\x1b[0m",
    "é",
    "漢",
    "\0",
    "\u{FEFF}",
    "<",
    "&",
    "&#",
    "\"",
    "/",
    " - ",
    "e308",
    "-",
    "NaN",
    "inf",
    "18446744073709551615",
    "------------     Nextest run ID ",
];

/// Each edit cuts some bytes, and puts there a token, any byte or a piece from elsewhere.
fn mutated(sample: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let sample = sample.as_bytes();
    let piece =
        (0..sample.len(), 0..200usize).prop_map(|(at, length)| sample[at..sample.len().min(at + length)].to_vec());
    let insertion = prop_oneof![select(TOKENS).prop_map(Vec::from), any::<u8>().prop_map(|byte| vec![byte]), piece];
    prop::collection::vec((any::<Index>(), prop_oneof![Just(0), 0..20usize], insertion), 1..8).prop_map(|edits| {
        let mut bytes = sample.to_vec();
        for (at, cut, insertion) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + cut), insertion);
        }
        bytes
    })
}

fn assert_sound(results: &Results) {
    assert_eq!(results.tests.iter().map(|test| &test.id).collect::<HashSet<_>>().len(), results.tests.len());
    for test in &results.tests {
        assert!(
            [test.started_ms, test.duration_ms].iter().flatten().all(|ms| ms.is_finite() && *ms >= 0.0),
            "{test:?}"
        );
        assert!(test.message.as_ref().is_none_or(|message| (1..=8000).contains(&message.len())), "{test:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_junit_report_gives_sound_results(report in mutated(include_str!("samples/junit.xml"))) {
        assert_sound(&from_junit(report));
    }

    #[test]
    fn any_journal_gives_sound_results(journal in mutated(JOURNAL)) {
        assert_sound(&from_journal(journal));
    }

    #[test]
    fn any_console_gives_the_same_results_however_it_is_split(
        console in mutated(include_str!("samples/console.txt")),
        chunk in 1..100usize,
    ) {
        let whole = from_console(&[&console], usize::MAX);
        assert_sound(&whole);
        prop_assert_eq!(whole, from_console(&[&console], chunk));
    }
}
