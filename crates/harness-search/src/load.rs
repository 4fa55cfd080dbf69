//! Conditions that act on a whole attempt, and the keys of a profile that each sets.

use harness_core::profile::{Io, Neighbour, NeighbourKind, Profile, Stalls};
use harness_core::record::TestId;
use harness_core::units::{Bytes, Rate, Span, short_ms};

/// Steady load leaves the command at least this share of its cores' time, in percent.
pub const LEAST_SHARE: u32 = 20;

/// One of the conditions in the user's own profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Quota,
    Io,
    Memory,
    Pids,
    Neighbours,
    Stalls,
    Holds,
    Services,
}

/// A condition of a whole attempt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Load {
    Base(Part),
    Quota {
        cores: u32,
        percent: u32,
    },
    Hogs {
        cores: u32,
        per_core: u32,
    },
    /// Keeps the quota and the neighbours to one test, or to any.
    During(TestId),
    Stalls {
        length: Span,
        test: Option<TestId>,
    },
    Disk,
    Memory {
        max: Option<Bytes>,
    },
    ServiceQuota {
        service: String,
        percent: u32,
    },
    ServiceStalls {
        service: String,
        length: Span,
    },
}

impl Part {
    fn copy(self, from: &Profile, to: &mut Profile) {
        match self {
            Self::Quota => to.cpu = from.cpu,
            Self::Io => to.io = from.io,
            Self::Memory => to.memory = from.memory,
            Self::Pids => to.pids = from.pids,
            Self::Neighbours => to.neighbours.extend(&from.neighbours),
            Self::Stalls => to.stalls.clone_from(&from.stalls),
            Self::Holds => to.holds.clone_from(&from.holds),
            Self::Services => to.services.clone_from(&from.services),
        }
    }

    /// Those that `base` has.
    pub fn all_of(base: &Profile) -> Vec<Self> {
        let parts = [
            Self::Quota,
            Self::Io,
            Self::Memory,
            Self::Pids,
            Self::Neighbours,
            Self::Stalls,
            Self::Holds,
            Self::Services,
        ];
        let is_present = |part: &Self| {
            let mut alone = base.without_contention();
            part.copy(base, &mut alone);
            alone.contends()
        };
        parts.into_iter().filter(is_present).collect()
    }
}

fn stalls_of(length: Span, test: Option<TestId>) -> Option<Stalls> {
    Some(Stalls { shortest: Some(length), longest: Some(length), every: None, test })
}

impl Load {
    pub fn apply(&self, base: &Profile, profile: &mut Profile) {
        match self {
            Self::Base(part) => {
                part.copy(base, profile);
                profile.load_during.clone_from(&base.load_during);
            }
            Self::Quota { cores, percent } => {
                (profile.cpu.cores, profile.cpu.period) = (Some(*cores), None);
                profile.cpu.quota = (*percent < 100).then(|| f64::from(cores * percent) / 100.0);
            }
            Self::Hogs { cores, per_core } => {
                profile.cpu.cores = Some(*cores);
                profile.neighbours.push(Neighbour::steady(NeighbourKind::Cpu, cores * per_core));
            }
            Self::During(test) => profile.load_during = Some(test.clone()),
            Self::Stalls { length, test } => profile.stalls = stalls_of(*length, test.clone()),
            Self::Disk => {
                profile.io = Io { write: Some(Rate(Bytes::mib(10))), write_iops: Some(100), ..profile.io };
                profile.neighbours.push(Neighbour::steady(NeighbourKind::Disk, 2));
            }
            Self::Memory { max } => {
                profile.memory.max = max.or(profile.memory.max);
                profile.neighbours.push(Neighbour::steady(NeighbourKind::Memory, 2));
            }
            Self::ServiceQuota { service, percent } => {
                for service in profile.services.iter_mut().filter(|known| known.name == *service) {
                    service.cpu.quota = Some(f64::from(service.cpu.cores.unwrap_or(2) * percent) / 100.0);
                }
            }
            Self::ServiceStalls { service, length } => {
                for service in profile.services.iter_mut().filter(|known| known.name == *service) {
                    service.stalls = stalls_of(*length, None);
                }
            }
        }
    }

    /// Completes "it fails when".
    pub fn clause(&self) -> Option<String> {
        let cores = |count: u32| if count == 1 { "one core".to_owned() } else { format!("{count} cores") };
        Some(match self {
            Self::Base(Part::Quota) => "the profile's CPU quota applies".into(),
            Self::Base(Part::Io) => "the profile's IO limits apply".into(),
            Self::Base(Part::Memory) => "the profile's memory limit applies".into(),
            Self::Base(Part::Pids) => "the profile's process limit applies".into(),
            Self::Base(Part::Neighbours) => "the profile's neighbours run".into(),
            Self::Base(Part::Stalls) => "the profile's stalls apply".into(),
            Self::Base(Part::Holds) => "the profile's holds apply".into(),
            Self::Base(Part::Services) => "the profile's services are limited".into(),
            Self::Quota { cores: count, percent: 100.. } => format!("it has only {}", cores(*count)),
            Self::Quota { cores: count, percent } => format!("it gets {percent}% of {}", cores(*count)),
            Self::Hogs { cores: count, per_core } => {
                format!("it shares {} with {} busy processes", cores(*count), count * per_core)
            }
            Self::During(_) => return None,
            Self::Stalls { length, .. } => {
                format!("the whole command stalls for {} at a time", short_ms(length.as_ms()))
            }
            Self::Disk => "the disk is slow and another job writes to it".into(),
            Self::Memory { max: Some(max) } => format!("memory is cut to {}", max.rounded()),
            Self::Memory { max: None } => "another job churns memory".into(),
            Self::ServiceQuota { service, percent } => {
                format!("the service `{service}` gets {percent}% of its CPU time")
            }
            Self::ServiceStalls { service, length } => {
                format!("the service `{service}` stalls for {}", short_ms(length.as_ms()))
            }
        })
    }

    /// The next step towards no load, or the same load if there is none.
    pub fn milder(&self) -> Self {
        let mut milder = self.clone();
        match &mut milder {
            Self::Quota { percent, .. } | Self::ServiceQuota { percent, .. } => *percent = (*percent * 3 / 2).min(100),
            Self::Hogs { per_core, .. } => *per_core = per_core.div_ceil(2),
            _ => {}
        }
        milder
    }

    /// The kind of contention, for counts of what was covered.
    pub fn kind(&self) -> Option<&'static str> {
        Some(match self {
            Self::Base(_) => "the base profile",
            Self::Quota { .. } => "a CPU quota",
            Self::Hogs { .. } => "CPU neighbours",
            Self::During(_) => return None,
            Self::Stalls { .. } => "stalls",
            Self::Disk => "a slow disk",
            Self::Memory { .. } => "memory pressure",
            Self::ServiceQuota { .. } | Self::ServiceStalls { .. } => "a slow service",
        })
    }
}
