//! `profiles learn`.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use harness_core::profile::Profile;
use harness_core::record::Unenforced;
use harness_core::text::one_line;
use harness_record::learn::{Learner, Learnt, ReplayMachine};
use harness_record::{format, recorder};
use harnessd::client::Daemon;

use crate::progress::{print, say};
use harness_engine::{Disks, Leased};

/// Spread over a second, because a virtual core has slow spells, and each after a sleep, as the recorder's are.
const SPEED_MEASUREMENTS: u32 = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Files that --record wrote
    #[arg(required = true, value_name = "FILE")]
    recordings: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<i32> {
    let mut learner = Learner::default();
    for path in &args.recordings {
        let read = |file| format::read(BufReader::new(file), |sample| learner.add(&sample));
        let cut = File::open(path).map_err(Into::into).and_then(read);
        if let [first, more @ ..] = &cut.with_context(|| format!("cannot read {}", path.display()))?[..] {
            let more = if more.is_empty() { String::new() } else { format!(", as are {} more", more.len()) };
            say(&format!("harness: line {first} of {} is cut short and left out{more}", path.display()));
        }
    }
    let measure = |_| {
        std::thread::sleep(Duration::from_secs(1) / SPEED_MEASUREMENTS);
        recorder::speed()
    };
    let speeds = (0..SPEED_MEASUREMENTS).map(measure).collect();
    let Learnt { mut profile, mut findings } = learner.finish(&ReplayMachine { machine: recorder::size(), speeds })?;

    // A limit in a file stops a run that cannot have it, and most laptops have no IO limits.
    for Unenforced { limit, cause, fix } in unenforceable(&profile)? {
        profile.remove(limit);
        let note = format!("That machine calls for {limit}, left out because {cause}; to have it, {fix}.");
        findings.push(one_line(&note));
        say(&format!("harness: {note}"));
    }
    let comments: String = findings.iter().map(|finding| format!("# {finding}\n")).collect();
    print(&format!("{comments}{}", profile.to_toml()))?;
    Ok(0)
}

fn unenforceable(profile: &Profile) -> Result<Vec<Unenforced>> {
    let limits = Profile { neighbours: Vec::new(), ..profile.clone() };
    if !limits.contends() {
        return Ok(Vec::new());
    }
    let daemon = Daemon::connect()?;
    let leased = Leased::create(&daemon, &limits, &Disks::find(), "a check of the limits", 1)?;
    Ok(leased.sandbox.unenforced.clone())
}
