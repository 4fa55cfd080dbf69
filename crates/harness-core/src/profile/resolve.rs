//! Folds a chain of `extends` and the `--set` overrides into one profile.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Table, Value};

use super::error::Origin;
use super::layer::{Layer, NONE, is_key, removable};
use super::search_path::Source;
use super::{Profile, ProfileError, SearchPath, check};
use crate::record::Limit;

const LONGEST_CHAIN: usize = 16;

#[derive(Clone, Debug)]
pub struct Resolved {
    pub name: String,
    /// The file, or `built-in profile NAME`.
    pub location: String,
    pub profile: Profile,
    origins: BTreeMap<String, Origin>,
}

impl Resolved {
    /// Where the user asked for this limit; `None` if it comes from a built-in profile or is absent.
    pub fn demanded_at(&self, limit: Limit) -> Option<String> {
        let written = |(key, origin): &(&String, &Origin)| !origin.built_in && within(key, limit.key());
        self.origins.iter().rfind(written).map(|(_, origin)| origin.to_string())
    }

    /// Where a key was written, or else the nearest table around it.
    fn place_of(&self, mut key: &str) -> String {
        loop {
            match (self.origins.get(key), key.rsplit_once('.')) {
                (Some(origin), _) => return origin.to_string(),
                (None, Some((outer, _))) => key = outer,
                (None, None) => return self.location.clone(),
            }
        }
    }
}

fn within(key: &str, outer: &str) -> bool {
    key.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Reads the profile at a name or path, and applies overrides of the form `cpu.quota=0.25`.
pub fn resolve(name: &str, overrides: &[String], search: &SearchPath) -> Result<Resolved, ProfileError> {
    let chain = read_chain(name, search)?;
    let location = chain[0].0.label.clone();
    let (mut table, mut origins) = (Table::new(), BTreeMap::new());
    for (_, layer) in chain.into_iter().rev() {
        // What describes one profile does not describe those that extend it.
        table.retain(|key, _| !["description", "source"].contains(&key));
        origins.extend(layer.origins);
        merge(&mut table, layer.table, None, &mut origins);
    }
    table.remove("extends");

    let typed = |table: &Table, place: &str| {
        Profile::deserialize(table.clone()).map_err(|error| ProfileError::from_toml(place, &error))
    };
    let mut profile = typed(&table, &location)?;
    for assignment in overrides {
        let place = format!("--set {assignment}");
        let origin = Origin { source: place.clone(), line: None, built_in: false };
        set(&mut table, assignment, origin, &mut origins).map_err(|cause| ProfileError::new(&place, cause))?;
        profile = typed(&table, &place)?;
    }

    let resolved = Resolved { name: name.to_owned(), location, profile, origins };
    match check::check(&resolved.profile) {
        Ok(()) => Ok(resolved),
        Err((key, cause)) => Err(ProfileError::new(resolved.place_of(&key), format!("`{key}` {cause}"))),
    }
}

fn read_chain(name: &str, search: &SearchPath) -> Result<Vec<(Source, Layer)>, ProfileError> {
    let mut source = search.find(name, None).map_err(|cause| ProfileError::new("profile", cause))?;
    let mut chain: Vec<(Source, Layer)> = Vec::new();
    loop {
        let layer = Layer::parse(&source)?;
        let Some(parent) = layer.extends.clone() else {
            chain.push((source, layer));
            return Ok(chain);
        };
        let place = layer.origins["extends"].clone();
        let next = search.find(&parent, Some(&source)).map_err(|cause| ProfileError::new(&place, cause))?;
        chain.push((source, layer));

        let identity = |source: &Source| source.path.as_ref().and_then(|path| path.canonicalize().ok());
        if identity(&next).is_some() && chain.iter().any(|(seen, _)| identity(seen) == identity(&next)) {
            let steps: Vec<&str> = chain.iter().map(|(seen, _)| seen.label.as_str()).chain([&*next.label]).collect();
            let cause = format!("`extends` makes a cycle: {}; remove one of them", steps.join(" -> "));
            return Err(ProfileError::new(place, cause));
        }
        if chain.len() == LONGEST_CHAIN {
            let cause = format!("`extends` goes more than {LONGEST_CHAIN} profiles deep; merge some of them");
            return Err(ProfileError::new(place, cause));
        }
        source = next;
    }
}

fn takes_away(path: &[&str], value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(NONE)) && removable(path) && is_key(path)
}

/// Sections merge key by key; everything else, arrays included, is replaced.
fn merge(into: &mut Table, from: Table, section: Option<&str>, origins: &mut BTreeMap<String, Origin>) {
    for (key, value) in from {
        let path: Vec<&str> = section.into_iter().chain([key.as_str()]).collect();
        match value {
            value if takes_away(&path, &value) => {
                let dotted = path.join(".");
                origins.retain(|known, _| !within(known, &dotted));
                into.remove(&key);
            }
            Value::Table(inner) if section.is_none() => {
                if let Value::Table(existing) = into.entry(&key).or_insert_with(|| Table::new().into()) {
                    merge(existing, inner, Some(&key), origins);
                }
            }
            value => drop(into.insert(key, value)),
        }
    }
}

fn set(
    table: &mut Table,
    assignment: &str,
    origin: Origin,
    origins: &mut BTreeMap<String, Origin>,
) -> Result<(), String> {
    let (key, text) = assignment.split_once('=').ok_or("write KEY=VALUE, as in cpu.quota=0.25")?;
    let key = key.trim();
    let path: Vec<&str> = key.split('.').collect();
    if path == ["extends"] || path.len() > 4 {
        return Err("this key cannot be set; `harnessctl profiles show NAME` prints those that can".into());
    }
    // A shell has eaten the quotes, so what is not a TOML value is a string.
    let value = if path[0] == "env" { None } else { text.trim().parse::<Value>().ok() };
    let value = value.unwrap_or_else(|| text.into());
    origins.retain(|known, _| !within(known, key));

    let (last, outer) = path.split_last().expect("split yields at least one part");
    let mut steps = outer.iter();
    let mut inside = table;
    while let Some(step) = steps.next() {
        let found = match inside.entry(*step).or_insert_with(|| Table::new().into()) {
            Value::Array(items) => {
                let count = items.len();
                let item = steps.next().and_then(|index| items.get_mut(index.parse::<usize>().ok()?));
                item.ok_or_else(|| format!("`{step}` is a list of {count}; number one from 0, as in {step}.0.{last}"))?
            }
            other => other,
        };
        inside = found.as_table_mut().ok_or_else(|| format!("`{step}` has no keys inside it"))?;
    }
    if takes_away(&path, &value) {
        inside.remove(*last);
    } else {
        inside.insert((*last).to_owned(), value);
        origins.insert(key.to_owned(), origin);
    }
    Ok(())
}
