//! The folders of GPU crashes.

use crate::{Warnings, paths};
use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::Value;
use shaderdump_format::crash::{CrashRecord, Fact, Involvement};
use shaderdump_format::files;
use shaderdump_format::names::{CRASH_PREFIX, CRASH_RECORD};
use shaderdump_format::text::excerpt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Serialize)]
pub struct SavedCrash {
    #[serde(serialize_with = "files::as_text")]
    pub folder: PathBuf,
    #[serde(flatten)]
    pub record: CrashRecord,
}

pub fn is_crash_folder(folder: &Path) -> bool {
    folder.join(CRASH_RECORD).is_file()
}

impl SavedCrash {
    fn open(folder: &Path) -> Result<Self> {
        let record = files::read_record(&files::inside(folder, CRASH_RECORD)?)?;
        Ok(Self { folder: folder.to_owned(), record })
    }
}

/// The crash that `folder` is, or those directly in it, oldest first.
pub fn crashes_in(folder: &Path, warnings: &mut Warnings) -> Result<Vec<SavedCrash>> {
    if is_crash_folder(folder) {
        return Ok(vec![SavedCrash::open(folder)?]);
    }
    let mut crashes = Vec::new();
    for name in files::names(folder)?.iter().filter(|name| name.starts_with(CRASH_PREFIX)) {
        let path = folder.join(name);
        if !path.is_symlink() && is_crash_folder(&path) {
            crashes.extend(warnings.unless_damaged(SavedCrash::open(&path))?);
        }
    }
    crashes.sort_by(|a, b| a.record.time.cmp(&b.record.time));
    Ok(crashes)
}

/// The newest crash in `folder` and its runs, or else in the default places.
pub fn newest_crash(folder: Option<&Path>, warnings: &mut Warnings) -> Result<SavedCrash> {
    let mut folders = paths::failure_folders_of_run(folder);
    if folder.is_none_or(|folder| !is_crash_folder(folder)) {
        folders.extend(paths::runs(folder, warnings)?.into_iter().map(|run| run.folder));
    }
    let crashes = folders
        .iter()
        .map(|folder| crashes_in(folder, warnings))
        .collect::<Result<Vec<_>>>()?
        .concat();
    crashes.into_iter().max_by(|a, b| a.record.time.cmp(&b.record.time)).ok_or_else(|| {
        let place =
            folder.map_or("FAIL_DUMP_PATH or the default base".into(), Path::to_string_lossy);
        anyhow!("there is no GPU crash in {place}; a crash's folder holds {CRASH_RECORD}")
    })
}

// Where the GPU stood.

/// The answer in one sentence.
pub fn crash_summary(SavedCrash { record, .. }: &SavedCrash) -> String {
    if let Some(first) = record.first_unfinished.as_ref().filter(|_| record.only_in_flight) {
        return match record.other_unfinished.len() {
            0 => format!(
                "The device was lost with only this in flight: {}.",
                record.marker_in_words(first)
            ),
            _ => "The device was lost with several pieces of work in flight, and any may be the cause.".to_owned(),
        };
    }
    let innermost = record
        .other_unfinished
        .last()
        .filter(|_| record.first_unfinished.as_ref().is_some_and(|first| first.shaders.is_empty()));
    let reached = record
        .checkpoints
        .iter()
        .map(|checkpoint| &checkpoint.marker)
        .min_by_key(|marker| marker.id);
    let named = record
        .shaders
        .iter()
        .find(|shader| shader.involvement == Involvement::Named)
        .and_then(|shader| shader.name.as_ref());
    match (innermost.or(record.first_unfinished.as_ref()), reached, named, &record.last_finished) {
        (Some(marker), ..) => format!("The GPU did not finish {}.", record.marker_in_words(marker)),
        (None, Some(marker), ..) => {
            format!("The GPU had reached {}.", record.marker_in_words(marker))
        }
        (None, None, Some(shader), _) => format!("The crash names the shader {shader}."),
        (None, None, None, Some(marker)) => {
            format!("The GPU finished all marked work, last {}.", record.marker_in_words(marker))
        }
        (None, None, None, None) => "The device was lost, and nothing says where.".to_owned(),
    }
}

// The gist of Aftermath's decoded dump. It has no published schema, so nothing is assumed of it
// but the names of its sections.

const SECTIONS: [&str; 5] =
    ["Page fault info", "Faulted Warps", "Active Warps", "Shader infos", "Device info"];
const MAX_FACTS_PER_SECTION: usize = 16;

/// A file that is missing or damaged gives no facts, or one that says so.
pub fn decoded_facts(crash: &SavedCrash) -> Vec<Fact> {
    let name = crash.record.dump.as_ref().map(|dump| format!("{dump}.json"));
    let Some(name) = name.filter(|name| crash.record.files.contains(name)) else {
        return Vec::new();
    };
    let read = || {
        anyhow::Ok(serde_json::from_str::<Value>(&files::read_text(
            &files::inside(&crash.folder, &name)?,
            files::MAX_DUMP_BYTES,
        )?)?)
    };
    let decoded = match read() {
        Ok(decoded) => decoded,
        Err(error) => return vec![("decoded dump".to_owned(), format!("{name}: {error:#}"))],
    };
    let parts = decoded.as_array().map_or(std::slice::from_ref(&decoded), Vec::as_slice);
    let mut facts = Vec::new();
    for section in SECTIONS {
        let mut found = Vec::new();
        parts
            .iter()
            .filter_map(|part| part.get(section))
            .for_each(|value| flatten("", value, &mut found));
        if found.len() > MAX_FACTS_PER_SECTION {
            found.truncate(MAX_FACTS_PER_SECTION);
            found.push(format!("more in {name}"));
        }
        facts.extend(found.into_iter().map(|fact| (section.to_owned(), fact)));
    }
    facts
}

fn flatten(key: &str, value: &Value, found: &mut Vec<String>) {
    let text = match value {
        _ if found.len() > MAX_FACTS_PER_SECTION => return,
        Value::Object(fields) => {
            return fields.iter().for_each(|(key, value)| flatten(key, value, found));
        }
        Value::Array(items) => return items.iter().for_each(|item| flatten(key, item, found)),
        Value::String(text) => excerpt(text).into_owned(),
        // Hashes and addresses are bare 64-bit integers, which must never pass through a float.
        other => match other.as_u64() {
            Some(number @ 0x1_0000..) => format!("{number:#x}"),
            _ => other.to_string(),
        },
    };
    found.push(if key.is_empty() { text } else { format!("{key}: {text}") });
}
