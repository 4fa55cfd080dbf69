//! Asks systemd for a delegated scope.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use nix::unistd::geteuid;
use zbus::zvariant::{OwnedObjectPath, OwnedValue, Value};
use zbus::{Connection, MatchRule, MessageStream};

use crate::cgroup::PREFIX;
use crate::process::Identity;

const SYSTEMD: Option<&str> = Some("org.freedesktop.systemd1");
const OBJECT: &str = "/org/freedesktop/systemd1";
const MANAGER: &str = "org.freedesktop.systemd1.Manager";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const PATIENCE: Duration = Duration::from_secs(25);
/// What confines a unit and cannot be copied from its cgroup's files.
const CONFINEMENT: [&str; 8] = [
    "CPUWeight",
    "IOWeight",
    "DevicePolicy",
    "DeviceAllow",
    "IPAddressAllow",
    "IPAddressDeny",
    "SocketBindAllow",
    "SocketBindDeny",
];

/// The system's manager for root, and the user's own for anyone else.
pub struct Manager(Connection);

/// The innermost slice and the unit that a cgroup is in, as the manager at `root` sees them.
fn slice_and_unit<'a>(path: &'a str, root: &str) -> Option<(&'a str, Option<&'a str>)> {
    // systemd puts `_` before a name that could be taken for a kernel file's.
    let names = path.split_once(root)?.1.split('/').map(|name| name.strip_prefix('_').unwrap_or(name));
    let slice = names.clone().take_while(|name| name.ends_with(".slice")).last();
    let unit = names.clone().find(|name| !name.ends_with(".slice")).filter(|name| name.contains('.'));
    Some((slice.unwrap_or("-.slice"), unit))
}

impl Manager {
    pub async fn connect() -> Result<Self> {
        // Not from the environment: a service has no such variables, and a test suite may have a bus of its own.
        let socket = match geteuid().as_raw() {
            0 => "/run/dbus/system_bus_socket".into(),
            uid => format!("/run/user/{uid}/bus"),
        };
        let stream = tokio::net::UnixStream::connect(&socket).await.context(socket)?;
        let connection = zbus::connection::Builder::unix_stream(stream).build();
        Ok(Self(tokio::time::timeout(PATIENCE, connection).await.context("the bus does not answer")??))
    }

    /// Moves `pids` to a new scope beside the unit that holds the cgroup `origin`, and returns its name.
    pub async fn start_scope(&self, origin: &str, pids: &[i32], confined: bool) -> Result<String> {
        let first = Identity::of(pids[0]).context("the process has exited")?;
        let name = format!("{PREFIX}{}-{}.scope", first.pid, first.started);
        let started = tokio::time::timeout(PATIENCE, self.start(&name, origin, pids, confined)).await;
        started.context("systemd does not answer")?.with_context(|| format!("systemd did not start {name}"))?;
        Ok(name)
    }

    async fn start(&self, name: &str, origin: &str, pids: &[i32], confined: bool) -> Result<()> {
        let mut properties: Vec<(&str, Value)> = vec![
            ("Description", "harness sandboxes".into()),
            ("PIDs", pids.iter().map(|&pid| pid as u32).collect::<Vec<_>>().into()),
            ("Delegate", true.into()),
            ("CollectMode", "inactive-or-failed".into()),
        ];
        let root = if geteuid().is_root() { "/".into() } else { format!("/user@{}.service/", geteuid()) };
        if let Some((slice, unit)) = slice_and_unit(origin, &root) {
            properties.push(("Slice", slice.into()));
            // Stopping that unit still stops what it started.
            properties.extend(unit.map(|unit| ("PartOf", vec![unit].into())));
            if let Some(unit) = unit.filter(|_| confined) {
                let mut theirs = self.properties(unit).await?;
                properties.extend(CONFINEMENT.into_iter().filter_map(|key| Some((key, theirs.remove(key)?.into()))));
            }
        }

        let rule =
            MatchRule::builder().msg_type(zbus::message::Type::Signal).interface(MANAGER)?.member("JobRemoved")?;
        let mut finished =
            MessageStream::for_match_rule(rule.sender("org.freedesktop.systemd1")?.build(), &self.0, Some(4096))
                .await?;
        let no_other_units: &[(&str, &[(&str, Value)])] = &[];
        let call = (name, "fail", properties, no_other_units);
        self.0.call_method(SYSTEMD, OBJECT, Some(MANAGER), "StartTransientUnit", &call).await?;
        while let Some(signal) = finished.next().await {
            let (_, _, unit, result): (u32, OwnedObjectPath, String, String) = signal?.body().deserialize()?;
            if unit == name {
                ensure!(result == "done", "its job ended as \"{result}\"; the journal says why");
                return Ok(());
            }
        }
        bail!("the bus hung up")
    }

    /// The `pids.max` of a unit that sets none.
    pub async fn default_tasks_max(&self) -> Result<u64> {
        let name = (MANAGER, "DefaultTasksMax");
        let value = self.0.call_method(SYSTEMD, OBJECT, Some(PROPERTIES), "Get", &name).await?;
        Ok(value.body().deserialize::<OwnedValue>()?.try_into()?)
    }

    async fn properties(&self, unit: &str) -> Result<HashMap<String, OwnedValue>> {
        let found = self.0.call_method(SYSTEMD, OBJECT, Some(MANAGER), "GetUnit", &unit).await?;
        let object: OwnedObjectPath = found.body().deserialize()?;
        let all = self.0.call_method(SYSTEMD, &object, Some(PROPERTIES), "GetAll", &"").await?;
        Ok(all.body().deserialize()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_goes_in_the_callers_slice_as_each_manager_sees_it() {
        let terminal = "/user.slice/user-7.slice/user@7.service/app.slice/term.scope/tab";
        assert_eq!(slice_and_unit(terminal, "/"), Some(("user-7.slice", Some("user@7.service"))));
        assert_eq!(slice_and_unit(terminal, "/user@7.service/"), Some(("app.slice", Some("term.scope"))));
        assert_eq!(slice_and_unit("/user.slice/user-7.slice/session-1.scope", "/user@7.service/"), None);
        assert_eq!(slice_and_unit("/", "/"), Some(("-.slice", None)));
    }
}
