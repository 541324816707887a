//! [`Build`]: a compiler's arguments with all the files that they lead to, apart from any folder on disk.
//!
//! The files keep their places relative to each other, so that each `#include` finds what it found before.
//! Each path that the compiler may write to becomes a bare name:
//!
//! ```text
//! in /game/build:  -I../shaders/lib /game/shaders/fx/blur.comp -o spv/blur.spv
//! the build:       -Ilib fx/blur.comp -o blur.spv        with fx/blur.comp and lib/common.glsl
//! ```

use super::arguments::{self, Argument, Role};
use super::includes::{Directive, Kind, Source, candidates, file_names, normalized};
use crate::process::ScratchDir;
use anyhow::{Context, Result, bail, ensure};
use shaderdump_format::arguments::has_shader_extension;
use shaderdump_format::files::{self, folder_of};
use shaderdump_format::text::some_of;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt;
use std::path::{Component, Path, PathBuf, is_separator};
use std::sync::Arc;

pub(super) const MAX_FILES: usize = 10_000;
pub(super) const MAX_BYTES: u64 = files::MAX_DUMP_BYTES;
/// A file with one of these extensions tells a tool what to do, and is never the input.
const SETTINGS_EXTENSIONS: [&str; 12] =
    ["conf", "cfg", "ini", "toml", "json", "yaml", "yml", "mk", "ninja", "cmake", "env", "pem"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    /// At least one is a [`Role::Input`].
    pub arguments: Vec<Argument>,
    /// By their paths within the build's folder.
    pub files: BTreeMap<PathBuf, Arc<[u8]>>,
}

/// Which files may become part of a build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Anywhere,
    /// Only those below the command's folder, since a stranger may have written the sources.
    Within,
}

/// The error for a command in which no one argument is known to be the input.
#[derive(Debug)]
pub enum NoInput {
    /// This looks like the input, but there is no such file.
    Absent(String),
    Among(Vec<String>),
}

impl fmt::Display for NoInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent(path) => return write!(f, "there is no file {path}"),
            Self::Among(none) if none.is_empty() => {
                f.write_str("no argument of the command is a file that could be its input")?
            }
            Self::Among(several) => {
                write!(f, "any of {} could be the command's input", some_of(several, 5))?
            }
        }
        f.write_str(
            "; name the input, and put {} in its place: shaderdump reduce FILE -o FOLDER -- CMD {}",
        )
    }
}

impl std::error::Error for NoInput {}

/// A [`Build`] as the user typed it.
pub struct TypedBuild {
    /// The program, and any wrapper or interpreter before it. It can be run from any folder.
    pub program: Vec<String>,
    pub build: Build,
    /// The folder on disk that the paths of `build` are relative to.
    pub root: PathBuf,
}

impl TypedBuild {
    /// Reads the files of `command`, which is to run in the current folder. `input` is the file that the user
    /// named as the input, if any.
    pub fn read(command: &[OsString], input: Option<&Path>) -> Result<Self> {
        let folder = std::env::current_dir().and_then(|it| it.canonicalize());
        let folder = folder.context("cannot find the current folder")?;
        let (program, words) = Self::split(command, &folder)?;
        let words = arguments::expand_response_files(&words, &folder)?;
        let (build, root) = Build::read(&words, &folder, input, Reach::Anywhere)?;
        Ok(Self { program, build, root })
    }

    /// Splits `command` into its [`program`](Self::program) and the other words.
    pub fn split(command: &[OsString], folder: &Path) -> Result<(Vec<String>, Vec<String>)> {
        let as_text = |word: &OsString| {
            let text = word.to_str().with_context(|| format!("{} is not UTF-8", word.display()));
            text.map(str::to_owned)
        };
        let mut program = command.iter().map(as_text).collect::<Result<Vec<_>>>()?;
        let rest = program.split_off(arguments::program_length(&program, folder));
        for (at, word) in program.iter_mut().enumerate() {
            // A bare name is looked up on the `PATH`, unless it is an interpreter's script.
            let is_path = word.contains(is_separator) || (at > 0 && word.contains('.'));
            if is_path && folder.join(&*word).is_file() {
                *word = std::path::absolute(&*word)?.display().to_string();
            }
        }
        Ok((program, rest))
    }
}

impl Build {
    /// Reads the files that `words` lead to from `folder`, which must be canonical. Also returns the folder
    /// that the build's paths are relative to.
    pub(super) fn read(
        words: &[String],
        folder: &Path,
        input: Option<&Path>,
        reach: Reach,
    ) -> Result<(Self, PathBuf)> {
        let mut arguments = with_input(arguments::parse(words, folder), input)?;
        for argument in &mut arguments {
            ensure!(
                !argument.has_further_path(),
                "cannot keep the compiler away from the paths in {}; give each as an argument of its own",
                argument.words().join(" ")
            );
            if argument.is_read() || matches!(argument.role, Role::IncludeFolder | Role::External) {
                let path = on_disk(&folder.join(argument.path()));
                if reach == Reach::Within && !path.starts_with(folder) {
                    argument.role = Role::External;
                }
                argument.value = Some(path.display().to_string());
            }
        }
        let mut absolute = Self { arguments, files: BTreeMap::new() };
        ensure!(absolute.inputs().next().is_some(), "its input is not among its files");
        absolute.read_files(folder, reach)?;

        let mut root = folder.to_owned();
        if !absolute.files.keys().all(|path| path.starts_with(folder)) {
            root = folder_of(absolute.input()).to_owned();
            while !absolute.files.keys().all(|path| path.starts_with(&root)) && root.pop() {}
        }
        Ok((absolute.relative_to(&root, folder), root))
    }

    /// Reads each file that the arguments name, and each that a directive may mean. Compilers search their
    /// folders in different orders, so where several files fit, all are read.
    fn read_files(&mut self, folder: &Path, reach: Reach) -> Result<()> {
        let is_allowed = |path: &PathBuf| {
            path.is_file() && (reach == Reach::Anywhere || path.starts_with(folder))
        };
        let mut pending = self.roots(folder);
        let mut bytes_left = MAX_BYTES;
        while let Some(path) = pending.pop() {
            if self.files.contains_key(&path) || !is_allowed(&path) {
                continue;
            }
            ensure!(
                self.files.len() < MAX_FILES,
                "the build reads more than {MAX_FILES} files, which is the limit"
            );
            let bytes = files::read(&path, MAX_BYTES)?;
            bytes_left = bytes_left.checked_sub(bytes.len() as u64).with_context(|| {
                format!("the build reads more than {} MiB, which is the limit", MAX_BYTES >> 20)
            })?;
            // The copy has no links, and after a link `..` leads elsewhere. So such a file is named in full.
            let bytes = renamed(&bytes.into(), |directive| {
                let folders = self.search_folders(&path, folder);
                let found = candidates(directive.kind, &directive.name, &folders)
                    .into_iter()
                    .find(|it| it.is_file())?;
                (on_disk(&found) != normalized(&found))
                    .then(|| on_disk(&found).display().to_string())
            });
            for directive in &Source::scan(&bytes).directives {
                pending.extend(self.candidates(&path, directive, folder));
            }
            self.files.insert(path, bytes);
        }
        Ok(())
    }

    /// The same build with its paths relative to `root`. `folder` is where the command ran.
    fn relative_to(mut self, root: &Path, folder: &Path) -> Self {
        let relative = |path: &Path| {
            let inner = path.strip_prefix(root).unwrap_or(path).components();
            PathBuf::from_iter(inner.filter(|it| matches!(it, Component::Normal(_))))
        };
        let mut files = BTreeMap::new();
        for (path, bytes) in &self.files {
            // With an absolute path, the compiler would read the original and not the copy.
            let up = "../".repeat(relative(path).components().count() - 1);
            let renamed = renamed(bytes, |directive| {
                let target = normalized(Path::new(&directive.name));
                (target.is_absolute() && self.files.contains_key(&target))
                    .then(|| format!("{up}{}", text_of(&relative(&target))))
            });
            files.insert(relative(path), renamed);
        }
        for argument in &mut self.arguments {
            let path = Path::new(argument.path());
            let path = match argument.role {
                Role::Input | Role::File | Role::IncludeFolder => relative(path),
                Role::Output | Role::Written if folder.join(path).is_dir() => PathBuf::new(),
                Role::Output | Role::Written => {
                    let mut name = path.file_name().unwrap_or_default().display().to_string();
                    while files.keys().any(|it| it.ends_with(&name) || it.starts_with(&name)) {
                        name.insert_str(0, "out-");
                    }
                    name.into()
                }
                Role::External | Role::Define | Role::Other => continue,
            };
            argument.value = Some(text_of(&path));
        }
        Self { files, ..self }
    }

    /// The paths of the arguments that have `role`.
    pub fn paths(&self, role: Role) -> impl Iterator<Item = &Path> {
        self.arguments.iter().filter(move |it| it.role == role).map(|it| Path::new(it.path()))
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.paths(Role::Input)
    }

    /// The first input.
    pub fn input(&self) -> &Path {
        self.inputs().next().expect("a build has an input")
    }

    /// The same build with its first input at another path.
    pub fn with_input_at(&self, path: &Path) -> Self {
        let mut build = self.clone();
        let bytes = build.files.remove(self.input());
        build.files.extend(bytes.map(|bytes| (path.to_owned(), bytes)));
        for argument in build
            .arguments
            .iter_mut()
            .filter(|it| it.is_read() && Path::new(it.path()) == self.input())
        {
            argument.value = Some(path.display().to_string());
        }
        build
    }

    pub fn words(&self) -> Vec<String> {
        self.arguments.iter().flat_map(Argument::words).collect()
    }

    pub fn bytes(&self) -> usize {
        self.files.values().map(|bytes| bytes.len()).sum()
    }

    /// The folders in which a compiler that runs in `folder` may look for what `file` includes.
    fn search_folders<'a>(&'a self, file: &'a Path, folder: &'a Path) -> Vec<&'a Path> {
        let mut folders = vec![folder_of(file)];
        folders.extend(self.paths(Role::IncludeFolder));
        folders.extend(self.inputs().map(folder_of).chain([folder]));
        folders
    }

    fn candidates(&self, file: &Path, directive: &Directive, folder: &Path) -> Vec<PathBuf> {
        let all = candidates(directive.kind, &directive.name, &self.search_folders(file, folder));
        all.iter().map(|path| normalized(path)).collect()
    }

    /// The files that the arguments name, and those that their defines may name.
    fn roots(&self, folder: &Path) -> Vec<PathBuf> {
        let named = self.arguments.iter().filter(|it| it.is_read());
        let mut roots = Vec::from_iter(named.map(|it| PathBuf::from(it.path())));
        let defines = self.arguments.iter().filter(|it| it.role == Role::Define);
        for name in defines.flat_map(|it| file_names(it.path().as_bytes())) {
            roots.extend(candidates(
                Kind::Mention,
                &name,
                &self.search_folders(self.input(), folder),
            ));
        }
        roots.iter().map(|path| normalized(path)).collect()
    }

    /// The files of the build that `directive` in `file` may mean, the likeliest first.
    pub(super) fn targets(&self, file: &Path, directive: &Directive) -> Vec<&Path> {
        let all = self.candidates(file, directive, Path::new(""));
        all.iter().filter_map(|path| Some(&**self.files.get_key_value(path)?.0)).collect()
    }

    /// The same build without the files that nothing leads to any more.
    pub fn pruned(mut self) -> Self {
        let (mut pending, mut reached) = (self.roots(Path::new("")), BTreeSet::new());
        while let Some(path) = pending.pop() {
            if let Some(bytes) = self.files.get(&path).filter(|_| reached.insert(path.clone())) {
                for directive in &Source::scan(bytes).directives {
                    pending.extend(self.targets(&path, directive).into_iter().map(Path::to_owned));
                }
            }
        }
        self.files.retain(|path, _| reached.contains(path));
        self
    }

    /// Each include or import that leads to no file of the build: its place, and its name.
    pub fn unresolved(&self) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for (path, bytes) in &self.files {
            let source = Source::scan(bytes);
            for directive in source.directives.iter().filter(|it| it.kind != Kind::Mention) {
                if self.targets(path, directive).is_empty() {
                    let place = format!("{}:{}", path.display(), source.line_of(directive));
                    found.push((place, directive.name.clone()));
                }
            }
        }
        found
    }

    /// Writes the build into `folder` of `scratch`, and returns the full path of that folder.
    pub fn write(&self, scratch: &ScratchDir, folder: &str) -> Result<PathBuf> {
        for (path, bytes) in &self.files {
            scratch.write(Path::new(folder).join(path), bytes)?;
        }
        for path in self.paths(Role::IncludeFolder) {
            // Some compilers refuse a folder that is not there. A file may have its name by now.
            _ = std::fs::create_dir_all(scratch.path(folder).join(path));
        }
        Ok(scratch.path(folder))
    }
}

/// `bytes` with another name in each directive for which `rename` gives one.
pub(super) fn renamed(
    bytes: &Arc<[u8]>,
    rename: impl Fn(&Directive) -> Option<String>,
) -> Arc<[u8]> {
    let (source, mut text, mut copied) = (Source::scan(bytes), Vec::new(), 0);
    for directive in source.directives.iter().filter(|it| it.kind != Kind::Mention) {
        let Some(name) = rename(directive) else { continue };
        let old = String::from_utf8_lossy(&source.text[directive.range.clone()]);
        let keyword = old.split(['"', '<']).next().filter(|it| it.len() < old.len());
        let keyword = keyword.or(old.trim_end_matches([';', ' ']).rsplit_once(' ').map(|it| it.0));
        let end = if directive.kind == Kind::Import { ";" } else { "" };
        text.extend(&source.text[copied..directive.range.start]);
        text.extend(format!("{} \"{name}\"{end}", keyword.unwrap_or("import").trim_end()).bytes());
        copied = directive.range.end;
    }
    if copied == 0 {
        return bytes.clone();
    }
    text.extend(&source.text[copied..]);
    text.into()
}

/// A relative path as every system reads it.
pub(super) fn text_of(path: &Path) -> String {
    let names = Vec::from_iter(path.iter().map(|name| name.to_string_lossy()));
    if names.is_empty() { ".".to_owned() } else { names.join("/") }
}

/// `path` with the links among its folders followed. A file that is a link keeps its own name, since the
/// compiler may go by that.
fn on_disk(path: &Path) -> PathBuf {
    let found = match path.file_name().filter(|_| path.is_file()) {
        Some(name) => folder_of(path).canonicalize().map(|folder| folder.join(name)),
        None => path.canonicalize(),
    };
    found.unwrap_or_else(|_| normalized(path))
}

/// Makes sure that some argument is an input. `named` is the one that the user chose.
fn with_input(mut arguments: Vec<Argument>, named: Option<&Path>) -> Result<Vec<Argument>> {
    if let Some(named) = named {
        let is_it = |it: &Argument| it.role != Role::Output && Path::new(it.path()) == named;
        let at = arguments
            .iter()
            .position(is_it)
            .context("{} must be an argument, or an option's value")?;
        for other in arguments.iter_mut().filter(|it| it.role == Role::Input) {
            other.role = Role::File;
        }
        arguments.splice(at..=at, arguments[at].clone().into_input());
    } else if arguments.iter().all(|it| it.role != Role::Input) {
        let may_be_input = |at: &usize| {
            let path = Path::new(arguments[*at].path());
            arguments[*at].role == Role::File
                && (path.extension().is_some() || arguments[*at].option.is_empty())
                && SETTINGS_EXTENSIONS.iter().all(|it| path.extension() != Some(it.as_ref()))
        };
        match Vec::from_iter((0..arguments.len()).filter(may_be_input))[..] {
            [at] => _ = arguments.splice(at..=at, arguments[at].clone().into_input()),
            ref others => {
                let is_absent = |it: &&Argument| {
                    matches!(it.role, Role::Other | Role::Written)
                        && has_shader_extension(it.path())
                };
                if let Some(absent) = arguments.iter().find(is_absent).filter(|_| others.is_empty())
                {
                    bail!(NoInput::Absent(absent.path().to_owned()));
                }
                bail!(NoInput::Among(
                    others.iter().map(|at| arguments[*at].path().to_owned()).collect()
                ))
            }
        }
    }
    Ok(arguments)
}
