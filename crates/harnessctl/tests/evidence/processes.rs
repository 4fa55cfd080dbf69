use serde_json::{Value, json};

use crate::given_time;
use crate::support::{Finished, Project};

#[test]
fn a_timeout_shows_what_each_process_was_waiting_on() {
    let project = Project::new();
    let script = "mkfifo pipe; exec 3<>pipe; cat <&3 & cat pipe | sleep 1000";
    let hang =
        |seconds| project.shell(&format!("run --profile idle --timeout {seconds}s"), &format!("rm -f pipe; {script}"));
    let waits = [
        "waiting on a child process",
        "waiting on a timer",
        &format!("a read from {}", project.path("pipe").display()),
    ];
    let hung = given_time(hang, |run| waits.iter().all(|wait| run.stderr.contains(wait)));
    hung.expect(124).says("hung").says("Processes at the timeout").says(": sleep 1000\n");
}

#[test]
fn a_leftover_is_named_with_the_port_that_it_listens_on() {
    let project = Project::new();
    let server = "import socket, time
server = socket.create_server(('127.0.0.1', 0))
print(server.getsockname()[1], flush=True)
time.sleep(1000)";
    project.write("server.py", server);
    let run = project.shell("run --profile idle", "mkfifo up; python3 server.py > up & head -1 up").expect(0);
    let address = format!("127.0.0.1:{}", run.stdout.trim());
    assert_eq!(run.attempt(0)["evidence"]["leftovers"][0]["listening"], json!([address]));
    run.says("1 leftover: ").says(&format!("server.py, listening on {address}"));
}

#[test]
fn watched_variables_show_what_each_process_received() {
    let project = Project::new();
    project.write("p.toml", "watch_env = ['ROUNDS']\n[env]\nROUNDS = '4'\n");
    let run = |seconds| {
        let script = format!("env -u ROUNDS sleep {seconds} 0 & ROUNDS=12 sleep {seconds} 0 0 & sleep {seconds}; wait");
        project.shell("run --profile p.toml", &script)
    };
    let received = |run: &Finished, ending: &str, value: Value| {
        let mut processes = run.attempt(0)["evidence"]["watched_env"].as_array().into_iter().flatten();
        processes
            .any(|one| one["process"].as_str().unwrap().ends_with(ending) && one["values"] == json!({"ROUNDS": value}))
    };
    let expected = [(" 0", Value::Null), (" 0 0", json!("12")), ("wait", json!("4"))];
    let run = given_time(run, |run| expected.iter().all(|(ending, value)| received(run, ending, value.clone())));
    let run = run.says("ROUNDS=12\n      sleep ").says("ROUNDS unset\n      sleep ");
    assert!(!run.stderr.contains("__keeper"), "{}", run.stderr);
}

#[test]
fn no_other_inherited_value_reaches_the_record() {
    let project = Project::new();
    project.write("p.toml", "watch_env = ['SHOWN']\n");
    let script = r#"mkfifo up; sh -c 'echo > up; sleep 1000; :' "--token=$SECRET" & cat up"#;
    let mut command = project.command("run --profile p.toml --json report.json", &["sh", "-c", script]);
    let run = project.finish(command.env("SECRET", "hunter2-hunter2").env("SHOWN", "in-plain-sight").output().unwrap());
    run.expect(0).says("--token=${SECRET}").says("SHOWN=in-plain-sight");
    let holds =
        |value| project.program("grep").args(["-rq", value, "state", "report.json"]).status().unwrap().success();
    assert!(holds("in-plain-sight") && !holds("hunter2"));
}
