//! One file of a chain of `extends`, checked on its own so that errors have its lines.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::de::{DeTable, DeValue};

use super::error::Origin;
use super::search_path::Source;
use super::{FORMAT_VERSION, Profile, ProfileError};

/// The value that takes away an inherited key.
pub(super) const NONE: &str = "none";

/// Whether `"none"` at this key takes it away, rather than being the user's own text.
pub(super) fn removable(path: &[&str]) -> bool {
    matches!(path, [key] if !["description", "source", "extends"].contains(key))
        || matches!(path, ["cpu" | "io" | "memory" | "pids" | "stalls", _])
}

pub(super) struct Layer {
    pub extends: Option<String>,
    pub table: toml::Table,
    /// By dotted key; an array's items are numbered from 0.
    pub origins: BTreeMap<String, Origin>,
}

impl Layer {
    pub fn parse(source: &Source) -> Result<Self, ProfileError> {
        let line_ends: Vec<usize> = source.text.match_indices('\n').map(|(at, _)| at).collect();
        let origin = |offset: Option<usize>| Origin {
            source: source.label.clone(),
            line: offset.map(|offset| line_ends.partition_point(|&end| end < offset) + 1),
            built_in: source.path.is_none(),
        };
        let located = |error: toml::de::Error| {
            let hint = if error.span().is_some_and(|span| source.text[span].contains(['“', '”', '‘', '’'])) {
                " (use plain quotes)"
            } else {
                ""
            };
            ProfileError::from_toml(format!("{}{hint}", origin(error.span().map(|span| span.start))), &error)
        };
        let mut document = DeTable::parse(&source.text).map_err(located)?;
        let table = toml::Table::deserialize(toml::de::Deserializer::from(document.clone())).map_err(located)?;

        let mut origins = BTreeMap::new();
        locate(document.get_ref(), "", &mut |key, offset| drop(origins.insert(key, origin(Some(offset)))));
        if let Some(version) = table.get("version").and_then(toml::Value::as_integer)
            && !(1..=i64::from(FORMAT_VERSION)).contains(&version)
        {
            let cause =
                format!("this release reads profile versions 1 to {FORMAT_VERSION}, not {version}; upgrade harness");
            return Err(ProfileError::new(&origins["version"], cause));
        }

        drop_nones(document.get_mut(), None);
        let profile = Profile::deserialize(toml::de::Deserializer::from(document)).map_err(located)?;
        Ok(Self { extends: profile.extends, table, origins })
    }
}

fn locate(table: &DeTable, prefix: &str, note: &mut impl FnMut(String, usize)) {
    for (key, value) in table {
        let path = format!("{prefix}{}", key.get_ref());
        match value.get_ref() {
            DeValue::Table(inner) => locate(inner, &format!("{path}."), note),
            DeValue::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    note(format!("{path}.{index}"), item.span().start);
                    if let DeValue::Table(inner) = item.get_ref() {
                        locate(inner, &format!("{path}.{index}."), note);
                    }
                }
            }
            _ => {}
        }
        note(path, key.span().start);
    }
}

/// A misspelt key that is set to `"none"` must still be an error, so only known keys are dropped.
fn drop_nones(table: &mut DeTable, section: Option<&str>) {
    let mut gone = Vec::new();
    for (key, value) in table.iter_mut() {
        let path: Vec<&str> = section.into_iter().chain([key.get_ref().as_ref()]).collect();
        match value.get_mut() {
            DeValue::Table(inner) if section.is_none() => drop_nones(inner, Some(key.get_ref())),
            DeValue::String(text) if text.eq_ignore_ascii_case(NONE) && removable(&path) && is_key(&path) => {
                gone.push(key.clone());
            }
            _ => {}
        }
    }
    for key in gone {
        table.remove(&key);
    }
}

pub(super) fn is_key(path: &[&str]) -> bool {
    let nest = |inner, key: &&str| toml::Value::Table([((*key).to_owned(), inner)].into_iter().collect());
    let sample = path.iter().rev().fold(toml::Value::from(NONE), nest);
    !Profile::deserialize(sample).is_err_and(|error| error.message().starts_with("unknown field"))
}
