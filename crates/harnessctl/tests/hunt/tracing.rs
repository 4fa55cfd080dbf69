use crate::support::{Finished, Project};

fn traced(project: &Project, command: &[&str]) -> Finished {
    project.write("traced.toml", "[[hold]]\nprocess = \"*\"\nthread = \"*\"\nto = 1\ndelay = \"1ms\"\n");
    let run = project.harnessctl("run -p traced.toml --json report.json", command);
    assert!(run.attempt(0)["delays"][0]["target"].is_string(), "{}", run.stderr);
    run
}

#[test]
fn tracing_causes_no_eintr_and_no_short_write() {
    let project = Project::new();
    traced(&project, &[&project.compile("no_eintr")]).expect(0);
}

#[test]
fn a_program_with_a_filter_of_its_own_an_io_uring_or_a_late_handler_runs_as_it_does_bare() {
    let project = Project::new();
    let program = project.compile("unusual");
    for mode in ["seccomp", "io-uring", "late-handler"] {
        traced(&project, &[&program, mode]).expect(0);
    }
}

#[test]
fn thousands_of_threads_and_an_exec_from_a_thread_work() {
    let project = Project::new();
    assert_eq!(traced(&project, &[&project.compile("threads")]).expect(9).stdout, "3000\n");
}

#[test]
fn signals_arrive_and_kill_as_they_do_untraced() {
    let script = "trap 'echo usr1' USR1; trap 'echo real-time' 40; kill -USR1 $$; kill -40 $$; kill -TERM $$";
    assert_eq!(traced(&Project::new(), &["sh", "-c", script]).expect(143).stdout, "usr1\nreal-time\n");
}

#[test]
fn a_stopped_child_stays_stopped_until_it_is_continued() {
    let script = "import os, signal\n\
        pid = os.fork()\n\
        if not pid: os.kill(os.getpid(), signal.SIGSTOP); os._exit(os.path.exists('continued'))\n\
        assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])\n\
        open('continued', 'w').close(); os.kill(pid, signal.SIGCONT)\n\
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 1";
    traced(&Project::new(), &["python3", "-c", script]).expect(0);
}

#[test]
fn a_handler_still_interrupts_a_wait() {
    let script = "import select, signal, subprocess, sys\n\
        signal.signal(signal.SIGCHLD, lambda *_: sys.exit(4))\n\
        subprocess.Popen(['sleep', '0.1']); select.epoll().poll(100)";
    traced(&Project::new(), &["python3", "-I", "-c", script]).expect(4);
}

#[test]
fn a_hunt_goes_on_without_holds_where_tracing_changes_the_result() {
    let script = "grep -q 'TracerPid:.0$' /proc/self/status && echo >>untraced && [ $(wc -l <untraced) -lt 6 ] || { [ $(wc -l <untraced) -ge 6 ] && kill -INT $HUNT && exec sleep 1000; false; }";
    let project = Project::new();
    project.write("untraced", "").write("check", script);
    let line = r#"export HUNT=$$; exec "$HARNESSCTL" hunt -- sh check"#;
    let run = project.finish(project.program("sh").args(["-c", line]).output().unwrap());
    run.says("went on without holds");
}

#[test]
fn locks_are_points_in_a_program_that_a_shell_starts() {
    let project = Project::new();
    project.write("wait.py", "import threading\nthreading.Event().wait(0.01)");
    project.write("p.toml", "[[hold]]\nprocess = \"*\"\nthread = \"main\"\nat = \"timer\"\ndelay = \"1ms\"\n");
    let run = project.shell("run -p p.toml", "env python3 wait.py; true").expect(0);
    assert_eq!(run.attempt(0)["delays"][0]["target"], "python3 wait.py, main");
}
