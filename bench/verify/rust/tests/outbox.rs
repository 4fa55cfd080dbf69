use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

#[test]
fn delivers() {
    let (sender, inbox) = channel();
    outbox::send("hello", sender);
    thread::sleep(Duration::from_millis(80));
    assert_eq!(inbox.try_recv(), Ok("hello"));
}
