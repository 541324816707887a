//! Finds the files of each run.
//!
//! Runs may share a folder. If someone deletes a run's dumps, a later run can take the same names,
//! and then two indexes name one file. Such a file is given to a run that may be alive, or else to
//! the newest run.

use crate::clean::item::{Item, ItemKind, Usage, is_real_folder, modified};
use crate::read::paths::hash_in;
use crate::{Progress, Run, RunFiles, Shader, Warnings};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::{files, names};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// Makes one item for each of `runs`, which are sorted oldest first.
pub(super) fn items(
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
        // The first run to name a file gets it. The sort is stable, so newer runs stay first.
        runs.sort_by_key(|(usage, _)| Reverse(*usage));
        let Some(mut folder) = warnings.unless_damaged(RunFolder::open(&path, &runs))? else {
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

/// One folder, whose files are handed out to the runs in it. The folder is listed only once,
/// however many runs share it.
struct RunFolder<'a> {
    path: &'a Path,
    /// The highest usage of any run in the folder.
    busiest: Usage,
    /// The highest usage of the runs whose record or index could not be read. Any file may belong
    /// to one of those, so every item in the folder has at least this usage.
    unread: Usage,
    /// The names of the shaders' folders, by the hash in each name.
    by_hash: HashMap<Hash, Vec<String>>,
    temp_files: Vec<String>,
    /// The dumps that have been given to a run.
    taken: HashSet<Box<str>>,
}

impl<'a> RunFolder<'a> {
    fn open(path: &'a Path, runs: &[(Usage, RunFiles)]) -> Result<Self> {
        let names = files::names(path)?;
        let mut by_hash = HashMap::<Hash, Vec<String>>::new();
        for (hash, name) in names.iter().filter_map(|name| Some((hash_in(name)?, name))) {
            by_hash.entry(hash).or_default().push(name.clone());
        }
        // An index may have no record: a run writes its index first, and a record can be lost.
        let known =
            HashSet::<String>::from_iter(runs.iter().map(|(_, run)| names::index(run.claim)));
        let strays = files::starting_with(&names, "index").iter();
        let strays = strays.filter(|name| name.ends_with(".jsonl") && !known.contains(*name));
        let unread = strays.map(|name| Usage::by_lock(&path.join(name))).max().unwrap_or_default();
        let busiest = runs.iter().map(|(usage, _)| *usage).fold(unread, Usage::max);
        let temp_files = files::starting_with(&names, names::TEMP_PREFIX).to_vec();
        Ok(Self { path, busiest, unread, by_hash, temp_files, taken: HashSet::new() })
    }

    /// Makes the item for `run`, from the files that no earlier call has taken.
    fn item(&mut self, run: &Run, usage: Usage) -> Result<Item> {
        let (claim, index) = (run.files.claim, names::index(run.files.claim));
        let mut item = Item::new(ItemKind::Run, run.files.path());
        item.usage = usage.max(self.unread);
        let mut folders = BTreeSet::new();
        for file in run.shaders.iter().chain(&run.withdrawn).flat_map(Shader::files) {
            let Some(folder) = folder_of_dump(&file.path) else { continue };
            if self.taken.insert(file.path.clone()) {
                item.add_file(self.path, &file.path);
                folders.extend([folder, folder.split('/').next().unwrap_or(folder)]);
            }
        }
        // A run writes a dump before the dump's line. So a file that is newer than this index was
        // written by another run, whose line may be yet to come.
        if item.last_write > modified(&self.path.join(&index)) {
            item.usage = item.usage.max(self.busiest);
        }
        // A temp file or an empty folder beside a live run may be that run's.
        if item.usage == self.busiest {
            for name in self.leftovers(run) {
                add_shader_folder(&mut item, self.path.join(name))?;
            }
            for name in self.temp_files.drain(..) {
                item.add_file(self.path, &name);
            }
        }
        // A part's folder sorts after its shader's folder, and must be removed first.
        for name in folders.into_iter().rev() {
            if let Ok(folder) = files::inside(self.path, name) {
                item.add_folder(folder);
            }
        }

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

    /// Takes the folders that may hold half-written dumps of `run`. They are found by hash, since
    /// the index does not name the folder of a shader that was killed during its first dump.
    fn leftovers(&mut self, run: &Run) -> Vec<String> {
        let mut folders = Vec::new();
        for shader in &run.shaders {
            folders.extend(self.by_hash.remove(&shader.hash).unwrap_or_default());
        }
        folders
    }
}

/// Returns the folder of `path`, if that is the path of a dump. Whatever an index says, only a
/// numbered file in a shader's folder or a part's folder is a dump.
fn folder_of_dump(path: &str) -> Option<&str> {
    let (folder, name) = path.rsplit_once('/')?;
    let part = folder.split_once('/').map(|(_, part)| part);
    let is_ours =
        part.is_none_or(|part| part.starts_with(names::PART_PREFIX) && !part.contains('/'));
    (is_ours && names::without_ordinal(name).is_some()).then_some(folder)
}

/// Adds a shader's `folder` and the folders of its parts, with the temp files in each.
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
