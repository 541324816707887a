//! [`Importer`] keeps the compiles of one log, and deals with every line that is no part of a print.
//!
//! Such lines become a message of the compile that printed last. If they tell of a crash, that compile ends there, and
//! the next print begins another. If they hold an error, it has failed.

use super::compile::Compile;
use super::log::{Log, lines};
use super::other_output::{OtherOutput, crash_in, first_error};
use super::print::{Moment, Print};
use super::selection::NamedPasses;
use super::writer::RunWriter;
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::text::units;
use shaderdump_store::Status;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::Path;

/// A driver's shaders may take turns, but not this many. The limit bounds the memory.
const MAX_OPEN_COMPILES: usize = 4096;
/// An index is read whole, so it takes only this much of a log's other output.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

const CHOSEN_PASSES_WARNING: &str = "the passes may have been chosen by name, so that others ran unprinted and share in their diffs; \
    if the log has every pass, give --all-passes";

/// What came of one log.
#[derive(Default, Serialize)]
pub struct Summary {
    pub format: &'static str,
    /// How many compiles ended in each way.
    pub shaders: BTreeMap<Status, usize>,
    pub passes: u64,
    pub dumps: u64,
    pub warnings: Vec<String>,
}

/// Says which shader a print is of.
#[derive(Default)]
pub struct Identity<'a> {
    /// Tells the shader from others that are open. It is 0 in a log that has one shader after another.
    pub key: u64,
    /// `None` if the log gives no name, so that the shader is called after the log.
    pub name: Option<&'a str>,
    /// `None` if the log does not have the input, nor its hash.
    pub hash: Option<Hash>,
}

pub struct Importer<'w> {
    run: &'w RunWriter,
    file_name: String,
    /// The place of the last heading.
    location: String,
    open: HashMap<u64, Compile<'w>>,
    /// The key of the compile that printed last.
    current: u64,
    other: OtherOutput,
    message_bytes: usize,
    left_out_bytes: u64,
    /// The log is an application's, whose errors need not be about any shader.
    pub ignores_errors: bool,
    /// The log may have only some of the passes that ran.
    pub may_lack_passes: bool,
    /// The user says that it has all, and so that it was not cut between two prints.
    pub has_all_passes: bool,
    summary: Summary,
}

impl<'w> Importer<'w> {
    pub fn new(run: &'w RunWriter, path: &str, format: &'static str) -> Self {
        let file_name = Path::new(path).file_name().unwrap_or_default().display().to_string();
        let (location, open, current, other, message_bytes, left_out_bytes, ignores_errors) =
            Default::default();
        let summary = Summary { format, ..Summary::default() };
        Self {
            run,
            file_name,
            location,
            open,
            current,
            other,
            message_bytes,
            left_out_bytes,
            ignores_errors,
            may_lack_passes: false,
            has_all_passes: false,
            summary,
        }
    }

    /// The next steps stand at this line of the log.
    pub fn at_line(&mut self, number: u64) {
        self.location.clear();
        _ = write!(self.location, "{}:{number}", self.file_name);
    }

    /// The next steps are from this file of a folder.
    pub fn in_file(&mut self, name: &str) {
        name.clone_into(&mut self.location);
        name.clone_into(&mut self.file_name);
    }

    /// Takes the current line as other output.
    pub fn skip_line(&mut self, log: &mut Log<'_>) -> Result<()> {
        self.add_output(log.line().unwrap_or_default(), log.number());
        log.advance()
    }

    pub fn add_output(&mut self, line: &[u8], number: u64) {
        if self.other.is_empty() {
            if line.trim_ascii().is_empty() {
                return;
            }
            self.other.location = format!("{}:{number}", self.file_name);
        }
        self.other.push(line);
    }

    /// The compile that printed last, unless it has crashed since.
    pub fn current(&mut self) -> Result<Option<&mut Compile<'w>>> {
        self.deliver_output(true)?;
        Ok(self.current_as_it_is())
    }

    /// The same, without a look at the output since then.
    pub fn current_as_it_is(&mut self) -> Option<&mut Compile<'w>> {
        let compile = self.open.get_mut(&self.current)?;
        compile.writer.location.clone_from(&self.location);
        Some(compile)
    }

    /// Whether the output since the last print tells of a crash.
    pub fn has_crashed(&self) -> bool {
        !self.other.is_empty() && crash_in(&self.other.text()).is_some()
    }

    /// Whether `identity` is that of the compile that printed last, and `print` does not begin it again.
    pub fn goes_on(&self, identity: &Identity<'_>, print: Print<'_>) -> bool {
        self.current == identity.key
            && self.open.get(&identity.key).is_some_and(|it| !it.begins_again(print))
    }

    /// The open compile of this identity, or else a new one.
    pub fn compile(&mut self, identity: &Identity<'_>) -> Result<&mut Compile<'w>> {
        self.deliver_output(true)?;
        self.current = identity.key;
        if !self.open.contains_key(&identity.key) {
            if self.open.len() >= MAX_OPEN_COMPILES {
                self.end_all()?;
            }
            let stem = Path::new(&self.file_name).file_stem().unwrap_or_default().to_string_lossy();
            let hash = identity.hash.unwrap_or(Hash::of_shader(&[], None));
            let mut compile = Compile::begin(self.run, identity.name.unwrap_or(&stem), hash)?;
            compile.chosen_passes = self.may_lack_passes.then(NamedPasses::default);
            compile.printing.has_all_passes = self.has_all_passes;
            self.open.insert(identity.key, compile);
            // What came before the first print says nothing of how this compile ends.
            self.deliver_output(false)?;
        }
        Ok(self.current_as_it_is().expect("the compile is open"))
    }

    /// The compile that `print` belongs to. That is a new one if the same shader begins again.
    pub fn compile_for(
        &mut self,
        identity: &Identity<'_>,
        print: Print<'_>,
    ) -> Result<&mut Compile<'w>> {
        if self.compile(identity)?.begins_again(print) {
            self.end_current()?;
        }
        self.compile(identity)
    }

    /// Adds a print that breaks off. What ended the compiler may be at its end, even within a line.
    pub fn add_cut(
        &mut self,
        identity: &Identity<'_>,
        print: Print<'_>,
        log: &Log<'_>,
    ) -> Result<()> {
        let compile = self.compile(identity)?;
        if let Moment::After(pass) = print.moment {
            let line = Line { outcome: Some(Outcome::Done), ..Line::new(Kind::Pass, pass) };
            let piece = (!print.text.is_empty()).then_some((print.language.extension, print.text));
            compile.add_unprinted(print.part, line, piece)?;
        }
        if crash_in(&String::from_utf8_lossy(print.text)).is_some() {
            let all = Vec::from_iter(lines(print.text));
            let has_crash = |line: &&[u8]| crash_in(&String::from_utf8_lossy(line)).is_some();
            let start = all.iter().position(has_crash).unwrap_or_default();
            for (line, number) in
                all[start..].iter().zip(log.number().saturating_sub((all.len() - start) as u64)..)
            {
                self.add_output(line, number);
            }
        } else if log.is_at_end() {
            compile.end = Some(Status::Unfinished);
            compile.say(Kind::Warning, "the log ends within this print of the IR")?;
        } else {
            compile.say(
                Kind::Warning,
                "this print of the IR breaks off; if threads share the log, use only one",
            )?;
        }
        Ok(())
    }

    fn deliver_output(&mut self, may_end_it: bool) -> Result<()> {
        let (false, Some(compile)) = (self.other.is_empty(), self.open.get_mut(&self.current))
        else {
            return Ok(());
        };
        let other = std::mem::take(&mut self.other);
        let text = other.text();
        let crash = if may_end_it { crash_in(&text) } else { None };
        self.left_out_bytes += other.left_out;
        if self.message_bytes < MAX_MESSAGE_BYTES || crash.is_some() {
            self.message_bytes += text.len();
            compile.writer.location = other.location;
            compile.say(Kind::Message, &text)?;
        } else {
            self.left_out_bytes += text.len() as u64;
        }
        if let Some(error) = first_error(&text).filter(|_| !self.ignores_errors) {
            compile.note_error(error);
        }
        if crash.is_some() {
            let status = compile.finish(crash)?;
            self.close(self.current, status);
        }
        Ok(())
    }

    fn close(&mut self, key: u64, status: Status) {
        if let Some(compile) = self.open.remove(&key) {
            *self.summary.shaders.entry(status).or_default() += 1;
            self.summary.passes += compile.writer.passes;
            self.summary.dumps += compile.writer.dumps;
        }
    }

    /// Ends the compile that printed last, so that the next print begins another.
    pub fn end_current(&mut self) -> Result<()> {
        if let Some(compile) = self.current()? {
            let status = compile.finish(None)?;
            self.close(self.current, status);
        }
        Ok(())
    }

    fn end_all(&mut self) -> Result<()> {
        self.end_current()?;
        let mut keys = Vec::from_iter(self.open.keys().copied());
        keys.sort_unstable();
        for key in keys {
            let status = self.open.get_mut(&key).expect("the compile is open").finish(None)?;
            self.close(key, status);
        }
        Ok(())
    }

    pub fn warn(&mut self, text: String) {
        self.summary.warnings.push(text);
    }

    pub fn finish(mut self) -> Result<Summary> {
        self.end_all()?;
        if self.may_lack_passes {
            self.warn(CHOSEN_PASSES_WARNING.to_owned());
        }
        if self.left_out_bytes > 0 {
            self.warn(format!(
                "{} of output that is no IR were left out",
                units::size(self.left_out_bytes)
            ));
        }
        Ok(self.summary)
    }
}
