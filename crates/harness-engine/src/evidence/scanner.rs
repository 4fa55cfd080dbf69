//! The thread that looks over the command's processes, within a small share of one core.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use harness_core::record::{OutsideServer, WatchedEnv};
use harness_host::clock::thread_time;

use super::environment::Environments;
use super::outside::Outside;

const SHARE_OF_A_CORE: f64 = 0.003;
/// Most processes and connections start early, so the first scans may use this much CPU time on top.
const INITIAL_BUDGET: Duration = Duration::from_millis(8);

struct Request {
    pids: Vec<i32>,
    /// Present if the scan must not be skipped. It is dropped afterwards, which wakes the caller.
    done: Option<SyncSender<()>>,
}

type Findings = (Vec<OutsideServer>, Vec<WatchedEnv>);

pub struct Scanner {
    requests: SyncSender<Request>,
    thread: JoinHandle<Findings>,
}

impl Scanner {
    pub fn start(root: i32, watch_env: Vec<String>) -> std::io::Result<Self> {
        let (requests, inbox) = sync_channel::<Request>(1);
        let thread = std::thread::Builder::new().spawn(move || {
            let (start, mut outside, mut environments) =
                (Instant::now(), Outside::default(), Environments::new(root, watch_env));
            for request in inbox {
                if request.done.is_some() || thread_time() <= INITIAL_BUDGET + start.elapsed().mul_f64(SHARE_OF_A_CORE)
                {
                    environments.scan(&request.pids);
                    outside.scan(&request.pids);
                }
            }
            (outside.finish(), environments.finish())
        })?;
        Ok(Self { requests, thread })
    }

    /// Returns at once. The processes are passed over if the thread is busy or has spent its share.
    pub fn try_scan(&self, pids: &[i32]) {
        let _ = self.requests.try_send(Request { pids: pids.to_vec(), done: None });
    }

    /// Returns when the processes have been looked at.
    pub fn scan_now(&self, pids: &[i32]) {
        let (done, wait) = sync_channel(0);
        let _ = self.requests.send(Request { pids: pids.to_vec(), done: Some(done) });
        let _ = wait.recv();
    }

    pub fn finish(self) -> Findings {
        drop(self.requests);
        self.thread.join().unwrap_or_default()
    }
}
