//! The files of saved failures, and of compiles that crashed.

use super::item::{Item, is_real_folder};
use crate::store::failures::{Failures, InFlight, Liveness, SavedFailure};
use crate::store::{Warnings, files};
use anyhow::Result;
use shaderdump::format::layout;
use std::path::Path;
use std::time::Duration;

/// Nothing says whose a temp file here is, but none is written for this long.
const TEMP_LIFETIME: Duration = Duration::from_secs(3600);

pub fn find(folder: &Path, warnings: &mut Warnings) -> Result<Vec<Item>> {
    let (found, names) = (Failures::open(folder, warnings)?, files::names(folder)?);
    let mut items = found.failures.iter().map(saved).collect::<Result<Vec<_>>>()?;
    items.extend(found.in_flight.iter().map(|compile| in_flight(folder, &names, compile)));
    for name in names.iter().filter(|name| name.starts_with(layout::TEMP_PREFIX)) {
        items.extend(half_written(folder, name)?);
    }
    Ok(items)
}

fn saved(SavedFailure { folder, record }: &SavedFailure) -> Result<Item> {
    let mut item = Item::new("failure", folder.clone());
    for name in record.ir.iter().chain(&record.history) {
        item.add_file(folder, name);
        item.add_file(folder, &format!("{name}{}", layout::NOTE_SUFFIX));
    }
    record.attachments.iter().chain([&record.input]).for_each(|name| item.add_file(folder, name));
    item.add_temp_files(folder)?;
    item.add_file(folder, layout::FAILURE_TEXT);
    item.add_file(folder, layout::FAILURE_RECORD);
    item.add_folder(folder.clone());
    Ok(item)
}

/// `names` are those in `folder`, sorted.
fn in_flight(folder: &Path, names: &[String], compile: &InFlight) -> Item {
    let is_running = compile.state != Liveness::Crashed;
    let mut item =
        Item::new(if is_running { "compile" } else { "crash" }, compile.stage_file.clone());
    item.is_in_use = is_running;
    let stem = compile.stage_file.file_stem().unwrap_or_default().to_string_lossy();
    let attachment = format!("{stem}.attachment-");
    let from_first = &names[names.partition_point(|name| *name < attachment)..];
    for name in from_first.iter().take_while(|name| name.starts_with(&attachment)) {
        item.add_file(folder, name);
    }
    if compile.record.input.starts_with(&*stem) {
        item.add_file(folder, &compile.record.input);
    }
    item.add_file(folder, &format!("{stem}.{}", layout::STAGE_EXTENSION));
    item
}

/// A file, or a failure's folder, that never got its name.
fn half_written(folder: &Path, name: &str) -> Result<Option<Item>> {
    let path = folder.join(name);
    let age = path.symlink_metadata().ok().and_then(|found| found.modified().ok()?.elapsed().ok());
    if path.is_symlink() || age.is_none_or(|age| age < TEMP_LIFETIME) {
        return Ok(None);
    }
    let mut item = Item::new("temp", path.clone());
    item.add_file(folder, name);
    if is_real_folder(&path) {
        files::names(&path)?.iter().for_each(|name| item.add_file(&path, name));
        item.add_folder(path);
    }
    Ok(Some(item))
}
