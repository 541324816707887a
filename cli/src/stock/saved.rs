//! Stores the build of a stock compiler that failed as an ordinary failure, and reads it again.
//!
//! Each source and the compiler's output become attachments, and a [`StockRecord`] says which is which. So
//! `list`, `show`, `clean` and the report need to know nothing of stock compilers.

use super::arguments::{self, Argument, Role};
use super::build::{Build, MAX_BYTES, MAX_FILES, Reach, TypedBuild, text_of};
use super::diagnostics::{errors_in, last_line};
use super::variables;
use crate::expression::expression;
use crate::process::{Ending, ScratchDir};
use anyhow::{Context, Result, ensure};
use regex::Regex;
use shaderdump_format::hash::Hash;
use shaderdump_format::records::{FailureRecord, Host, StockRecord};
use shaderdump_format::text::{self, mask_secrets};
use shaderdump_format::{SavedFailure, files, names};
use shaderdump_store::{Output, Shader};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

const OUTPUT_FILE: &str = "output.txt";

/// Matches a response file, or a path that may lead out of the current folder.
static OUTSIDE: LazyLock<Regex> =
    LazyLock::new(|| expression(r"^@|\.\.|(?:[ =,:]|^-[A-Za-z]+)[/\\]|^[/\\].*[/\\]"));
/// A shorter value of a define is a switch such as `-DUSE_TOKEN=1`, whatever its name.
const MIN_SECRET_CHARS: usize = 8;

/// A stock compiler that has failed.
pub struct FailedCommand<'a> {
    pub typed: TypedBuild,
    pub ending: Ending,
    /// The time that it was given.
    pub timeout: Option<Duration>,
    /// What it printed, without secrets.
    pub output: &'a str,
    pub host: Host,
    pub run_id: &'a str,
}

impl FailedCommand<'_> {
    /// Saves the failure in `folder`. If the same build has failed there in the same way, this only notes
    /// that it has recurred.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let (mut record, contents) = self.record();
        let identity = record.identity().and(&serde_json::to_vec(&record.stock)?);
        // Some variables differ from one command to the next, so they are no part of the identity.
        let inherited = variables::inherited();
        if let Some(stock) = &mut record.stock {
            stock.inherited.clone_from(&inherited);
        }
        let stem = names::failure_stem(&record.name, record.hash);
        let target = folder.join(names::failure_folder(&stem, identity, 1));
        if !target.exists() {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            // A reader never sees half a failure.
            let temp = tempfile::Builder::new().prefix(names::TEMP_PREFIX).tempdir_in(folder)?;
            let (json, text) = (serde_json::to_vec_pretty(&record)?, self.describe(&record));
            let texts =
                [(names::FAILURE_RECORD, &json[..]), (names::FAILURE_TEXT, text.as_bytes())];
            for (name, bytes) in contents.iter().map(|(name, bytes)| (&**name, *bytes)).chain(texts)
            {
                std::fs::write(temp.path().join(name), bytes)?;
            }
            match std::fs::rename(temp.path(), &target) {
                // Another command of the same build has just saved it.
                Err(_) if target.exists() => {}
                renamed => return Ok(renamed?),
            }
        }
        let mut first = SavedFailure::open(&target)?.record;
        (first.last_time, first.last_run_id) = (Some(record.time), record.run_id);
        if let Some(stock) = &mut first.stock {
            variables::merge(&mut stock.inherited, &inherited);
        }
        Output::new(&target.join(names::FAILURE_RECORD))?.write(serde_json::to_vec_pretty(&first)?)
    }

    /// The record, and the bytes of each file that it names.
    fn record(&self) -> (FailureRecord, BTreeMap<String, &[u8]>) {
        let TypedBuild { program, build, .. } = &self.typed;
        let (input, output_file) = (build.input(), names::attachment_file(OUTPUT_FILE));
        let input_file =
            names::input_file(&input.extension().unwrap_or_default().to_string_lossy());
        let mut contents = BTreeMap::from([(output_file, self.output.as_bytes())]);
        let mut sources = BTreeMap::new();
        for (number, (path, bytes)) in (1..).zip(&build.files) {
            let name = names::safe(&path.file_name().unwrap_or_default().to_string_lossy());
            let attachment = names::attachment_file(&format!("{}-{name}", names::ordinal(number)));
            let file = if path == input { input_file.clone() } else { attachment };
            sources.insert(text_of(path), file.clone());
            contents.insert(file, &**bytes);
        }
        let error = errors_in(self.output).into_iter().next();
        let error = if self.ending.is_death() { error } else { error.or(last_line(self.output)) };
        // The files' names go, so that `list` puts one error of many shaders into one group.
        let error = error.map(|error| without_position(&error, build));
        let compiler = Path::new(&program[program.len() - 1]).file_name().unwrap_or_default();
        let record = FailureRecord {
            format: shaderdump_format::VERSION,
            name: text_of(input),
            hash: Hash::of_shader(&build.files[input], None),
            stage: compiler.display().to_string(),
            errors: [self.ending.through_a_shell().to_string()].into_iter().chain(error).collect(),
            attachments: contents.keys().filter(|it| **it != input_file).cloned().collect(),
            input: input_file,
            run_id: Some(self.run_id.to_owned()),
            time: humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
            host: self.host.clone(),
            stock: Some(Box::new(StockRecord {
                arguments: build.arguments.iter().flat_map(masked_words).collect(),
                variables: mask_secrets(program.iter().filter(|word| word.contains('=')).cloned()),
                inherited: BTreeMap::new(),
                inputs: build.inputs().map(text_of).collect(),
                ending: self.ending,
                timed_out_ns: self
                    .timeout
                    .filter(|_| self.ending == Ending::TimedOut)
                    .map(|it| it.as_nanos() as u64),
                sources_hash: sources
                    .values()
                    .fold(Hash::default(), |hash, file| hash.and(contents[file])),
                sources,
            })),
            ..FailureRecord::default()
        };
        (record, contents)
    }

    /// The text of `error.txt`.
    fn describe(&self, record: &FailureRecord) -> String {
        let command = text::command_line(&[], &record.host.command_line);
        let lines = [
            format!("shader:    {}", record.name),
            format!("command:   {command}"),
            format!("error:     {}", record.errors.join(": ")),
            format!("output:    {}", names::attachment_file(OUTPUT_FILE)),
            "reduce:    shaderdump reduce THIS_FOLDER -o reduced --recorded-arguments -- COMPILER"
                .to_owned(),
        ];
        lines.map(|line| format!("{}\n", text::one_line(&line))).concat()
    }
}

fn masked_words(argument: &Argument) -> Vec<String> {
    let is_switch =
        argument.path().split_once('=').is_some_and(|(_, value)| value.len() < MIN_SECRET_CHARS);
    if argument.role == Role::Define && is_switch {
        argument.words()
    } else {
        mask_secrets(argument.words())
    }
}

/// `error` without a position such as `/game/lib/a.glsl:12:3:`.
fn without_position(error: &str, build: &Build) -> String {
    let is_position = |word: &&str| {
        let file = word.trim_end_matches(|c: char| c.is_ascii_digit() || ":(),".contains(c));
        let name = Path::new(file).file_name().filter(|_| file.len() < word.len());
        name.is_some_and(|name| build.files.keys().any(|path| path.ends_with(name)))
    };
    Vec::from_iter(error.split(' ').filter(|word| !is_position(word))).join(" ")
}

/// A failure that [`FailedCommand::save`] wrote, perhaps on a stranger's machine.
pub struct SavedBuild<'a> {
    saved: &'a SavedFailure,
    pub record: &'a StockRecord,
}

impl<'a> SavedBuild<'a> {
    /// Returns `None` if the library saved the failure.
    pub fn of(failure: &'a Shader) -> Option<Self> {
        let saved = failure.saved()?;
        Some(Self { saved, record: saved.record.stock.as_deref()? })
    }

    pub fn output(&self) -> Result<String> {
        let bytes = files::read_inside(&self.saved.folder, &names::attachment_file(OUTPUT_FILE))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Whether someone has changed a source since the failure was saved.
    pub fn was_edited(&self) -> Result<bool> {
        let mut hash = Hash::default();
        for file in self.record.sources.values() {
            hash = hash.and(&files::read_inside(&self.saved.folder, file)?);
        }
        Ok(hash != self.record.sources_hash)
    }

    /// The build with its recorded arguments, which must not be run.
    pub fn recorded(&self) -> Result<Build> {
        self.build_of(&self.record.arguments)
    }

    /// The recorded `build`, with the user's words `first` before its arguments. None of those arguments may lead
    /// outside the build.
    pub fn after_words(mut build: Build, first: &[String]) -> Result<Build> {
        for argument in &build.arguments {
            let word = argument.words().join(" ");
            // The path of any other role has been moved into the build.
            let is_moved = argument.role != Role::Other;
            let rest =
                word.replacen(if is_moved { argument.path() } else { "/dev/null" }, "moved", 1);
            ensure!(
                argument.role != Role::External && !OUTSIDE.is_match(&rest),
                "its argument `{}` names a program or a file outside its sources; type the arguments yourself, with {{}} for the input",
                text::excerpt(&word)
            );
        }
        build.arguments.splice(
            ..0,
            arguments::parse(first, &std::env::current_dir()?).into_iter().map(kept_in_place),
        );
        Ok(build)
    }

    /// The build with the user's `words`, in which `{}` stands for the inputs. The saved sources are what is
    /// compiled, so the user's folders of includes give way to the recorded ones.
    pub fn with_arguments(&self, recorded: &Build, words: &[String]) -> Result<Build> {
        let (here, mut filled) = (std::env::current_dir()?, Vec::new());
        let words = arguments::expand_response_files(words, &here)?;
        for mut argument in arguments::parse(&words, &here) {
            let is_saved = recorded.files.contains_key(Path::new(argument.path()));
            if argument.is_include_option() {
                continue;
            }
            if !is_saved {
                argument = kept_in_place(argument);
            }
            for word in argument.words() {
                let count = if word.contains("{}") { self.record.inputs.len() } else { 1 };
                let inputs = self.record.inputs.iter().take(count);
                filled.extend(inputs.map(|input| word.replace("{}", &format!("./{input}"))));
            }
        }
        filled.extend(recorded.paths(Role::IncludeFolder).map(|it| format!("-I{}", text_of(it))));
        self.build_of(&filled)
    }

    /// What the failure had and a try lacks, beyond its options. The try runs `program` on `build`.
    pub fn lacking_in(&self, recorded: &Build, program: &[String], build: &Build) -> Vec<String> {
        let mut lacking = self.record.variables.clone();
        lacking.retain(|word| {
            let is_inherited = word
                .split_once('=')
                .is_some_and(|(name, value)| std::env::var(name).is_ok_and(|it| it == value));
            !is_inherited && !program.contains(word)
        });
        lacking.extend(variables::lacking(&self.record.inherited, program));
        let is_given = |path: &Path| build.arguments.iter().any(|it| Path::new(it.path()) == path);
        lacking.extend(recorded.paths(Role::File).filter(|path| !is_given(path)).map(text_of));
        let (was, now) = (defines_of(recorded), defines_of(build));
        let changed =
            was.iter().filter(|(name, define)| now.get(*name).is_some_and(|it| it != *define));
        lacking.extend(changed.map(|(_, define)| format!("-D{define}")));
        lacking.extend(build.words().into_iter().filter(|word| word.contains(text::MASK)));
        // Only such a source can compile without a file that it had.
        if build.files.values().any(|text| memchr::memmem::find(text, b"__has_include").is_some()) {
            lacking.extend(build.unresolved().into_iter().map(|(_, name)| name));
        }
        lacking
    }

    fn build_of(&self, words: &[String]) -> Result<Build> {
        ensure!(self.record.sources.len() <= MAX_FILES, "it has more than {MAX_FILES} sources");
        let (scratch, mut bytes_read) = (ScratchDir::new()?, 0);
        let folder = scratch.path("").canonicalize()?;
        for (path, file) in &self.record.sources {
            let bytes = files::read_inside(&self.saved.folder, file)?;
            bytes_read += bytes.len() as u64;
            ensure!(bytes_read <= MAX_BYTES, "its sources take more than {} MiB", MAX_BYTES >> 20);
            scratch.write(files::inside(&folder, path)?, &bytes)?;
        }
        // With one input, its extension may be one that no compiler is known to have.
        let named = match &self.record.inputs[..] {
            [only] => {
                words.iter().find(|word| word.trim_start_matches("./") == only).map(PathBuf::from)
            }
            _ => None,
        };
        Ok(Build::read(words, &folder, named.as_deref(), Reach::Within)?.0)
    }
}

/// An argument of the user's for a saved build. It goes on naming what it names in the user's folder.
fn kept_in_place(mut argument: Argument) -> Argument {
    if argument.is_read() || matches!(argument.role, Role::IncludeFolder | Role::External) {
        let path = std::path::absolute(argument.path()).unwrap_or_default();
        (argument.value, argument.role) = (Some(path.display().to_string()), Role::External);
    }
    argument
}

/// The last define of each name, which is the one that counts.
fn defines_of(build: &Build) -> BTreeMap<&str, &str> {
    let defines = build.arguments.iter().filter(|it| it.role == Role::Define).map(Argument::path);
    defines.map(|define| (define.split('=').next().unwrap_or_default(), define)).collect()
}
