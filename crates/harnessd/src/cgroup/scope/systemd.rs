//! Calls to systemd and logind. Each blocks, so make them on a thread of tokio's blocking pool.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use nix::unistd::geteuid;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus::zvariant::{DynamicType, OwnedObjectPath, OwnedValue, Type, Value};
use zbus::{Connection, MatchRule, MessageStream};

use super::unit::{Lifetime, Unit};
use crate::cgroup::PREFIX;
use crate::process::Identity;

const SYSTEMD: &str = "org.freedesktop.systemd1";
const OBJECT: &str = "/org/freedesktop/systemd1";
const MANAGER: &str = "org.freedesktop.systemd1.Manager";
const LOGIND: &str = "org.freedesktop.login1";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const TIMEOUT: Duration = Duration::from_secs(25);

/// The system's service manager, or this user's.
pub struct Manager {
    bus: Connection,
    /// What precedes its units in a cgroup's path.
    root: String,
}

/// The innermost slice and the unit that a cgroup is in, as the manager at `root` sees them.
fn slice_and_unit<'a>(path: &'a str, root: &str) -> Option<(&'a str, Option<&'a str>)> {
    // systemd puts `_` before a name that could be taken for a kernel file's.
    let names = path.split_once(root)?.1.split('/').map(|name| name.strip_prefix('_').unwrap_or(name));
    let slice = names.clone().take_while(|name| name.ends_with(".slice")).last();
    let unit = names.clone().find(|name| !name.ends_with(".slice")).filter(|name| name.contains('.'));
    Some((slice.unwrap_or("-.slice"), unit))
}

fn wait_for<T>(answer: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Handle::current()
        .block_on(async { tokio::time::timeout(TIMEOUT, answer).await })
        .context("systemd does not answer")?
}

impl Manager {
    // The sockets do not come from the environment: a service has no such variables, and a test suite may have a bus
    // of its own.
    pub fn system() -> Result<Self> {
        Self::connect("/run/dbus/system_bus_socket", "/".into())
    }

    pub fn user() -> Result<Self> {
        Self::connect(&format!("/run/user/{}/bus", geteuid()), format!("/user@{}.service/", geteuid()))
    }

    fn connect(socket: &str, root: String) -> Result<Self> {
        wait_for(async {
            let stream = tokio::net::UnixStream::connect(socket).await.context(socket.to_owned())?;
            Ok(Self { bus: zbus::connection::Builder::unix_stream(stream).build().await?, root })
        })
    }

    fn call<T: DeserializeOwned + Type>(
        &self,
        (service, object): (&str, &str),
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> Result<T> {
        wait_for(async {
            let reply = self.bus.call_method(Some(service), object, Some(interface), method, arguments).await?;
            Ok(reply.body().deserialize()?)
        })
    }

    /// This manager's unit that holds the cgroup with this path, if it has one.
    pub fn unit_of(&self, path: &str) -> Result<Option<Unit>> {
        let Some((_, Some(name))) = slice_and_unit(path, &self.root) else { return Ok(None) };
        let object: OwnedObjectPath = self.call((SYSTEMD, OBJECT), MANAGER, "GetUnit", &name)?;
        let properties: HashMap<String, OwnedValue> = self.call((SYSTEMD, &object), PROPERTIES, "GetAll", &"")?;
        Ok(Some(Unit::new(name, properties)))
    }

    /// The `pids.max` of a unit that sets none.
    pub fn default_tasks_max(&self) -> Result<u64> {
        let most: OwnedValue = self.call((SYSTEMD, OBJECT), PROPERTIES, "Get", &(MANAGER, "DefaultTasksMax"))?;
        Ok(most.try_into()?)
    }

    /// Whether this user's manager keeps running after their last logout. Ask on the system's bus.
    pub fn user_lingers(&self) -> Result<bool> {
        let object = format!("/org/freedesktop/login1/user/_{}", geteuid());
        let lingers: OwnedValue =
            self.call((LOGIND, &object), PROPERTIES, "Get", &("org.freedesktop.login1.User", "Linger"))?;
        Ok(lingers.try_into()?)
    }

    /// Moves `pids` from the cgroup at `path` to a new scope that stands in for its `unit`. Returns the scope's name.
    pub fn start_scope(&self, path: &str, unit: Option<&Unit>, pids: &[i32]) -> Result<String> {
        let first = Identity::of(pids[0]).context("the process has exited")?;
        let name = format!("{PREFIX}{}-{}.scope", first.pid, first.started);
        let mut properties: Vec<(&str, Value)> = vec![
            ("Description", "harness sandboxes".into()),
            ("PIDs", pids.iter().map(|&pid| pid as u32).collect::<Vec<_>>().into()),
            ("Delegate", true.into()),
            ("CollectMode", "inactive-or-failed".into()),
        ];
        properties.extend(slice_and_unit(path, &self.root).map(|(slice, _)| ("Slice", slice.into())));
        let mut mode = "fail";
        if let Some(unit) = unit {
            for (key, value) in &unit.copied {
                properties.push((key, value.try_clone()?.into()));
            }
            let names = vec![unit.name.as_str()].into();
            match unit.lifetime {
                // Unlike PartOf, this follows a crash and an exit too. In any other mode it would also start the
                // unit and all that it wants.
                Lifetime::MainProcess => {
                    properties.push(("BindsTo", names));
                    mode = "ignore-dependencies";
                }
                Lifetime::LastProcess => properties.push(("PartOf", names)),
                Lifetime::Unbounded => {}
            }
        }
        wait_for(self.start(&name, mode, properties)).with_context(|| format!("systemd did not start {name}"))?;
        Ok(name)
    }

    async fn start(&self, name: &str, mode: &str, properties: Vec<(&str, Value<'_>)>) -> Result<()> {
        let rule = MatchRule::builder().msg_type(zbus::message::Type::Signal).sender(SYSTEMD)?;
        let rule = rule.interface(MANAGER)?.member("JobRemoved")?.build();
        let mut finished = MessageStream::for_match_rule(rule, &self.bus, Some(4096)).await?;
        let no_other_units: &[(&str, &[(&str, Value)])] = &[];
        let arguments = (name, mode, properties, no_other_units);
        self.bus.call_method(Some(SYSTEMD), OBJECT, Some(MANAGER), "StartTransientUnit", &arguments).await?;
        while let Some(signal) = finished.next().await {
            let (_, _, unit, result): (u32, OwnedObjectPath, String, String) = signal?.body().deserialize()?;
            if unit == name {
                ensure!(result == "done", "its job ended as \"{result}\"; the journal says why");
                return Ok(());
            }
        }
        bail!("the bus hung up")
    }

    pub fn stop_unit(&self, name: &str) -> Result<()> {
        self.call::<OwnedObjectPath>((SYSTEMD, OBJECT), MANAGER, "StopUnit", &(name, "replace")).map(drop)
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
