//! Servers that the command is connected to and that are not in any sandbox of ours.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;

use harness_core::lock;
use harness_core::record::OutsideServer;
use harness_host::process::lineage;
use procfs::process::all_processes;

use super::sockets::{self, Role, Sockets};

const MOST_SERVERS: usize = 100;
/// A socket that no table knows after this many lookups is not for TCP, or is never connected.
const MOST_LOOKUPS: u8 = 3;

#[derive(Default)]
pub struct Outside {
    /// The command's sockets at the last scan, and how often each has been looked up.
    lookups: HashMap<u64, u8>,
    /// Each server's address, with its program's name if that is known.
    found: BTreeMap<String, Option<String>>,
    /// Listeners that no visible process holds: another user's, or the command's own as it exits.
    /// Only the first kind outlasts the attempt.
    unowned: Vec<(String, u64)>,
}

impl Outside {
    pub fn scan(&mut self, pids: &[i32]) {
        let held: HashSet<u64> = pids.iter().flat_map(|pid| sockets::held_by(*pid)).collect();
        self.lookups.retain(|inode, _| held.contains(inode));
        let (tables, mut servers) = (Sockets::new(), BTreeMap::new());
        for &inode in &held {
            let lookups = self.lookups.entry(inode).or_default();
            if *lookups < MOST_LOOKUPS {
                let role = tables.role(inode);
                *lookups = if role.is_some() { MOST_LOOKUPS } else { *lookups + 1 };
                if let Some(Role::Client { address, server }) = role
                    && !self.found.contains_key(address)
                    && !server.is_some_and(|server| held.contains(&server))
                    && !is_inherited(inode)
                {
                    servers.insert(address, *server);
                }
            }
        }
        for (address, server) in servers.into_iter().take(MOST_SERVERS - self.found.len()) {
            if let Owner::Outside(process) = server.map_or(Owner::Outside(None), owner) {
                let listener = server.filter(|server| matches!(tables.role(*server), Some(Role::Listener(_))));
                self.unowned.extend(listener.filter(|_| process.is_none()).map(|inode| (address.clone(), inode)));
                self.found.insert(address.clone(), process);
            }
        }
    }

    /// Once every process of the command is gone.
    pub fn finish(mut self) -> Vec<OutsideServer> {
        let tables = Sockets::new();
        for (address, _) in self.unowned.iter().filter(|(_, listener)| tables.role(*listener).is_none()) {
            self.found.remove(address);
        }
        self.found.into_iter().map(|(address, process)| OutsideServer { address, process }).collect()
    }
}

/// Whether the command got the socket from us, such as a standard stream that leads to the journal.
fn is_inherited(inode: u64) -> bool {
    sockets::held_by(std::process::id() as i32).any(|own| own == inode)
}

#[derive(Clone)]
enum Owner {
    /// A process of this run, such as a profile's service; or one that has gone.
    Ours,
    /// With its program's name, unless it belongs to another user.
    Outside(Option<String>),
}

fn owner(server: u64) -> Owner {
    // The search reads every descriptor on the machine, and each attempt meets the same servers.
    static KNOWN: Mutex<BTreeMap<u64, Owner>> = Mutex::new(BTreeMap::new());
    lock(&KNOWN).entry(server).or_insert_with(|| search(server)).clone()
}

fn search(server: u64) -> Owner {
    let mut processes = all_processes().into_iter().flatten().flatten();
    match processes.find(|process| sockets::held_by(process.pid).any(|inode| inode == server)) {
        Some(process) if !is_outside(process.pid) => Owner::Ours,
        Some(process) => Owner::Outside(process.stat().ok().map(|stat| stat.comm)),
        None if Sockets::new().role(server).is_some() => Owner::Outside(None),
        None => Owner::Ours,
    }
}

/// Whether its ancestors lead to the top without passing through us.
fn is_outside(pid: i32) -> bool {
    let us = std::process::id() as i32;
    lineage(pid).take_while(|process| process.pid != us).any(|process| process.ppid == 0)
}
