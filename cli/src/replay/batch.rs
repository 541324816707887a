//! The other inputs of the command that saved a failure.
//!
//! A fault may need what an earlier compile has left in the process, such as an entry of a cache:
//!
//! ```text
//! cc a.sl b.sl     b.sl fails
//! cc b.sl          it compiles, though nothing was fixed
//! ```
//!
//! A failure holds only its own input, since the folder may be mailed. So `replay` looks for the others where the
//! recorded command line names them. The record may be a stranger's, and the user's command may change its inputs. So
//! only files that look like shaders are taken, and the command gets copies.

use anyhow::{Result, ensure};
use shaderdump_format::arguments::{RecordedArguments, has_shader_extension};
use shaderdump_format::files;
use shaderdump_format::records::Host;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// A try copies this many files at most. The search for them gives up after ten times as many names.
const MAX_INPUTS: usize = 10_000;

/// What a failure records of the inputs of its process.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RecordedInputs {
    /// Files and folders, as they were typed.
    paths: Vec<String>,
    working_folder: PathBuf,
}

/// The files that were found for [`RecordedInputs`], in their order, without that of the failure itself.
#[derive(Default)]
pub struct Batch {
    pub files: Vec<PathBuf>,
    /// How many of `files` came before the failure's own.
    pub position: usize,
    /// How many other inputs were not found.
    pub missing: usize,
}

/// Where a `path` of the recorded command is now: in the recorded `working_folder`, or else in the current one.
fn locate(path: &Path, working_folder: &Path) -> Option<PathBuf> {
    let here = path.strip_prefix(working_folder).unwrap_or(path);
    [working_folder.join(path), Path::new(".").join(here)].into_iter().find(|it| it.exists())
}

/// Splits the command line of `host` into its arguments and its inputs. `name` and `extension` are the failure's.
pub fn split_command(
    host: Option<&Host>,
    name: &str,
    extension: &str,
) -> (RecordedArguments, RecordedInputs) {
    let command_line = host.map_or(&[][..], |host| &host.command_line);
    let working_folder = PathBuf::from(host.map_or("", |host| &host.working_folder));
    // A compiler that takes a folder may name each shader by its path below that.
    let in_folder = command_line.iter().skip(1).find_map(|word| {
        let is_file = Path::new(word).extension() == Some(OsStr::new(extension));
        let path = Path::new(word).join(name);
        let is_found = !is_file
            && Path::new(name).is_relative()
            && locate(&path, &working_folder).is_some_and(|it| it.is_file());
        is_found.then(|| path.display().to_string())
    });
    let is_named = command_line.iter().any(|word| Path::new(word).ends_with(name));
    let shader = in_folder.as_deref().filter(|_| !is_named).unwrap_or(name);
    let arguments = RecordedArguments::of(command_line, shader, extension);
    let paths = arguments.inputs().to_vec();
    (arguments, RecordedInputs { paths, working_folder })
}

impl RecordedInputs {
    /// `name` and `extension` are those of the failure's shader.
    pub fn find(&self, name: &str, extension: &str) -> Result<Batch> {
        let extensions = [Some(OsStr::new(extension)), Path::new(name).extension()];
        let is_shader = |path: &Path| {
            path.extension().is_some_and(|it| extensions.contains(&Some(it)))
                || has_shader_extension(&path.to_string_lossy())
        };
        // Each input, with its place if it was found.
        let mut inputs = Vec::new();
        let located = |path| (PathBuf::from(path), locate(Path::new(path), &self.working_folder));
        let mut pending = Vec::from_iter(self.paths.iter().rev().map(located));
        let (mut names, mut bytes) = (0, 0);
        while let Some((typed, found)) = pending.pop() {
            names += 1;
            match &found {
                Some(folder) if folder.is_dir() => {
                    for entry in files::names(folder)?.into_iter().rev() {
                        let path = folder.join(&entry);
                        if !(path.is_symlink() && path.is_dir()) {
                            pending.push((typed.join(entry), Some(path)));
                        }
                    }
                }
                Some(file) if !file.is_file() || !is_shader(file) => {}
                _ => {
                    bytes +=
                        found.as_ref().and_then(|it| it.metadata().ok()).map_or(0, |it| it.len());
                    inputs.push((typed, found));
                }
            }
            ensure!(
                inputs.len() <= MAX_INPUTS
                    && names <= 10 * MAX_INPUTS
                    && bytes <= files::MAX_DUMP_BYTES,
                "they are more than {MAX_INPUTS} files or {} MiB",
                files::MAX_DUMP_BYTES >> 20
            );
        }
        let name = Path::new(name);
        let is_own = |typed: &Path| typed.ends_with(name) || name.ends_with(typed);
        let has_own_stem = |typed: &Path| typed.file_stem() == name.file_stem();
        let own = (inputs.iter().position(|(typed, _)| is_own(typed)))
            .or_else(|| inputs.iter().position(|(typed, _)| has_own_stem(typed)))
            .or((inputs.len() == 1).then_some(0));
        let mut batch = Batch::default();
        for (at, (_, found)) in inputs.into_iter().enumerate() {
            match found {
                _ if Some(at) == own => {}
                Some(file) => {
                    batch.files.push(file);
                    batch.position += usize::from(own.is_none_or(|own| at < own));
                }
                None => batch.missing += 1,
            }
        }
        Ok(batch)
    }
}
