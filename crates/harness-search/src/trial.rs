//! An attempt that the search asks for.

use harness_core::profile::Profile;
use harness_core::study::{Focus, Tracing};

use crate::observation::Observation;

#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub profile: Profile,
    pub focus: Focus,
    /// `None` runs it untraced.
    pub tracing: Option<Tracing>,
    /// It runs beside others, and must not meet them.
    pub isolated: bool,
}

/// Makes attempts.
pub trait Attempts {
    type Error;
    /// The inner error says why the command cannot be traced here. Once time is up, no observation counts.
    fn make(&self, trial: &Trial, label: &str) -> Result<Result<Observation, String>, Self::Error>;
    fn is_over(&self) -> bool;
}
