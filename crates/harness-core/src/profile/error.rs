use std::fmt;

use crate::text::nearest;

/// Where a key was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    /// A file's path, a built-in profile's name, or a `--set` argument.
    pub source: String,
    pub line: Option<usize>,
    pub built_in: bool,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// A profile that cannot be used: where, why, and what to write instead.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct ProfileError {
    place: String,
    cause: String,
}

impl ProfileError {
    pub(super) fn new(place: impl ToString, cause: impl Into<String>) -> Self {
        Self { place: place.to_string(), cause: cause.into() }
    }

    /// Rewords serde's list of valid names into the one that was probably meant.
    pub(super) fn from_toml(place: impl ToString, error: &toml::de::Error) -> Self {
        let message = error.message();
        let what = [("unknown field", "key"), ("unknown variant", "value")]
            .into_iter()
            .find_map(|(serde, ours)| message.starts_with(serde).then_some(ours));
        let mut quoted = message.split('`').skip(1).step_by(2);
        let reworded = what.zip(quoted.next()).and_then(|(what, wrong)| {
            let valid: Vec<&str> = quoted.collect();
            let meant = nearest(wrong, valid.iter().copied())?;
            Some(format!("unknown {what} `{wrong}`; did you mean `{meant}`? (valid here: {})", valid.join(", ")))
        });
        Self::new(
            place,
            reworded.unwrap_or_else(|| message.replace("u32", "a whole number").replace("f64", "a number")),
        )
    }
}
