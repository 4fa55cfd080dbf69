mod publisher;
mod selection;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness_core::profile::{Profile, Stalls};
use harness_core::record::RunKind;
use harness_core::units::{Bytes, Rate, Span};
use harness_search::{Crowding, Depth, HuntConfig, Search};

use crate::conduct::conduct;
use crate::options::Options;
use crate::saved::Saved;
use crate::trials::Trials;
use harness_engine::signals::{self, Stopwatch};
use harness_engine::{Config, Session};
use publisher::Publisher;
use selection::Selection;

/// Without `--budget`, a hunt lasts this long, or as long as this many undelayed attempts if that is longer.
const DEFAULT_BUDGET: (Duration, u32) = (Duration::from_secs(300), 30);

#[derive(clap::Args)]
#[command(
    after_help = "Without --budget, a hunt ends after 5 minutes or 30 times the command's duration, whichever is longer."
)]
pub struct Args {
    /// The base conditions and the realism bound: a profile's name or path
    #[arg(long, short, default_value = "idle", value_name = "PROFILE")]
    profile: String,
    /// Hunt only the tests whose file and name match
    #[arg(long, value_name = "PATTERN", group = "selection")]
    test: Option<String>,
    /// Hunt the failures in this CI log or JUnit file; - is standard input
    #[arg(long, value_name = "FILE", group = "selection")]
    from: Option<PathBuf>,
    /// Give one round of delays to the tests added or edited since the merge base with REF
    #[arg(long, value_name = "REF", group = "selection")]
    changed: Option<String>,
    /// Exit with 1 only for tests that break under less delay than this
    #[arg(long, value_name = "DURATION", conflicts_with = "first")]
    min_margin: Option<Span>,
    /// Annotate the racing lines, for GitHub Actions or GitLab
    #[arg(long)]
    annotate: bool,
    /// Stop at the first confirmed failure, without shrinking it
    #[arg(long)]
    first: bool,
    /// Save the profile that reproduces the failure; further ones go beside it, numbered
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Make this many attempts at once in the same folder; 1 makes them one at a time [default: as many as the cores
    /// allow, each in isolation]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256))]
    jobs: Option<u32>,
    /// Search only part I of N, counting from 1; `report` merges the parts
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(u32, u32)>,
    #[command(flatten)]
    options: Options,
}

fn shard(text: &str) -> Result<(u32, u32), &'static str> {
    let parsed =
        text.split_once('/').and_then(|(index, count)| Some((index.trim().parse().ok()?, count.trim().parse().ok()?)));
    parsed
        .filter(|(index, count)| (1..=*count).contains(index) && *count <= 1024)
        .ok_or("write I/N with 1 <= I <= N <= 1024, as in 2/4")
}

pub fn run(args: Args) -> Result<i32> {
    ensure!(!args.options.command.is_empty(), "give the test command after --, as in `harnessctl hunt -- pnpm test`");
    let resolved = args.options.resolve(&args.profile)?;
    ensure!(
        args.jobs.is_none_or(|jobs| jobs == 1) || resolved.profile.services.is_empty(),
        "attempts cannot share a profile's services; leave out --jobs"
    );
    let saved = args.save.as_deref().map(Saved::at).transpose()?;
    let selection = Selection::of(&args)?;

    let config = Config { shard: args.shard, ..args.options.config() };
    conduct(harness_engine::connect()?, RunKind::Hunt, &resolved, (&args.options, config), |session, progress| {
        let (clock, trials) = (Stopwatch::start(), Trials::new(session, progress));
        let mut publisher = Publisher::new(&trials, &args, &selection, saved)?;
        let mut config = configure(session, &args)?;
        progress.begin(None, args.options.budget);
        let Some(baseline) = selection.begin(&trials, &mut config, &mut publisher.notes)? else {
            return Ok(publisher.nothing_to_hunt());
        };
        baseline.untraced.iter().for_each(|reason| progress.news(&format!("going on without holds: {reason}")));
        let mut search = Search::new(config, baseline);
        let default_budget = DEFAULT_BUDGET.0.max(trials.undelayed() * DEFAULT_BUDGET.1);
        let has_time = || !session.is_over() && (args.options.budget.is_some() || clock.elapsed() < default_budget);

        let mut hunt = || {
            while !search.is_finished() && has_time() {
                let Some(crowd) = search.next_crowd() else { break };
                let mut observations = trials.make_all(&crowd)?;
                observations.iter_mut().for_each(|seen| selection.ignore_other_failures(seen, &mut publisher.notes));
                if search.observe(crowd, &observations) {
                    publisher.publish(&search)?;
                }
            }
            anyhow::Ok(())
        };
        // What was found is reported even if the hunt then broke down.
        let hunted = hunt();
        let status = publisher.finish(&search)?;
        hunted.map(|()| signals::interrupted().filter(|_| status != 1).map_or(status, |signal| 128 + signal))
    })
}

/// Asks the machine for every kind of limit once, to learn which the search can use.
fn configure(session: &Session, args: &Args) -> Result<HuntConfig> {
    let mut base = session.resolved.profile.clone();
    let mut everything = Profile { stalls: Some(Stalls::default()), pids: base.pids, ..Profile::default() };
    everything.cpu.quota = Some(0.2);
    everything.io.write = Some(Rate(Bytes::mib(10)));
    everything.memory.max = Some(Bytes::mib(256));
    let missing: Vec<_> = session.missing(&everything)?.into_iter().map(|missing| missing.limit).collect();
    // One that the user wrote stays, and stops the hunt with its cause.
    missing
        .iter()
        .filter(|limit| session.resolved.demanded_at(**limit).is_none())
        .for_each(|limit| base.remove(*limit));
    let depth = match (args.first, &args.changed) {
        (true, _) => Depth::FirstFinding,
        (false, Some(_)) => Depth::FirstRound,
        (false, None) => Depth::Exhaustive,
    };
    // Reports, probes and --on-failure look at the machine's own files and servers, which isolation would hide.
    let looks_outside = !(base.services.is_empty() && base.probes.is_empty() && args.options.junit.is_empty())
        || args.options.on_failure.is_some();
    let crowding = match args.jobs {
        Some(jobs) => Crowding::Shared(jobs),
        None if !looks_outside && base.cpu.cores.is_none() && harness_engine::can_isolate() => {
            Crowding::Isolated { cores: harness_host::machine::cores() }
        }
        None => Crowding::Never,
    };
    let can_slow_services = session.can_slow_services();
    Ok(HuntConfig {
        base,
        missing,
        can_slow_services,
        shard: args.shard,
        seed: session.seed,
        depth,
        crowding,
        ..HuntConfig::default()
    })
}
