//! The files of runs.

use super::item::{Item, is_real_folder};
use crate::store::{Run, Shader, Warnings, files, place};
use crate::term;
use anyhow::Result;
use shaderdump::format::{layout, names};
use std::collections::HashSet;
use std::path::Path;

pub fn find(base: &Path, warnings: &mut Warnings) -> Result<Vec<Item>> {
    let runs = place::runs_in(base, warnings)?;
    let busy: HashSet<_> =
        runs.iter().filter(|run| run.is_live()).map(|run| run.folder.clone()).collect();
    let progress = term::progress("looking", runs.len() as u64);
    let mut items = Vec::new();
    for run in progress.wrap_iter(runs.into_iter()) {
        let has_live_neighbour = busy.contains(&run.folder);
        items.extend(
            warnings.unless_damaged(run.load().and_then(|run| item(&run, has_live_neighbour)))?,
        );
    }
    Ok(items)
}

fn item(run: &Run, has_live_neighbour: bool) -> Result<Item> {
    let (folder, claim) = (&run.files.folder, run.files.claim);
    let mut item = Item::new("run", run.files.path());
    item.is_in_use = run.is_live;
    for file in run.shaders.iter().flat_map(Shader::files) {
        // Whatever an index says, only a numbered file in a shader's folder is a dump.
        if file
            .path
            .split_once('/')
            .is_some_and(|(_, name)| !name.contains('/') && names::without_ordinal(name).is_some())
        {
            item.add_file(folder, &file.path);
        }
    }
    // A temp file or an empty folder beside a live run may be that run's.
    if !has_live_neighbour {
        // By hash, since the index does not name the folder of a shader killed in its first dump.
        let hashes: HashSet<_> = run.shaders.iter().map(|shader| shader.hash.to_string()).collect();
        for name in files::names(folder)? {
            let path = folder.join(&name);
            if name.rsplit('-').take(2).any(|part| hashes.contains(part)) && is_real_folder(&path) {
                item.add_temp_files(&path)?;
                item.add_folder(path);
            }
        }
        item.add_temp_files(folder)?;
    }
    for stem in layout::STATISTICS.iter().flat_map(|stem| [stem.to_string(), format!("{stem}-sum")])
    {
        for extension in ["txt", "csv"] {
            item.add_file(folder, &layout::run_file(&stem, claim, extension));
        }
    }
    item.add_file(folder, &layout::index(claim));
    item.add_file(folder, &layout::run_record(claim));
    if run.files.record.own_folder {
        item.add_folder(folder.clone());
    }
    Ok(item)
}
