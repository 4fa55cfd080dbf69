//! The undelayed start of a hunt, which also finds out whether tracing changes the result.

use std::collections::BTreeSet;

use harness_core::record::TestId;

use crate::seen::Seen;

/// Pairs of attempts in which a test must fail only when traced, before tracing takes the blame.
const PAIRS_TO_BLAME_TRACING: usize = 3;

pub struct Baseline {
    /// Never empty. The first is traced unless `untraced` says why not.
    pub attempts: Vec<Seen>,
    pub untraced: Option<String>,
}

/// `attempt(traced)` makes one without contention. It gives `Ok(Err(reason))` where tracing is forbidden.
pub fn baseline<E>(mut attempt: impl FnMut(bool) -> Result<Result<Seen, String>, E>) -> Result<Baseline, E> {
    let (mut traced, mut plain) = (Vec::new(), Vec::new());
    let mut only_when_traced: Option<BTreeSet<TestId>> = None;
    while traced.len() < PAIRS_TO_BLAME_TRACING {
        let seen = match attempt(true)? {
            Ok(seen) => seen,
            Err(reason) => {
                return Ok(Baseline { attempts: vec![attempt(false)?.unwrap_or_default()], untraced: Some(reason) });
            }
        };
        let suspects = only_when_traced.get_or_insert_with(|| seen.failures().cloned().collect());
        suspects.retain(|test| seen.failed(test) == Some(true));
        traced.push(seen);
        if !suspects.is_empty() {
            let seen = attempt(false)?.unwrap_or_default();
            suspects.retain(|test| seen.failed(test) == Some(false));
            plain.push(seen);
        }
        if suspects.is_empty() {
            traced.extend(plain);
            return Ok(Baseline { attempts: traced, untraced: None });
        }
    }
    let reason =
        "the command fails when it is traced and passes when it is not, as with LeakSanitizer, a debugger or sudo";
    Ok(Baseline { attempts: plain, untraced: Some(reason.to_owned()) })
}
