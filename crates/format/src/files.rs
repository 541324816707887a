//! Opening stored files within limits, and within their folder, since a folder may come from a stranger.

use crate::VERSION;
use crate::text::{self, NotText, units};
use serde::de::DeserializeOwned;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

pub const MAX_RECORD_BYTES: u64 = 64 << 20;
pub const MAX_DUMP_BYTES: u64 = 256 << 20;

/// Why a stored file or folder cannot be read. The message names the path and the cause.
#[derive(Debug)]
pub struct ReadError {
    /// `None` for a record that was given as text.
    path: Option<PathBuf>,
    cause: Cause,
}

#[derive(Debug)]
enum Cause {
    Io(io::Error),
    Folder(io::Error),
    NotRegular,
    TooLarge {
        size: u64,
        limit: u64,
    },
    /// This name, from a record, leads out of the record's folder.
    Outside(String),
    NotText(NotText),
    Json(serde_json::Error),
    NewerFormat(u32),
}

impl Cause {
    fn at(self, path: &Path) -> ReadError {
        ReadError { path: Some(path.to_owned()), cause: self }
    }
}

impl ReadError {
    /// Whether a later release wrote the file, in a way that this release would misread.
    pub fn is_newer_format(&self) -> bool {
        matches!(self.cause, Cause::NewerFormat(_))
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.as_deref().unwrap_or(Path::new("")).display();
        let reading =
            if self.path.is_some() { format!("cannot read {path}: ") } else { String::new() };
        match &self.cause {
            Cause::Folder(error) => write!(f, "cannot open {path}: {error}"),
            Cause::Outside(name) => write!(f, "{name:?} leads outside {path}, so it is not opened"),
            Cause::Io(error) => write!(f, "{reading}{error}"),
            Cause::NotRegular => write!(f, "{reading}it is not a regular file"),
            Cause::TooLarge { size, limit } => {
                let (size, limit) = (units::size(*size), units::size(*limit));
                write!(f, "{reading}its {size} are over the limit of {limit}")
            }
            Cause::NotText(error) => write!(f, "{reading}{error}"),
            Cause::Json(error) => write!(f, "{reading}{error}"),
            Cause::NewerFormat(found) => write!(
                f,
                "{reading}it has format version {found}, and this shaderdump reads up to {VERSION}; \
                 install a newer one"
            ),
        }
    }
}

impl std::error::Error for ReadError {}

/// Opens a regular file of at most `limit` bytes, and returns it with its size.
pub fn open(path: &Path, limit: u64) -> Result<(File, u64), ReadError> {
    let metadata = path.metadata().map_err(|error| Cause::Io(error).at(path))?;
    let size = metadata.len();
    if !metadata.is_file() {
        return Err(Cause::NotRegular.at(path));
    }
    if size > limit {
        return Err(Cause::TooLarge { size, limit }.at(path));
    }
    Ok((File::open(path).map_err(|error| Cause::Io(error).at(path))?, size))
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    let (file, size) = open(path, limit)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit).read_to_end(&mut bytes).map_err(|error| Cause::Io(error).at(path))?;
    Ok(bytes)
}

/// The path that a record names within `folder`. Neither `..` nor a link may lead out of `folder`.
pub fn inside(folder: &Path, relative: &str) -> Result<PathBuf, ReadError> {
    let refuse = || Err(Cause::Outside(relative.to_owned()).at(folder));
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

pub fn read_inside(folder: &Path, relative: &str) -> Result<Vec<u8>, ReadError> {
    read(&inside(folder, relative)?, MAX_DUMP_BYTES)
}

pub fn read_text(path: &Path, limit: u64) -> Result<String, ReadError> {
    let bytes = read(path, limit)?;
    Ok(text::decode(&bytes).map_err(|error| Cause::NotText(error).at(path))?.into_owned())
}

/// Refuses a format version that is newer than [`VERSION`].
pub fn check_format(version: u32) -> Result<(), ReadError> {
    if version > VERSION {
        return Err(ReadError { path: None, cause: Cause::NewerFormat(version) });
    }
    Ok(())
}

/// Parses a JSON record. Its version is checked first, since a newer record may have any shape.
pub fn parse_record<T: DeserializeOwned>(text: &str) -> Result<T, ReadError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |error| ReadError { path: None, cause: Cause::Json(error) };
    check_format(serde_json::from_str::<Versioned>(text).map_err(damaged)?.format)?;
    serde_json::from_str(text).map_err(damaged)
}

pub fn read_record<T: DeserializeOwned>(path: &Path) -> Result<T, ReadError> {
    parse_record(&read_text(path, MAX_RECORD_BYTES)?).map_err(|error| error.cause.at(path))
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
pub fn names(folder: &Path) -> Result<Vec<String>, ReadError> {
    let entries = folder.read_dir().map_err(|error| Cause::Folder(error).at(folder))?;
    let mut names: Vec<_> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_unstable();
    Ok(names)
}

/// Serialises a path whether or not it is UTF-8.
pub fn as_text<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
}
