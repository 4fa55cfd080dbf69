//! What acts on the command while it runs: the neighbours, the quota, and the stalls.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use harness_core::profile::Profile;
use harness_core::protocol::{Member, Role};
use harness_core::record::{Delay, Limit, TestId};
use harness_trace::SharedBudget;
use nix::sys::signal::Signal;

use super::Setting;
use crate::load::Worker;
use crate::procs;
use crate::sandbox::Leased;
use crate::stalls::{self, Target};

/// Setting a quota refills it, so the load stays on between tests that follow each other closely.
const LINGER: Duration = Duration::from_millis(30);

pub struct Contention<'a> {
    profile: &'a Profile,
    leased: &'a Leased<'a>,
    seed: u64,
    expect_marks: bool,
    neighbours: Vec<Worker>,
    burner: Option<Worker>,
    refusal: Option<String>,
}

impl<'a> Contention<'a> {
    pub fn prepare(profile: &'a Profile, setting: &Setting, leased: &'a Leased) -> Result<Self> {
        let neighbours = profile.neighbours.iter().map(|_| Worker::spawn()).collect::<Result<_>>()?;
        let stalling = profile.stalls.is_some() && leased.sandbox.enforces(Limit::Stalls);
        let burner = stalling.then(Worker::spawn).transpose()?;
        Ok(Self {
            profile,
            leased,
            seed: setting.seed,
            expect_marks: setting.expect_marks,
            neighbours,
            burner,
            refusal: None,
        })
    }

    pub fn members(&self) -> Vec<Member> {
        let neighbours = self.neighbours.iter().map(|worker| (worker, Role::Neighbour));
        let all = neighbours.chain(self.burner.iter().map(|worker| (worker, Role::Burner)));
        all.map(|(worker, role)| Member { pid: worker.pid(), role }).collect()
    }

    /// To be called once the members are in place, before the command starts.
    pub fn arm(&self) -> Result<()> {
        if self.profile.load_during.is_some() {
            return self.apply_quota(false);
        }
        self.start_neighbours();
        Ok(())
    }

    fn apply_quota(&self, on: bool) -> Result<()> {
        match self.profile.cpu.as_quota().filter(|_| self.leased.sandbox.enforces(Limit::Quota)) {
            Some(quota) => self.leased.daemon.set_quota(self.leased.sandbox.id, on.then_some(quota)),
            None => Ok(()),
        }
    }

    fn start_neighbours(&self) {
        let mut seeds = fastrand::Rng::with_seed(self.seed);
        for (worker, neighbour) in self.neighbours.iter().zip(&self.profile.neighbours) {
            worker.compete(*neighbour, seeds.u64(..), &self.leased.sandbox.cpus);
        }
    }

    /// Acts until `over` is set and this thread is unparked. Returns the stalls delivered.
    pub fn drive(
        &mut self,
        target: impl Fn() -> Target + Sync,
        budget: SharedBudget,
        over: &AtomicBool,
    ) -> Result<Vec<Delay>> {
        let mut burner = self.burner.take();
        let this = &*self;
        let stalls = std::thread::scope(|scope| {
            let follower =
                this.profile.load_during.as_ref().map(|test| scope.spawn(|| this.follow(test, target(), over)));
            let stalls = burner.as_mut().zip(this.profile.stalls.as_ref()).map(|(burner, stalls)| {
                let style = stalls::Style::new(stalls, this.profile.realism_bound(), this.seed);
                stalls::drive(
                    style.sharing(budget),
                    target().expecting_marks(this.expect_marks),
                    this.leased,
                    burner,
                    over,
                )
            });
            follower.map(|follower| follower.join().expect("the load's driver panicked")).transpose()?;
            stalls.transpose()
        });
        self.burner = burner;
        let delivered = stalls?.unwrap_or_default();
        self.refusal = delivered.refusal;
        Ok(delivered.stalls)
    }

    /// Keeps the quota and the neighbours to the time in which `test` runs.
    fn follow(&self, test: &TestId, mut target: Target, over: &AtomicBool) -> Result<()> {
        let pids: Vec<i32> = self.neighbours.iter().map(Worker::pid).collect();
        let (mut on, mut last_seen) = (false, None);
        while !over.load(SeqCst) {
            let (now, first_time) = (target.clock.elapsed(), last_seen.is_none());
            last_seen = target.is_running(test).then_some(now).or(last_seen);
            if on != last_seen.is_some_and(|seen| now - seen < LINGER) {
                on = !on;
                self.apply_quota(on)?;
                first_time.then(|| self.start_neighbours());
                procs::signal_all(&pids, if on { Signal::SIGCONT } else { Signal::SIGSTOP });
            }
            std::thread::sleep(stalls::POLL);
        }
        Ok(())
    }

    /// The ways in which the attempt met less contention than its profile says.
    pub fn shortfalls(&mut self) -> Vec<String> {
        let kinds =
            self.profile.neighbours.iter().map(|neighbour| format!("a {:?} neighbour", neighbour.kind).to_lowercase());
        let all =
            self.neighbours.iter_mut().zip(kinds).chain(self.burner.iter_mut().zip(["the stalls' burner".to_owned()]));
        all.filter_map(|(worker, name)| {
            Some(format!("{name} died early ({}), so there was less contention", worker.death()?))
        })
        .chain(self.refusal.take())
        .collect()
    }
}

impl Drop for Contention<'_> {
    /// The workers are waited for next, and a throttled one takes seconds to die.
    fn drop(&mut self) {
        if !self.neighbours.is_empty() || self.burner.is_some() {
            let _ = self.leased.daemon.lift(self.leased.sandbox.id);
        }
    }
}
