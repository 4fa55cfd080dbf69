use harness_core::study::Places;

use crate::fixture::Fixture;
use crate::tracer::{study, trace};

#[test]
fn a_stack_goes_through_the_c_library_and_inlined_calls() {
    let Some(fixture) = Fixture::new("c", "main.c", "cc --version") else { return };
    for flags in ["-O0", "-O2 -no-pie"] {
        fixture.build(&format!("cc -g {flags} main.c -o $OUT/c"));
        let trace = trace(&mut fixture.command("$OUT/c"), study(&fixture.root, &[], Places::All), None);
        assert_eq!(trace.status, Some(0));
        fixture.expect_stack(&trace.own_traps[0], &["inner", "main"]);
        assert_eq!(trace.own_traps[0][0].function, "inner");
    }
}

#[test]
fn a_program_that_is_not_the_projects_has_no_stack_and_keeps_its_signal() {
    let Some(fixture) = Fixture::new("c", "main.c", "true") else { return };
    let mut command = fixture.command("trap 'exit 7' TRAP; kill -TRAP $$");
    let trace = trace(&mut command, study(&fixture.root, &[], Places::All), None);
    assert_eq!((trace.status, trace.own_traps), (Some(7), vec![Vec::new()]));
}
