use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// Delivers on another thread.
pub fn send(message: &'static str, to: Sender<&'static str>) -> JoinHandle<()> {
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(15));
        to.send(message).ok();
    })
}
