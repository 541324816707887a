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
//! only files that look like shaders or their headers are taken, and the command gets copies.

use anyhow::{Result, bail, ensure};
use shaderdump_format::arguments::{RecordedArguments, has_shader_extension};
use shaderdump_format::files;
use shaderdump_format::records::Host;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// A try copies this many files at most. The search for them gives up after ten times as many names.
const MAX_FILES: usize = 10_000;
const HEADER_EXTENSIONS: [&str; 8] = ["h", "hpp", "inc", "inl", "hlsli", "glslh", "ush", "fxh"];

/// Inputs that one process is to compile.
#[derive(Default)]
pub struct Batch {
    /// What takes the place of `{}`: some of `files`, and folders of the others.
    pub arguments: Vec<PathBuf>,
    /// Each has a relative path.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// How many inputs of the recorded command were not found.
    pub missing: usize,
}

impl Batch {
    /// Adds an argument that ends in `name`, and returns its path. Two inputs may have one name.
    fn add_argument(&mut self, name: &OsStr) -> PathBuf {
        let path = Path::new(&self.arguments.len().to_string()).join(name);
        self.arguments.push(path.clone());
        path
    }

    pub fn add_file(&mut self, name: &OsStr, bytes: Vec<u8>) {
        let path = self.add_argument(name);
        self.files.push((path, bytes));
    }
}

/// What a failure records of the inputs of its process.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RecordedInputs {
    /// Files and folders, as they were typed.
    paths: Vec<String>,
    working_folder: PathBuf,
}

/// The shader that a [`Batch`] is made for.
pub struct OwnInput<'a> {
    pub name: &'a str,
    pub extension: &'a str,
    pub bytes: &'a [u8],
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
    let mut shader = name.to_owned();
    // A compiler that takes a folder may name each shader by its path below that.
    if Path::new(name).is_relative() && !command_line.iter().any(|it| Path::new(it).ends_with(name))
    {
        let in_folders = command_line.iter().skip(1).map(|word| format!("{word}/{name}"));
        let mut found = in_folders.filter(|it| locate(Path::new(it), &working_folder).is_some());
        shader = found.next().unwrap_or(shader);
    }
    let arguments = RecordedArguments::of(command_line, &shader, extension);
    let paths = arguments.inputs().to_vec();
    (arguments, RecordedInputs { paths, working_folder })
}

impl OwnInput<'_> {
    fn is_like(&self, path: &Path) -> bool {
        let known = [Some(OsStr::new(self.extension)), Path::new(self.name).extension()];
        let is_known = |it: &OsStr| {
            known.contains(&Some(it)) || HEADER_EXTENSIONS.iter().any(|header| it == *header)
        };
        path.extension().is_some_and(is_known) || has_shader_extension(&path.to_string_lossy())
    }

    /// The position of this shader's file among `paths`, which are as the recorded command had them.
    fn position_in(&self, paths: &[PathBuf]) -> Option<usize> {
        let name = Path::new(self.name);
        let fitting =
            paths.iter().enumerate().filter(|(_, it)| it.ends_with(name) || name.ends_with(it));
        let best = fitting
            .min_by_key(|(_, path)| path.components().count().abs_diff(name.components().count()));
        best.map(|(at, _)| at)
            .or_else(|| paths.iter().position(|it| it.file_stem() == name.file_stem()))
    }
}

impl RecordedInputs {
    /// Whether the command named more than one file.
    pub fn has_others(&self, own: &OwnInput<'_>) -> bool {
        self.paths.len() > 1
            || self.paths.iter().any(|path| {
                !own.is_like(Path::new(path)) && own.position_in(&[path.into()]).is_none()
            })
    }

    /// Reads the inputs as they are now, with the saved bytes for `own`. A folder stays a folder, so that the compiler
    /// chooses and orders its files as it did.
    pub fn read(&self, own: &OwnInput<'_>) -> Result<Batch> {
        // `typed` has the recorded path of each of the batch's files.
        let (mut batch, mut typed, mut limits) = (Batch::default(), Vec::new(), Limits::default());
        let paths = Vec::from_iter(self.paths.iter().map(PathBuf::from));
        let own_argument = own.position_in(&paths);
        let mut has_found_any = false;
        for (at, path) in paths.into_iter().enumerate() {
            let found = locate(&path, &self.working_folder);
            has_found_any |= found.is_some();
            let name = path.file_name().unwrap_or(OsStr::new("folder"));
            match found {
                Some(folder) if folder.is_dir() => {
                    let copy = batch.add_argument(name);
                    for below in limits.files_below(&folder, own)? {
                        batch.files.push((copy.join(&below), limits.read(&folder.join(&below))?));
                        typed.push(path.join(below));
                    }
                    continue;
                }
                _ if Some(at) == own_argument => batch.add_file(name, Vec::new()),
                Some(file) if own.is_like(&file) => batch.add_file(name, limits.read(&file)?),
                _ => {
                    batch.missing += 1;
                    continue;
                }
            }
            typed.push(path);
        }
        if !has_found_any {
            bail!("none is found in {} or in this folder", self.working_folder.display());
        }
        match own.position_in(&typed) {
            Some(at) => batch.files[at].1 = own.bytes.to_vec(),
            None if batch.files.iter().any(|(_, bytes)| bytes == own.bytes) => {}
            None => batch.add_file(format!("input.{}", own.extension).as_ref(), own.bytes.to_vec()),
        }
        Ok(batch)
    }
}

/// Counts what a search for inputs has taken so far.
#[derive(Default)]
struct Limits {
    names: usize,
    files: usize,
    bytes: u64,
}

impl Limits {
    fn read(&mut self, file: &Path) -> Result<Vec<u8>> {
        let bytes = files::read(file, files::MAX_DUMP_BYTES)?;
        (self.files, self.bytes) = (self.files + 1, self.bytes + bytes.len() as u64);
        ensure!(
            self.files <= MAX_FILES && self.bytes <= files::MAX_DUMP_BYTES,
            "they are more than {MAX_FILES} files or {} MiB",
            files::MAX_DUMP_BYTES >> 20
        );
        Ok(bytes)
    }

    /// The files in `root` that are like `own`, by their paths below it. No link to a folder is followed.
    fn files_below(&mut self, root: &Path, own: &OwnInput<'_>) -> Result<Vec<PathBuf>> {
        let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            for entry in root.join(&folder).read_dir()? {
                let entry = entry?;
                self.names += 1;
                ensure!(self.names <= 10 * MAX_FILES, "{} holds too many files", root.display());
                let path = folder.join(entry.file_name());
                if entry.file_type()?.is_dir() {
                    folders.push(path);
                } else if own.is_like(&path) && entry.path().is_file() {
                    found.push(path);
                }
            }
        }
        Ok(found)
    }
}
