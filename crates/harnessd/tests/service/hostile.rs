use harness_core::protocol::{Request, Response, SandboxSpec, VERSION};

use crate::support::{Service, until};

#[test]
fn an_oversized_request_is_refused() {
    let service = Service::start("");
    let mut client = service.raw().greeted();
    client.send(&vec![b' '; 1 << 20]);
    assert!(client.refusal().contains("at most 64 KiB"));
}

#[test]
fn a_malformed_request_is_refused_and_its_client_dropped() {
    let service = Service::start("");
    let nested = format!("{{\"request\":\"list\",\"x\":{}\n", "[".repeat(50_000));
    for bytes in [b"\xff\xfe\n".as_slice(), b"null\n", b"{\"request\":\"exec\"}\n", nested.as_bytes()] {
        let mut client = service.raw().greeted();
        client.send(bytes);
        assert!(client.refusal().contains("malformed"));
        assert_eq!(client.response(), None);
    }
}

#[test]
fn another_protocol_version_is_told_ours_and_served_nothing() {
    let service = Service::start("");
    let mut client = service.raw();
    assert_eq!(client.call(&Request::Hello { version: VERSION + 1 }), Response::Hello { version: VERSION });
    assert!(matches!(client.call(&Request::List { project: None }), Response::Refused { .. }));
}

#[test]
fn silent_slow_and_flooding_clients_do_not_keep_another_waiting() {
    let service = Service::start("");
    let _silent = service.raw();
    let mut slow = service.raw().greeted();
    slow.send(b"{\"request\":");
    let mut flood = service.raw().greeted();
    // It reads no response, so the service must drop it or stop reading.
    let flooding = std::thread::spawn(move || flood.send(&b"{\"request\":\"list\"}\n".repeat(1 << 20)));
    let daemon = service.client();
    let id = daemon.create(SandboxSpec { label: "a\x1b[2Jb".into(), ..SandboxSpec::default() }).unwrap().id;
    let listed = daemon.list().unwrap();
    assert_eq!((listed[0].id, listed[0].label.as_str()), (id, "a [2Jb"));
    drop((daemon, service));
    flooding.join().unwrap();
}

#[test]
fn a_connection_over_the_users_cap_is_refused_until_one_closes() {
    let service = Service::start("[per_user]\nconnections = 1");
    let connect = || harnessd::client::Daemon::connect_to(&service.socket()).ok();
    let mut first = None;
    until("the only connection", || {
        first = connect();
        first.is_some()
    });
    assert!(service.raw().refusal().contains("per_user.connections"));
    drop(first);
    until("a free connection", || connect().is_some());
}
