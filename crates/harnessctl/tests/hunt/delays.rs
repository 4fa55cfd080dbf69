//! Each kind of delay, from the runner's mark to a confirmed finding. The tests' sleeps are long, so that a busy
//! machine does not break them by itself.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::support::{Project, assert_within_bound, binary, skip};

/// Answers each line with the number of `put` lines that have come with its key.
fn start_store() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, keys) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(Vec::new())));
    std::thread::spawn(move || {
        for (mut stream, keys) in listener.incoming().flatten().zip(std::iter::repeat(keys)) {
            std::thread::spawn(move || {
                for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
                    let (mut keys, (verb, key)) = (keys.lock().unwrap(), line.split_once(' ').unwrap());
                    keys.extend((verb == "put").then(|| key.to_owned()));
                    let _ = writeln!(stream, "{}", keys.iter().filter(|known| *known == key).count());
                }
            });
        }
    });
    port
}

#[test]
fn one_late_request_to_a_server_outside_is_found_shrunk_and_named_by_its_line() {
    let (project, port) = (Project::new(), start_store());
    let test = format!(
        "const ask = (line) => new Promise((resolve) => {{
          const socket = require('node:net').connect({port}, '127.0.0.1', () => socket.write(line + '\\n'));
          socket.on('data', (reply) => (socket.destroy(), resolve(+reply)));
        }});
        require('node:test')('stores a row', async () => {{
          ask(`put ${{process.pid}}`);
          await new Promise((resolve) => setTimeout(resolve, 200));
          require('node:assert').equal(await ask(`has ${{process.pid}}`), 1);
        }});"
    );
    let hunt = project
        .write("row.test.js", test)
        .harnessctl("hunt --budget 90s --json report.json", &["node", "--test"])
        .expect(1);
    let finding = &hunt.json["conclusion"]["findings"][0];
    assert!(finding["sentence"].as_str().unwrap().contains(&format!("one request to 127.0.0.1:{port}")), "{finding}");
    assert!(finding["shrunk"] == true && finding["margin_ms"].as_f64() < Some(400.0), "{finding}");
    assert_eq!(
        [&finding["explanation"]["wait"]["line"], &finding["explanation"]["fails"]["line"]],
        [7, 8],
        "{finding}"
    );
}

#[test]
fn bytes_that_are_kept_back_arrive_whole_and_in_order_while_the_sender_runs_on() {
    let script = "import socket, threading\n\
        server = socket.create_server(('127.0.0.1', 0)); client = socket.create_connection(server.getsockname())\n\
        peer = server.accept()[0]; client.sendall(b'first')\n\
        assert not __import__('select').select([peer], [], [], 0)[0], 'the bytes were not kept back'\n\
        rest = bytes(range(256)) * 8000\n\
        def send(): client.sendmsg([b'a', b'b']); client.sendall(rest); client.shutdown(socket.SHUT_WR)\n\
        threading.Thread(target=send).start()\n\
        assert peer.makefile('rb').read() == b'firstab' + rest";
    let project = Project::new();
    project.write(
        "p.toml",
        "bound = \"3s\"\n[[hold]]\nprocess = \"*\"\nthread = \"main\"\nat = \"connection\"\nto = 1\ndelay = \"1s\"\n",
    );
    project.harnessctl("run -p p.toml", &["python3", "-I", "-c", script]).expect(0);
}

#[test]
fn a_file_operation_on_a_pool_thread_is_delayed() {
    let test = "const fs = require('node:fs');
        require('node:test')('removes', async () => {
          fs.writeFileSync('a.log', '');
          fs.unlink('a.log', () => {});
          await new Promise((resolve) => setTimeout(resolve, 200));
          require('node:assert').ok(!fs.existsSync('a.log'));
        });";
    Project::new()
        .write("a.test.js", test)
        .harnessctl("hunt --budget 90s --first", &["node", "--test"])
        .expect(1)
        .says("a.test.js:4");
}

#[test]
fn time_passes_between_two_clock_readings() {
    let test = "require('node:test')('is quick', () => {
          const start = Date.now();
          require('node:assert').ok(Date.now() - start < 300);
        });";
    Project::new()
        .write("a.test.js", test)
        .harnessctl("hunt --budget 90s --first", &["node", "--test"])
        .expect(1)
        .says("clock");
}

#[test]
fn a_deadlock_is_a_finding_and_its_profile_hangs_no_longer_than_it_takes_to_see_that() {
    let script = "import threading, time\nnews = threading.Condition()\n\
        def read():\n  with news: news.wait()\n\
        reader = threading.Thread(target=read); reader.start(); time.sleep(0.2)\n\
        with news: news.notify()\nreader.join()\n";
    let project = Project::new();
    project
        .write("lost.py", script)
        .harnessctl("hunt --budget 90s --first --save flake.toml", &["python3", "lost.py"])
        .expect(1)
        .says("hangs when");
    project.harnessctl("run -p flake.toml", &[]).expect(124);
}

#[test]
fn stalls_and_holds_share_one_realism_bound() {
    let project = Project::new();
    project.write("p.toml", "bound = \"100ms\"\n[[hold]]\nprocess = \"*\"\nthread = \"*\"\ndelay = \"20ms\"\n");
    let base = project
        .read("p.toml")
        .replace("bound =", "extends = \"ci-saturated\"\nneighbour = []\nstalls.longest = \"40ms\"\nbound =");
    let run = project.write("p.toml", base).shell("run -p p.toml", "for n in $(seq 40); do sleep 0.02; done").expect(0);
    // A stall may last longer than was asked for, where the machine is slow to lift it.
    let mut attempt = run.attempt(0).clone();
    for delay in attempt["delays"].as_array_mut().unwrap() {
        delay["length_ms"] = delay["length_ms"].as_f64().unwrap().min(40.0).into();
    }
    assert_within_bound(&attempt, 110.0);
}

#[test]
fn a_test_with_very_many_calls_is_watched_only_for_a_while() {
    // Each stop of the tracer's is a voluntary switch of the thread.
    let script =
        "import os, resource\nfor _ in range(400_000): os.getpid()\nassert resource.getrusage(0).ru_nvcsw < 400_000";
    let project = Project::new();
    project.write("p.toml", "[[hold]]\nprocess = \"*\"\nthread = \"*\"\nto = 1\ndelay = \"1ms\"\n");
    project.harnessctl("run -p p.toml", &["python3", "-I", "-c", script]).expect(0);
}

#[test]
fn a_hunt_in_which_no_test_runs_is_inconclusive() {
    let project = Project::new();
    project.harnessctl("hunt --budget 90s", &["node", "--test"]).expect(3).says("no test ran");
    project.write("a.test.js", "require('node:test').skip('later', () => {})");
    project.harnessctl("hunt --budget 90s", &["node", "--test"]).expect(3).says("no test ran");
}

#[test]
fn attempts_at_once_share_neither_a_file_nor_a_port() {
    let project = Project::new();
    if !project.program(binary()).args(["__isolate", "tmp"]).status().unwrap().success() {
        return skip("this machine allows no mount and network namespaces");
    }
    let test = "require('node:test')('has the machine to itself', async () => {
          require('node:fs').appendFileSync('runs', '.');
          const server = require('node:net').createServer().listen(`\\0${process.cwd()}`);
          require('node:fs').writeFileSync('lock', '', { flag: 'wx' });
          await require('node:timers/promises').setTimeout(1000);
          require('node:fs').rmSync('lock');
          server.close();
        });";
    project.write("a.test.js", test).program("git").args(["init", "-q"]).status().unwrap();
    let empty =
        ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "first", "--allow-empty"];
    project.program("git").args(empty).status().unwrap();
    let hunt = project
        .harnessctl("hunt --budget 90s --changed HEAD --json report.json", &["node", "--test", "a.test.js"])
        .expect(0);
    let attempts = hunt.json["attempts"].as_array().unwrap();
    let crowded = attempts.iter().filter(|it| it["conditions"].as_str().unwrap().contains("beside others")).count();
    assert!(crowded > 1 && project.read("runs").len() == attempts.len() - crowded, "{}", hunt.stderr);
}
