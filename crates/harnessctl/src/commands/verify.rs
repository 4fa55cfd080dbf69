use anyhow::{Result, bail};
use harness_ci::Checkout;
use harness_core::profile::Profile;
use harness_core::record::{Conclusion, RunKind};
use harness_search::{Verdict, verify};

use crate::conduct::conduct;
use crate::flake::Workplace;
use crate::old_code::{OldCode, replay_on};
use crate::options::Options;
use crate::trials::Trials;
use harness_engine::signals;

/// Of the old code and of the new, with `--before`.
const REPLAYS_TO_SHOW: u32 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The profile that `hunt --save` wrote
    #[arg(long, short, value_name = "FILE")]
    profile: String,
    /// Also replay the code of this git revision, in a temporary worktree, and show both
    #[arg(long, value_name = "REV")]
    before: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(mut args: Args) -> Result<i32> {
    let saved = args.options.resolve(&args.profile)?;
    if saved.profile.found.is_empty() {
        bail!(
            "{} names no failure to verify (it has no [[found]]); before the fix, make one with `harnessctl hunt --save FILE -- COMMAND`",
            saved.location
        );
    }
    let resolved = args.options.resolve_for_replay(&args.profile)?;
    let here = Workplace::current()?;
    let checkout = args.before.as_ref().map(|revision| Checkout::new(&here.cwd, revision)).transpose()?;

    conduct(
        harness_engine::connect()?,
        RunKind::Verify,
        &resolved,
        (&args.options, args.options.config()),
        |session, progress| {
            session.conclude(Conclusion {
                headline: "inconclusive: the proof did not finish".into(),
                ..Conclusion::default()
            });
            progress.begin(None, args.options.budget);
            let (trials, profile) = (Trials::new(session, progress), &session.resolved.profile);
            let (mut verdict, mut conclusion) = (Verdict::Fixed, Conclusion::default());
            // The first failure that is not fixed decides.
            for found in &profile.found {
                let (this, Conclusion { headline, details, .. }) =
                    verify(&trials, profile, found, &here.source_facts(found, &args.options.command))?;
                (verdict, conclusion.headline) = (this, headline);
                conclusion.details.extend(details);
                if verdict != Verdict::Fixed {
                    break;
                }
            }
            if let Some(checkout) = checkout {
                let old = trials.in_checkout(checkout);
                verdict = compare(verdict, &mut conclusion, [&old, &trials], &saved.profile, &here)?;
            }
            session.conclude(conclusion);
            Ok(match (signals::interrupted(), verdict) {
                (Some(signal), _) => 128 + signal,
                (None, Verdict::Fixed) => 0,
                (None, Verdict::NotFixed) => 1,
                (None, Verdict::Inconclusive) => crate::status::INCONCLUSIVE,
            })
        },
    )
}

/// Replays the old code and the new. That can only make the verdict worse.
fn compare(
    verdict: Verdict,
    conclusion: &mut Conclusion,
    both: [&Trials; 2],
    saved: &Profile,
    here: &Workplace,
) -> Result<Verdict> {
    let [before, after] = both.map(|trials| replay_on(trials, saved, here, REPLAYS_TO_SHOW));
    let (worse, headline) = match (before?, after?) {
        (OldCode::Replayed(before), OldCode::Replayed(after)) => {
            conclusion.before_and_after = Some((before, after));
            match (before.failures, after.failures) {
                (_, 1..) => (Verdict::NotFixed, "not fixed: it still fails under the saved conditions".to_owned()),
                (0, 0) => (Verdict::Inconclusive, "inconclusive: the old code does not fail either".to_owned()),
                _ => return Ok(verdict),
            }
        }
        (OldCode::Unusable(why), _) => {
            (Verdict::Inconclusive, format!("inconclusive: the old code could not be replayed: {why}"))
        }
        (_, OldCode::Unusable(why)) => {
            (Verdict::Inconclusive, format!("inconclusive: the new code could not be replayed: {why}"))
        }
    };
    if verdict != Verdict::Fixed {
        return Ok(verdict);
    }
    conclusion.headline = headline;
    Ok(worse)
}
