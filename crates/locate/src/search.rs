//! Finds and opens the shader, its source maps and its sources.
//!
//! The names of maps and sources come from the shader, which may be a stranger's. So [`FileAccess`]
//! limits which of those names are opened, and every read has a size limit.

use super::position::{base_name, decode};
use super::source_map::{MapDialect, OBFUSCATED_SUFFIX, SourceMap};
use super::trace::{FileAccess, LocateOptions};
use anyhow::{Context, Result, bail, ensure};
use shaderdump_format::files;
use shaderdump_format::names::{ATTACHMENT_PREFIX, INPUT_LABEL};
use shaderdump_format::text::{self, units};
use std::fmt;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use zip::ZipArchive;

/// The size limit for one source file, and for all maps of one search together.
const MAX_TEXT_BYTES: u64 = 64 << 20;

/// The context of an error that lies in a source map rather than in the shader. It holds the map's
/// name.
#[derive(Debug)]
pub struct BadMap(String);

impl fmt::Display for BadMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot use the source map {}", text::one_line(&self.0))
    }
}

/// How a map was found. An earlier variant is better evidence that the map describes this shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MapOrigin {
    /// The caller gave it in `LocateOptions::maps`.
    Given,
    /// It is in the shader's zip, is named after the shader, or is attached to the shader's
    /// failure.
    Own,
    /// It is named after a source that the shader or another map mentions.
    Named,
}

/// A source map that has been loaded.
#[derive(Debug)]
pub struct MapFile {
    /// The map's path, or `zip!member`.
    pub name: String,
    pub folder: PathBuf,
    pub origin: MapOrigin,
    pub map: SourceMap,
    /// The text that the map describes, if both came in one zip.
    pub generated: Option<String>,
}

impl MapFile {
    /// Whether this is the map of the file with the base name `name`, going by the map's `file`
    /// field or by its own name.
    fn describes(&self, name: &str) -> bool {
        let own_name = base_name(&self.name);
        let stem =
            own_name.strip_prefix(ATTACHMENT_PREFIX).unwrap_or(own_name).strip_suffix(".map");
        !name.is_empty() && (base_name(&self.map.file) == name || stem == Some(name))
    }

    pub fn is_obfuscated(&self) -> bool {
        self.map.file.ends_with(OBFUSCATED_SUFFIX)
    }
}

/// The search for the files of one shader, with the maps that it has loaded so far.
pub struct FileSearch {
    folder: PathBuf,
    /// The shader's file name without its extension.
    stem: String,
    file_access: FileAccess,
    dialect: Option<MapDialect>,
    /// What is left of `MAX_TEXT_BYTES` for maps.
    bytes_left: u64,
    pub maps: Vec<Rc<MapFile>>,
    /// Every place that was tried for a map, in order.
    pub looked_for: Vec<String>,
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(Path::new("")).to_owned()
}

fn choose_shader<'a>(archive: &'a SlangZip, wanted: Option<&str>) -> Result<&'a ZipMember> {
    let is_wanted = |shader: &&ZipMember| {
        wanted.is_none_or(|wanted| shader.name == wanted || base_name(&shader.name) == wanted)
    };
    ensure!(!archive.shaders.is_empty(), "it holds no shader");
    if let [shader] = archive.shaders.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        return Ok(shader);
    }
    let names: Vec<_> = archive.shaders.iter().take(16).map(|s| text::one_line(&s.name)).collect();
    bail!("choose one of its shaders with --member: {}", names.join(", "))
}

impl FileSearch {
    /// Reads the shader in `file` and returns it, after loading the given maps and the shader's
    /// own.
    pub fn open(file: &Path, options: &LocateOptions) -> Result<(Self, ZipMember)> {
        let bytes = files::read(file, files::MAX_DUMP_BYTES)?;
        let name = file.display().to_string();
        let mut search = Self {
            folder: folder_of(file),
            stem: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            file_access: options.file_access,
            dialect: options.dialect,
            bytes_left: MAX_TEXT_BYTES,
            maps: Vec::new(),
            looked_for: Vec::new(),
        };
        for map in &options.maps {
            search.load(map, MapOrigin::Given)?;
        }
        if is_zip(&bytes) {
            let context = || format!("cannot read {name}");
            let archive = SlangZip::parse(&bytes).with_context(context)?;
            let shader =
                choose_shader(&archive, options.member.as_deref()).with_context(context)?;
            search.add_archive(file, &archive, Some(shader), MapOrigin::Own)?;
            let name = format!("{name}!{}", shader.name);
            return Ok((search, ZipMember { name, bytes: shader.bytes.clone() }));
        }
        ensure!(options.member.is_none(), "{name} is no zip, so --member does not apply");
        search.load_beside(&format!("{}.map", base_name(&name)), MapOrigin::Own)?;
        search.load_beside(&format!("{}.map", search.stem), MapOrigin::Own)?;
        if search.folder.join("associated").is_dir() {
            search.load_beside("associated/0/0.map", MapOrigin::Own)?;
        }
        if search.stem == INPUT_LABEL {
            for name in
                search.names_beside().iter().filter(|name| name.starts_with(ATTACHMENT_PREFIX))
            {
                if name.ends_with(".map") || name.ends_with(".zip") {
                    search.load_beside(name, MapOrigin::Own)?;
                }
            }
        }
        Ok((search, ZipMember { name, bytes }))
    }

    /// Lists the shader's folder.
    fn names_beside(&self) -> Vec<String> {
        files::names(&self.folder.join(".")).unwrap_or_default()
    }

    /// Returns the path of `name` in the shader's folder, if `file_access` allows opening it.
    fn path_beside(&self, name: &str) -> Option<PathBuf> {
        match self.file_access {
            FileAccess::AnyFile => Some(self.folder.join(name)),
            FileAccess::OwnFiles => files::inside(&self.folder, name).ok(),
        }
    }

    fn load_beside(&mut self, name: &str, origin: MapOrigin) -> Result<()> {
        match self.path_beside(name) {
            Some(path) => self.load_if_present(&path, origin),
            None => Ok(()),
        }
    }

    fn load_if_present(&mut self, path: &Path, origin: MapOrigin) -> Result<()> {
        let name = path.display().to_string();
        if self.looked_for.contains(&name) {
            return Ok(());
        }
        if path.is_file() {
            return self.load(path, origin);
        }
        self.looked_for.push(name);
        Ok(())
    }

    /// Loads the map in `path`, or all maps in it if it is a zip.
    fn load(&mut self, path: &Path, origin: MapOrigin) -> Result<()> {
        let name = path.display().to_string();
        let bytes = files::read(path, MAX_TEXT_BYTES).with_context(|| BadMap(name.clone()))?;
        if is_zip(&bytes) {
            let archive = SlangZip::parse(&bytes).context(BadMap(name))?;
            return self.add_archive(path, &archive, None, origin);
        }
        self.looked_for.push(name.clone());
        self.add_map(name, path, &bytes, None, origin)
    }

    /// Adds the maps of a zip. With `only`, it leaves out the maps that belong to other shaders.
    fn add_archive(
        &mut self,
        path: &Path,
        archive: &SlangZip,
        only: Option<&ZipMember>,
        origin: MapOrigin,
    ) -> Result<()> {
        self.looked_for.push(format!("a map in {}", path.display()));
        for shader in &archive.shaders {
            self.count_bytes(&shader.bytes).with_context(|| BadMap(path.display().to_string()))?;
        }
        for map in &archive.maps {
            let owner = archive.owner(map);
            if owner.zip(only).is_none_or(|(owner, only)| owner.name == only.name) {
                let name = format!("{}!{}", path.display(), map.name);
                // With `only`, the caller has the generated text already.
                let owner = if only.is_some() { None } else { owner };
                self.add_map(name, path, &map.bytes, owner, origin)?;
            }
        }
        Ok(())
    }

    fn count_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).with_context(|| {
            format!("the maps together are over the limit of {}", units::size(MAX_TEXT_BYTES))
        })?;
        Ok(())
    }

    /// Parses the map in `bytes`, which came from the file `path`. `owner` is the generated text
    /// that came with the map in a zip.
    fn add_map(
        &mut self,
        name: String,
        path: &Path,
        bytes: &[u8],
        owner: Option<&ZipMember>,
        origin: MapOrigin,
    ) -> Result<()> {
        let mut parse = || {
            self.count_bytes(bytes)?;
            if let Some(owner) = owner {
                self.count_bytes(&owner.bytes)?;
            }
            SourceMap::parse(&decode(bytes)?, self.dialect)
        };
        let map = parse().with_context(|| BadMap(name.clone()))?;
        let generated = owner.and_then(|owner| decode(&owner.bytes).ok()).map(String::from);
        self.maps.push(Rc::new(MapFile { name, folder: folder_of(path), origin, map, generated }));
        Ok(())
    }

    /// Finds the map of `file`, which the shader or another map names, and loads it if need be.
    pub fn map_of(&mut self, file: &str) -> Result<Option<Rc<MapFile>>> {
        let name = base_name(file);
        let known = |search: &Self| search.maps.iter().find(|map| map.describes(name)).cloned();
        if known(self).is_none() && !name.is_empty() {
            let map_name = format!("{name}.map");
            self.load_beside(&map_name, MapOrigin::Named)?;
            if self.file_access == FileAccess::AnyFile {
                let mut folders: Vec<_> = self.maps.iter().map(|map| map.folder.clone()).collect();
                // In an unpacked zip from Slang, the map lies in `associated/NAME/`.
                let unpacked = self.folder.join("../../associated");
                if unpacked.is_dir() {
                    folders.push(unpacked.join(name));
                }
                for folder in folders {
                    self.load_if_present(&folder.join(&map_name), MapOrigin::Named)?;
                }
            }
        }
        Ok(known(self))
    }

    /// Returns the names of the obfuscated files whose maps are loaded. If none is, it returns
    /// those whose maps lie nearby.
    pub fn obfuscated_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.maps.iter().map(|map| map.map.file.clone()).collect();
        if !self.maps.iter().any(|map| map.is_obfuscated()) {
            let beside = self.names_beside();
            names.extend(beside.iter().filter_map(|name| Some(name.strip_suffix(".map")?.into())));
            if self.file_access == FileAccess::AnyFile {
                names.extend(
                    files::names(&self.folder.join("../../associated")).unwrap_or_default(),
                );
            }
        }
        names.retain(|name| name.ends_with(OBFUSCATED_SUFFIX));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Reads the source `file`. `map` is the map that names the file, or `None` if the shader does.
    pub fn source(&self, file: &str, map: Option<&MapFile>) -> Result<Option<String>> {
        let name = base_name(file);
        let mut places = Vec::new();
        // On Windows, opening a UNC path would contact the host that it names.
        let path = file.strip_prefix("file://").unwrap_or(file).replace('\\', "/");
        if self.file_access == FileAccess::AnyFile && !path.starts_with("//") {
            if let Some(map) = map {
                places.push(map.folder.join(&path));
            }
            places.extend([self.folder.join(&path), PathBuf::from(path)]);
        }
        places.extend(self.path_beside(&format!("{ATTACHMENT_PREFIX}{name}")));
        let is_own_file = name.rsplit_once('.').is_some_and(|(stem, _)| stem == self.stem);
        if is_own_file || self.file_access == FileAccess::AnyFile {
            places.extend(self.path_beside(name));
        }
        let found = places.iter().find(|place| place.is_file());
        Ok(found.map(|path| files::read_text(path, MAX_TEXT_BYTES)).transpose()?)
    }
}

const MAX_MEMBERS: usize = 4096;
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

/// The name and contents of a file in a zip. A shader that is a plain file is held in the same way.
#[derive(Clone, Debug)]
pub struct ZipMember {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// The zip that `slangc -o x.zip` writes: generated shaders, and their maps.
#[derive(Clone, Debug, Default)]
pub struct SlangZip {
    pub shaders: Vec<ZipMember>,
    pub maps: Vec<ZipMember>,
}

fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

impl SlangZip {
    /// Unpacks the zip into memory. No member's name is ever used as a path.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut zip = ZipArchive::new(Cursor::new(bytes))?;
        ensure!(zip.len() <= MAX_MEMBERS, "it has more than the limit of {MAX_MEMBERS} members");
        let (mut archive, mut bytes_left) = (Self::default(), MAX_UNPACKED_BYTES);
        let too_large = format!("it unpacks to over the limit of {}", units::size(bytes_left));
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            let name = member.name().to_owned();
            if member.is_dir() || name.ends_with(".slang-module") || name.ends_with(".json") {
                continue;
            }
            ensure!(member.size() <= bytes_left, "{too_large}");
            // The size that the zip states may be false, so limit the read as well.
            let mut bytes = Vec::new();
            let read = member.take(bytes_left + 1).read_to_end(&mut bytes);
            let size = read.with_context(|| format!("cannot unpack {name}"))? as u64;
            ensure!(size <= bytes_left, "{too_large}");
            bytes_left -= size;
            let list =
                if name.ends_with(".map") { &mut archive.maps } else { &mut archive.shaders };
            list.push(ZipMember { name, bytes });
        }
        Ok(archive)
    }

    /// Returns the shader that `map` describes: `a/associated/0/0.map` belongs to the shader in
    /// `a`.
    fn owner(&self, map: &ZipMember) -> Option<&ZipMember> {
        let (folder, _) = map.name.rsplit_once("/associated/")?;
        self.shaders
            .iter()
            .find(|shader| shader.name.rsplit_once('/').is_some_and(|(parent, _)| parent == folder))
    }
}
