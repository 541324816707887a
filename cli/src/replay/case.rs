//! [`TestCase`]: what is taken from a saved failure in order to compile it again.

use super::batch::{Batch, OwnInput, RecordedInputs, split_command};
use super::message::MessageMask;
use super::settings::ReplaySettings;
use super::symptom::{Symptom, SymptomMatcher};
use super::unsaved::UnsavedFiles;
use crate::process::{Ending, is_of_timeout_program, list};
use crate::stock::{Build, SavedBuild};
use anyhow::{Context, Result};
use regex::Regex;
use shaderdump_format::arguments::RecordedArguments;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{
    PART_PREFIX, attachment_file, input_file, override_label, safe, safe_extension,
};
use shaderdump_format::records::{Death, Host, Invocation};
use shaderdump_format::{SavedFailure, files};
use shaderdump_store::{InFlight, Shader, paths};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// How to find the application's shader that the input replaces, if the input is an override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverrideKey {
    Hash(Hash),
    /// For a plain file, or where the application's shader has changed since the failure.
    Name,
}

/// A further file that a compile needs. Beside the input `x.spv` it is called `x.spv.<suffix>`.
#[derive(Clone)]
pub struct Companion {
    pub suffix: String,
    pub bytes: Vec<u8>,
}

/// Tells the process of a compile in flight from others, as far as its record can.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ProcessId {
    pid: u32,
    exe: String,
    run_id: Option<String>,
    /// The boot and the namespace of its `PidSpace`.
    space: Option<(Hash, Hash)>,
}

impl ProcessId {
    fn of(failure: &Shader) -> Option<Self> {
        let record = &failure.in_flight()?.record;
        let space = record.host.as_ref().and_then(|host| host.pid_space);
        Some(Self {
            pid: record.pid,
            exe: record.exe.clone(),
            run_id: record.run_id.clone(),
            space: space.map(|space| (space.boot, space.namespace)),
        })
    }
}

/// The folder or `.stage` file by which the user can name `failure` again.
pub fn path_of(failure: &Shader) -> Option<&Path> {
    match failure.saved() {
        Some(saved) => Some(&saved.folder),
        None => Some(&failure.in_flight()?.stage_file),
    }
}

/// `saved` as `invocation` would have saved it, which is one of its recurrences.
pub fn as_it_recurred(saved: &SavedFailure, invocation: &Invocation) -> SavedFailure {
    let mut again = saved.clone();
    again.record.host.command_line.clone_from(&invocation.command_line);
    again.record.host.working_folder.clone_from(&invocation.working_folder);
    again.record.other_shaders = invocation.other_shaders;
    again.settings.values.clone_from(&invocation.settings);
    again
}

/// Splits the indices of `failures` into sets that were ended at once: the open compiles of one
/// process, or of all the processes of a command that timed out. Any other failure is a set by itself.
pub fn by_death(failures: &[Shader]) -> Vec<Vec<usize>> {
    #[derive(PartialEq, Eq, Hash)]
    enum Key<'a> {
        TimeOutOfRun(&'a str),
        Process(ProcessId),
        Alone(usize),
    }
    let mut sets = HashMap::<Key<'_>, Vec<usize>>::new();
    for (index, failure) in failures.iter().enumerate() {
        let record = failure.in_flight().map(|compile| &compile.record);
        let key = match record.map(|record| (record.death, &record.run_id)) {
            Some((Some(Death::TimedOut), Some(run_id))) => Key::TimeOutOfRun(run_id),
            _ => ProcessId::of(failure).map_or(Key::Alone(index), Key::Process),
        };
        sets.entry(key).or_default().push(index);
    }
    let mut sets = Vec::from_iter(sets.into_values());
    sets.sort();
    sets
}

/// What a stock compiler needs beside the input of a [`TestCase`].
#[derive(Clone)]
pub struct StockCase {
    pub build: Build,
    /// The file of `build` that is the case's input, and so the one that a try may replace.
    pub file: PathBuf,
    /// What the saved failure had and a try lacks, beyond its options. With any, a try proves no fix.
    pub lacking: Vec<String>,
}

#[derive(Clone)]
pub struct TestCase {
    pub name: String,
    pub variant: Option<String>,
    pub override_key: OverrideKey,
    pub extension: String,
    /// The extension for a copy of the input, if that is not `extension`.
    stage_extension: Option<String>,
    /// The bytes that the compiler read, so after any override of the input.
    pub input: Vec<u8>,
    /// If `input` is empty, the hash of the shader's first IR, where that was recorded.
    pub first_ir: Option<Hash>,
    /// Whether someone changed the input's file after the failure was saved.
    pub was_edited: bool,
    /// `None` for a plain file.
    pub symptom: Option<Symptom>,
    /// The process that left the files of a crash or a hang.
    pub process: Option<ProcessId>,
    /// The process crashed or hung while it had other threads, so this compile may have had no part in that.
    pub may_be_innocent: bool,
    /// If the time ran out, for how long the compile is known to have made no progress by then.
    pub timed_out_after: Option<Duration>,
    /// The process died, and the record does not rule out that a time limit or the user killed it.
    pub may_have_been_killed: bool,
    pub settings: ReplaySettings,
    /// The arguments that a try must have too, if it is to prove a fix.
    pub recorded_arguments: RecordedArguments,
    pub recorded_inputs: RecordedInputs,
    /// `None` if a try need not prove that it had the failure's other files.
    pub unsaved: Option<UnsavedFiles>,
    /// Where the file that the input came from should be.
    source_file: PathBuf,
    /// The input with its headers. If there are any, a try of the input alone is given this in place of a bare copy.
    pub with_headers: Option<Arc<Batch>>,
    /// The folder that holds the failure, and any others of its command.
    pub failure_folder: PathBuf,
    /// The name and the hash of each file that the host attached. A try must not attach other bytes.
    pub attachments: Vec<(String, Hash)>,
    /// The overrides of artifacts other than the input, by their paths in a folder of overrides.
    pub overrides: Vec<(PathBuf, Vec<u8>)>,
    /// Files that the `Compiler` which loaded this case needs beside the input.
    pub companions: Vec<Companion>,
    /// Arguments that the `Compiler` which loaded this case adds to its command.
    pub arguments: Vec<OsString>,
    pub stock: Option<StockCase>,
}

impl TestCase {
    pub fn of(failure: &Shader) -> Result<Self> {
        let file = failure.input().context("its input is missing")?;
        let saved_input = failure.read(file)?;
        let extension = safe_extension(file.extension());
        let was_edited = !failure.has_overridden_input()
            && Hash::of_shader(&saved_input, failure.variant.as_deref()) != failure.hash;
        let overrides = read_overrides(failure, &extension)?;
        let host = match failure.saved() {
            Some(saved) => Some(&saved.record.host),
            None => failure.in_flight().and_then(|compile| compile.record.host.as_ref()),
        };
        let command_line = host.map_or(&[][..], |host| &host.command_line);
        let input = failure.read_compiled_input()?;
        let command = split_command(
            host,
            &OwnInput { name: &failure.name, extension: &extension, bytes: &input },
        );
        // GLSL has the shader's stage in the extension, which a name such as `blur` lacks.
        let stage_extension = (command.own_file.extension())
            .filter(|_| extension == "glsl" && Path::new(&failure.name).extension().is_none())
            .map(|it| safe_extension(&it.to_string_lossy()));
        let (symptom, attachments) = (Symptom::of_record(failure), hash_attachments(failure)?);
        let stock = SavedBuild::of(failure).map(|saved| saved.record);
        let was_stopped = symptom.as_ref().and_then(Symptom::ending).is_some_and(|ending| {
            // These signals come from outside, as when the user loses patience.
            matches!(ending, Ending::TimedOut | Ending::Signal(1 | 2 | 15))
                || is_of_timeout_program(ending, command_line)
        });
        let stalled_ns =
            failure.in_flight().map_or(stock.and_then(|it| it.timed_out_ns), InFlight::stalled_ns);
        Ok(Self {
            name: failure.name.clone(),
            variant: failure.variant.clone(),
            override_key: OverrideKey::Hash(failure.hash),
            extension,
            stage_extension,
            input,
            first_ir: failure.first_ir(),
            was_edited,
            may_have_been_killed: symptom.as_ref().is_some_and(Symptom::may_be_a_kill),
            symptom,
            process: ProcessId::of(failure),
            may_be_innocent: failure
                .in_flight()
                .is_some_and(|compile| compile.record.other_threads),
            timed_out_after: was_stopped.then(|| Duration::from_nanos(stalled_ns.unwrap_or(0))),
            settings: ReplaySettings::of(failure),
            unsaved: Some(UnsavedFiles::of(failure, &command, &attachments)),
            recorded_arguments: command.arguments,
            recorded_inputs: command.inputs,
            source_file: command.own_file,
            with_headers: None,
            failure_folder: path_of(failure).map(paths::parent_of).unwrap_or_default(),
            attachments,
            overrides,
            companions: Vec::new(),
            arguments: Vec::new(),
            stock: None,
        })
    }

    /// Makes a case of a shader's own file, which was never saved as a failure.
    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self::of_bytes(path, files::read(path, files::MAX_DUMP_BYTES)?))
    }

    /// Makes a case of a build that was never saved as a failure.
    pub fn of_build(build: Build) -> Self {
        let input = build.input().to_owned();
        Self::of_bytes(&input, Vec::new()).with_build(build, &input)
    }

    /// The same case with `build`, whose `file` becomes the input.
    pub fn with_build(&self, build: Build, file: &Path) -> Self {
        let input = build.files[file].to_vec();
        Self {
            input,
            stock: Some(StockCase { build, file: file.to_owned(), lacking: Vec::new() }),
            ..self.clone()
        }
    }

    /// The case's build with `input` in it, if the case is for a stock compiler.
    pub fn build_with(&self, input: &[u8]) -> Option<Build> {
        let StockCase { mut build, file, .. } = self.stock.clone()?;
        build.files.insert(file, input.into());
        Some(build)
    }

    fn of_bytes(path: &Path, input: Vec<u8>) -> Self {
        Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            variant: None,
            override_key: OverrideKey::Name,
            extension: safe_extension(&path.extension().unwrap_or_default().to_string_lossy()),
            stage_extension: None,
            input,
            first_ir: None,
            was_edited: false,
            symptom: None,
            process: None,
            may_be_innocent: false,
            timed_out_after: None,
            may_have_been_killed: false,
            settings: ReplaySettings::of_environment(),
            recorded_arguments: RecordedArguments::default(),
            recorded_inputs: RecordedInputs::default(),
            unsaved: None,
            source_file: path.to_owned(),
            with_headers: None,
            failure_folder: PathBuf::new(),
            attachments: Vec::new(),
            overrides: Vec::new(),
            companions: Vec::new(),
            arguments: Vec::new(),
            stock: None,
        }
    }

    /// Takes the user's word that the shader alone was the cause, whatever a try's arguments and attachments are.
    pub fn allow_any_arguments(&mut self) {
        self.recorded_arguments = RecordedArguments::default();
        self.recorded_inputs = RecordedInputs::default();
        (self.may_be_innocent, self.may_have_been_killed) = (false, false);
        (self.timed_out_after, self.unsaved) = (None, None);
        self.attachments.clear();
        if let Some(stock) = &mut self.stock {
            stock.lacking.clear();
        }
    }

    fn own_input(&self) -> OwnInput<'_> {
        OwnInput { name: &self.name, extension: &self.extension, bytes: &self.input }
    }

    /// The input in the place of its own file, with the headers that it includes.
    pub fn read_headers(&self) -> Result<Batch> {
        Batch::of_headers(&self.source_file, &self.input, self.recorded_arguments.search_folders())
    }

    /// The input among the other inputs of its command.
    pub(super) fn batch(&self) -> Result<Batch> {
        self.recorded_inputs.read(&self.own_input(), self.recorded_arguments.search_folders())
    }

    /// Says which header of the input, or which file that an argument names, may differ from the one that the failure had.
    pub(super) fn doubt_about_files(&self, shared_paths: &[PathBuf]) -> Option<String> {
        let (unsaved, search_folders) =
            (self.unsaved.as_ref()?, self.recorded_arguments.search_folders());
        (unsaved.doubt_about_headers(self.with_headers.as_ref()?))
            .or_else(|| unsaved.doubt_about_arguments(shared_paths, &search_folders))
    }

    /// Whether a command that `host` ran has the files that this case has found.
    pub(super) fn has_files_of(&self, host: &Host) -> bool {
        let theirs = [
            split_command(Some(host), &self.own_input()).own_file,
            host.working_folder.clone().into(),
        ];
        let ours = [self.source_file.clone(), self.recorded_inputs.folder()];
        theirs.map(|it| it.canonicalize().ok()) == ours.map(|it| it.canonicalize().ok())
    }

    /// Whether the failure's process may have begun other shaders than a try with these `sums` of hashes.
    pub(super) fn may_lack_shaders(&self, sums: &HashSet<(Hash, Hash)>) -> bool {
        self.unsaved.as_ref().is_some_and(|it| !it.has_same_shaders(self.input_hash(), sums))
    }

    /// Whether the failure's command had other inputs too.
    pub fn is_of_batch(&self) -> bool {
        self.recorded_inputs.has_others(&self.own_input())
    }

    /// The hash that the input has as a shader of its own.
    pub fn input_hash(&self) -> Hash {
        Hash::of_shader(&self.input, self.variant.as_deref())
    }

    /// The value of `SHADERS` that chooses this shader in an application.
    pub fn shader_filter(&self) -> String {
        match self.override_key {
            OverrideKey::Hash(hash) => hash.to_string(),
            OverrideKey::Name => list([&self.name]),
        }
    }

    /// `name` without its folder, and without `extension` if it ends in that.
    fn stem(&self) -> &str {
        let (_, base_name) = split_folder(&self.name);
        match base_name.rsplit_once('.') {
            Some((stem, end)) if end.eq_ignore_ascii_case(&self.extension) => stem,
            _ => base_name,
        }
    }

    /// The name for a copy of the input. A compiler may go by more than the extension, as in
    /// `blur.frag.glsl`, so this keeps as much of the shader's name as is safe.
    pub fn file_name(&self) -> String {
        format!(
            "{}.{}",
            safe(self.stem()),
            self.stage_extension.as_ref().unwrap_or(&self.extension)
        )
    }

    /// Makes a matcher that masks every name that the input may have in an error.
    ///
    /// `pattern` is the user's `--match`. `alias` is one more file name that the input will get.
    pub fn matcher(&self, pattern: Option<Regex>, alias: Option<&str>) -> Result<SymptomMatcher> {
        let (folder, base_name) = split_folder(&self.name);
        let stem = self.stem();
        let as_file = format!("{stem}.{}", self.extension);
        let alias = alias.unwrap_or_default();
        let alias_stem = alias.rsplit_once('.').map_or(alias, |(stem, _)| stem);
        let names = [base_name, stem, &as_file, &safe(stem), &self.file_name(), alias, alias_stem];
        // An error moves from one file to another as the files are pasted together.
        let sources = self.stock.iter().flat_map(|stock| stock.build.files.keys());
        let extensions = BTreeSet::from_iter(sources.filter_map(|path| path.extension()?.to_str()));
        let file = std::path::absolute(&self.source_file).unwrap_or_default().display().to_string();
        let mask =
            MessageMask::new(folder, split_folder(&file).0, &names, &Vec::from_iter(extensions))?;
        Ok(SymptomMatcher::new(mask, pattern))
    }
}

/// Splits `src/a.sl` into `src/` and `a.sl`. The name may be from any system, so `\` separates too.
fn split_folder(name: &str) -> (&str, &str) {
    name.split_at(name.rfind(['/', '\\']).map_or(0, |at| at + 1))
}

fn hash_attachments(failure: &Shader) -> Result<Vec<(String, Hash)>> {
    let mut attachments = Vec::new();
    for step in failure.steps.iter().filter(|step| step.name.starts_with(&attachment_file(""))) {
        if let Some(file) = &step.file {
            attachments.push((step.name.to_string(), failure.digest(file)?));
        }
    }
    Ok(attachments)
}

/// Reads the overrides that the library attached to `failure`, other than that of the input.
fn read_overrides(failure: &Shader, input_extension: &str) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let prefix = attachment_file(&override_label(""));
    let mut overrides = Vec::new();
    for step in &failure.steps {
        if let Some(file) = &step.file
            && let Some(name) = step.name.strip_prefix(&prefix)
            && name != input_file(input_extension)
        {
            let bytes = failure.read(file)?;
            if let Some(path) = override_path(name) {
                overrides.push((path, bytes));
            }
        }
    }
    Ok(overrides)
}

/// The path in a folder of overrides for the attachment `code.spv`, `code@2.spv` or
/// `code@2@shade.spv`. `None` if `attached` has no extension, or would lead out of the folder.
fn override_path(attached: &str) -> Option<PathBuf> {
    let (stem, extension) = attached.rsplit_once('.')?;
    let path = match Vec::from_iter(stem.split('@'))[..] {
        [label, "1", part] => format!("{PART_PREFIX}{part}/{label}.{extension}"),
        [label, run, part] => format!("{PART_PREFIX}{part}/{label}@{run}.{extension}"),
        _ => attached.to_owned(),
    };
    files::inside(Path::new(""), &path).ok()
}
