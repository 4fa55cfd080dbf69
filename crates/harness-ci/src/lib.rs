//! What a team's CI needs around a hunt: the failures in a log, the tests that a branch changed, the code of another
//! revision, and annotations on the racing lines.

/// A regular expression that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}

mod annotate;
mod changed;
mod checkout;
mod failure;
mod git;
mod log;
mod matching;
mod pattern;
mod sameness;

pub use annotate::{Severity, github_annotations, gitlab_code_quality};
pub use changed::Changes;
pub use checkout::Checkout;
pub use failure::{Failure, Place, Runner, places};
pub use git::GitError;
pub use log::{Log, LogError, parse_log, read_log};
pub use matching::candidate_files;
pub use pattern::{NoMatch, select};
pub use sameness::Sameness;
