//! The gist of Aftermath's decoded dump. It has no published schema, so nothing is assumed of it
//! but the names of its sections.

use crate::crashes::SavedCrash;
use serde_json::Value;
use shaderdump_format::crash::Fact;
use shaderdump_format::files;
use shaderdump_format::text::excerpt;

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
