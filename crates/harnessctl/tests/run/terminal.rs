use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use nix::sys::termios::{Termios, tcgetattr};

use crate::support::{Project, children, state, until};

/// An interactive shell on a terminal of its own.
struct Shell {
    process: Child,
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    read: usize,
}

impl Shell {
    fn open(project: &Project) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let mut command = project.program("setsid");
        command
            .args(["--ctty", "bash", "--norc", "--noediting", "-i"])
            .env("PS1", "ready> ")
            .env("TERM", "xterm")
            .env("HISTFILE", "");
        let process = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (keys, screen) = (File::from(pty.master), Arc::new(Mutex::new(Vec::new())));
        let (mut from, to) = (keys.try_clone().unwrap(), Arc::clone(&screen));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                to.lock().unwrap().extend(&buffer[..count]);
            }
        });
        let mut shell = Self { process, keys, screen, read: 0 };
        shell.expect("ready> ");
        shell
    }

    fn send(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Returns what was shown up to `text`.
    fn expect(&mut self, text: &str) -> String {
        let unread = || String::from_utf8_lossy(&self.screen.lock().unwrap()[self.read..]).into_owned();
        until(&format!("`{text}` was shown"), || unread().contains(text));
        let shown = unread().split_inclusive(text).next().unwrap().to_owned();
        self.read += shown.len();
        shown
    }

    fn settings(&self) -> Termios {
        tcgetattr(&self.keys).unwrap()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_command_reads_the_terminal_in_raw_mode_and_the_settings_come_back() {
    let project = Project::new();
    project.write("ask", "[ -t 0 ] && [ -t 1 ] && stty raw -echo && echo asking && echo got-$(head -c1 </dev/tty)");
    let mut shell = Shell::open(&project);
    let before = shell.settings();
    shell.send("$HARNESSCTL run -- sh ask\n").expect("asking");
    shell.send("k").expect("got-k");
    shell.expect("passed under");
    shell.expect("ready> ");
    assert_eq!(shell.settings(), before);
}

#[test]
fn a_command_whose_output_is_piped_still_reads_the_terminal() {
    let project = Project::new();
    project.write("ask", "echo asking; read line; echo got-$line");
    let mut shell = Shell::open(&project);
    shell.send("$HARNESSCTL run -- sh ask | cat\n").expect("asking");
    shell.send("this\n").expect("got-this");
}

#[test]
fn ctrl_c_ends_the_run() {
    let project = Project::new();
    project.write("wait", "echo waiting; exec sleep 1000");
    for options in ["", "--repeat 3"] {
        let mut shell = Shell::open(&project);
        shell.send(&format!("$HARNESSCTL run {options} -- sh wait\n")).expect("waiting");
        shell.send("\x03").expect("ready> ");
        shell.send("echo status=$?\n").expect("status=130");
    }
}

#[test]
fn ctrl_z_stops_the_command_and_the_neighbours_and_the_pause_is_not_blamed_on_a_test() {
    for options in ["", "--repeat 2", "--set hold=[{process='x',thread='x',delay='1ms'}]"] {
        let project = Project::new();
        project.write("wait", "[ -e pid ] && exit; echo $$ >pid; mkfifo go; echo waiting; read line <go; exit 5");
        let mut shell = Shell::open(&project);
        let options = options.replace("hold=", "\"hold=").replace("}]", "}]\"");
        shell.send(&format!("$HARNESSCTL run {options} --json report.json -- sh wait\n")).expect("waiting");
        let before = children(shell.process.id(), "harnessctl")[0];
        let stopped = |pid: &u32| matches!(state(*pid), Some('T' | 't'));
        let all = [children(before, "__load"), vec![project.read("pid").trim().parse().unwrap()]].concat();

        shell.send("\x1a").expect("Stopped");
        until("everything stopped", || all.iter().all(stopped));
        shell.send("fg\n");
        until("everything went on", || !all.iter().any(stopped));
        project.write("go", "\n");
        shell.expect("seed");
        until("the run ended", || state(before).is_none());
        let report: serde_json::Value = serde_json::from_str(&project.read("report.json")).unwrap();
        assert_eq!(report["attempts"][0]["outcome"]["suspended"], 5);
    }
}

#[test]
fn repeats_show_a_bar_on_a_terminal_and_plain_lines_elsewhere() {
    let project = Project::new();
    let mut shell = Shell::open(&project);
    let shown = shell.send("NO_COLOR=1 $HARNESSCTL run -p idle --repeat 2 -- sleep 0.3\n").expect("ready> ");
    assert!(shown.contains("/2 attempts, 0 failed") && !shown.contains("\x1b[0m"), "{shown:?}");
    let piped = project.harnessctl("run -p idle --repeat 2", &["true"]).says("attempt 2 of 2 passed");
    assert!(!piped.stderr.contains('\x1b'));
}
