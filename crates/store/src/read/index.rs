//! Parses the lines of a run's `index.jsonl` into shaders.
//!
//! Each line carries the id of its compile, and the lines of compiles on different threads
//! interleave. A line is either a step, or a fact about the compile as a whole.

use crate::model::step::NameInterner;
use crate::{
    AfterError, Digest, DumpFile, ExitLine, Memory, Part, Shader, Status, Step, StepError, StepKind,
};
use anyhow::{Result, bail};
use shaderdump_format::files::{self, check_format};
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::{StepId, upgrade};
use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::path::Path;

pub const MAX_INDEX_BYTES: u64 = 4 << 30;
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The content of one index.
#[derive(Default)]
pub struct Index {
    /// In the order in which the compiles began.
    pub shaders: Vec<Shader>,
    /// The run's budget ran out, so later work is missing.
    pub is_cut: bool,
    pub exit_line: ExitLine,
    /// From a compile's id to its position in `shaders`.
    by_id: HashMap<u64, usize>,
    names: NameInterner,
}

impl Index {
    /// Reads a whole index. A last line that a kill cut short is dropped. Any other bad line is an
    /// error that gives the line's number.
    pub fn read(mut reader: impl BufRead) -> Result<Self> {
        let (mut index, mut bytes) = (Self::default(), Vec::new());
        for number in 1_u64.. {
            bytes.clear();
            if (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            if bytes.len() as u64 == MAX_LINE_BYTES {
                bail!("line {number} is over the limit of 64 MiB");
            }
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            match serde_json::from_slice::<Line<'_>>(text) {
                Ok(line) => index.add(line)?,
                Err(_) if text.is_empty() || !bytes.ends_with(b"\n") => {}
                Err(error) => bail!("line {number} is damaged at column {}", error.column()),
            }
        }
        for shader in &mut index.shaders {
            shader.sort_into_sequences();
        }
        Ok(index)
    }

    fn add(&mut self, line: Line<'_>) -> Result<()> {
        check_format(line.format.unwrap_or(0))?;
        match line.kind {
            Kind::Cut => self.is_cut = true,
            Kind::Run if line.records_exit => self.exit_line = ExitLine::Missing,
            Kind::Exit => self.exit_line = ExitLine::Present,
            _ => {}
        }
        let Some(id) = line.id else { return Ok(()) };
        let at = *self.by_id.entry(id).or_insert(self.shaders.len());
        if at == self.shaders.len() {
            // The line that names the shader is missing if the run's folder was deleted during the
            // compile, so start with a stand-in name.
            self.shaders.push(Shader { id, name: format!("(compile {id})"), ..Shader::default() });
        }
        let (shader, names) = (&mut self.shaders[at], &mut self.names);
        let kind = match line.kind {
            Kind::Stage => StepKind::Stage,
            Kind::Pass => StepKind::Pass,
            Kind::Edit => StepKind::Edit,
            Kind::Dump => StepKind::Dump,
            Kind::Override => StepKind::Override,
            Kind::Message => StepKind::Message,
            Kind::Warning => StepKind::Warning,
            _ => {
                add_compile_line(shader, line, names);
                return Ok(());
            }
        };
        let position = shader.steps.len() as u32;
        shader.steps.push(Step { position, ..step(kind, line, names) });
        Ok(())
    }
}

/// Whether the process that writes the index at `path` holds a lock on it while it lives.
pub(crate) fn is_locked(path: &Path) -> bool {
    let mut first = String::new();
    if let Ok((file, _)) = files::open(path, u64::MAX) {
        _ = std::io::BufReader::with_capacity(256, file.take(4096)).read_line(&mut first);
    }
    let line = serde_json::from_str::<Line<'_>>(first.trim_start_matches('\u{feff}'));
    upgrade::index_is_locked(line.ok().as_ref())
}

/// Caps a time at a length that no real time has, so that adding a few times cannot overflow.
fn time(ns: Option<u64>) -> u64 {
    ns.unwrap_or(0).min(1 << 56)
}

fn memory(line: &Line<'_>) -> Option<Memory> {
    line.allocations.map(|allocations| Memory {
        allocations,
        allocated_bytes: line.allocated_bytes.unwrap_or(0),
        peak_bytes: line.peak_bytes.unwrap_or(0),
    })
}

fn step(kind: StepKind, line: Line<'_>, names: &mut NameInterner) -> Step {
    let memory = memory(&line).map(Box::new);
    let is_unchecked =
        line.outcome == Some(Outcome::Unchanged) && line.digest.is_none() && !line.exact;
    let digest = match line.digest {
        Some(hash) if !line.extension.is_empty() => {
            Some(Box::new(Digest { extension: names.intern(&line.extension), hash }))
        }
        _ => None,
    };
    let file = if line.file.is_empty() {
        None
    } else {
        Some(DumpFile {
            path: line.file.into(),
            dump_type: names.intern(line.dump_type.as_deref().unwrap_or_default()),
            bytes: line.bytes.unwrap_or(0),
            digest: line.digest,
        })
    };
    Step {
        kind,
        name: names.intern(&line.name),
        run: line.run.unwrap_or(1),
        part: line.part.map(|part| names.intern(&part)),
        optional: line.optional,
        outcome: line.outcome,
        believed: is_unchecked || line.text_only,
        has_same_text: line.text_only && !is_unchecked,
        location: (!line.location.is_empty()).then(|| names.intern(&line.location)),
        position: 0,
        depth: line.depth.unwrap_or(0),
        thread: line.thread.unwrap_or(0),
        start_ns: time(line.start_ns),
        ns: time(line.ns),
        dump_ns: time(line.dump_ns),
        file,
        digest,
        memory,
        text: line.text.or(line.path).map(Into::into),
    }
}

/// `ended` are the steps that the index lists before `line`.
fn step_error(line: Line<'_>, ended: &[Step]) -> StepError {
    StepError {
        follows: ended.iter().filter(|step| step.part.as_deref() == line.part.as_deref()).count(),
        step: StepId::new(line.name.into(), line.run, line.part.map(Into::into)),
        after: line.after.map(Into::into),
        may_belong_to: line.may_belong_to,
        error: line.text.unwrap_or_default().into(),
        offset: line.offset,
        folder: line.path.map(Into::into),
        ir: None,
    }
}

/// Moves the errors of `part`, or with `None` all errors, to `recovered`.
fn withdraw_errors(shader: &mut Shader, part: Option<&str>) {
    let first = shader.failure.take().map(|error| *error);
    for error in first.into_iter().chain(std::mem::take(&mut shader.later_errors)) {
        if part.is_none() || part == error.step.part.as_deref() {
            // The failure's folder has been removed.
            shader.recovered.push(StepError { folder: None, ..error });
        } else if shader.failure.is_none() {
            shader.failure = Some(Box::new(error));
        } else {
            shader.later_errors.push(error);
        }
    }
    if shader.failure.is_none() {
        (shader.status, shader.after_error) = (Status::Unfinished, AfterError::Ended);
    }
}

/// Applies a line that is about the compile as a whole, and not about one step.
fn add_compile_line(shader: &mut Shader, line: Line<'_>, names: &mut NameInterner) {
    match line.kind {
        Kind::Shader => {
            (shader.name, shader.hash) = (line.name.into(), line.hash.unwrap_or_default());
            (shader.is_exact, shader.is_imported) = (line.exact, line.imported);
            shader.other_shaders = line.other_shaders;
            shader.variant = line.variant.map(Into::into);
            shader.corpus = line.corpus.map(|corpus| names.intern(&corpus));
            (shader.thread, shader.start_ns) = (line.thread.unwrap_or(0), time(line.start_ns));
        }
        Kind::Counter | Kind::Metric => {
            let is_counter = line.kind == Kind::Counter;
            let numbers = if is_counter { &mut shader.counters } else { &mut shader.metrics };
            let name = names.intern(&StepId::new(&*line.name, None, line.part.as_deref()).title());
            if line.higher_is_better {
                shader.higher_is_better.push(name.clone());
            }
            if let Some(value) = line.value {
                numbers.insert(name, value);
            }
        }
        Kind::Failure => {
            // Another thread's first error may have been recorded while this one was being saved.
            let earlier = shader.failure.replace(Box::new(step_error(line, &shader.steps)));
            shader.later_errors.extend(earlier.map(|error| *error));
            if shader.status == Status::Unfinished {
                shader.after_error = AfterError::Unknown;
            }
            shader.status = Status::Failed;
        }
        Kind::Crash => {
            let earlier = shader.failure.replace(Box::new(step_error(line, &shader.steps)));
            shader.later_errors.extend(earlier.map(|error| *error));
            shader.status = Status::Crashed;
        }
        Kind::LaterError => shader.later_errors.push(step_error(line, &shader.steps)),
        Kind::Recovered => withdraw_errors(shader, line.part.as_deref()),
        Kind::Race => shader.raced = true,
        Kind::PrintOption => _ = shader.print_options.insert(names.intern(&line.name)),
        Kind::Attachment => {
            shader.attached.extend(line.digest.map(|digest| (names.intern(&line.name), digest)));
        }
        Kind::Part => shader.parts.push(Part {
            name: names.intern(line.part.as_deref().unwrap_or(&line.name)),
            ns: time(line.ns),
            dump_ns: time(line.dump_ns),
            follows: 0,
            finished: u32::from(line.outcome == Some(Outcome::Done)),
        }),
        Kind::End => {
            let has_failed = shader.failure.is_some() || line.outcome == Some(Outcome::Failed);
            shader.status = if has_failed { Status::Failed } else { Status::Ok };
            (shader.ns, shader.dump_ns) = (time(line.ns), time(line.dump_ns));
            (shader.memory, shader.after_error) = (memory(&line), AfterError::Ended);
            shader.is_withdrawn = line.outcome == Some(Outcome::Skipped);
            (shader.lacks_definitions, shader.has_all_passes) = (line.text_only, line.exact);
            shader.is_end_assumed = shader.is_imported && line.outcome.is_none();
            shader.steps.shrink_to_fit();
        }
        _ => {}
    }
}
