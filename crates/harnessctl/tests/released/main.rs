//! What a release stored opens whole. Each folder holds files of one format version, which never change.

#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::Project;

/// A later format may add keys.
#[track_caller]
fn assert_kept(stored: &Value, read: &Value) {
    match (stored, read) {
        (Value::Object(stored), _) => stored.iter().for_each(|(key, value)| assert_kept(value, &read[key])),
        (Value::Array(stored), Value::Array(read)) if stored.len() == read.len() => {
            stored.iter().zip(read).for_each(|(stored, read)| assert_kept(stored, read));
        }
        (Value::Number(stored), Value::Number(read)) => {
            assert!((stored.as_f64().unwrap() - read.as_f64().unwrap()).abs() < 1e-6, "{stored} became {read}");
        }
        _ => assert_eq!(stored, read),
    }
}

#[test]
fn a_profile_of_version_1_keeps_every_key() {
    for text in [include_str!("v1/every-key.toml"), include_str!("v1/saved.toml")] {
        let shown = Project::new().write("p.toml", text).harnessctl("profiles show p.toml", &[]).expect(0).stdout;
        assert_kept(&toml::from_str(text).unwrap(), &toml::from_str(&shown).unwrap());
    }
}

#[test]
fn a_run_record_of_version_1_keeps_its_attempts_and_its_conclusion() {
    for text in [include_str!("v1/run.jsonl"), include_str!("v1/hunt.jsonl")] {
        let project = Project::new();
        let read = project.write("record.jsonl", text).harnessctl("report . --json report.json", &[]).expect(0).json;
        let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let attempts = lines.iter().filter_map(|line| Some(line.get("attempt")?["attempt"].clone()));
        assert_kept(&lines[0]["header"], &read["header"]);
        assert_kept(&attempts.collect(), &read["attempts"]);
        assert_kept(&lines.last().unwrap()["conclusion"], &read["conclusion"]);
        assert!(read["tests"][0]["failures"][0]["message"].is_string(), "{}", read["tests"]);
    }
}

#[test]
fn a_recording_of_version_1_still_teaches_its_quota() {
    let project = Project::new();
    let learnt =
        project.write("ci.jsonl", include_str!("v1/recording.jsonl")).harnessctl("profiles learn ci.jsonl", &[]);
    let learnt = learnt.expect(0).stdout;
    assert!(learnt.contains("of 2 s recorded") && learnt.contains("29 ms was the longest"), "{learnt}");
    assert!(learnt.contains("quota"), "{learnt}");
}
