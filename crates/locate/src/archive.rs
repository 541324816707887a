//! The zip that `slangc -o x.zip` writes: generated shaders, and their maps.

use anyhow::{Context, Result, ensure};
use shaderdump_format::text::units;
use std::io::{Cursor, Read};
use zip::ZipArchive;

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
