//! Shares the hunt's time among holds and the loads that act on a whole attempt.

use harness_core::points::{Census, Point, PointKind, Relation, ThreadPoints};
use harness_core::record::{Limit, TestId};
use harness_core::units::Bytes;

use crate::recipe::{LEAST_SHARE, Load, Part, aim_of, span};
use crate::search::Ground;
use crate::seen::{Seen, TestSeen};

/// A busy test this long is within five-fold of the usual time limits.
const SLOW_TEST_MS: f64 = 600.0;
/// Load lengthens a busy test this long by more than the realism bound lets holds do.
const BUSY_TEST_MS: f64 = 200.0;
const PAUSE_MS: f32 = 10.0;

struct Arm {
    loads: Vec<Load>,
    with_holds: bool,
    weight: f64,
    /// In lengths of an undelayed attempt.
    spent: f64,
    tries: u32,
}

pub struct Choice {
    pub arm: usize,
    pub loads: Vec<Load>,
    pub with_holds: bool,
}

pub struct Schedule {
    arms: Vec<Arm>,
    base: Vec<Load>,
    bound_ms: f64,
    undelayed_ms: f64,
    shard: (u32, u32),
}

impl Schedule {
    /// Weighs each load by what the undelayed attempt shows that the command depends on.
    pub fn new(ground: &Ground, undelayed: &Seen, traced: bool) -> Self {
        let has = |limit| !ground.missing.contains(&limit);
        let cpus_used = undelayed.totals.cpu_usec.unwrap_or(0) as f64 / 1e3 / undelayed.duration_ms.max(1.0);
        let cores = (cpus_used as u32).clamp(1, ground.base.cpu.cores.unwrap_or(u32::MAX));
        let computes = |test: &TestSeen, least_ms| {
            test.duration_ms > Some(least_ms) && undelayed.cpus_during(test).is_none_or(|cpus| cpus > 0.7)
        };
        // Load would only lengthen the pauses in which such a test waits for its peers.
        let pauses = |thread: &ThreadPoints| {
            let is_pause = |point: &Point| point.kind == PointKind::Timer && point.waited_ms >= PAUSE_MS;
            thread.relation == Relation::Own && thread.points.iter().any(is_pause)
        };
        let is_busy = |census: &&Census| {
            let test = census.test.as_ref().and_then(|id| undelayed.tests.get(id));
            test.is_some_and(|test| computes(test, BUSY_TEST_MS)) && !census.threads.iter().any(pauses)
        };
        let busy = undelayed.census.iter().filter(is_busy).count();
        let busy_share = busy as f64 / undelayed.tests.len().max(1) as f64;
        let mut slow: Vec<_> = undelayed
            .tests
            .iter()
            .filter(|(_, test)| test.failed == Some(false) && computes(test, SLOW_TEST_MS))
            .collect();
        slow.sort_by(|a, b| b.1.duration_ms.unwrap_or(0.0).total_cmp(&a.1.duration_ms.unwrap_or(0.0)));
        let syncs = |census: &&Census| {
            census.threads.iter().flat_map(|thread| &thread.points).any(|point| point.kind == PointKind::Fsync)
        };
        let syncing_share = undelayed.census.iter().filter(syncs).count() as f64 / undelayed.tests.len().max(1) as f64;
        let writes = undelayed.totals.disk_write_bytes > Some(1 << 20);
        // Room for what it needs, but not for its page cache to grow.
        let tight = undelayed
            .totals
            .memory_peak_bytes
            .filter(|_| has(Limit::Memory))
            .map(|peak| Bytes::mib((peak >> 20) * 5 / 4 + 32));

        let quota = Load::Quota { cores, percent: LEAST_SHARE };
        let hogs = Load::Hogs { cores, per_core: 100 / LEAST_SHARE - 1 };
        // Outside tests, steady load would mostly make the attempt longer.
        let during = |load: &Load, test: &TestId| {
            [load.clone()].into_iter().chain(undelayed.marked.then(|| Load::During(test.clone()))).collect()
        };
        let base: Vec<Load> = Part::all_of(&ground.base).into_iter().map(Load::Base).collect();
        let steady = if has(Limit::Quota) { &quota } else { &hogs };

        let mut arms = Vec::new();
        let mut add = |offered: bool, loads: Vec<Load>, with_holds: bool, weight: f64| {
            arms.extend(offered.then_some(Arm { loads, with_holds, weight, spent: 0.0, tries: 0 }));
        };
        add(traced, Vec::new(), true, 1.0);
        add(!base.is_empty(), Vec::new(), false, 1.1);
        for (rank, (test, _)) in slow.into_iter().take(if undelayed.marked { 8 } else { 1 }).enumerate() {
            add(true, during(steady, test), false, 0.7 / ((rank + 1) as f64).powi(2));
        }
        add(
            has(Limit::Stalls),
            vec![Load::Stalls { length: span(0.0), test: None }],
            false,
            if traced { 0.12 } else { 1.0 },
        );
        add(traced, during(&hogs, &TestId::any()), true, 0.12 + 0.3 * busy_share.powi(2));
        add(true, during(&hogs, &TestId::any()), false, 0.06);
        add(has(Limit::Quota), vec![quota.clone()], false, 0.04);
        let disk_weight = (0.6 * syncing_share.min(1.0)).max(if writes { 0.1 } else { 0.02 });
        add(has(Limit::Io), vec![Load::Disk], false, disk_weight);
        add(true, vec![Load::Memory { max: tight }], false, 0.015);
        for service in
            ground.base.services.iter().map(|service| service.name.clone()).filter(|_| ground.can_slow_services)
        {
            add(true, vec![Load::ServiceQuota { service: service.clone(), percent: LEAST_SHARE }], false, 0.9);
            add(true, vec![Load::ServiceStalls { service, length: span(0.0) }], false, 0.3);
        }

        // Holds alone may bring a busy test only just past its limit, where it fails now and then. So load goes first.
        for arm in arms.iter_mut().filter(|arm| arm.with_holds && !arm.loads.is_empty()) {
            arm.spent = -0.7 * busy_share.powi(2);
        }
        let (index, count) = ground.shard;
        if count > 1 {
            // A steady load is the same in every shard, so one shard takes it. Holds and stalls differ anyway.
            let mut turn = (1..=count).cycle();
            arms.retain(|arm| arm.with_holds || arm.loads.iter().any(Load::spends_bound) || turn.next() == Some(index));
        }
        let (bound_ms, undelayed_ms) = (ground.base.realism_bound().as_ms(), undelayed.duration_ms.max(1.0));
        Self { arms, base, bound_ms, undelayed_ms, shard: ground.shard }
    }

    /// `holds_left` is false when there is no thread to hold. A load for one test is offered while that `is_open`.
    pub fn next(&mut self, holds_left: bool, is_open: impl Fn(&TestId) -> bool) -> Option<Choice> {
        let due = |arm: &Arm| (arm.spent + 1.0) / arm.weight;
        let offered = |arm: &Arm| (holds_left || !arm.with_holds) && aim_of(&arm.loads).is_none_or(&is_open);
        let open = self.arms.iter_mut().enumerate().filter(|(_, arm)| offered(arm));
        let (index, arm) = open.min_by(|(_, a), (_, b)| due(a).total_cmp(&due(b)))?;
        // The bound first, then lengths spread ever more finely beneath it.
        let turn = arm.tries * self.shard.1 + self.shard.0 - 1;
        let length = span(self.bound_ms * 0.02_f64.powf((f64::from(turn) * 0.618_034).fract()));
        arm.tries += 1;
        arm.spent += 1.0;

        let own = crate::Recipe { loads: arm.loads.clone(), holds: Vec::new() }.with_delay(length).loads;
        let delays = arm.with_holds || own.iter().any(Load::spends_bound);
        // Steady load of ours replaces the profile's, since both together would leave the command too little.
        let steady = own.iter().any(|load| matches!(load, Load::Quota { .. } | Load::Hogs { .. }));
        let clashes = |load: &Load| {
            (delays && load.spends_bound()) || (steady && matches!(load, Load::Base(Part::Quota | Part::Neighbours)))
        };
        let loads = self.base.iter().filter(|load| !clashes(load)).cloned().chain(own).collect();
        Some(Choice { arm: index, loads, with_holds: arm.with_holds })
    }

    /// Slow loads get fewer turns. `duration_ms` leaves out the delay, which any turn may spend.
    pub fn charge(&mut self, arm: usize, duration_ms: f64) {
        self.arms[arm].spent += (duration_ms / self.undelayed_ms).max(1.0).sqrt() - 1.0;
    }
}
