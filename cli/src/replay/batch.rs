//! The other files of the command that saved a failure.
//!
//! A fault may need what an earlier compile has left in the process, such as an entry of a cache:
//!
//! ```text
//! cc a.sl b.sl     b.sl fails
//! cc b.sl          it compiles, though nothing was fixed
//! ```
//!
//! It may also need a header that lies beside the shader. A failure holds only its own input, since the folder may be
//! mailed. So `replay` looks for the rest where the recorded command line names it. The user's command may change its
//! inputs, so it gets copies, which lie as the originals do. Whether those have been edited since is a question for
//! [`UnsavedFiles`](super::unsaved::UnsavedFiles).

use crate::stock::{Include, includes_of};
use anyhow::{Result, ensure};
use shaderdump_format::arguments::{RecordedArguments, has_shader_extension};
use shaderdump_format::files;
use shaderdump_format::records::Host;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

const MAX_FILES: usize = 10_000;
/// An argument may name an archive, which would be slow to read for each failure.
const MAX_NAMED_HEADER_BYTES: u64 = 1 << 20;

/// Inputs that one process is to compile. All paths are relative.
#[derive(Default)]
pub struct Batch {
    /// What takes the place of `{}`: some of `files`, and folders of others.
    pub arguments: Vec<PathBuf>,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// The file of the shader that the try is made for.
    pub own: PathBuf,
    /// The real paths of the other inputs, with the folders that hold them.
    pub other_inputs: Vec<PathBuf>,
    pub includes: BTreeSet<Include>,
    /// Where to look for a header, apart from beside the file that includes it.
    pub search_folders: Vec<PathBuf>,
    bytes: u64,
}

impl Batch {
    /// Adds an argument whose file is called `name`, as another may be too. Returns its path.
    pub fn add_input(&mut self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = Path::new(&self.arguments.len().to_string()).join(name);
        self.arguments.push(path.clone());
        self.files.insert(path.clone(), bytes.to_vec());
        path
    }

    /// The shader `source` as the file `path`, with what it includes.
    pub fn of_headers(path: &Path, source: &[u8], search_folders: Vec<PathBuf>) -> Result<Self> {
        let mut batch = Self { arguments: vec![mirrored(path)], search_folders, ..Self::default() };
        batch.set_own(path, source)?;
        Ok(batch)
    }

    /// The file `path` as if an input included it, with what it includes in turn.
    pub fn of_header(path: &Path, search_folders: Vec<PathBuf>) -> Result<Self> {
        let mut batch = Self { search_folders, ..Self::default() };
        ensure!(path.metadata()?.len() <= MAX_NAMED_HEADER_BYTES, "it is too large for a header");
        let (name, bytes) =
            (path.file_name().unwrap_or_default().display().to_string(), batch.read(path)?);
        batch.add_file(path, bytes)?;
        batch.includes.insert(Include { name, places: vec![path.to_owned()] });
        Ok(batch)
    }

    /// The real paths of the files that others include.
    pub fn headers(&self) -> impl Iterator<Item = &PathBuf> {
        self.includes.iter().flat_map(|it| &it.places).filter(|it| self.bytes_of(it).is_some())
    }

    /// Whether the input `path` is a folder, or is only found in one. A compiler need not read such a file.
    pub fn is_of_folder(&self, path: &Path) -> bool {
        path.is_dir() || (path.exists() && !self.arguments.contains(&mirrored(path)))
    }

    /// The bytes of the file that was read from `path`.
    pub fn bytes_of(&self, path: &Path) -> Option<&[u8]> {
        self.files.get(&mirrored(path)).map(Vec::as_slice)
    }

    fn set_own(&mut self, path: &Path, source: &[u8]) -> Result<()> {
        self.own = mirrored(path);
        self.other_inputs.retain(|other| other != path);
        self.add_file(path, source.to_vec())
    }

    /// Adds the file `path` with these bytes, and copies all that it includes.
    fn add_file(&mut self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        let mut pending = includes_of(path, &bytes, &self.search_folders);
        self.files.insert(mirrored(path), bytes);
        while let Some(include) = pending.pop() {
            for header in &include.places {
                if header.is_file() && self.bytes_of(header).is_none() {
                    let bytes = self.read(header)?;
                    pending.extend(includes_of(header, &bytes, &self.search_folders));
                    self.files.insert(mirrored(header), bytes);
                }
            }
            self.includes.insert(include);
        }
        Ok(())
    }

    /// Copies the input `root`, which may be a folder.
    fn copy(&mut self, root: &Path) -> Result<()> {
        let mut pending = vec![root.to_owned()];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                let names = files::names(&path)?.into_iter().filter(|name| !name.starts_with('.'));
                pending.extend(names.map(|name| path.join(name)));
            } else if path.is_file() && self.bytes_of(&path).is_none() {
                let bytes = self.read(&path)?;
                self.add_file(&path, bytes)?;
            }
            self.other_inputs.push(path);
            self.ensure_size()?;
        }
        Ok(())
    }

    fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        let (file, size) = files::open(path, files::MAX_DUMP_BYTES)?;
        let mut bytes = Vec::new();
        // A file of `/proc` has no size, and reading it may never end.
        self.bytes += file.take(size).read_to_end(&mut bytes)? as u64;
        self.ensure_size()?;
        Ok(bytes)
    }

    fn ensure_size(&self) -> Result<()> {
        ensure!(
            self.files.len() <= MAX_FILES
                && self.other_inputs.len() <= 10 * MAX_FILES
                && self.bytes <= files::MAX_DUMP_BYTES,
            "they are more than {MAX_FILES} files or {} MiB",
            files::MAX_DUMP_BYTES >> 20
        );
        Ok(())
    }
}

/// The path of the copy of `path` within a batch.
fn mirrored(path: &Path) -> PathBuf {
    let mut copy = PathBuf::new();
    for component in std::path::absolute(path).unwrap_or_default().components() {
        match component {
            Component::Normal(name) => copy.push(name),
            Component::ParentDir => _ = copy.pop(),
            _ => {}
        }
    }
    copy
}

/// What a failure records of the inputs of its process.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct RecordedInputs {
    /// Files and folders, as they were typed.
    paths: Vec<PathBuf>,
    pub working_folder: PathBuf,
    /// The files are no longer where they were, and the current folder is taken for a copy of `working_folder`.
    is_moved: bool,
}

/// The shader that a [`Batch`] is made for.
pub struct OwnInput<'a> {
    pub name: &'a str,
    pub extension: &'a str,
    pub bytes: &'a [u8],
}

impl OwnInput<'_> {
    /// Whether `path` names one file of the shader's kind, and so is no folder and no pattern.
    fn is_like(&self, path: &Path) -> bool {
        let (known, text) = (
            [Some(OsStr::new(self.extension)), Path::new(self.name).extension()],
            path.to_string_lossy(),
        );
        let has_extension = path.extension().is_some_and(|it| known.contains(&Some(it)))
            || has_shader_extension(&text);
        (has_extension || path.file_name() == Path::new(self.name).file_name())
            && !text.contains(['*', '?'])
    }

    /// The position of this shader's file among `paths`.
    fn position_in(&self, paths: &[PathBuf]) -> Option<usize> {
        let name = Path::new(self.name);
        let common_end = |path: &Path| {
            path.iter().rev().zip(name.iter().rev()).take_while(|(a, b)| a == b).count()
        };
        let fitting = paths
            .iter()
            .enumerate()
            .filter(|(_, it)| self.is_like(it) && it.file_stem() == name.file_stem());
        fitting
            .min_by_key(|(_, path)| (usize::MAX - common_end(path), path.iter().count()))
            .map(|(at, _)| at)
    }
}

/// What a failure's command line says.
pub struct CommandParts {
    pub arguments: RecordedArguments,
    pub inputs: RecordedInputs,
    /// Where the shader's own file should be now.
    pub own_file: PathBuf,
    /// The folder of that file is the one that the failure had.
    pub is_in_place: bool,
    /// Where each file and each folder among the arguments is now.
    pub argument_paths: Vec<PathBuf>,
}

/// Splits the command line of `host`, which saved a failure of `own`.
pub fn split_command(host: Option<&Host>, own: &OwnInput<'_>) -> CommandParts {
    let name = own.name;
    let command_line = host.map_or(&[][..], |host| &host.command_line);
    let working_folder = PathBuf::from(host.map_or("", |host| &host.working_folder));
    let mut inputs = RecordedInputs { working_folder, ..RecordedInputs::default() };
    let mut shader = name.to_owned();
    // A compiler that takes a folder may name each shader by its path below that.
    let is_named =
        |word: &String| Path::new(word).ends_with(name) || Path::new(name).starts_with(word);
    if Path::new(name).is_relative() && !command_line.iter().skip(1).any(is_named) {
        let folders =
            command_line.iter().skip(1).rev().filter(|word| !own.is_like(Path::new(word)));
        let mut in_folders = folders.map(|word| format!("{word}/{name}"));
        let exists =
            |path: &Path| inputs.as_recorded(path).exists() || inputs.moved_here(path).exists();
        shader = in_folders.find(|it| exists(Path::new(it))).unwrap_or(shader);
    }
    let mut arguments = RecordedArguments::of(command_line, &shader, own.extension);
    inputs.paths.extend(arguments.inputs().iter().map(PathBuf::from));
    let own_file = inputs.own_argument(own).map_or(shader.into(), |at| inputs.paths[at].clone());
    // Any folder has a `.`, so only a file shows that a folder is the right one.
    let files = || [&own_file].into_iter().chain(&inputs.paths);
    inputs.is_moved = !files().any(|path| inputs.as_recorded(path).is_file())
        && files().any(|path| inputs.moved_here(path).is_file());
    arguments.resolve_paths(|path| inputs.locate(path));
    let own_file = inputs.locate(&own_file);
    let is_in_place = !inputs.is_moved && own_file.parent().is_some_and(Path::is_dir);
    let argument_paths = arguments.paths().map(|it| inputs.locate(it.as_ref())).collect();
    CommandParts { arguments, inputs, own_file, is_in_place, argument_paths }
}

impl RecordedInputs {
    fn as_recorded(&self, path: &Path) -> PathBuf {
        self.working_folder.join(path)
    }

    /// Where `path` is if the current folder is a copy of the recorded working folder.
    fn moved_here(&self, path: &Path) -> PathBuf {
        let mut ancestors = self.working_folder.ancestors().enumerate();
        let below =
            |(up, folder)| Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(folder).ok()?));
        Path::new(".").join(
            ancestors.find_map(below).filter(|_| path.is_absolute()).unwrap_or(path.to_owned()),
        )
    }

    fn locate(&self, path: &Path) -> PathBuf {
        if self.is_moved { self.moved_here(path) } else { self.as_recorded(path) }
    }

    /// Where the command's working folder is now.
    pub fn folder(&self) -> PathBuf {
        self.locate("".as_ref())
    }

    /// The path within a batch of that folder.
    pub fn mirrored_folder(&self) -> PathBuf {
        mirrored(&self.folder())
    }

    /// Whether the command named more than one file.
    pub fn has_others(&self, own: &OwnInput<'_>) -> bool {
        self.paths.len() > 1 || self.paths.iter().any(|path| !own.is_like(path))
    }

    /// The position of the shader's own file among the inputs.
    fn own_argument(&self, own: &OwnInput<'_>) -> Option<usize> {
        if self.has_others(own) {
            own.position_in(&self.paths)
        } else {
            (!self.paths.is_empty()).then_some(0)
        }
    }

    /// Reads the inputs as they are now, with the saved bytes for `own`. A folder stays a folder, so that the compiler
    /// chooses and orders its files as it did. An input that is gone is left out, since `own` may fail without it.
    pub fn read(&self, own: &OwnInput<'_>, search_folders: Vec<PathBuf>) -> Result<Batch> {
        let own_argument = self.own_argument(own);
        let mut batch = Batch { search_folders, ..Batch::default() };
        for (at, typed) in self.paths.iter().enumerate() {
            let path = self.locate(typed);
            if Some(at) != own_argument {
                batch.copy(&path)?;
            }
            if Some(at) == own_argument || path.exists() {
                batch.arguments.push(mirrored(&path));
            }
        }
        let copied = &batch.other_inputs;
        let has_its_bytes = |path: &&PathBuf| batch.bytes_of(path) == Some(own.bytes);
        let own_file = (own_argument.map(|at| self.locate(&self.paths[at])))
            .or(own.position_in(copied).map(|at| copied[at].clone()))
            .or_else(|| copied.iter().find(has_its_bytes).cloned());
        match own_file {
            Some(path) => batch.set_own(&path, own.bytes)?,
            None => batch.own = batch.add_input(&format!("input.{}", own.extension), own.bytes),
        }
        Ok(batch)
    }
}
