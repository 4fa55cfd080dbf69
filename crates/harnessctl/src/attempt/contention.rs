//! What acts on the command while it runs: the neighbours, the quota's onset, and the stalls.

use std::sync::atomic::AtomicBool;

use anyhow::Result;
use harness_core::profile::{LoadFrom, Profile};
use harness_core::protocol::{Member, Role};
use harness_core::record::{Delay, Limit};

use super::{Leased, Setting};
use crate::load::Worker;
use crate::stalls::{self, Target};

pub struct Contention<'a> {
    profile: &'a Profile,
    leased: &'a Leased<'a>,
    seed: u64,
    expect_marks: bool,
    neighbours: Vec<Worker>,
    burner: Option<Worker>,
}

impl<'a> Contention<'a> {
    pub fn prepare(profile: &'a Profile, setting: &Setting, leased: &'a Leased) -> Result<Self> {
        let neighbours = profile.neighbours.iter().map(|_| Worker::spawn()).collect::<Result<_>>()?;
        let stalling = profile.stalls.is_some() && leased.sandbox.enforces(Limit::Stalls);
        let burner = stalling.then(Worker::spawn).transpose()?;
        Ok(Self { profile, leased, seed: setting.seed, expect_marks: setting.expect_marks, neighbours, burner })
    }

    pub fn members(&self) -> Vec<Member> {
        let neighbours = self.neighbours.iter().map(|worker| (worker, Role::Neighbour));
        let all = neighbours.chain(self.burner.iter().map(|worker| (worker, Role::Burner)));
        all.map(|(worker, role)| Member { pid: worker.pid(), role }).collect()
    }

    /// To be called once the members are in place, before the command starts.
    pub fn arm(&self) -> Result<()> {
        match self.profile.load_from {
            LoadFrom::Start => self.start_neighbours(),
            LoadFrom::FirstTest => self.apply_quota(false)?,
        }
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
    pub fn drive(&mut self, mut target: Target, over: &AtomicBool) -> Result<Vec<Delay>> {
        if self.profile.load_from == LoadFrom::FirstTest && target.await_first_test(over) {
            self.apply_quota(true)?;
            self.start_neighbours();
        }
        let (Some(burner), Some(stalls)) = (&mut self.burner, &self.profile.stalls) else { return Ok(Vec::new()) };
        let style = stalls::Style::new(stalls, self.profile.realism_bound(), self.seed);
        stalls::drive(style, target.expecting_marks(self.expect_marks), self.leased, burner, over)
    }

    /// Without these, the attempt met less contention than it says.
    pub fn deaths(&mut self) -> Vec<String> {
        let kinds =
            self.profile.neighbours.iter().map(|neighbour| format!("a {:?} neighbour", neighbour.kind).to_lowercase());
        let all =
            self.neighbours.iter_mut().zip(kinds).chain(self.burner.iter_mut().zip(["the stalls' burner".to_owned()]));
        all.filter_map(|(worker, name)| {
            Some(format!("{name} died early ({}), so there was less contention", worker.death()?))
        })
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
