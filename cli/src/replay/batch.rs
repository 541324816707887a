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
//! inputs, so it gets copies, which lie as the originals do.

use crate::stock::included_names;
use anyhow::{Result, bail, ensure};
use shaderdump_format::arguments::{RecordedArguments, has_shader_extension};
use shaderdump_format::files;
use shaderdump_format::records::Host;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

const MAX_FILES: usize = 10_000;

/// Inputs that one process is to compile. All paths are relative.
#[derive(Default)]
pub struct Batch {
    /// What takes the place of `{}`: some of `files`, and folders of others.
    pub arguments: Vec<PathBuf>,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// The file of the shader that the try is made for.
    pub own: PathBuf,
    /// The files and folders that were read for it, and their bytes.
    entries: usize,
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

    /// The shader `source` as the file `path`, with what it includes from there. `None` if that is nothing.
    pub fn of_headers(path: &Path, source: &[u8]) -> Result<Option<Self>> {
        let mut batch = Self { arguments: vec![mirrored(path)], ..Self::default() };
        batch.set_own(path, source)?;
        Ok((batch.files.len() > 1).then_some(batch))
    }

    fn set_own(&mut self, path: &Path, source: &[u8]) -> Result<()> {
        self.own = mirrored(path);
        self.files.insert(self.own.clone(), source.to_vec());
        included_by(path, source).iter().try_for_each(|header| self.copy(header).map(drop))
    }

    /// Copies the file or the folder `root`, with all that it includes. Returns the real path of each file.
    fn copy(&mut self, root: &Path) -> Result<Vec<PathBuf>> {
        let (mut copied, mut pending) = (Vec::new(), vec![root.to_owned()]);
        while let Some(path) = pending.pop() {
            self.entries += 1;
            if path.is_dir() {
                let names = files::names(&path)?.into_iter().filter(|name| !name.starts_with('.'));
                pending.extend(names.map(|name| path.join(name)));
            } else if path.is_file() && !self.files.contains_key(&mirrored(&path)) {
                let (file, size) = files::open(&path, files::MAX_DUMP_BYTES)?;
                let mut bytes = Vec::new();
                // A file of `/proc` has no size, and reading it may never end.
                self.bytes += file.take(size).read_to_end(&mut bytes)? as u64;
                pending.extend(included_by(&path, &bytes));
                self.files.insert(mirrored(&path), bytes);
                copied.push(path);
            }
            ensure!(
                self.files.len() <= MAX_FILES
                    && self.entries <= 10 * MAX_FILES
                    && self.bytes <= files::MAX_DUMP_BYTES,
                "they are more than {MAX_FILES} files or {} MiB",
                files::MAX_DUMP_BYTES >> 20
            );
        }
        Ok(copied)
    }
}

/// The files that `source`, which lies at `path`, includes by their paths from there.
pub(super) fn included_by(path: &Path, source: &[u8]) -> Vec<PathBuf> {
    let relative = included_names(source).into_iter().filter(|name| Path::new(name).is_relative());
    relative.map(|name| path.with_file_name(name)).filter(|it| it.is_file()).collect()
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
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RecordedInputs {
    /// Files and folders, as they were typed.
    paths: Vec<PathBuf>,
    working_folder: PathBuf,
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
    /// The shader's own file as it was typed, and where that is now.
    pub own_file: PathBuf,
    pub own_file_now: Option<PathBuf>,
}

/// Splits the command line of `host`, which saved a failure of `own`.
pub fn split_command(host: Option<&Host>, own: &OwnInput<'_>) -> CommandParts {
    let name = own.name;
    let command_line = host.map_or(&[][..], |host| &host.command_line);
    let working_folder = PathBuf::from(host.map_or("", |host| &host.working_folder));
    let mut inputs = RecordedInputs { paths: Vec::new(), working_folder };
    let mut shader = name.to_owned();
    // A compiler that takes a folder may name each shader by its path below that.
    if Path::new(name).is_relative() && !command_line.iter().any(|it| Path::new(it).ends_with(name))
    {
        let folders = command_line.iter().skip(1).filter(|word| !own.is_like(Path::new(word)));
        let mut in_folders = folders.map(|word| format!("{word}/{name}"));
        let exists =
            |path: &Path| inputs.as_recorded(path).exists() || inputs.moved_here(path).exists();
        shader = in_folders.find(|it| exists(Path::new(it))).unwrap_or(shader);
    }
    let mut arguments = RecordedArguments::of(command_line, &shader, own.extension);
    inputs.paths.extend(arguments.inputs().iter().map(PathBuf::from));
    let own_file = inputs.own_argument(own).map_or(shader.into(), |at| inputs.paths[at].clone());
    let is_here = inputs.moved_here(&own_file).is_file();
    let locate =
        |path: &Path| if is_here { inputs.moved_here(path) } else { inputs.as_recorded(path) };
    arguments.resolve_search_paths(locate);
    let own_file_now = Some(locate(&own_file)).filter(|it| it.is_file());
    CommandParts { arguments, inputs, own_file, own_file_now }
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

    /// Where each input is now. The current folder comes first, since the user's compiler is most likely that checkout's.
    fn locate(&self, own: &OwnInput<'_>) -> Result<Vec<PathBuf>> {
        let own_argument = self.own_argument(own);
        let missing_in = |paths: &[PathBuf]| {
            (0..paths.len()).find(|at| Some(*at) != own_argument && !paths[*at].exists())
        };
        let here = Vec::from_iter(self.paths.iter().map(|path| self.moved_here(path)));
        // Any folder has a `.`, so only the shader's own file shows that this is the right one.
        let holds_own = |folder: &PathBuf| {
            folder.join(own.name).exists() || self.moved_here(Path::new(own.name)).exists()
        };
        if missing_in(&here).is_none()
            && here.iter().any(|it| it.is_file() || (it.is_dir() && holds_own(it)))
        {
            return Ok(here);
        }
        let recorded = Vec::from_iter(self.paths.iter().map(|path| self.as_recorded(path)));
        let Some(at) = missing_in(&recorded) else { return Ok(recorded) };
        let at = if self.working_folder.exists() { at } else { missing_in(&here).unwrap_or(at) };
        bail!(
            "{} is not found, from here or from {}",
            self.paths[at].display(),
            self.working_folder.display()
        )
    }

    /// Reads the inputs as they are now, with the saved bytes for `own`. A folder stays a folder, so that the compiler
    /// chooses and orders its files as it did.
    pub fn read(&self, own: &OwnInput<'_>) -> Result<Batch> {
        let own_argument = self.own_argument(own);
        let (paths, mut batch, mut copied) = (self.locate(own)?, Batch::default(), Vec::new());
        for (at, path) in paths.iter().enumerate() {
            batch.arguments.push(mirrored(path));
            if Some(at) != own_argument {
                copied.extend(batch.copy(path)?);
            }
        }
        let has_its_bytes = |path: &&PathBuf| batch.files[&mirrored(path)] == own.bytes;
        let own_file = (own_argument.map(|at| &paths[at]))
            .or(own.position_in(&copied).map(|at| &copied[at]))
            .or_else(|| copied.iter().find(has_its_bytes));
        match own_file {
            Some(path) => batch.set_own(path, own.bytes)?,
            None => batch.own = batch.add_input(&format!("input.{}", own.extension), own.bytes),
        }
        Ok(batch)
    }
}
