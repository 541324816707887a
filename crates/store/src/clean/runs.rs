//! The files of runs.
//!
//! Runs may share a folder. If someone deletes a run's dumps, a later run can take the same names,
//! and then two indexes name one file. It belongs to a run that may be alive, or else to the newest.

use crate::clean::item::{Item, ItemKind, Usage, is_real_folder, modified};
use crate::read::paths::hash_in;
use crate::{Progress, Run, RunFiles, Shader, Warnings};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::{files, names};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// `runs` are the oldest first.
pub fn items(
    runs: Vec<RunFiles>,
    progress: Progress<'_>,
    warnings: &mut Warnings,
) -> Result<Vec<Item>> {
    let (count, mut done, mut items) = (runs.len() as u64, 0, Vec::new());
    let mut by_folder = BTreeMap::<PathBuf, Vec<(Usage, RunFiles)>>::new();
    for run in runs.into_iter().rev() {
        by_folder.entry(run.folder.clone()).or_default().push((run.process_state().into(), run));
    }
    for (path, mut runs) in by_folder {
        runs.sort_by_key(|(usage, _)| Reverse(*usage));
        let Some(mut folder) = warnings.unless_damaged(Folder::open(&path, &runs))? else {
            continue;
        };
        for (usage, run) in runs {
            match warnings.unless_damaged(run.load().and_then(|run| folder.item(&run, usage)))? {
                Some(item) => items.push(item),
                None => folder.unread = folder.unread.max(usage),
            }
            done += 1;
            progress(done, count);
        }
    }
    Ok(items)
}

/// One folder, whose files are handed out to its runs. It is listed once, however many those are.
struct Folder<'a> {
    path: &'a Path,
    /// How far any run here is in use.
    busiest: Usage,
    /// The same for the runs whose files are not known, since their record or index is damaged.
    unread: Usage,
    /// The shaders' folders, by their hash.
    by_hash: HashMap<Hash, Vec<String>>,
    temp_files: Vec<String>,
    /// The dumps that a run has been given.
    taken: HashSet<Box<str>>,
}

impl<'a> Folder<'a> {
    fn open(path: &'a Path, runs: &[(Usage, RunFiles)]) -> Result<Self> {
        let names = files::names(path)?;
        let mut by_hash = HashMap::<Hash, Vec<String>>::new();
        for (hash, name) in names.iter().filter_map(|name| Some((hash_in(name)?, name))) {
            by_hash.entry(hash).or_default().push(name.clone());
        }
        // A run writes its index before its record, and may have lost its record since.
        let known =
            HashSet::<String>::from_iter(runs.iter().map(|(_, run)| names::index(run.claim)));
        let strays = files::starting_with(&names, "index").iter();
        let strays = strays.filter(|name| name.ends_with(".jsonl") && !known.contains(*name));
        let unread = strays.map(|name| Usage::by_lock(&path.join(name))).max().unwrap_or_default();
        let busiest = runs.iter().map(|(usage, _)| *usage).fold(unread, Usage::max);
        let temp_files = files::starting_with(&names, names::TEMP_PREFIX).to_vec();
        Ok(Self { path, busiest, unread, by_hash, temp_files, taken: HashSet::new() })
    }

    fn item(&mut self, run: &Run, usage: Usage) -> Result<Item> {
        let (claim, index) = (run.files.claim, names::index(run.files.claim));
        let mut item = Item::new(ItemKind::Run, run.files.path());
        item.usage = usage.max(self.unread);
        let mut folders = BTreeSet::new();
        for file in run.shaders.iter().flat_map(Shader::files) {
            let Some(folder) = folder_of_dump(&file.path) else { continue };
            if self.taken.insert(file.path.clone()) {
                item.add_file(self.path, &file.path);
                folders.extend([folder, folder.split('/').next().unwrap_or(folder)]);
            }
        }
        // A dump is written before its line, so a later file is another run's, whose line is to come.
        if item.last_write > modified(&self.path.join(&index)) {
            item.usage = item.usage.max(self.busiest);
        }
        // A temp file or an empty folder beside a live run may be that run's.
        if item.usage == self.busiest {
            for name in self.leftovers(run) {
                add_shader_folder(&mut item, self.path.join(name))?;
            }
            self.temp_files.drain(..).for_each(|name| item.add_file(self.path, &name));
        }
        // Parts sort after their shader, and must go before it.
        let folders =
            folders.into_iter().rev().filter_map(|name| files::inside(self.path, name).ok());
        folders.for_each(|folder| item.add_folder(folder));

        for stem in
            names::STATISTICS.iter().flat_map(|stem| [stem.to_string(), format!("{stem}-sum")])
        {
            for extension in ["txt", "csv"] {
                item.add_file(self.path, &names::run_file(&stem, claim, extension));
            }
        }
        item.add_file(self.path, &index);
        item.add_file(self.path, &names::run_record(claim));
        if run.files.record.own_folder {
            item.add_folder(self.path.to_owned());
        }
        Ok(item)
    }

    /// The folders that may hold what a kill left of this run's dumps. They are found by hash, since
    /// the index does not name the folder of a shader killed in its first dump.
    fn leftovers(&mut self, run: &Run) -> Vec<String> {
        run.shaders
            .iter()
            .filter_map(|shader| self.by_hash.remove(&shader.hash))
            .flatten()
            .collect()
    }
}

/// Whatever an index says, only a numbered file in a shader's folder or a part's is a dump.
fn folder_of_dump(path: &str) -> Option<&str> {
    let (folder, name) = path.rsplit_once('/')?;
    let part = folder.split_once('/').map(|(_, part)| part);
    let is_ours =
        part.is_none_or(|part| part.starts_with(names::PART_PREFIX) && !part.contains('/'));
    names::without_ordinal(name).filter(|_| is_ours).map(|_| folder)
}

/// Adds the temp files in a shader's folder and in its parts', and those folders.
fn add_shader_folder(item: &mut Item, folder: PathBuf) -> Result<()> {
    if !is_real_folder(&folder) {
        return Ok(());
    }
    let names = item.add_temp_files(&folder)?;
    let parts =
        files::starting_with(&names, names::PART_PREFIX).iter().map(|name| folder.join(name));
    for part in parts.filter(|part| is_real_folder(part)) {
        item.add_temp_files(&part)?;
        item.add_folder(part);
    }
    item.add_folder(folder);
    Ok(())
}
