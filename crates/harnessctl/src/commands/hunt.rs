use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness_core::profile::{Profile, Stalls};
use harness_core::record::{Finding, RunKind, TestId};
use harness_core::units::{Bytes, Rate};
use harness_search::{Ground, Round, Search};

use super::options::Options;
use crate::saved::Saved;
use crate::session::{self, Session};
use crate::signals::{self, Stopwatch};
use crate::trials::Trials;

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
    /// Stop at the first confirmed failure, without shrinking it
    #[arg(long)]
    first: bool,
    /// Save the profile that reproduces the failure; further ones go beside it, numbered
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Make this many attempts at once; a failure is then confirmed alone
    #[arg(long, short, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256))]
    jobs: u32,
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
    let resolved = args.options.resolve(&args.profile)?;
    ensure!(
        args.jobs == 1 || resolved.profile.services.is_empty(),
        "attempts cannot share a profile's services; leave out --jobs"
    );
    let saved = args.save.as_deref().map(Saved::at).transpose()?;

    Session::conduct(session::connect()?, RunKind::Hunt, resolved, &args.options, args.shard, |session| {
        let clock = Stopwatch::start();
        let ground = ground(session, &args)?;
        let base = ground.base.clone();
        let (trials, baseline) = Trials::begin(session, &args.options)?;
        baseline.untraced.iter().for_each(|reason| session.progress.news(&format!("going on without holds: {reason}")));
        let mut search = Search::new(ground, baseline);
        let mut publisher = Publisher { session, saved, announced: BTreeSet::new() };
        let default_budget = DEFAULT_BUDGET.0.max(trials.undelayed() * DEFAULT_BUDGET.1);

        let mut hunt = || {
            while !search.is_finished()
                && !session.is_over()
                && (args.options.budget.is_some() || clock.elapsed() < default_budget)
            {
                let rounds = next_rounds(&mut search, args.jobs);
                if rounds.is_empty() {
                    break;
                }
                let seen: Vec<_> = std::thread::scope(|scope| {
                    let make = |round: &Round| {
                        trials.make(round.recipe.profile(&base), &round.label(), round.traced, &round.focus)
                    };
                    let running: Vec<_> = rounds.iter().map(|round| scope.spawn(move || make(round))).collect();
                    running.into_iter().map(|attempt| attempt.join().expect("an attempt panicked")).collect()
                });
                for (round, seen) in rounds.iter().zip(seen) {
                    if search.observe(round, &seen?, rounds.len() == 1) {
                        publisher.publish(&search, Vec::new())?;
                    }
                }
            }
            anyhow::Ok(())
        };
        // What was found is reported even if the hunt then broke down.
        let hunted = hunt();
        let status = publisher.publish(&search, search.leads())?;
        hunted.map(|()| signals::interrupted().filter(|_| status != 1).map_or(status, |signal| 128 + signal))
    })
}

fn next_rounds(search: &mut Search, jobs: u32) -> Vec<Round> {
    let jobs = if search.is_investigating() { 1 } else { jobs };
    (0..jobs).map_while(|_| search.next_round()).collect()
}

/// Asks the machine for every kind of limit once, to learn which the search can use.
fn ground(session: &Session, args: &Args) -> Result<Ground> {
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
    let (shard, can_slow_services) = (args.shard.unwrap_or((1, 1)), session.can_slow_services());
    Ok(Ground { base, missing, can_slow_services, shard, seed: session.seed, first: args.first })
}

/// Keeps the record and the saved profiles up to date, so that nothing found is lost however the hunt ends.
struct Publisher<'a, 's> {
    session: &'a Session<'s>,
    saved: Option<Saved>,
    announced: BTreeSet<TestId>,
}

impl Publisher<'_, '_> {
    /// Saves `leads` after the findings. Returns the exit status as things stand.
    fn publish(&mut self, search: &Search, leads: Vec<Finding>) -> Result<i32> {
        let (mut conclusion, status) = search.conclusion();
        for finding in conclusion.findings.iter().filter(|finding| self.announced.insert(finding.test.clone())) {
            let (with, without) = (finding.with_delay, finding.without_delay);
            self.session
                .progress
                .news(&format!("reproduced {}: {with} failed with the delay, {without} without", finding.test));
        }
        let all = [&conclusion.findings[..], &leads].concat();
        let paths = self.saved.as_ref().map(|saved| saved.write(&all)).transpose();
        let line = |(index, (finding, path)): (usize, (&Finding, &PathBuf))| match index < conclusion.findings.len() {
            true => format!("saved {} for {}", path.display(), finding.test),
            false => format!(
                "saved {}, unconfirmed ({} replays failed): {}",
                path.display(),
                finding.with_delay,
                finding.sentence
            ),
        };
        let lines: Vec<String> = all.iter().zip(paths.iter().flatten().flatten()).enumerate().map(line).collect();
        conclusion.details.splice(..0, lines);
        self.session.conclude(conclusion);
        paths.map(|_| status)
    }
}
