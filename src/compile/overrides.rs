//! Replacing an input or artifact with an edited dump.

use super::artifact::words_to_bytes;
use super::index::Recorder;
use super::info::{Subject, Work};
use super::steps::{LabelRuns, Part};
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
    /// UTF-8, with no byte order mark that an editor added.
    Text,
    Bytes,
    /// SPIR-V words, in this machine's byte order.
    Words,
}

/// What the host asks to have replaced.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub(super) part: &'a Part,
    pub(super) label: &'a str,
    pub(super) extension: &'a str,
    pub(super) form: OverrideForm,
}

/// An override that is in use.
pub(super) struct Taken {
    pub(super) run: u32,
    /// In the form that was wanted.
    pub(super) bytes: Vec<u8>,
}

/// The files in `folder` that are `wanted`, with any number before it or none.
fn matching_files(folder: &Path, wanted: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let is_wanted = |name: &str| name == wanted || without_ordinal(name) == Some(wanted);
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
    subject: Arc<Subject>,
    recorder: Arc<Recorder>,
    runs: Mutex<LabelRuns>,
}

impl Overrides {
    pub(super) fn new(subject: Arc<Subject>, recorder: Arc<Recorder>) -> Self {
        Self { subject, recorder, runs: Mutex::default() }
    }

    pub(super) fn after_fork(&self, subject: Arc<Subject>, recorder: Arc<Recorder>) -> Self {
        let runs = self.runs.try_lock().map(|runs| runs.clone()).unwrap_or_default();
        Self { subject, recorder, runs: Mutex::new(runs) }
    }

    /// Finds, checks and announces the override. Asking again for a label asks for its next run.
    pub(super) fn take(&self, wanted: Wanted<'_>) -> Option<Taken> {
        let Wanted { part, label, extension, .. } = wanted;
        let root = self.subject.settings.override_path()?;
        let run = self.runs.lock().next(part, label, extension);
        let path = self.find(&root, part, &label_file(label, run, extension))?;
        let (reporter, shown) = (self.subject.reporter(), path.display());
        let file = read_limited(&path, MAX_OVERRIDE_BYTES).map_err(|error| error.to_string());
        let (bytes, file) = match file.and_then(|file| Ok((self.convert(&file, wanted)?, file))) {
            Ok(read) => read,
            Err(cause) => {
                let text =
                    format!("the override {shown} is refused: {cause}; the original is used");
                reporter.detail(&text, || text.clone());
                return None;
            }
        };
        let title = StepId::new(label, None, part.name()).title();
        reporter.always(&format!("{title} of {} is replaced by {shown}", self.subject.name));
        self.recorder.start();
        self.recorder.record(part, || Line {
            run: Some(run),
            path: Some(path.to_string_lossy()),
            bytes: Some(file.len() as u64),
            digest: Some(Hash::of(&file)),
            ..Line::new(Kind::Override, label)
        });
        Some(Taken { run, bytes })
    }

    fn convert(&self, file: &[u8], wanted: Wanted<'_>) -> Result<Vec<u8>, String> {
        // An editor may add a byte order mark. One that the input has itself must stay.
        let is_input_itself =
            || Hash::of_shader(file, self.subject.variant.as_deref()) == self.subject.hash;
        match wanted.form {
            OverrideForm::Text if str::from_utf8(file).is_ok() && is_input_itself() => {
                Ok(file.into())
            }
            OverrideForm::Text => text::decode(file)
                .map(|text| text.as_bytes().into())
                .map_err(|cause| cause.to_string()),
            OverrideForm::Bytes if wanted.extension == "spv" => {
                check_spirv(file).map(|_| file.into())
            }
            OverrideForm::Bytes => Ok(file.into()),
            OverrideForm::Words => check_spirv(file).map(|words| words_to_bytes(&words)),
        }
    }

    /// A dump's name does not say whose it is, so its folder must, or else `SHADERS`.
    fn find(&self, root: &Path, part: &Part, file: &str) -> Option<PathBuf> {
        let Subject { name, hash, settings, plan, context, .. } = &*self.subject;
        let failure = failure_stem(name, *hash);
        let names = [
            self.subject.folder_stem(),
            failure.clone(),
            hash.to_string(),
            shader_stem(name, *hash),
        ];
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
