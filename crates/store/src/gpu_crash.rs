//! Finds the folders of GPU crashes, and sums up what one says.
//!
//! A crash folder is written when a device is lost. Its record names the marked work that had and
//! had not finished, and the folder may also hold a vendor's dump.

use crate::{Warnings, paths};
use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::Value;
use shaderdump_format::crash::{CrashRecord, Fact, Involvement, MarkerRecord};
use shaderdump_format::files;
use shaderdump_format::names::{CRASH_PREFIX, CRASH_RECORD};
use shaderdump_format::text::excerpt;
use std::path::{Path, PathBuf};

/// The folder of one GPU crash, with its record.
#[derive(Clone, Debug, Serialize)]
pub struct SavedCrash {
    #[serde(serialize_with = "files::as_text")]
    pub folder: PathBuf,
    #[serde(flatten)]
    pub record: CrashRecord,
}

fn is_crash_folder(folder: &Path) -> bool {
    folder.join(CRASH_RECORD).is_file()
}

impl SavedCrash {
    fn open(folder: &Path) -> Result<Self> {
        let record = files::read_record(&files::inside(folder, CRASH_RECORD)?)?;
        Ok(Self { folder: folder.to_owned(), record })
    }
}

/// The crash that `folder` itself is, or else the crashes directly in it, oldest first.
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

/// The newest crash in `folder` and its runs. With no `folder`, looks in the default places.
pub fn newest_crash(folder: Option<&Path>, warnings: &mut Warnings) -> Result<SavedCrash> {
    let mut folders = paths::failure_folders_of_run(folder);
    if folder.is_none_or(|folder| !is_crash_folder(folder)) {
        folders.extend(paths::runs(folder, warnings)?.into_iter().map(|run| run.folder));
    }
    let mut crashes = Vec::new();
    for folder in &folders {
        crashes.extend(crashes_in(folder, warnings)?);
    }
    crashes.into_iter().max_by(|a, b| a.record.time.cmp(&b.record.time)).ok_or_else(|| {
        let place =
            folder.map_or("FAIL_DUMP_PATH or the default base".into(), Path::to_string_lossy);
        anyhow!("there is no GPU crash in {place}; a crash's folder holds {CRASH_RECORD}")
    })
}

/// Says in one sentence where the GPU was, from the best evidence that the record has.
pub fn crash_summary(SavedCrash { record, .. }: &SavedCrash) -> String {
    if let Some(first) = &record.first_unfinished {
        if record.only_in_flight && record.other_unfinished.is_empty() {
            let work = record.marker_in_words(first);
            return format!("The device was lost with only this in flight: {work}.");
        }
        if record.only_in_flight {
            return "The device was lost with several pieces of work in flight, and any may be \
                    the cause."
                .to_owned();
        }
        let marker = telling_marker(first, record);
        return format!("The GPU did not finish {}.", record.marker_in_words(marker));
    }
    let reached = record.checkpoints.iter().map(|checkpoint| &checkpoint.marker);
    if let Some(marker) = reached.min_by_key(|marker| marker.id) {
        return format!("The GPU had reached {}.", record.marker_in_words(marker));
    }
    let named = record.shaders.iter().find(|shader| shader.involvement == Involvement::Named);
    if let Some(name) = named.and_then(|shader| shader.name.as_ref()) {
        return format!("The crash names the shader {name}.");
    }
    match &record.last_finished {
        Some(marker) => {
            format!("The GPU finished all marked work, last {}.", record.marker_in_words(marker))
        }
        None => "The device was lost, and nothing says where.".to_owned(),
    }
}

/// The unfinished marker that [`crash_summary`] names, where `first` is the first unfinished one. A marker
/// that has no shaders says little, so this is then the innermost.
pub fn telling_marker<'a>(first: &'a MarkerRecord, record: &'a CrashRecord) -> &'a MarkerRecord {
    match record.other_unfinished.last() {
        Some(innermost) if first.shaders.is_empty() => innermost,
        _ => first,
    }
}

/// The sections of Aftermath's decoded dump that are worth showing. The dump has no published
/// schema, so nothing else is assumed about it.
const SECTIONS: [&str; 5] =
    ["Page fault info", "Faulted Warps", "Active Warps", "Shader infos", "Device info"];
const MAX_FACTS_PER_SECTION: usize = 16;

/// The main facts in Aftermath's decoded dump, each labelled with its section.
///
/// A crash that has no decoded dump gives no facts. A dump that cannot be read gives one fact,
/// which says why.
pub fn decoded_facts(crash: &SavedCrash) -> Vec<Fact> {
    let Some(dump) = &crash.record.dump else { return Vec::new() };
    let name = format!("{dump}.json");
    if !crash.record.files.contains(&name) {
        return Vec::new();
    }
    let read = || {
        let text = files::read_text(&files::inside(&crash.folder, &name)?, files::MAX_DUMP_BYTES)?;
        anyhow::Ok(serde_json::from_str::<Value>(&text)?)
    };
    let decoded = match read() {
        Ok(decoded) => decoded,
        Err(error) => return vec![("decoded dump".to_owned(), format!("{name}: {error:#}"))],
    };
    let parts = decoded.as_array().map_or(std::slice::from_ref(&decoded), Vec::as_slice);
    let mut facts = Vec::new();
    for section in SECTIONS {
        let mut found = Vec::new();
        for value in parts.iter().filter_map(|part| part.get(section)) {
            flatten("", value, &mut found);
        }
        if found.len() > MAX_FACTS_PER_SECTION {
            found.truncate(MAX_FACTS_PER_SECTION);
            found.push(format!("more in {name}"));
        }
        facts.extend(found.into_iter().map(|fact| (section.to_owned(), fact)));
    }
    facts
}

/// Adds a `key: value` line to `found` for each leaf of `value`, up to one more than is shown.
fn flatten(key: &str, value: &Value, found: &mut Vec<String>) {
    let text = match value {
        _ if found.len() > MAX_FACTS_PER_SECTION => return,
        Value::Object(fields) => {
            for (key, value) in fields {
                flatten(key, value, found);
            }
            return;
        }
        Value::Array(items) => {
            for item in items {
                flatten(key, item, found);
            }
            return;
        }
        Value::String(text) => excerpt(text).into_owned(),
        // Hashes and addresses are bare 64-bit integers, which must never pass through a float.
        other => match other.as_u64() {
            Some(number @ 0x1_0000..) => format!("{number:#x}"),
            _ => other.to_string(),
        },
    };
    found.push(if key.is_empty() { text } else { format!("{key}: {text}") });
}
