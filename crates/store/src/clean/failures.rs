//! Finds the items in a failure folder: saved failures, running files, half-written files and GPU
//! crashes.

use crate::clean::item::{Item, ItemKind, Usage, is_real_folder, modified};
use crate::gpu_crash::{SavedCrash, crashes_in};
use crate::read::failures::attachments_of;
use crate::{Failures, InFlight, InFlightState, Warnings};
use anyhow::Result;
use shaderdump_format::names::{self, CRASH_RECORD, CRASH_TEXT, note_file};
use shaderdump_format::{SavedFailure, files};
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

/// A temp file in a failure folder does not say which process writes it. But no write takes this
/// long, so an older file is abandoned.
const TEMP_LIFETIME: Duration = Duration::from_secs(3600);

pub(super) fn find(folder: &Path, warnings: &mut Warnings) -> Result<Vec<Item>> {
    let (found, names) = (Failures::open(folder, warnings)?, files::names(folder)?);
    // A compile that goes on after an error still adds files to that failure's folder, so the
    // folder is in use as long as the compile is.
    let mut open = HashMap::<&OsStr, Usage>::new();
    for compile in &found.in_flight {
        let earlier = compile.record.earlier_failure.as_ref();
        if let Some(name) = earlier.and_then(|folder| Path::new(folder).file_name()) {
            let usage = open.entry(name).or_default();
            *usage = Usage::from(compile.process_state).max(*usage);
        }
    }
    let mut items = Vec::new();
    for failure in &found.failures {
        let usage = failure.folder.file_name().and_then(|name| open.get(name).copied());
        items.push(saved(failure, usage.unwrap_or_default())?);
    }
    items.extend(found.in_flight.iter().map(|compile| in_flight(folder, compile)));
    items.extend(found.idle.iter().map(|stage_file| idle(folder, &names, stage_file)));
    for name in files::starting_with(&names, names::TEMP_PREFIX) {
        items.extend(half_written(folder, name)?);
    }
    Ok(items)
}

fn saved(failure: &SavedFailure, usage: Usage) -> Result<Item> {
    let SavedFailure { folder, record, .. } = failure;
    let mut item = Item::new(ItemKind::Failure, folder.clone());
    item.usage = usage;
    for other in record.candidates() {
        let inner = files::inside(folder, &names::candidate_folder(&other.name, other.hash));
        if let Some(candidate) = inner.ok().and_then(|inner| SavedFailure::open(inner).ok()) {
            add_saved(&mut item, &candidate)?;
        }
    }
    add_saved(&mut item, failure)?;
    Ok(item)
}

fn add_saved(item: &mut Item, SavedFailure { folder, record, .. }: &SavedFailure) -> Result<()> {
    let irs = record.ir.iter().chain(&record.ir_before).chain(&record.history);
    for name in BTreeSet::from_iter(irs.chain(record.later_irs())) {
        item.add_file(folder, name);
        item.add_file(folder, &note_file(name));
    }
    let copies = record.overrides.iter().map(|taken| &taken.file).chain(&record.original_input);
    let names = BTreeSet::from_iter(record.attachments.iter().chain(copies).chain([&record.input]));
    for name in names {
        item.add_file(folder, name);
    }
    item.add_temp_files(folder)?;
    for name in [names::FAILURE_TALLY, names::FAILURE_TEXT, names::FAILURE_RECORD] {
        item.add_file(folder, name);
    }
    item.add_folder(folder.clone());
    Ok(())
}

/// The prefix of all running files of one compile, such as `running-blur-1f-7-2.`.
fn stem_of(stage_file: &Path) -> String {
    format!("{}.", stage_file.file_stem().unwrap_or_default().display())
}

fn in_flight(folder: &Path, compile: &InFlight) -> Item {
    let kind =
        if compile.state == InFlightState::Crashed { ItemKind::Crash } else { ItemKind::Compile };
    let (mut item, stem) =
        (Item::new(kind, compile.stage_file.clone()), stem_of(&compile.stage_file));
    item.usage = compile.process_state.into();
    let inputs = compile.record.original_input.iter().chain([&compile.record.input]);
    let names = BTreeSet::from_iter(inputs.chain(&compile.attachments));
    // A record may name any file, but only those with this compile's stem belong to it.
    for name in names.iter().filter(|name| name.starts_with(&stem)) {
        item.add_file(folder, name);
    }
    item.add_file(folder, &(stem + names::STAGE_EXTENSION));
    item
}

/// The item for files that `fail_reuse_files` keeps between two compiles. `names` are the sorted
/// names in `folder`.
fn idle(folder: &Path, names: &[String], stage_file: &Path) -> Item {
    let (mut item, stem) = (Item::new(ItemKind::Idle, stage_file.to_owned()), stem_of(stage_file));
    item.usage = Usage::by_lock(stage_file);
    // An idle file has no record to name the input, which is called by the stem and one extension.
    let is_input = |name: &&String| {
        let extension = &name[stem.len()..];
        extension != names::STAGE_EXTENSION && !extension.trim_start_matches("input.").contains('.')
    };
    let inputs = files::starting_with(names, &stem).iter().filter(is_input);
    for name in inputs.chain(attachments_of(stage_file, names)) {
        item.add_file(folder, name);
    }
    item.add_file(folder, &(stem + names::STAGE_EXTENSION));
    item
}

/// The item for a temp file, or a failure's temp folder, that was never renamed to its real name.
/// Returns `None` if a process may still be writing it.
fn half_written(folder: &Path, name: &str) -> Result<Option<Item>> {
    let path = folder.join(name);
    let age = modified(&path).and_then(|time| time.elapsed().ok());
    if path.is_symlink() || age.is_none_or(|age| age < TEMP_LIFETIME) {
        return Ok(None);
    }
    let mut item = Item::new(ItemKind::Temp, path.clone());
    item.add_file(folder, name);
    if is_real_folder(&path) {
        for name in files::names(&path)? {
            item.add_file(&path, &name);
        }
        item.add_folder(path);
    }
    Ok(Some(item))
}

pub(super) fn find_gpu_crashes(folder: &Path, warnings: &mut Warnings) -> Result<Vec<Item>> {
    crashes_in(folder, warnings)?.iter().map(gpu_crash).collect()
}

fn gpu_crash(SavedCrash { folder, record }: &SavedCrash) -> Result<Item> {
    let mut item = Item::new(ItemKind::GpuCrash, folder.clone());
    let shader_files = record.shaders.iter().flat_map(|shader| &shader.files);
    for name in shader_files.clone().chain(&record.files).chain(&record.dump) {
        item.add_file(folder, name);
    }
    item.add_temp_files(folder)?;
    item.add_file(folder, CRASH_TEXT);
    item.add_file(folder, CRASH_RECORD);
    let subfolders = shader_files.filter_map(|file| Some(file.rsplit_once('/')?.0));
    for name in subfolders.chain(["shaders"]) {
        if let Ok(path) = files::inside(folder, name) {
            item.add_folder(path);
        }
    }
    item.add_folder(folder.clone());
    Ok(item)
}
