//! Opening failure folders, starting from those that the releases stored.

use serde_json::{Value, json};
use shaderdump_format::SavedFailure;
use std::fs;
use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cli/tests/fixtures");
const OF_658E726: &str = "format-1/failures/fail-bad-a466ff3b2d1d30d7";
const OVERRIDDEN: &str = "format-1-ca5b12c/failures/fail-replaced.txt-fa4463be0a4000e7";

/// A copy of the folder of 658e726, with `changes` in its record.
fn edited(changes: Value) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(format!("{FIXTURES}/{OF_658E726}")).unwrap().flatten() {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let path = copy.path().join("failure.json");
    let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(path, record.to_string()).unwrap();
    copy
}

#[test]
fn settings_come_from_the_command_line_where_the_record_has_none() {
    for run_again in [
        "MY_CC_DUMP=all MY_CC_SKIP='a b:2' ./cc X=1",
        "$env:MY_CC_DUMP='all'; $env:MY_CC_SKIP='a b:2'; & './cc' 'X=1'",
    ] {
        let failure = SavedFailure::open(edited(json!({ "run_again": run_again }))).unwrap();
        assert_eq!(json!(failure.settings()), json!({ "DUMP": "all", "SKIP": "a b:2" }));
    }
}

#[test]
fn the_input_is_the_override_whichever_release_saved_it() {
    let failure = SavedFailure::open(format!("{FIXTURES}/{OVERRIDDEN}")).unwrap();
    assert_eq!(failure.read_input().unwrap(), b"garbage\n");

    let older = edited(json!({ "attachments": ["attachment-override-input.sum"] }));
    fs::write(older.path().join("attachment-override-input.sum"), "the override").unwrap();
    let failure = SavedFailure::open(&older).unwrap();
    assert_eq!(failure.read_input().unwrap(), b"the override");
    assert_eq!((failure.input_extension(), failure.read_ir().unwrap()), ("sum", None));
}

#[test]
fn a_record_cannot_name_a_file_outside_its_folder() {
    let folder = edited(json!({ "input": "../secret", "ir": "/etc/hostname" }));
    let failure = SavedFailure::open(&folder).unwrap();
    for error in [failure.read_input().unwrap_err(), failure.read_ir().unwrap_err()] {
        assert!(error.to_string().contains("leads outside"), "{error}");
    }
}

#[test]
fn a_newer_format_is_told_from_damage() {
    let newer = SavedFailure::open(edited(json!({ "format": 2, "errors": 7 }))).unwrap_err();
    assert!(newer.is_newer_format(), "{newer}");
    assert!(newer.to_string().contains("failure.json: it has format version 2"), "{newer}");
    let damaged = SavedFailure::open(edited(json!({ "errors": 7 }))).unwrap_err();
    assert!(!damaged.is_newer_format(), "{damaged}");
}
