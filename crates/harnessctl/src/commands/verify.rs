use anyhow::{Result, bail};
use harness_core::record::{Conclusion, RunKind};
use harness_search::{Verdict, verify};

use super::options::Options;
use crate::session::{self, Session};
use crate::signals;
use crate::trials::Trials;

#[derive(clap::Args)]
pub struct Args {
    /// The profile that `hunt --save` wrote
    #[arg(long, short, value_name = "FILE")]
    profile: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<i32> {
    let resolved = args.options.resolve(&args.profile)?;
    if resolved.profile.found.is_empty() {
        bail!(
            "{} names no failure to verify (it has no [[found]]); before the fix, make one with `harnessctl hunt --save FILE -- COMMAND`",
            resolved.location
        );
    }
    Session::conduct(session::connect()?, RunKind::Verify, resolved, &args.options, None, |session| {
        session.conclude(Conclusion {
            headline: "inconclusive: the proof did not finish".into(),
            ..Conclusion::default()
        });
        let (mut trials, baseline) = Trials::begin(session, &args.options)?;
        let (verdict, conclusion) = verify(&mut trials, &session.resolved.profile, &baseline, session.seed)?;
        session.conclude(conclusion);
        Ok(match (signals::interrupted(), verdict) {
            (Some(signal), _) => 128 + signal,
            (None, Verdict::Fixed) => 0,
            (None, Verdict::NotFixed) => 1,
            (None, Verdict::Inconclusive) => 3,
        })
    })
}
