//! The thread that looks over the command's processes, within a small share of one core.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use harness_core::record::{OutsideServer, WatchedEnv};
use harness_host::clock::thread_time;

use super::environment::Environments;
use super::outside::Outside;

const SHARE_OF_A_CORE: f64 = 0.003;
/// Most processes and connections start early, so the first looks are on credit.
const CREDIT: Duration = Duration::from_millis(8);

struct Order {
    pids: Vec<i32>,
    /// Present on an order that must be carried out; dropped once it has been.
    done: Option<SyncSender<()>>,
}

type Findings = (Vec<OutsideServer>, Vec<WatchedEnv>);

pub struct Scanner {
    orders: SyncSender<Order>,
    thread: JoinHandle<Findings>,
}

impl Scanner {
    pub fn start(root: i32, watch_env: Vec<String>) -> std::io::Result<Self> {
        let (orders, inbox) = sync_channel::<Order>(1);
        let thread = std::thread::Builder::new().spawn(move || {
            let (start, mut outside, mut environments) =
                (Instant::now(), Outside::default(), Environments::new(root, watch_env));
            for order in inbox {
                if order.done.is_some() || thread_time() <= CREDIT + start.elapsed().mul_f64(SHARE_OF_A_CORE) {
                    environments.scan(&order.pids);
                    outside.scan(&order.pids);
                }
            }
            (outside.finish(), environments.finish())
        })?;
        Ok(Self { orders, thread })
    }

    /// Returns at once. The processes are passed over if the thread is busy or has spent its share.
    pub fn offer(&self, pids: &[i32]) {
        let _ = self.orders.try_send(Order { pids: pids.to_vec(), done: None });
    }

    /// Returns when the processes have been looked at.
    pub fn insist(&self, pids: &[i32]) {
        let (done, wait) = sync_channel(0);
        let _ = self.orders.send(Order { pids: pids.to_vec(), done: Some(done) });
        let _ = wait.recv();
    }

    pub fn finish(self) -> Findings {
        drop(self.orders);
        self.thread.join().unwrap_or_default()
    }
}
