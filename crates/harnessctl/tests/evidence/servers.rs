use std::io::IoSlice;
use std::net::TcpListener;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use serde_json::{Value, json};

use crate::given_time;
use crate::support::{Finished, Project};

/// Holds connections to the addresses given, and to servers of its own, for some seconds.
const CLIENT: &str = "
import os, socket, sys, time
def connect(address):
    client = socket.socket(socket.AF_INET if address.isdigit() else socket.AF_UNIX)
    client.connect(('127.0.0.1', int(address)) if address.isdigit() else address)
    return client
tcp, unix = socket.create_server(('127.0.0.1', 0)), socket.socket(socket.AF_UNIX)
own = f'own-{os.getpid()}.sock'
unix.bind(own)
unix.listen()
held = [socket.socketpair(), connect(str(tcp.getsockname()[1])), connect(own), tcp.accept(), unix.accept(), connect(own)]
held += map(connect, sys.argv[2:])
time.sleep(float(sys.argv[1]))
";

fn outside(run: &Finished) -> Vec<Value> {
    let servers = run.attempt(0)["evidence"]["outside"].as_array().into_iter().flatten();
    servers.map(|server| server["address"].clone()).collect()
}

#[test]
fn work_sent_to_dockers_socket_is_reported_as_not_limited() {
    let project = Project::new();
    let path = project.path("docker.sock");
    let mock = UnixListener::bind(&path).unwrap();
    std::thread::spawn(move || {
        for mut connection in mock.incoming().flatten() {
            let _ = std::io::copy(&mut connection, &mut std::io::sink());
        }
    });
    project.write("client.py", CLIENT);
    let run = |seconds| project.shell("run --profile idle", &format!("python3 client.py {seconds} docker.sock"));
    let run = given_time(run, |run| !outside(run).is_empty());
    assert_eq!(outside(&run), [json!(path)]);
    run.expect(0).says("Servers outside the sandbox").says("Docker").says("was not limited");
}

#[test]
fn outside_servers_are_named_with_their_process_even_before_they_accept() {
    let project = Project::new();
    let (tcp, _unix) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(project.path("db.sock")).unwrap());
    let address = tcp.local_addr().unwrap();
    project.write("client.py", CLIENT);
    let run = |seconds| {
        project.shell("run --profile idle", &format!("python3 client.py {seconds} db.sock {}", address.port()))
    };
    let run = given_time(run, |run| outside(run).len() >= 2);
    assert_eq!(outside(&run), [json!(project.path("db.sock")), json!(address.to_string())]);
    let us = std::fs::read_to_string("/proc/self/comm").unwrap();
    run.says(&format!("{address} ({})", us.trim()));
}

#[test]
fn a_profiles_service_is_not_an_outside_server() {
    let project = Project::new();
    let _mock = UnixListener::bind(project.path("db.sock")).unwrap();
    let service = "import socket, time
server = socket.socket(socket.AF_UNIX)
server.bind('service.sock')
server.listen()
open('ready', 'w')
time.sleep(1000)";
    project.write("client.py", CLIENT).write("service.py", service);
    project.write("p.toml", "[[service]]\nname = 'api'\nstart = 'python3 service.py'\nready = 'test -e ready'\n");
    let run = |seconds| {
        project.shell(
            "run --profile p.toml",
            &format!("python3 client.py {seconds} service.sock db.sock; rm ready service.sock"),
        )
    };
    assert_eq!(outside(&given_time(run, |run| !outside(run).is_empty())), [json!(project.path("db.sock"))]);
}

#[test]
fn a_server_whose_process_cannot_be_seen_is_outside_only_if_it_outlasts_the_attempt() {
    // A descriptor in flight is in no process, just like one of another user or of a process that is exiting.
    let hidden = "import socket, sys, time
server = socket.create_server(('127.0.0.1', 0))
client, pair = socket.create_connection(server.getsockname()), socket.socketpair()
socket.send_fds(pair[0], [b'x'], [server.fileno()])
server.close()
other = socket.create_connection(('127.0.0.1', int(sys.argv[2])))
time.sleep(float(sys.argv[1]))";
    let project = Project::new();
    project.write("hidden.py", hidden);
    let (listener, (sender, _receiver)) = (TcpListener::bind("127.0.0.1:0").unwrap(), UnixStream::pair().unwrap());
    let address = listener.local_addr().unwrap();
    let descriptors = [listener.as_raw_fd()];
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(sender.as_raw_fd(), &[IoSlice::new(b"x")], &rights, MsgFlags::empty(), None).unwrap();
    drop(listener);
    let run = |seconds| project.shell("run --profile idle", &format!("python3 hidden.py {seconds} {}", address.port()));
    assert_eq!(outside(&given_time(run, |run| !outside(run).is_empty())), [json!(address.to_string())]);
}
