//! Replacing an input or artifact with an edited dump.

use super::Compile;
use super::dumping::next_run;
use super::plan::Work;
use crate::format::hash::Hash;
use crate::format::index::{Kind, Line};
use crate::format::names::{label_file, shader_stem, without_ordinal};
use crate::format::{layout, spirv};
use crate::settings::text_file::read_limited;
use crate::text;
use std::path::{Path, PathBuf};

const MAX_OVERRIDE_BYTES: u64 = 256 << 20;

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

impl Compile {
    #[cold]
    pub(crate) fn override_text(&self, label: &str, extension: &str) -> Option<String> {
        self.take_override(label, extension, |bytes| {
            // An editor may add a byte order mark. One that the input has itself must stay.
            let is_input_itself = Hash::of_shader(bytes, self.variant.as_deref()) == self.hash;
            match std::str::from_utf8(bytes).ok().filter(|_| is_input_itself) {
                Some(text) => Ok(text.to_owned()),
                None => text::decode(bytes).map(String::from).map_err(|cause| cause.to_string()),
            }
        })
    }

    #[cold]
    pub(crate) fn override_bytes(&self, label: &str, extension: &str) -> Option<Vec<u8>> {
        self.take_override(label, extension, |bytes| {
            if extension == "spv" {
                check_spirv(bytes)?;
            }
            Ok(bytes.to_vec())
        })
    }

    #[cold]
    pub(crate) fn override_spirv(&self, label: &str) -> Option<Vec<u32>> {
        self.take_override(label, "spv", check_spirv)
    }

    fn take_override<T>(
        &self,
        label: &str,
        extension: &str,
        read: impl FnOnce(&[u8]) -> Result<T, String>,
    ) -> Option<T> {
        let _overhead = self.enter()?;
        let root = self.settings.override_path()?;
        let run = next_run(&mut self.state.lock().dumps.override_runs, label, extension);
        let path = self.find_override(&root, &label_file(label, run, extension))?;
        self.context.watch.override_found(&root);
        let (reporter, shown) = (&self.context.reporter, path.display());
        let bytes = read_limited(&path, MAX_OVERRIDE_BYTES).map_err(|error| error.to_string());
        let (value, bytes) = match bytes.and_then(|bytes| Ok((read(&bytes)?, bytes))) {
            Ok(read) => read,
            Err(cause) => {
                let text =
                    format!("the override {shown} is refused: {cause}; the original is used");
                reporter.detail(&text, || text.clone());
                return None;
            }
        };
        reporter.always(&format!("{label} of {} is replaced by {shown}", self.name));
        self.attach(&format!("override-{label}"), extension, &bytes);
        self.start_recording();
        self.record(|| Line {
            run: Some(run),
            path: Some(path.to_string_lossy()),
            bytes: Some(bytes.len() as u64),
            digest: Some(Hash::of(&bytes)),
            ..Line::new(Kind::Override, label)
        });
        Some(value)
    }

    /// A dump's name does not say whose it is, so its folder must, or else `SHADERS`.
    fn find_override(&self, root: &Path, wanted: &str) -> Option<PathBuf> {
        let stem = shader_stem(&self.name, self.hash);
        let names = [
            self.folder_stem(),
            format!("{}{stem}", layout::FAILURE_PREFIX),
            self.hash.to_string(),
            stem,
        ];
        let root_is_its_folder = names.iter().any(|name| root.ends_with(name));
        let is_singled_out = !self.settings.shaders.is_empty() && self.plan.has(Work::CHOSEN);
        let loose = (root_is_its_folder || is_singled_out).then(|| root.to_owned());
        let folders = names.iter().map(|name| root.join(name)).chain(loose);
        let mut found = folders
            .map(|folder| matching_files(&folder, wanted))
            .find(|found| !found.is_empty())?;
        if let [first, second, ..] = &found[..] {
            let (first, second) = (first.display(), second.display());
            let text = format!(
                "{first} and {second} override the same artifact, so the original is used; remove one"
            );
            self.context.watch.override_found(root);
            self.context.reporter.detail(&text, || text.clone());
            return None;
        }
        found.pop()
    }
}
