//! Has three thousand threads alive at once, then runs another program from one that is not the main thread.

use std::os::unix::process::CommandExt;
use std::sync::{Arc, Barrier};
use std::thread::Builder;

fn main() {
    let all = Arc::new(Barrier::new(3001));
    let spawn = |all: Arc<Barrier>| Builder::new().stack_size(64 << 10).spawn(move || all.wait()).unwrap();
    let threads: Vec<_> = (0..3000).map(|_| spawn(Arc::clone(&all))).collect();
    all.wait();
    let joined = threads.into_iter().flat_map(|thread| thread.join()).count();
    let exec = move || std::process::Command::new("sh").args(["-c", &format!("echo {joined}; exit 9")]).exec();
    panic!("{}", std::thread::spawn(exec).join().unwrap());
}
