//! Linux 5.3, the oldest that harness supports, imitated by a seccomp filter.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::support::{Project, children};

/// Calls have been numbered alike on every architecture since Linux 5.1, and this is the last that 5.3 has.
const NEWEST_CALL: u32 = libc::SYS_clone3 as u32;

/// Makes every later system call fail with ENOSYS, in the command and all that it starts.
fn on_linux_5_3(command: &mut Command) -> &mut Command {
    let instruction = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGT | libc::BPF_K, NEWEST_CALL, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    // SAFETY: `prctl` is async-signal-safe, and the program points to a filter that outlives the call.
    unsafe {
        command.pre_exec(move || {
            nix::sys::prctl::set_no_new_privs()?;
            let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            nix::Error::result(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program))?;
            Ok(())
        })
    }
}

#[test]
fn a_run_works_and_its_daemon_keeps_no_descriptor_of_the_callers() {
    let project = Project::new();
    project.write("inherited", "");
    let script = "exec \"$HARNESSCTL\" run -p idle -- sh -c 'echo started; read -r _' 9<inherited";
    let mut shell = project.program("sh");
    shell.args(["-c", script]).env("HARNESS_SOCKET", "").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut run = on_linux_5_3(&mut shell).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", children(run.id(), "__daemon")[0])).unwrap();
    let open: Vec<_> = descriptors.filter_map(|entry| entry.unwrap().path().read_link().ok()).collect();
    std::io::Write::write_all(run.stdin.as_mut().unwrap(), b"\n").unwrap();
    project.finish(run.wait_with_output().unwrap()).expect(0);
    assert!(!open.contains(&project.path("inherited")), "{open:?}");
}
