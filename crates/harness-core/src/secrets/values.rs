//! Masks every string of a record or a profile, whatever fields it has.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{HIDDEN, Secrets, context, merged, recognise, replace};

/// What a string is to the value that holds it.
#[derive(Clone, Copy)]
enum Position<'a> {
    /// The value of this field or variable.
    Under(&'a str),
    /// An item of a list, such as a command's arguments, after this one.
    After(&'a str),
}

impl Secrets {
    /// A copy with every string masked. An error means that the value does not survive being stored as JSON.
    pub fn mask_all<T: Serialize + DeserializeOwned>(&self, value: &T) -> serde_json::Result<T> {
        map_strings(value, &|text, position| self.mask_at(text, position))
    }

    fn mask_at(&self, text: &str, position: Position) -> String {
        let mut matches = self.matches(text.as_bytes());
        match position {
            Position::After(previous) => matches.extend(context::in_argument(previous, text)),
            Position::Under(name) if matches.is_empty() && holds_secret(name, text) => {
                return context::placeholder_for(name).into_owned();
            }
            Position::Under(_) => {}
        }
        String::from_utf8_lossy(&replace(text.as_bytes(), merged(matches))).into_owned()
    }
}

/// Whether this is a variable, such as one of `watch_env`, with a secret that nothing else has shown us.
fn holds_secret(name: &str, value: &str) -> bool {
    let is_masked = value.contains("${") || value.contains(HIDDEN);
    let is_named_secret =
        recognise::is_secret_name(name) && !value.contains('/') && !context::is_setting(value.as_bytes());
    !name.is_empty()
        && context::is_variable(name)
        && !is_masked
        && (is_named_secret || recognise::is_secret(name, value))
}

type Change<'a> = &'a dyn Fn(&str, Position) -> String;

fn map_strings<T: Serialize + DeserializeOwned>(value: &T, change: Change) -> serde_json::Result<T> {
    let original = serde_json::to_value(value)?;
    let mut changed = original.clone();
    visit(&mut changed, Position::Under(""), change);
    T::deserialize(&changed).or_else(|_| {
        // A secret is spelled like one of our own enums' variants, which give nothing away.
        let mut changed = original;
        visit(&mut changed, Position::Under(""), &|text, position| {
            let is_variant = text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
            let has_variants = matches!(position, Position::Under("kind" | "status" | "outcome" | "limit" | "at"));
            if is_variant && has_variants { text.to_owned() } else { change(text, position) }
        });
        T::deserialize(&changed)
    })
}

fn visit(value: &mut Value, position: Position, change: Change) {
    match value {
        Value::String(text) => *text = change(text, position),
        Value::Array(items) => {
            let mut previous = String::new();
            for item in items {
                let text = item.as_str().unwrap_or_default().to_owned();
                visit(item, Position::After(&previous), change);
                previous = text;
            }
        }
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| visit(field, Position::Under(name), change))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
