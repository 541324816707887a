//! The files of GPU crashes.

use super::item::{Item, ItemKind};
use crate::crashes::{SavedCrash, crashes_in};
use crate::warnings::Warnings;
use anyhow::Result;
use shaderdump_format::files;
use shaderdump_format::names::{CRASH_RECORD, CRASH_TEXT};
use std::path::Path;

pub fn find(folder: &Path, warnings: &mut Warnings) -> Result<Vec<Item>> {
    crashes_in(folder, warnings)?.iter().map(item).collect()
}

fn item(SavedCrash { folder, record }: &SavedCrash) -> Result<Item> {
    let mut item = Item::new(ItemKind::GpuCrash, folder.clone());
    let products = record.shaders.iter().flat_map(|shader| &shader.files);
    products
        .clone()
        .chain(&record.files)
        .chain(&record.dump)
        .for_each(|name| item.add_file(folder, name));
    item.add_temp_files(folder)?;
    item.add_file(folder, CRASH_TEXT);
    item.add_file(folder, CRASH_RECORD);
    let below = products.filter_map(|product| Some(product.rsplit_once('/')?.0)).chain(["shaders"]);
    below
        .filter_map(|name| files::inside(folder, name).ok())
        .for_each(|path| item.add_folder(path));
    item.add_folder(folder.clone());
    Ok(item)
}
