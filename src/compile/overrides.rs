//! Replaces an input or an artifact with a dump that the user has edited.
//!
//! The user copies a shader's dump folder under `OVERRIDE_PATH` and edits a file, such as
//! `blur-<hash>/0000-input.wgsl`. When the host calls `override_text("input", "wgsl")` for that
//! shader, it gets the edited file. An override that is ambiguous or malformed is refused with a
//! notice, and the host goes on with the original.

use super::artifact::words_to_bytes;
use super::index::IndexWriter;
use super::info::CompileInfo;
use super::steps::{LabelRuns, Part};
use crate::context::Work;
use crate::os::locks::Mutex;
use crate::settings::text_file::read_limited;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{
    failure_stem, label_file, part_folder, shader_stem, without_ordinal,
};
use shaderdump_format::spirv;
use shaderdump_format::text;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_OVERRIDE_BYTES: u64 = 256 << 20;

/// The form in which the host wants an override.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OverrideForm {
    /// UTF-8, without any byte order mark that an editor added.
    Text,
    Bytes,
    /// SPIR-V words, in this machine's byte order.
    Words,
}

/// The artifact for which the host asks for an override.
#[derive(Clone, Copy)]
pub(super) struct OverrideRequest<'a> {
    pub(super) part: &'a Part,
    pub(super) label: &'a str,
    pub(super) extension: &'a str,
    pub(super) form: OverrideForm,
}

/// An override that was found and accepted.
pub(super) struct LoadedOverride {
    /// Which request for this label and extension it answers, from 1.
    pub(super) run: u32,
    /// The content, in the form that the host asked for.
    pub(super) bytes: Vec<u8>,
}

/// The files in `folder` that are called `file`, with or without a dump's number in front.
fn matching_files(folder: &Path, file: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let is_wanted = |name: &str| name == file || without_ordinal(name) == Some(file);
    let found = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_wanted));
    let mut paths: Vec<_> = found.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn check_spirv(bytes: &[u8]) -> Result<Vec<u32>, String> {
    let words = spirv::words(bytes);
    if !bytes.len().is_multiple_of(4) {
        return Err(format!("its {} bytes are not whole 4-byte words of SPIR-V", bytes.len()));
    }
    if words.first() != Some(&spirv::MAGIC) {
        return Err("it lacks SPIR-V's magic number (assemble text with spirv-as)".to_owned());
    }
    Ok(words)
}

pub(super) struct Overrides {
    info: Arc<CompileInfo>,
    index: Arc<IndexWriter>,
    runs: Mutex<LabelRuns>,
}

impl Overrides {
    pub(super) fn new(info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        Self { info, index, runs: Mutex::default() }
    }

    pub(super) fn after_fork(&self, info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        let runs = self.runs.try_lock().map(|runs| runs.clone()).unwrap_or_default();
        Self { info, index, runs: Mutex::new(runs) }
    }

    /// Finds, checks and announces an override. A second request for the same label looks for the
    /// label's second dump, such as `code@2.spv`.
    pub(super) fn take(&self, request: OverrideRequest<'_>) -> Option<LoadedOverride> {
        let OverrideRequest { part, label, extension, .. } = request;
        let root = self.info.settings.override_path()?;
        let run = self.runs.lock().next(part, label, extension);
        let path = self.find(&root, part, &label_file(label, run, extension))?;
        let (reporter, shown) = (self.info.reporter(), path.display());
        let file = read_limited(&path, MAX_OVERRIDE_BYTES).map_err(|error| error.to_string());
        let (bytes, file) = match file.and_then(|file| Ok((self.convert(&file, request)?, file))) {
            Ok(read) => read,
            Err(cause) => {
                let text =
                    format!("the override {shown} is refused: {cause}; the original is used");
                reporter.detail(&text, || text.clone());
                return None;
            }
        };
        let title = StepId::new(label, None, part.name()).title();
        reporter.always(&format!("{title} of {} is replaced by {shown}", self.info.name));
        self.index.start();
        self.index.record(part, || Line {
            run: Some(run),
            path: Some(path.to_string_lossy()),
            bytes: Some(file.len() as u64),
            digest: Some(Hash::of(&file)),
            ..Line::new(Kind::Override, label)
        });
        Some(LoadedOverride { run, bytes })
    }

    /// Converts the content of an override's file to the form that the host asks for.
    fn convert(&self, file: &[u8], request: OverrideRequest<'_>) -> Result<Vec<u8>, String> {
        // Decoding strips a byte order mark, which an editor may have added. An unedited copy of
        // the input is taken as it is, since its mark is the input's own.
        let is_input_itself =
            || Hash::of_shader(file, self.info.variant.as_deref()) == self.info.hash;
        match request.form {
            OverrideForm::Text if str::from_utf8(file).is_ok() && is_input_itself() => {
                Ok(file.into())
            }
            OverrideForm::Text => text::decode(file)
                .map(|text| text.as_bytes().into())
                .map_err(|cause| cause.to_string()),
            OverrideForm::Bytes if request.extension == "spv" => {
                check_spirv(file).map(|_| file.into())
            }
            OverrideForm::Bytes => Ok(file.into()),
            OverrideForm::Words => check_spirv(file).map(|words| words_to_bytes(&words)),
        }
    }

    /// Looks for `file` in the shader's folder under `root`. A dump's name does not say which
    /// shader it belongs to. So a file directly in `root` counts only if `root` is itself the
    /// shader's folder, or if `SHADERS` chooses the shader.
    fn find(&self, root: &Path, part: &Part, file: &str) -> Option<PathBuf> {
        let CompileInfo { name, hash, settings, plan, context, .. } = &*self.info;
        let failure = failure_stem(name, *hash);
        let names =
            [self.info.folder_stem(), failure.clone(), hash.to_string(), shader_stem(name, *hash)];
        let root_name = root.file_name().unwrap_or_default().to_string_lossy();
        let root_is_its_folder =
            names.iter().any(|name| *name == root_name) || root_name.starts_with(&failure);
        let is_singled_out = !settings.shaders.is_empty() && plan.has(Work::CHOSEN);
        let loose = (root_is_its_folder || is_singled_out).then(|| root.to_owned());
        let below = part.name().map(part_folder).unwrap_or_default();
        let folders = names.iter().map(|name| root.join(name)).chain(loose);
        let mut found = folders
            .map(|folder| matching_files(&folder.join(&below), file))
            .find(|found| !found.is_empty())?;
        context.settings_usage.override_found(root);
        if let [first, second, ..] = &found[..] {
            let (first, second) = (first.display(), second.display());
            let text = format!(
                "{first} and {second} override the same artifact, so the original is used; remove one"
            );
            context.reporter.detail(&text, || text.clone());
            return None;
        }
        found.pop()
    }
}
