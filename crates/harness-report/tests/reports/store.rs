use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use harness_core::record::*;
use harness_report::store::{Retention, RunWriter, Store};
use tempfile::TempDir;

use crate::support::*;

fn store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(&folder.path().join("runs"));
    (folder, store)
}

fn record(store: &Store, attempts: &[Attempt]) -> (RunWriter, PathBuf) {
    let mut writer = store.create(&header(RunKind::Run)).unwrap();
    attempts.iter().for_each(|attempt| writer.append(attempt).unwrap());
    let path = writer.folder().join("record.jsonl");
    (writer, path)
}

fn start_at(store: &Store, second: u64) -> RunWriter {
    store.create(&RunHeader { started_unix_ms: second * 1000, ..header(RunKind::Run) }).unwrap()
}

#[test]
fn a_loaded_run_reports_the_same_as_the_live_one() {
    let (_folder, store) = store();
    let mut attempts = attempts(&[("a:1", "F.-|."), ("a:2", "-FR|."), ("b:3", "--.|S")]);
    attempts.swap(0, 2);
    let (mut writer, _) = record(&store, &attempts);
    let mut live = run(&attempts);
    live.stored_by(&writer);
    for headline in ["first", "last"] {
        let conclusion = Conclusion { headline: headline.into(), ..Conclusion::default() };
        writer.conclude(&conclusion).unwrap();
        live.conclude(conclusion);
    }
    assert_eq!(json(&store.load(writer.id()).unwrap()), json(&live));
    assert_eq!(json(&store.load(writer.folder()).unwrap())["conclusion"]["headline"], "last");
    assert_eq!(store.overview(writer.id()).unwrap().tally.to_string(), "2 of 3");
}

#[test]
fn records_are_private() {
    let (_folder, store) = store();
    let (writer, path) = record(&store, &[]);
    for path in [&path, writer.folder(), writer.folder().parent().unwrap()] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_record_cut_at_any_byte_keeps_its_finished_attempts() {
    let (_folder, store) = store();
    let (writer, path) = record(&store, &attempts(&[("a:é", "F.F")]));
    let whole = fs::read(&path).unwrap();
    let header_end = whole.iter().position(|byte| *byte == b'\n').unwrap();
    let file = fs::OpenOptions::new().write(true).open(&path).unwrap();
    for length in (header_end..whole.len()).rev() {
        file.set_len(length as u64).unwrap();
        let finished = whole[..=length].iter().filter(|byte| **byte == b'\n').count() - 1;
        assert_eq!(store.load(writer.id()).unwrap().attempts().count(), finished, "at {length}");
    }
    fs::write(&path, &whole[..whole.len() - 9]).unwrap();
    assert_says(&store.load(writer.id()).unwrap(), &["is cut off"]);
}

#[test]
fn a_record_that_went_through_windows_reads_the_same() {
    let (_folder, store) = store();
    let (writer, path) = record(&store, &attempts(&[("a:t", "F.")]));
    let before = json(&store.load(writer.id()).unwrap());
    fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n"))).unwrap();
    assert_eq!(json(&store.load(writer.id()).unwrap()), before);
}

#[test]
fn a_damaged_or_newer_record_is_refused_by_name() {
    let (_folder, store) = store();
    let (writer, path) = record(&store, &attempts(&[("a:t", "F.")]));
    let whole = fs::read_to_string(&path).unwrap();
    for (text, complaint) in [
        (whole.replacen("\"version\":2", "\"version\":3", 1), "upgrade harnessctl"),
        (whole.replacen("\"cells\":[[0,", "\"cells\":[[9,", 1), "damaged at line 2"),
        (whole.replacen("\"cells\":[[0,4", "\"cells\":[[0,9", 1), "damaged at line 2"),
        (whole.replacen("\"seed\"", "oops", 1), "damaged at line 1"),
        (String::new(), "no header"),
    ] {
        fs::write(&path, text).unwrap();
        let error = store.load(writer.id()).unwrap_err().to_string();
        assert!(error.contains(complaint) && error.contains("record.jsonl"), "{error}");
    }
}

#[test]
fn runs_that_start_together_get_their_own_folders() {
    let (_folder, store) = store();
    let ids = [start_at(&store, 1), start_at(&store, 1)].map(|writer| writer.id().to_owned());
    assert_eq!(ids, ["19700101-000001-000", "19700101-000001-001"]);
    assert_eq!(store.ids().unwrap(), ids);
}

#[test]
fn retention_bounds_the_count_and_spares_runs_in_progress_and_strangers() {
    let (folder, store) = store();
    let store = store.keeping(Retention { runs: 10, bytes: u64::MAX });
    let in_progress = start_at(&store, 0);
    fs::create_dir(folder.path().join("runs/mine")).unwrap();
    for second in 1..50 {
        let latest = start_at(&store, second);
        let ids = store.ids().unwrap();
        assert!(ids.len() <= 11 && ids.len() >= 9.min(second as usize), "{ids:?}");
        assert_eq!([&ids[0], &ids[ids.len() - 1]], [in_progress.id(), latest.id()]);
    }
    assert!(folder.path().join("runs/mine").exists());
}

#[test]
fn retention_bounds_the_bytes_but_keeps_the_latest_run() {
    let (_folder, store) = store();
    let store = store.keeping(Retention { runs: 100, bytes: 25_000 });
    for (second, bytes) in (0..).zip([10_000, 10_000, 10_000, 10_000, 90_000]) {
        fs::write(start_at(&store, second).log_path(1), vec![0; bytes]).unwrap();
        assert!(store.ids().unwrap().len() <= 3);
    }
    start_at(&store, 9);
    assert_eq!(store.ids().unwrap(), ["19700101-000004-000", "19700101-000009-000"]);
}

#[test]
fn a_long_run_stops_keeping_the_logs_of_passes() {
    let (_folder, store) = store();
    let (mut writer, _) = record(&store, &[]);
    let kept = attempts(&[("a:t", "..F")]).into_iter().map(|attempt| {
        fs::File::create(writer.log_path(attempt.number)).unwrap().set_len(600 << 20).unwrap();
        writer.append(&attempt).unwrap();
        writer.log_path(attempt.number).exists()
    });
    assert_eq!(kept.collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn a_state_folder_that_cannot_be_made_is_named_with_the_fix() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Store::at(&file.path().join("runs")).create(&header(RunKind::Run)).unwrap_err().to_string();
    assert!(error.contains(file.path().to_str().unwrap()) && error.contains("XDG_STATE_HOME"), "{error}");
}
