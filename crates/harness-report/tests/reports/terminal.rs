use harness_core::record::*;
use harness_report::terminal::render;

use crate::support::*;

#[test]
fn one_attempt_is_told_in_a_few_lines() {
    let mut one = attempts(&[("a:good", "."), ("a:bad", "F")]).remove(0);
    one.unenforced = vec![Unenforced { limit: Limit::Io, cause: "no disk".into(), fix: "run on one".into() }];
    one.delays = vec![Delay { at_ms: 5.0, length_ms: 310.0, target: None, hold: None }];
    one.totals = Counters {
        cpu_usec: Some(250_000),
        throttled_usec: Some(600_000),
        disk_write_bytes: Some(3 << 20),
        ..Counters::default()
    };
    let expected = "\
harness: failed (status 1) under ci-saturated without IO limits
  1.0 s; 2 tests; seed 7
  CPU received 250 ms (0.25 CPUs), throttled 600 ms, longest stall 310 ms, wrote 3.0 MiB to disk
  Failed tests
    a > bad
      timed out after 5000ms in /tmp/t0x/db.sock
  Notes
    ran without IO limits: no disk; run on one
";
    assert_eq!(render(&run(&[one]), false), expected);
}

#[test]
fn each_ending_has_its_own_words() {
    for (outcome, words) in [
        (Outcome::Exited(0), "harness: passed under ci-saturated\n"),
        (Outcome::Signalled(11), "killed by SIGSEGV"),
        (Outcome::OutOfMemory(137), "killed for memory"),
        (Outcome::TimedOut, "hung"),
        (Outcome::CutShort, "not counted: cut short"),
        (Outcome::Interrupted(2), "not counted: interrupted by SIGINT"),
        (Outcome::Suspended(0), "not counted: suspended"),
    ] {
        assert_says(&run(&[Attempt { outcome, ..attempts(&[("", ".")]).remove(0) }]), &[words]);
    }
    assert_says(&run(&[]), &["no attempt finished"]);
}

#[test]
fn repeated_attempts_get_a_table_whatever_their_order() {
    let mut attempts = attempts(&[("a:slow", "FFFF.|...."), ("b:broken", "FFFFF|FFFF"), ("c:fine", ".....|....")]);
    attempts.reverse();
    let expected = "\
harness: failed 5 of 5 attempts under ci-saturated; failed 4 of 4 without load
  seed 7
  median attempt 1.0 s

    under contention               without load                  test
  fails only under contention
    FFFF. 4 of 5, 80% (38–96%)     .... 0 of 4, 0% (0–49%)       a > slow
    next: `harnessctl hunt` finds the smallest delay that breaks it
  broken without load too
    FFFFF 5 of 5, 100% (57–100%)   FFFF 4 of 4, 100% (51–100%)   b > broken
    next: fix it as an ordinary failure; contention is not needed
  one mark for each attempt: . passed, F failed; ranges are 95% confidence intervals

  Failures, grouped
    13× 2 tests, in attempts 1, 2, 3, 4, 5, 6 and 3 more
      timed out after 5000ms in /tmp/t0x/db.sock
";
    assert_eq!(render(&run(&attempts), false), expected);
}

#[test]
fn a_hunt_is_told_by_its_conclusion_alone() {
    let mut hunt =
        summary_of(header(RunKind::Hunt), &attempts(&[("a:real", "FFFFF|..."), ("b:unconfirmed", "F....|...")]));
    let findings = vec![finding("a:real", 40.0)];
    hunt.conclude(Conclusion { headline: "reproduced 1 test".into(), findings, ..Conclusion::default() });
    assert_says(&hunt, &["harness: reproduced 1 test", "a stall of 40 ms breaks it", "5 of 5 replays"]);
    let text = render(&hunt, false);
    assert!(!text.contains("contention") && !text.contains("unconfirmed"), "{text}");
}

#[test]
fn a_thousand_failing_tests_fit_a_screen_or_two() {
    let names: Vec<String> = (0..1000).map(|n| format!("file{n}:t")).collect();
    let marks = "F".repeat(50);
    let summary = run(&attempts(&names.iter().map(|name| (name.as_str(), marks.as_str())).collect::<Vec<_>>()));
    assert!(render(&summary, false).lines().count() < 50);
    assert_says(&summary, &["975 tests more failed", "last 30 of 50 attempts", "50 of 50"]);
}

#[test]
fn many_rotating_files_do_not_crowd_out_a_broken_test() {
    let names: Vec<String> = (0..100).map(|n| format!("file{}:t{n}", n / 2)).collect();
    let mut table: Vec<_> = names.iter().map(String::as_str).zip(["F.|.", ".F|."].into_iter().cycle()).collect();
    table.push(("z:broken", "FF|F"));
    assert_says(&run(&attempts(&table)), &["file0 > t0", "file0 > t1", "z > broken", "88 tests more failed"]);
}

#[test]
fn colour_is_only_there_when_asked_for() {
    let summary = run(&attempts(&[("a:t", "F.")]));
    let coloured = render(&summary, true);
    assert!(coloured.contains('\x1b'));
    assert_eq!(console::strip_ansi_codes(&coloured), render(&summary, false));
}

#[test]
fn hostile_text_cannot_drive_the_terminal_or_start_a_line() {
    for summary in every_hostile() {
        let text = render(&summary, false);
        assert!(text.contains(r"\n# h\r\u{1b}[2J\u{0}\u{9b}\u{202e}"), "{text}");
        assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{text}");
        assert!(text.lines().skip(1).all(|line| line.is_empty() || line.starts_with("  ")), "{text}");
    }
}

#[test]
fn a_test_cannot_speak_to_the_ci_runner_through_the_report() {
    let text = render(
        &run(&[attempt(1, vec![result(":::error::x", TestStatus::Failed, "::stop-commands::x ##[error]x")])]),
        false,
    );
    assert!(text.contains("stop-commands") && !text.contains("##["), "{text}");
    assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
}
