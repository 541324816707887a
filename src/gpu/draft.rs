//! One change to a crash's folder and its report.

use super::database::StoredShader;
use crate::output::files;
use shaderdump_format::crash::{CrashRecord, CrashShader, Involvement};
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{CRASH_RECORD, CRASH_TEXT, added_file, decoded_file, product_path};
use std::io;
use std::path::Path;

/// A record being changed, and the folder that its files go to.
pub(super) struct Draft<'a> {
    pub(super) record: &'a mut CrashRecord,
    folder: &'a Path,
    faults: Vec<String>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(record: &'a mut CrashRecord, folder: &'a Path) -> Self {
        Self { record, folder, faults: Vec::new() }
    }

    /// `path` is a safe name, or safe names joined by `/`. One that is there already stays.
    pub(super) fn write(&mut self, path: &str, bytes: &[u8]) -> bool {
        let (below, name) = path.rsplit_once('/').unwrap_or(("", path));
        let folder = self.folder.join(below);
        let written = files::in_folder(&folder, || files::publish(&folder, name, bytes));
        self.check(path, written)
    }

    fn check(&mut self, path: &str, written: io::Result<()>) -> bool {
        if let Some(error) =
            written.as_ref().err().filter(|error| error.kind() != io::ErrorKind::AlreadyExists)
        {
            self.faults.push(format!("{path} could not be written: {error}"));
        }
        written.is_ok()
    }

    pub(super) fn add_file(&mut self, name: &str, bytes: &[u8]) {
        let is_decoded_dump =
            self.record.dump.as_deref().map(decoded_file).as_deref() == Some(name);
        let name = if is_decoded_dump { name.to_owned() } else { added_file(name) };
        if self.write(&name, bytes) {
            self.record.files.push(name);
        }
    }

    pub(super) fn add_shader(
        &mut self,
        hash: Hash,
        stored: Option<StoredShader>,
        involvement: Involvement,
    ) {
        if let Some(known) = self.record.shaders.iter_mut().find(|shader| shader.hash == hash) {
            known.involvement = involvement.min(known.involvement);
        } else {
            let mut shader = CrashShader {
                hash,
                name: stored.as_ref().map(|stored| stored.name.clone()),
                involvement,
                files: Vec::new(),
            };
            for stored in stored.iter() {
                for (name, bytes) in stored.products() {
                    let path = product_path(&stored.name, hash, name);
                    shader.files.extend(self.write(&path, bytes).then_some(path));
                }
            }
            self.record.shaders.push(shader);
        }
        self.record.shaders.sort_by_key(|shader| shader.involvement);
    }

    /// Rewrites the report, and gives what could not be written.
    pub(super) fn save(mut self) -> Vec<String> {
        self.record.notes.extend(self.faults.iter().cloned());
        let json = serde_json::to_vec_pretty(self.record).unwrap_or_default();
        for (name, bytes) in [(CRASH_RECORD, json), (CRASH_TEXT, self.record.text().into_bytes())] {
            self.check(
                name,
                files::in_folder(self.folder, || files::amend(self.folder, name, &bytes)),
            );
        }
        self.faults
    }
}
