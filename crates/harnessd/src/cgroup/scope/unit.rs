//! The systemd unit that a process is in, and what the process would lose by leaving it.

use std::collections::HashMap;

use zbus::zvariant::{OwnedValue, Value};

/// Settings that cannot be read from the unit's cgroup files, and that a scope can be given too.
const COPIED: [&str; 9] = [
    "CPUWeight",
    "IOWeight",
    "IODeviceWeight",
    "DevicePolicy",
    "DeviceAllow",
    "IPAddressAllow",
    "IPAddressDeny",
    "SocketBindAllow",
    "SocketBindDeny",
];
/// Settings that systemd ties to the unit's own cgroup, and that we do not repeat on a scope.
const NOT_COPIED: [&str; 6] = [
    "RestrictNetworkInterfaces",
    "BindNetworkInterface",
    "NFTSet",
    "IPIngressFilterPath",
    "IPEgressFilterPath",
    "BPFProgram",
];

/// When systemd kills the processes of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// When the main process ends, or the unit is stopped.
    MainProcess,
    /// When the unit is stopped. It also ends with its last process, so a client's leaving may end it.
    LastProcess,
    /// Never: `KillMode=process` or `none`. They stay in its cgroup across a restart.
    Unbounded,
}

#[derive(Debug, PartialEq)]
pub struct Unit {
    pub name: String,
    pub lifetime: Lifetime,
    pub delegated: bool,
    /// The settings for a scope that stands in for this unit.
    pub copied: Vec<(&'static str, OwnedValue)>,
    /// A setting that such a scope would lack.
    pub not_copied: Option<&'static str>,
    /// `RestrictFileSystems=` holds in the unit's very cgroup, and not even in those beneath it.
    pub restricts_filesystems: bool,
    /// Changes at each start.
    invocation: Option<OwnedValue>,
}

impl Unit {
    /// From all of the unit's D-Bus properties. Those that this systemd does not know are absent.
    pub fn new(name: &str, mut properties: HashMap<String, OwnedValue>) -> Self {
        let is = |key: &str, value: Value| properties.get(key).is_some_and(|found| **found == value);
        let has_main_process = properties.get("MainPID").is_some_and(|pid| **pid != Value::U32(0));
        let lifetime = if is("KillMode", "process".into()) || is("KillMode", "none".into()) {
            Lifetime::Unbounded
        } else if has_main_process && !is("ExitType", "cgroup".into()) {
            Lifetime::MainProcess
        } else {
            Lifetime::LastProcess
        };
        let sets = |key: &&str| properties.get(*key).is_some_and(|value| is_set(value));
        let loses_deadline = sets(&"RuntimeMaxUSec") && lifetime == Lifetime::LastProcess;
        Self {
            name: name.into(),
            lifetime,
            delegated: is("Delegate", true.into()),
            not_copied: NOT_COPIED.into_iter().find(sets).or(loses_deadline.then_some("RuntimeMaxSec")),
            restricts_filesystems: sets(&"RestrictFileSystems"),
            copied: COPIED
                .into_iter()
                .filter_map(|key| Some((key, properties.remove(key).filter(|value| is_set(value))?)))
                .collect(),
            invocation: properties.remove("InvocationID"),
        }
    }
}

/// Unset, a setting is empty, `auto`, the largest number, or a pair of `false` (a deny list) and an empty list.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Array(list) => !list.is_empty(),
        Value::Str(text) => !matches!(text.as_str(), "" | "auto"),
        Value::U64(number) => *number != u64::MAX,
        Value::Bool(is_allow_list) => *is_allow_list,
        Value::Structure(pair) => pair.fields().iter().any(is_set),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit<const N: usize>(properties: [(&str, Value); N]) -> Unit {
        Unit::new("a.service", properties.map(|(key, value)| (key.into(), value.try_into().unwrap())).into())
    }

    fn list(is_allow_list: bool, names: &[&'static str]) -> Value<'static> {
        zbus::zvariant::Structure::from((is_allow_list, names.to_vec())).into()
    }

    #[test]
    fn confinement_that_a_scope_would_lack_is_named() {
        let no_sets = Vec::<(i32, i32, &str, &str)>::new();
        let plain = unit([("RestrictNetworkInterfaces", list(false, &[])), ("NFTSet", no_sets.into())]);
        assert_eq!((plain.not_copied, plain.restricts_filesystems), (None, false));
        for interfaces in [list(true, &[]), list(false, &["eth0"])] {
            assert_eq!(unit([("RestrictNetworkInterfaces", interfaces)]).not_copied, Some("RestrictNetworkInterfaces"));
        }
        assert_eq!(unit([("NFTSet", vec![(0, 1, "filter", "ci")].into())]).not_copied, Some("NFTSet"));
        assert!(unit([("RestrictFileSystems", list(true, &["ext4"]))]).restricts_filesystems);
    }

    #[test]
    fn a_deadline_follows_only_from_a_unit_that_lives_on_when_its_client_leaves() {
        let deadline = || ("RuntimeMaxUSec", Value::U64(60_000_000));
        assert_eq!(unit([deadline(), ("MainPID", Value::U32(7))]).not_copied, None);
        assert_eq!(unit([deadline()]).not_copied, Some("RuntimeMaxSec"));
    }
}
