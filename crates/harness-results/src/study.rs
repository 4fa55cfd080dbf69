//! The hooks that report source lines while a test is under study.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::{fs, io};

use harness_core::source::Activity;
use harness_core::study::Study;
use serde_json::{Map, Value};

const POINT_HOOKS: &[(&str, &str)] = &[
    ("study.cjs", include_str!("../hooks/study.cjs")),
    ("study-stacks.cjs", include_str!("../hooks/study-stacks.cjs")),
    ("_harness_study.py", include_str!("../hooks/_harness_study.py")),
];

const ACTIVITY_HOOKS: &[(&str, &str)] = &[
    ("study-activities.cjs", include_str!("../hooks/study-activities.cjs")),
    ("study-frames.cjs", include_str!("../hooks/study-frames.cjs")),
    ("_harness_activities.py", include_str!("../hooks/_harness_activities.py")),
    ("helper/sitecustomize.py", include_str!("../hooks/_harness_helper.py")),
];

/// Puts `study.json` and the hooks that read it in the hooks' folder.
pub(crate) fn install(folder: &Path, study: &Study) -> io::Result<()> {
    // Node and Python name their files by the real path.
    let study = Study { root: study.root.canonicalize()?, ..study.clone() };
    fs::write(folder.join("study.json"), serde_json::to_vec(&study)?)?;
    fs::write(folder.join("activities"), "")?;
    if study.activities {
        fs::create_dir_all(folder.join("helper"))?;
    }
    let for_activities = if study.activities { ACTIVITY_HOOKS } else { &[] };
    POINT_HOOKS.iter().chain(for_activities).try_for_each(|(name, source)| fs::write(folder.join(name), source))
}

/// Reads `activities` and each `activities.*`, and gives them in order of their starts.
pub(crate) fn activities(folder: &Path) -> Vec<Activity> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"activities"));
    let mut all: Vec<Activity> = files.flat_map(|entry| join(&written_part(&entry.path()))).collect();
    all.sort_by(|one, other| one.start_ms.total_cmp(&other.start_ms));
    all
}

/// A mapped file is zeros after what was written to it.
fn written_part(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    // What could not be read shows as lines that the explanation lacks.
    let _ = File::open(path).and_then(|file| BufReader::new(file).read_until(0, &mut bytes));
    bytes
}

/// Each line is JSON: an activity, or more fields (above all its end) for the earlier one with that `tid` and `id`.
/// The field `withdrawn` takes an activity back.
fn join(lines: &[u8]) -> Vec<Activity> {
    let mut records: Vec<Map<String, Value>> = Vec::new();
    let mut by_id = HashMap::new();
    for line in lines.split(|byte| *byte == b'\n') {
        let Ok(record) = serde_json::from_slice::<Map<String, Value>>(line) else { continue };
        let number = |field| record.get(field).and_then(Value::as_i64);
        let key = (number("tid"), number("id"));
        if record.contains_key("stack") {
            by_id.insert(key, records.len());
            records.push(record);
        } else if let Some(&at) = by_id.get(&key) {
            records[at].extend(record);
        }
    }
    records.retain(|record| !record.contains_key("withdrawn"));
    records.into_iter().filter_map(|record| serde_json::from_value(Value::Object(record)).ok()).collect()
}
