//! What is taken from a saved failure in order to compile it again.

use super::settings::ReplaySettings;
use super::symptom::{Symptom, SymptomMatcher};
use crate::vulkan::Pipeline;
use anyhow::{Context, Result};
use regex::Regex;
use shaderdump_format::files;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{
    PART_PREFIX, attachment_file, input_file, override_label, safe, safe_extension,
};
use shaderdump_store::Shader;
use std::path::{Path, PathBuf};

/// How a shader is chosen, where the input goes in as an override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverrideKey {
    Hash(Hash),
    /// The application's own shader has changed since, or the input is a plain file.
    Name,
}

#[derive(Clone)]
pub struct TestCase {
    pub name: String,
    pub variant: Option<String>,
    pub aim: OverrideKey,
    pub extension: String,
    pub input: Vec<u8>,
    /// The input is no longer the one that failed.
    pub was_edited: bool,
    /// `None` for a plain file.
    pub symptom: Option<Symptom>,
    pub recipe: ReplaySettings,
    /// The overrides of other artifacts than the input, by their paths in a folder of overrides.
    pub overrides: Vec<(PathBuf, Vec<u8>)>,
    /// For building it on the local Vulkan driver.
    pub pipeline: Option<Pipeline>,
}

/// Where the override belongs that was attached as `code.spv`, `code@2.spv` or `code@2@shade.spv`.
fn override_path(attached: &str) -> Option<PathBuf> {
    let (stem, extension) = attached.rsplit_once('.')?;
    let path = match Vec::from_iter(stem.split('@'))[..] {
        [label, "1", part] => format!("{PART_PREFIX}{part}/{label}.{extension}"),
        [label, run, part] => format!("{PART_PREFIX}{part}/{label}@{run}.{extension}"),
        _ => attached.to_owned(),
    };
    files::inside(Path::new(""), &path).ok()
}

impl TestCase {
    pub fn of(shader: &Shader) -> Result<Self> {
        let file = shader.input().context("its input is missing")?;
        let (input, extension) = (shader.read(file)?, safe_extension(file.extension()));
        let is_overridden = shader.has_overridden_input();
        let was_edited =
            !is_overridden && Hash::of_shader(&input, shader.variant.as_deref()) != shader.hash;
        let (prefix, mut overrides) = (attachment_file(&override_label("")), Vec::new());
        for step in &shader.steps {
            let Some((file, name)) = step.file.as_ref().zip(step.name.strip_prefix(&prefix)) else {
                continue;
            };
            if name != input_file(&extension) {
                overrides.extend(override_path(name).zip(Some(shader.read(file)?)));
            }
        }
        Ok(Self {
            name: shader.name.clone(),
            variant: shader.variant.clone(),
            aim: OverrideKey::Hash(shader.hash),
            extension,
            input: shader.read_compiled_input()?,
            was_edited,
            symptom: Symptom::of_record(shader),
            recipe: ReplaySettings::of(shader),
            overrides,
            pipeline: None,
        })
    }

    /// A pipeline that the Vulkan layer saved.
    pub fn of_pipeline(shader: &Shader) -> Result<Self> {
        // Its other stages were saved as they were compiled, so after any override.
        Ok(Self {
            pipeline: Some(Pipeline::of(shader)?),
            overrides: Vec::new(),
            ..Self::of(shader)?
        })
    }

    /// A shader that was never saved as a failure.
    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            variant: None,
            aim: OverrideKey::Name,
            extension: safe_extension(&path.extension().unwrap_or_default().to_string_lossy()),
            input: files::read(path, files::MAX_DUMP_BYTES)?,
            was_edited: false,
            symptom: None,
            recipe: ReplaySettings::of_environment(),
            overrides: Vec::new(),
            pipeline: None,
        })
    }

    /// The last part of its name, without the input's extension.
    fn stem(&self) -> &str {
        let last = self.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let split = last.rsplit_once('.');
        split
            .filter(|(_, end)| end.eq_ignore_ascii_case(&self.extension))
            .map_or(last, |(stem, _)| stem)
    }

    /// What a copy of the input is called. A compiler may go by more than the extension, as in
    /// `blur.frag.glsl`, so this keeps all that it safely can of the shader's name.
    pub fn file_name(&self) -> String {
        format!("{}.{}", safe(self.stem()), self.extension)
    }

    /// Whether a compiler might give this name to a copy of the input.
    pub(super) fn could_be_called(&self, name: &str) -> bool {
        let last = name.rsplit(['/', '\\']).next().unwrap_or_default();
        last == self.file_name() || last == safe(self.stem())
    }

    /// Errors that match `pattern` count as the same, if there is one. `alias` is one more name of a
    /// file that the input will be in.
    pub fn likeness(&self, pattern: Option<Regex>, alias: Option<&str>) -> Result<SymptomMatcher> {
        let (stem, extension) = (self.stem(), &self.extension);
        let (folder, last) =
            self.name.split_at(self.name.rfind(['/', '\\']).map_or(0, |at| at + 1));
        let (as_file, alias) = (format!("{stem}.{extension}"), alias.unwrap_or_default());
        let alias_stem = alias.rsplit_once('.').map_or(alias, |(stem, _)| stem);
        let names = [last, stem, &as_file, &safe(stem), &self.file_name(), alias, alias_stem];
        SymptomMatcher::new(folder, &names, pattern)
    }
}
