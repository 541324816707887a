//! Opening files within limits, and within their folder.

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use shaderdump_format::text::{self, units};
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

pub const MAX_RECORD_BYTES: u64 = 64 << 20;
pub const MAX_DUMP_BYTES: u64 = 256 << 20;

/// Opens a regular file of at most `limit` bytes, and gives its size.
pub fn open(path: &Path, limit: u64) -> Result<(File, u64)> {
    let open = || {
        let found = path.metadata()?;
        ensure!(found.is_file(), "it is not a regular file");
        ensure!(
            found.len() <= limit,
            "its {} are over the limit of {}",
            units::size(found.len()),
            units::size(limit)
        );
        Ok((File::open(path)?, found.len()))
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (file, size) = open(path, limit)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// The path that a record names within `folder`. Neither `..` nor a link may lead out of it.
pub fn inside(folder: &Path, relative: &str) -> Result<PathBuf> {
    let refuse = || bail!("{relative:?} leads outside {}, so it is not opened", folder.display());
    if relative.is_empty() || relative.contains(['\\', ':']) {
        return refuse();
    }
    let mut path = folder.to_owned();
    for component in Path::new(relative).components() {
        let Component::Normal(name) = component else { return refuse() };
        path.push(name);
        if path.is_symlink() {
            return refuse();
        }
    }
    Ok(path)
}

pub fn read_inside(folder: &Path, relative: &str) -> Result<Vec<u8>> {
    read(&inside(folder, relative)?, MAX_DUMP_BYTES)
}

/// The file was written by a later release, in a way that this one would misread.
#[derive(Debug)]
pub struct NewerFormat(u32);

impl std::fmt::Display for NewerFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (found, known) = (self.0, shaderdump_format::VERSION);
        write!(
            f,
            "it has format version {found}, and this shaderdump reads up to {known}; install a newer one"
        )
    }
}

impl std::error::Error for NewerFormat {}

pub fn check_format(version: u32) -> Result<(), NewerFormat> {
    if version > shaderdump_format::VERSION { Err(NewerFormat(version)) } else { Ok(()) }
}

/// Parses a record. Its version is checked first, since a newer one may have any shape.
pub fn parse_record<T: DeserializeOwned>(text: &str) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    check_format(serde_json::from_str::<Versioned>(text)?.format)?;
    Ok(serde_json::from_str(text)?)
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    match text::decode(&read(path, limit)?) {
        Ok(text) => Ok(text.into_owned()),
        Err(cause) => bail!("cannot read {}: {cause}", path.display()),
    }
}

pub fn read_record<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_record(&read_text(path, MAX_RECORD_BYTES)?)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The folder that holds `file`, even if its path names none.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The names in a sorted list that start with `prefix`.
pub fn starting_with<'a>(names: &'a [String], prefix: &str) -> &'a [String] {
    let from_first = &names[names.partition_point(|name| name.as_str() < prefix)..];
    &from_first[..from_first.partition_point(|name| name.starts_with(prefix))]
}

/// The names in a folder that are UTF-8, as all of ours are, sorted.
pub fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = folder.read_dir().with_context(|| format!("cannot open {}", folder.display()))?;
    let mut names: Vec<_> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_unstable();
    Ok(names)
}

/// Serialises a path whether or not it is UTF-8.
pub fn as_text<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
}
