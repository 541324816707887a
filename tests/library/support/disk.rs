//! Reads files as a tool would: as plain JSON, so that a renamed field fails a test.

use serde_json::Value;
use shaderdump_format::stage_file::StageFile;
use std::fs;
use std::path::{Path, PathBuf};

/// Sorted, and empty if there is no such folder.
pub fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let found = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = found.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn folders(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_dir()).collect()
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap().to_string_lossy().into_owned()
}

pub fn names(folder: impl AsRef<Path>) -> Vec<String> {
    entries(folder).iter().map(|path| file_name(path)).collect()
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn json(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&read(path)).unwrap()
}

/// The index's lines of one kind. Every line must parse.
pub fn index(run: impl AsRef<Path>, kind: &str) -> Vec<Value> {
    let text = read(run.as_ref().join("index.jsonl"));
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["kind"] == kind).collect()
}

/// Some fields of each record, joined by spaces.
pub fn fields(records: &[Value], keys: &[&str]) -> Vec<String> {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |record: &Value| keys.iter().map(|key| plain(&record[key])).collect::<Vec<_>>();
    records.iter().map(|record| row(record).join(" ")).collect()
}

/// The header and the rows. All must have one length, and end in CRLF.
pub fn csv_rows(path: impl AsRef<Path>) -> Vec<Vec<String>> {
    let text = read(path);
    assert!(text.split_inclusive('\n').all(|line| line.ends_with("\r\n")), "{text:?}");
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.into_records().map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
}

/// The input and the stage of each compile that a crash would leave now.
pub fn in_flight(folder: impl AsRef<Path>) -> Vec<(String, String)> {
    let stages = entries(&folder).into_iter().filter(|file| file_name(file).ends_with(".stage"));
    let open = |file| match StageFile::parse(&String::from_utf8_lossy(&fs::read(file).unwrap())) {
        StageFile::Compiling(progress) => {
            let record: serde_json::Value = serde_json::from_str(progress.record).unwrap();
            let input = read(folder.as_ref().join(record["input"].as_str().unwrap()));
            Some((input, progress.stage.to_owned()))
        }
        StageFile::Idle | StageFile::Unwritten => None,
    };
    stages.filter_map(open).collect()
}
