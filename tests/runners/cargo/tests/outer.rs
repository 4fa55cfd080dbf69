#[test]
fn is_flaky() {
    assert_ne!(std::env::var("NEXTEST_ATTEMPT").as_deref(), Ok("1"), "boom");
}

#[test]
#[ignore = "ends the process"]
fn aborts() {
    std::process::exit(3);
}
