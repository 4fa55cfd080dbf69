//! A test that has failed with no delay: does it always, and only after another test?

use harness_core::record::TestId;
use harness_core::stats::Tally;

use crate::replayer::{End, Extent, Replayer, Request};

/// A test that fails half the time by itself fails this often in a row once in 16 hunts.
const FAILURES_IN_A_ROW: u32 = 4;

/// `earlier` are the tests that ran before it, in order; none if the runner cannot leave tests out.
pub async fn investigate_undelayed(replayer: Replayer, so_far: Tally, own_file: Extent, earlier: Vec<TestId>) -> End {
    let fails = async |extent| replayer.ask(Request::undelayed(extent)).await.failed;
    // One attempt is made in any case, since an investigation must ask for something.
    let extent = if fails(own_file.clone()).await { own_file } else { Extent::Suite };
    for _ in so_far.failures + 1..FAILURES_IN_A_ROW.max(so_far.failures + 1 + u32::from(extent == Extent::Suite)) {
        if !fails(extent.clone()).await {
            return End::SometimesFails;
        }
    }
    if earlier.is_empty() || fails(Extent::With(Vec::new())).await {
        return End::AlwaysFails;
    }
    let mut suspects = &earlier[..];
    while suspects.len() > 1 {
        let (early, late) = suspects.split_at(suspects.len() / 2);
        suspects = if fails(Extent::With(late.to_vec())).await { late } else { early };
    }
    for _ in 0..2 {
        if !fails(Extent::With(suspects.to_vec())).await || fails(Extent::With(Vec::new())).await {
            return End::SometimesFails;
        }
    }
    End::FailsAfter(suspects[0].clone())
}
