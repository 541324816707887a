//! Fills the shader database from a folder of compile products.

use super::database::{Product, StoredShader, is_binary};
use super::state::Tracker;
use crate::os::KeptError;
use crate::settings::text_file::read_limited;
use shaderdump_format::names::{debug_info_id, label_file};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

const MAX_DEPTH: usize = 8;

/// `fragment-0` for `fragment-0.spv`, `fragment-0.full.spv`, `fragment-0.map` and `fragment-0.spv.map`.
fn shader_of(file_name: &str) -> &str {
    let without_extension = |name| str::rsplit_once(name, '.').map_or(name, |(stem, _)| stem);
    let stem = without_extension(file_name);
    let stem = if is_binary(stem) && stem.contains('.') { without_extension(stem) } else { stem };
    stem.strip_suffix(".full").unwrap_or(stem)
}

/// Gives the number of shaders found. `prefix` is the path below the first folder.
pub(super) fn load_folder(tracker: &Tracker, folder: &Path, prefix: &str) -> io::Result<usize> {
    let _error = KeptError::new();
    let named =
        |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", folder.display()));
    let (mut groups, mut shared, mut found) =
        (BTreeMap::<String, Vec<PathBuf>>::new(), Vec::new(), 0);
    for entry in folder.read_dir().map_err(named)?.flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if prefix.matches('/').count() < MAX_DEPTH {
                let below = load_folder(tracker, &path, &format!("{prefix}{name}/"));
                found += below
                    .inspect_err(|error| {
                        tracker.notice(&format!("shaders are not loaded from {error}"))
                    })
                    .unwrap_or(0);
            }
        } else if let Some(id) = debug_info_id(&name) {
            read_product(tracker, &path)
                .into_iter()
                .for_each(|(_, bytes)| tracker.store(|db| db.insert_debug_info(id, bytes)));
        } else if name.ends_with("obfuscated.map") {
            // It is named after a module, which any shader here may come from.
            shared.extend(read_product(tracker, &path));
        } else {
            groups.entry(shader_of(&name).to_owned()).or_default().push(path);
        }
    }
    for (name, mut paths) in groups {
        let rank = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (!is_binary(&name), name.contains(".full."), !name.ends_with(".spv"), name.into_owned())
        };
        paths.sort_by_cached_key(rank);
        let Some(binary) =
            paths.first().filter(|path| !rank(path).0).and_then(|path| read_product(tracker, path))
        else {
            continue;
        };
        let mut shader = StoredShader::new(&format!("{prefix}{name}"), binary);
        paths[1..]
            .iter()
            .filter_map(|path| read_product(tracker, path))
            .chain(shared.iter().cloned())
            .for_each(|p| shader.add(p));
        tracker.store(|db| db.insert(shader));
        found += 1;
    }
    Ok(found)
}

fn read_product(tracker: &Tracker, path: &Path) -> Option<Product> {
    let bytes = read_limited(path, tracker.memory_limit as u64)
        .inspect_err(|error| {
            tracker.notice(&format!("{} is not in the shader database: {error}", path.display()))
        })
        .ok()?;
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    Some((label_file(&path.file_stem()?.to_string_lossy(), 1, &extension), bytes.into()))
}
