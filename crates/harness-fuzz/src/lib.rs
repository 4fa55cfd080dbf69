//! Hands any bytes to one of our readers, and what that accepts to whatever uses it. None of them may panic.

use std::fs;
use std::io::sink;
use std::path::Path;

use harness_core::points::Mark;
use harness_core::profile::{Profile, ProfileError, SearchPath, resolve};
use harness_core::protocol::Request;
use harness_record::format::{self, Machine};
use harness_record::learn::{Learner, ReplayMachine};
use harness_report::store::Store;
use harness_report::{export, terminal};
use harness_results::Collector;

/// The first byte chooses the reader.
pub fn feed(input: &[u8]) {
    let Some((reader, bytes)) = input.split_first() else { return };
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    match reader {
        b'p' => profile(folder, bytes),
        b'x' => results(folder, |_| fs::write(folder.join("report.xml"), bytes).unwrap()),
        b'j' => results(folder, |into| fs::write(into.marks_path().with_file_name("journal"), bytes).unwrap()),
        b'c' => results(folder, |into| into.scanner().feed(bytes)),
        b'r' => record(folder, bytes),
        b'l' => recording(folder, bytes),
        b'm' => drop(Mark::parse(bytes)),
        b'q' => drop(serde_json::from_slice::<Request>(bytes)),
        _ => {}
    }
}

fn read_profile(folder: &Path, bytes: &[u8]) -> Result<Profile, ProfileError> {
    let path = folder.join("profile.toml");
    fs::write(&path, bytes).unwrap();
    resolve(path.to_str().unwrap(), &[], &SearchPath::default()).map(|resolved| resolved.profile)
}

fn profile(folder: &Path, bytes: &[u8]) {
    match read_profile(folder, bytes) {
        Ok(profile) => drop(read_profile(folder, profile.to_toml().as_bytes()).unwrap()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

fn results(folder: &Path, report: impl FnOnce(&Collector)) {
    let collector = Collector::new(folder, folder, &["*.xml".to_owned()]).unwrap();
    report(&collector);
    collector.finish(0.0);
}

fn record(folder: &Path, bytes: &[u8]) {
    let path = folder.join("record.jsonl");
    fs::write(&path, bytes).unwrap();
    let Ok(summary) = Store::at(folder).load(path) else { return };
    terminal::render(&summary, true);
    for export in [export::json, export::junit, export::markdown, export::html] {
        export(&summary, &mut sink()).unwrap();
    }
}

/// Whatever is learnt must be a valid profile.
fn recording(folder: &Path, bytes: &[u8]) {
    let (mut learner, mut speeds) = (Learner::default(), Vec::new());
    let read = format::read(bytes, |sample| {
        learner.add(&sample);
        speeds = vec![format::Speed { steps_per_ms: 100_000, ..sample.speed }];
    });
    let here = ReplayMachine { machine: Machine { cores: 8, memory_bytes: Some(32 << 30) }, speeds };
    if let (Ok(_), Ok(learnt)) = (read, learner.finish(&here)) {
        read_profile(folder, learnt.profile.to_toml().as_bytes()).unwrap();
    }
}
