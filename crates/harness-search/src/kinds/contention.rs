//! The whole command is short of something: stalls, a quota, neighbours, a slow disk, memory, a slow service.

use harness_core::points::{ANY, Hold, OWN, PointKind, Relation};
use harness_core::profile::Profile;
use harness_core::record::{Limit, TestId};
use harness_core::units::Bytes;

use super::{Candidate, DelayKind, Target, is_sleep};
use crate::load::{LEAST_SHARE, Load, Part};
use crate::priors;
use crate::recipe::{Recipe, span};

/// A busy test this long is within five-fold of the usual time limits.
const SLOW_TEST_MS: f64 = 600.0;
/// Load lengthens a busy test this long by more than the realism bound lets holds do.
const BUSY_TEST_MS: f64 = 200.0;

/// What the hunt can do on this machine.
pub struct Machine {
    /// With only the limits that are enforced.
    pub base: Profile,
    pub bound_ms: f64,
    pub missing: Vec<Limit>,
    pub can_slow_services: bool,
    /// The cores that the undelayed command kept busy.
    pub cores: u32,
}

/// What a test, or the whole command, used with no delay.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// It computed most of the time.
    pub is_busy: bool,
    pub writes_to_disk: bool,
    pub memory_peak: Option<Bytes>,
    /// It stands for a suite, whose tests are marked or not.
    pub suite_is_marked: Option<bool>,
    /// It cannot be held, so contention is all that there is.
    pub is_untraced: bool,
}

pub struct Contention;

impl DelayKind for Contention {
    fn propose(&self, target: &Target) -> Vec<Candidate> {
        let (machine, usage, test) = (&target.machine, target.usage, target.census.test.as_ref());
        let has = |limit| !machine.missing.contains(&limit);
        // Outside tests, steady load would mostly make the attempt longer.
        let during = |load: &Load| {
            let aim = test.cloned().or((usage.suite_is_marked == Some(true)).then(TestId::any));
            Recipe::under([load.clone()].into_iter().chain(aim.map(Load::During)).collect())
        };
        let hogs = Load::Hogs { cores: machine.cores, per_core: 100 / LEAST_SHARE - 1 };
        let quota = Load::Quota { cores: machine.cores, percent: LEAST_SHARE };
        let mut candidates = Vec::new();
        let mut offer =
            |is_offered: bool, recipe, chance| candidates.extend(is_offered.then(|| Candidate::new(recipe, chance)));

        let computes_for = |ms| usage.is_busy && target.census.duration_ms > ms;
        offer(computes_for(SLOW_TEST_MS), during(if has(Limit::Quota) { &quota } else { &hogs }), priors::SLOW_CPU);
        let own = target.census.threads.iter().find(|thread| thread.relation == Relation::Own);
        if let Some(hold) = own.and(target.spread(target.hold_on(OWN, OWN))) {
            let only_computes =
                own.is_some_and(|own| own.points.iter().filter(|it| is_sleep(it)).all(|it| it.waited_ms < 10.0));
            offer(
                computes_for(BUSY_TEST_MS) && only_computes,
                Recipe { holds: vec![hold], ..during(&hogs) },
                priors::SLOW_CPU,
            );
        }
        let syncs = !target.census.held_by(&Hold { at: Some(PointKind::Fsync), ..target.hold_on(ANY, ANY) }).is_empty();
        offer(has(Limit::Io) && syncs, Recipe::under(vec![Load::Disk]), priors::BROAD);
        if usage.suite_is_marked.is_none() && !usage.is_untraced {
            return candidates;
        }

        let blind = if usage.is_untraced { priors::BROAD } else { priors::BLIND };
        for share in [1.0, 0.2, 0.04] {
            let length = span(machine.bound_ms * share);
            offer(has(Limit::Stalls), Recipe::under(vec![Load::Stalls { length, test: test.cloned() }]), 2.0 * blind);
        }
        offer(true, during(&hogs), blind);
        offer(has(Limit::Quota), Recipe::under(vec![quota.clone()]), priors::BLIND);
        offer(
            has(Limit::Io),
            Recipe::under(vec![Load::Disk]),
            priors::BLIND * if usage.writes_to_disk { 4.0 } else { 0.5 },
        );
        // Room for what it needs, but not for its page cache to grow.
        let tight =
            usage.memory_peak.filter(|_| has(Limit::Memory)).map(|peak| Bytes::mib((peak.0 >> 20) * 5 / 4 + 32));
        offer(true, Recipe::under(vec![Load::Memory { max: tight }]), priors::BLIND / 2.0);
        // The user chose these conditions for a reason.
        let base: Vec<Load> = Part::all_of(&machine.base).into_iter().map(Load::Base).collect();
        offer(!base.is_empty(), Recipe::under(base), 1.0);
        for service in
            machine.base.services.iter().map(|service| service.name.clone()).filter(|_| machine.can_slow_services)
        {
            offer(
                true,
                Recipe::under(vec![Load::ServiceQuota { service: service.clone(), percent: LEAST_SHARE }]),
                1.0,
            );
            offer(
                true,
                Recipe::under(vec![Load::ServiceStalls { service, length: span(machine.bound_ms) }]),
                priors::BROAD,
            );
        }
        candidates
    }
}
