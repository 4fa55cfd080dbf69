//! Replays saved flakes. Those that share a command, and only hold threads, share an attempt.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use harness_core::profile::{Found, Profile, Resolved};
use harness_core::record::RunKind;
use harness_core::secrets::Secrets;
use harness_core::stats::passes_to_prove;
use harness_core::study::{Focus, Tracing};
use harness_core::units::Span;
use harness_report::check::{self, CheckedFlake, FlakeStatus};
use harness_report::export::Destination;
use harness_search::{Attempts, Observation, Trial, focus_for};

use crate::flake::Workplace;
use crate::options::Options;
use crate::progress::{self, Progress};
use crate::trials::Trials;
use harness_engine::CannotTrace;
use harness_engine::signals;
use harness_engine::{Config, Session, Silent};

const DEFAULT_FOLDER: &str = ".harness/flakes";
const MOST_REPLAYS: u32 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Profiles that `hunt --save` wrote, or folders of them [default: .harness/flakes at the repository's root]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// End a replay that takes longer, and count it as hung
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Write the results to this file as JUnit XML; - is standard output
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results to this file as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

/// A saved flake that is ready to be replayed.
struct Flake {
    path: PathBuf,
    resolved: Resolved,
    found: Found,
    command: Vec<OsString>,
    directory: PathBuf,
}

pub fn run(args: Args) -> Result<i32> {
    let here = Workplace::current()?;
    let open = |path: &Option<PathBuf>| path.as_deref().map(Destination::open).transpose();
    let (junit, markdown) = (open(&args.junit)?, open(&args.markdown)?);
    let mut results = Vec::new();
    let mut report = |result: CheckedFlake| {
        let result = masked(result);
        let word = match result.status {
            FlakeStatus::Passed => "passed",
            FlakeStatus::Back => "BACK  ",
            FlakeStatus::Stale => "STALE ",
        };
        progress::say(&progress::inert(&format!("{word}  {}  {}: {}", result.path, result.test, result.reason)));
        results.push(result);
    };

    let mut groups: Vec<Vec<Flake>> = Vec::new();
    for path in profiles(&args.paths, &here)? {
        let flake = load(&path, &here);
        std::env::set_current_dir(&here.cwd)?;
        match flake? {
            Err(stale) => report(stale),
            Ok(flake) => match groups.iter_mut().find(|group| group.iter().all(|other| other.can_share_with(&flake))) {
                Some(group) => group.push(flake),
                None => groups.push(vec![flake]),
            },
        }
    }
    for group in groups.iter().take_while(|_| signals::interrupted().is_none()) {
        std::env::set_current_dir(&group[0].directory)?;
        let config =
            Config { command: group[0].command.clone(), timeout: args.timeout.map(|it| it.0), ..Config::default() };
        let work = |session: &Session| replay(&Trials::new(session, &Progress::default()), group);
        let (checked, _record) = Session::conduct(
            harness_engine::connect()?,
            RunKind::Run,
            &group[0].resolved,
            &config,
            Arc::new(Silent),
            work,
        )?;
        checked?.into_iter().for_each(&mut report);
    }
    std::env::set_current_dir(&here.cwd)?;
    junit.map(|to| to.write(|sink| check::junit(&results, sink))).transpose()?;
    markdown.map(|to| to.write(|sink| check::markdown(&results, sink))).transpose()?;

    let count = |status| results.iter().filter(|result| result.status == status).count();
    let [passed, back, stale] = [FlakeStatus::Passed, FlakeStatus::Back, FlakeStatus::Stale].map(count);
    progress::say(&format!("harness: {passed} passed, {back} back, {stale} stale"));
    Ok(match (signals::interrupted(), back, stale) {
        (Some(signal), ..) => 128 + signal,
        (None, 1.., _) => 1,
        (None, 0, 1..) => crate::status::INCONCLUSIVE,
        (None, 0, 0) => 0,
    })
}

fn masked(result: CheckedFlake) -> CheckedFlake {
    let secrets = Secrets::current();
    let [path, reason, file, name] =
        [&result.path, &result.reason, &result.test.file, &result.test.name].map(|it| secrets.mask(it).into_owned());
    CheckedFlake { path, reason, test: harness_core::record::TestId { file, name }, ..result }
}

fn profiles(paths: &[PathBuf], here: &Workplace) -> Result<Vec<PathBuf>> {
    let default = [pathdiff::diff_paths(here.root.join(DEFAULT_FOLDER), &here.cwd).unwrap_or_default()];
    let mut found = Vec::new();
    for path in if paths.is_empty() { &default[..] } else { paths } {
        let advice = || {
            format!(
                "no saved flake is in {}; save one with `harnessctl hunt --save {DEFAULT_FOLDER}/NAME.toml`",
                path.display()
            )
        };
        let entries = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let entries = entries.collect::<Result<Vec<_>, _>>().with_context(advice)?;
        let is_profile = |entry: &walkdir::DirEntry| {
            entry.file_type().is_file()
                && (entry.depth() == 0 || entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")))
        };
        let before = found.len();
        found.extend(entries.into_iter().filter(is_profile).map(walkdir::DirEntry::into_path));
        ensure!(found.len() > before, advice());
    }
    Ok(found)
}

/// The inner error is a profile that is well-formed and cannot be replayed.
fn load(path: &Path, here: &Workplace) -> Result<Result<Flake, CheckedFlake>> {
    let (name, mut options) = (here.cwd.join(path).display().to_string(), Options::default());
    let saved = harness_core::profile::resolve(&name, &[], &harness_core::profile::SearchPath::from_env())?;
    let found = saved
        .profile
        .found
        .first()
        .with_context(|| format!("{} is no saved flake: it has no [[found]]", path.display()))?;
    Ok(match options.resolve_for_replay(&name) {
        Ok(resolved) => {
            let (found, directory) = (resolved.profile.found[0].clone(), std::env::current_dir()?);
            Ok(Flake { path: path.to_owned(), resolved, found, command: options.command, directory })
        }
        Err(error) => {
            let reason = if found.command.is_empty() {
                "it holds no command; hunt it again with --save".to_owned()
            } else {
                format!("{error:#}")
            };
            Err(CheckedFlake {
                path: path.display().to_string(),
                test: found.test.clone(),
                status: FlakeStatus::Stale,
                reason,
                seconds: 0.0,
            })
        }
    })
}

impl Flake {
    fn focus(&self) -> Focus {
        focus_for(&self.resolved.profile, &self.found)
    }

    /// Enough that a flake that is back fails at least 9 times in 10.
    fn replays(&self) -> u32 {
        let rate = self.found.replays.rate();
        if rate >= 0.9 { 1 } else { passes_to_prove(rate).div_ceil(2).min(MOST_REPLAYS) }
    }

    fn can_share_with(&self, other: &Self) -> bool {
        let rest = |flake: &Self| Profile {
            holds: Vec::new(),
            found: Vec::new(),
            description: None,
            ..flake.resolved.profile.clone()
        };
        let is_simple = |flake: &Self| {
            !rest(flake).contends()
                && flake.resolved.profile.holds.iter().all(|hold| hold.test.as_ref() == Some(&flake.found.test))
        };
        (&self.command, &self.directory, rest(self)) == (&other.command, &other.directory, rest(other))
            && self.found.test != other.found.test
            && is_simple(self)
            && is_simple(other)
    }

    /// `first_hold` is the index of its first hold among the attempt's.
    fn judge(&self, seen: &Observation, first_hold: usize) -> CheckedFlake {
        let (profile, result) = (&self.resolved.profile, seen.tests.get(&self.found.test));
        let delivered = |(index, hold): (usize, &harness_core::points::Hold)| {
            seen.holds.get(&index).is_some_and(|all| all.iter().any(|late| late.length_ms >= 0.9 * hold.delay.as_ms()))
        };
        let is_delivered = (profile.holds.is_empty() || (first_hold..).zip(&profile.holds).any(delivered))
            && (profile.stalls.is_none() || seen.stalled_ms > 0.0);
        let (status, reason) = match result.map(|result| (result.failed, result)) {
            Some((Some(true), result)) if seen.counts => {
                let message = result.message.as_deref().filter(|_| !result.hung).map(harness_explain::headline);
                (FlakeStatus::Back, message.unwrap_or_else(|| "it hangs or crashes".to_owned()))
            }
            Some((None, _)) => (FlakeStatus::Stale, "the test was skipped, or did not finish".to_owned()),
            _ if !seen.counts && !seen.ran_no_test => (FlakeStatus::Stale, "the replay did not count".to_owned()),
            None => (FlakeStatus::Stale, "the test did not run; was it removed or renamed?".to_owned()),
            Some(_) if !is_delivered => {
                (FlakeStatus::Stale, "the test passed, but the saved delay was never delivered".to_owned())
            }
            Some(_) => (FlakeStatus::Passed, format!("it no longer {}", self.found.cause)),
        };
        let seconds = result.and_then(|result| result.duration_ms).unwrap_or(0.0) / 1e3;
        CheckedFlake { path: self.path.display().to_string(), test: self.found.test.clone(), status, reason, seconds }
    }
}

fn attempt(trials: &Trials, flakes: &[&Flake]) -> Result<Vec<CheckedFlake>> {
    let mut profile = Profile { holds: Vec::new(), found: Vec::new(), ..flakes[0].resolved.profile.clone() };
    let (mut focus, mut first_holds) = (Focus::default(), Vec::new());
    for flake in flakes {
        first_holds.push(profile.holds.len());
        profile.holds.extend_from_slice(&flake.resolved.profile.holds);
        profile.found.push(flake.found.clone());
        focus.files.extend(flake.focus().files);
        focus.tests.extend(flake.focus().tests);
    }
    if flakes.iter().any(|flake| flake.focus().files.is_empty()) {
        focus = Focus::default();
    }
    // Breakpoints name the tests that a native runner passes in silence.
    let tracing = Tracing::for_holds(&profile.holds).or_else(|| flakes[0].found.alone.then(Tracing::nothing));
    let seen = trials
        .make(&Trial { profile, focus, tracing, isolated: false }, "the saved conditions")?
        .map_err(CannotTrace)?;
    Ok(flakes.iter().zip(first_holds).map(|(flake, first_hold)| flake.judge(&seen, first_hold)).collect())
}

/// Whatever does not pass in the shared attempt gets attempts of its own, where no other flake's hold can be to blame.
fn replay(trials: &Trials, group: &[Flake]) -> Result<Vec<CheckedFlake>> {
    let shared = attempt(trials, &Vec::from_iter(group))?;
    let finish = |(flake, mut result): (&Flake, CheckedFlake)| {
        if result.status != FlakeStatus::Passed && group.len() > 1 {
            result = attempt(trials, &[flake])?.remove(0);
        }
        for _ in 1..flake.replays() {
            if result.status == FlakeStatus::Passed {
                result = attempt(trials, &[flake])?.remove(0);
            }
        }
        Ok(result)
    };
    group.iter().zip(shared).map(finish).collect()
}
