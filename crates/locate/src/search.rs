//! Finds and opens the shader, its maps and its sources, within the allowed reach.

use super::position::{base_name, decode};
use super::source_map::{MapDialect, OBFUSCATED, SourceMap};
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

/// For one source file, and for all maps of one search together.
const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Marks an error as a map's, and not the shader's.
#[derive(Debug)]
pub struct BadMap(String);

impl fmt::Display for BadMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot use the source map {}", text::one_line(&self.0))
    }
}

/// Why a map is taken for this shader's, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MapOrigin {
    Given,
    /// In its zip, under its name, or attached to its failure.
    Product,
    /// Found by the name of a source.
    Named,
}

#[derive(Debug)]
pub struct MapFile {
    /// Its path, or `zip!member`.
    pub name: String,
    pub folder: PathBuf,
    pub origin: MapOrigin,
    pub map: SourceMap,
    /// The text that it describes, if they came in one zip.
    pub generated: Option<String>,
}

impl MapFile {
    fn describes(&self, name: &str) -> bool {
        let own_name = base_name(&self.name);
        let stem =
            own_name.strip_prefix(ATTACHMENT_PREFIX).unwrap_or(own_name).strip_suffix(".map");
        !name.is_empty() && (base_name(&self.map.file) == name || stem == Some(name))
    }

    pub fn is_obfuscated(&self) -> bool {
        self.map.file.ends_with(OBFUSCATED)
    }
}

pub struct FileSearch {
    folder: PathBuf,
    /// The shader's file name without its extension.
    stem: String,
    file_access: FileAccess,
    dialect: Option<MapDialect>,
    room: u64,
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
    /// Reads the shader, the maps that were given, and those that are the shader's own products.
    pub fn open(file: &Path, options: &LocateOptions) -> Result<(Self, ZipMember)> {
        let bytes = files::read(file, files::MAX_DUMP_BYTES)?;
        let name = file.display().to_string();
        let mut search = Self {
            folder: folder_of(file),
            stem: file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            file_access: options.file_access,
            dialect: options.dialect,
            room: MAX_TEXT_BYTES,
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
            search.add_archive(file, &archive, Some(shader), MapOrigin::Product)?;
            let name = format!("{name}!{}", shader.name);
            return Ok((search, ZipMember { name, bytes: shader.bytes.clone() }));
        }
        ensure!(options.member.is_none(), "{name} is no zip, so --member does not apply");
        search.try_beside(&format!("{}.map", base_name(&name)), MapOrigin::Product)?;
        search.try_beside(&format!("{}.map", search.stem), MapOrigin::Product)?;
        if search.folder.join("associated").is_dir() {
            search.try_beside("associated/0/0.map", MapOrigin::Product)?;
        }
        if search.stem == INPUT_LABEL {
            for name in
                search.names_beside().iter().filter(|name| name.starts_with(ATTACHMENT_PREFIX))
            {
                if name.ends_with(".map") || name.ends_with(".zip") {
                    search.try_beside(name, MapOrigin::Product)?;
                }
            }
        }
        Ok((search, ZipMember { name, bytes }))
    }

    fn names_beside(&self) -> Vec<String> {
        files::names(&self.folder.join(".")).unwrap_or_default()
    }

    fn beside(&self, name: &str) -> Option<PathBuf> {
        match self.file_access {
            FileAccess::AnyFile => Some(self.folder.join(name)),
            FileAccess::OwnFiles => files::inside(&self.folder, name).ok(),
        }
    }

    fn try_beside(&mut self, name: &str, origin: MapOrigin) -> Result<()> {
        self.beside(name).map_or(Ok(()), |path| self.try_path(&path, origin))
    }

    fn try_path(&mut self, path: &Path, origin: MapOrigin) -> Result<()> {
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

    fn load(&mut self, path: &Path, origin: MapOrigin) -> Result<()> {
        let name = path.display().to_string();
        let bytes = files::read(path, MAX_TEXT_BYTES).with_context(|| BadMap(name.clone()))?;
        if is_zip(&bytes) {
            let archive = SlangZip::parse(&bytes).context(BadMap(name))?;
            return self.add_archive(path, &archive, None, origin);
        }
        self.looked_for.push(name.clone());
        self.add(name, path, &bytes, None, origin)
    }

    /// With `only`, the emit maps of other shaders are left out.
    fn add_archive(
        &mut self,
        path: &Path,
        archive: &SlangZip,
        only: Option<&ZipMember>,
        origin: MapOrigin,
    ) -> Result<()> {
        self.looked_for.push(format!("a map in {}", path.display()));
        for shader in &archive.shaders {
            self.spend(&shader.bytes).with_context(|| BadMap(path.display().to_string()))?;
        }
        for map in &archive.maps {
            let owner = archive.owner(map);
            if owner.zip(only).is_none_or(|(owner, only)| owner.name == only.name) {
                let name = format!("{}!{}", path.display(), map.name);
                self.add(name, path, &map.bytes, owner.filter(|_| only.is_none()), origin)?;
            }
        }
        Ok(())
    }

    fn spend(&mut self, bytes: &[u8]) -> Result<()> {
        self.room = self.room.checked_sub(bytes.len() as u64).with_context(|| {
            format!("the maps together are over the limit of {}", units::size(MAX_TEXT_BYTES))
        })?;
        Ok(())
    }

    fn add(
        &mut self,
        name: String,
        path: &Path,
        bytes: &[u8],
        owner: Option<&ZipMember>,
        origin: MapOrigin,
    ) -> Result<()> {
        let generated = owner.map_or(&[][..], |owner| &owner.bytes);
        let map = self
            .spend(bytes)
            .and_then(|()| self.spend(generated))
            .and_then(|()| SourceMap::parse(&decode(bytes)?, self.dialect))
            .with_context(|| BadMap(name.clone()))?;
        let generated = owner.and_then(|_| decode(generated).ok()).map(String::from);
        self.maps.push(Rc::new(MapFile { name, folder: folder_of(path), origin, map, generated }));
        Ok(())
    }

    /// The map of a file that a shader or another map names.
    pub fn map_of(&mut self, file: &str) -> Result<Option<Rc<MapFile>>> {
        let name = base_name(file);
        let known = |search: &Self| search.maps.iter().find(|map| map.describes(name)).cloned();
        if known(self).is_none() && !name.is_empty() {
            let map_name = format!("{name}.map");
            self.try_beside(&map_name, MapOrigin::Named)?;
            if self.file_access == FileAccess::AnyFile {
                let mut folders: Vec<_> = self.maps.iter().map(|map| map.folder.clone()).collect();
                // Where it lies in an unpacked zip.
                let unpacked = self.folder.join("../../associated");
                folders.extend(unpacked.is_dir().then(|| unpacked.join(name)));
                for folder in folders {
                    self.try_path(&folder.join(&map_name), MapOrigin::Named)?;
                }
            }
        }
        Ok(known(self))
    }

    /// The names of the obfuscated files whose maps are at hand: those loaded, else those nearby.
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
        names.retain(|name| name.ends_with(OBFUSCATED));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The text of a source that `map`, or else the shader, names.
    pub fn source(&self, file: &str, map: Option<&MapFile>) -> Result<Option<String>> {
        let name = base_name(file);
        let mut places = Vec::new();
        // On Windows, opening a UNC path would contact the host that it names.
        let path = file.strip_prefix("file://").unwrap_or(file).replace('\\', "/");
        if self.file_access == FileAccess::AnyFile && !path.starts_with("//") {
            places.extend(map.map(|map| map.folder.join(&path)));
            places.extend([self.folder.join(&path), PathBuf::from(path)]);
        }
        places.extend(self.beside(&format!("{ATTACHMENT_PREFIX}{name}")));
        let is_product = name.rsplit_once('.').is_some_and(|(stem, _)| stem == self.stem);
        if is_product || self.file_access == FileAccess::AnyFile {
            places.extend(self.beside(name));
        }
        let found = places.iter().find(|place| place.is_file());
        Ok(found.map(|path| files::read_text(path, MAX_TEXT_BYTES)).transpose()?)
    }
}

pub const MAX_MEMBERS: usize = 4096;
pub const MAX_UNPACKED_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct ZipMember {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct SlangZip {
    pub shaders: Vec<ZipMember>,
    pub maps: Vec<ZipMember>,
}

pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

impl SlangZip {
    /// Unpacks into memory. No member's name is ever used as a path.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut zip = ZipArchive::new(Cursor::new(bytes))?;
        ensure!(zip.len() <= MAX_MEMBERS, "it has more than the limit of {MAX_MEMBERS} members");
        let (mut archive, mut room) = (Self::default(), MAX_UNPACKED_BYTES);
        let too_large = format!("it unpacks to over the limit of {}", units::size(room));
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            let name = member.name().to_owned();
            if member.is_dir() || name.ends_with(".slang-module") || name.ends_with(".json") {
                continue;
            }
            ensure!(member.size() <= room, "{too_large}");
            // The stated size may be a lie.
            let mut bytes = Vec::new();
            let read = member.take(room + 1).read_to_end(&mut bytes);
            let size = read.with_context(|| format!("cannot unpack {name}"))? as u64;
            ensure!(size <= room, "{too_large}");
            room -= size;
            let list =
                if name.ends_with(".map") { &mut archive.maps } else { &mut archive.shaders };
            list.push(ZipMember { name, bytes });
        }
        Ok(archive)
    }

    /// The shader whose emit map this is: `a/associated/0/0.map` belongs to the one in `a`.
    pub fn owner(&self, map: &ZipMember) -> Option<&ZipMember> {
        let (folder, _) = map.name.rsplit_once("/associated/")?;
        self.shaders
            .iter()
            .find(|shader| shader.name.rsplit_once('/').is_some_and(|(parent, _)| parent == folder))
    }
}
