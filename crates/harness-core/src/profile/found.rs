//! What a saved profile remembers of the failure that it reproduces. Version 1 has only the first five keys.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::record::TestId;
use crate::source::SourceLine;
use crate::stats::Tally;
use crate::units::Span;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Found {
    pub test: TestId,
    pub cause: String,
    /// The shortest delay that was seen to break the test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub margin: Option<Span>,
    /// Replays of these very conditions, none of which helped to choose them.
    pub replays: Tally,
    /// It failed with only its own file running, too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alone: bool,
    /// The delay was shrunk to `margin`. Otherwise the margin is at most that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shrunk: bool,
    /// The tests of its file that ran before it, unless it was seen to fail without them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Vec<TestId>,
    /// How long the test took with no delay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub duration: Option<Span>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    /// Where the command ran, from the repository's root. With it, every test's file is named from that root too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub directory: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<Fingerprint>,
}

/// The signature of a failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Failure {
    /// The first line of the message.
    pub message: String,
    /// The test never ends.
    #[serde(skip_serializing_if = "is_default")]
    pub hangs: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub assertion: Option<SourceLine>,
    /// How many lines of the assertion's file have its text.
    #[serde(skip_serializing_if = "is_default")]
    pub copies: u32,
    /// How many lines of that file assert anything.
    #[serde(skip_serializing_if = "is_default")]
    pub assertions: u32,
}

/// Hashes of the project's source, which leave out comments and layout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    pub code: String,
    /// It also leaves out numbers, so a longer sleep or timeout does not change it.
    pub shape: String,
}
