//! Writes a compile's dumps and messages to files, to the debug output (ODS) and to stdout.
//!
//! The shader itself and each part have a folder of their own. The files in a folder are numbered,
//! as in `0003-dce@2.spv`, so that sorting them by name gives the order of the passes.

use super::artifact::{Artifact, LazyIr, unprintable_note};
use super::index::IndexWriter;
use super::info::CompileInfo;
use super::steps::{LabelRuns, Part};
use crate::catalog::{DebugFlag, DumpLoc, DumpType};
use crate::context::Work;
use crate::os::locks::Mutex;
use crate::output::Run;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{
    INPUT_LABEL, MESSAGES_LABEL, before_label, dump_file, note_file, part_folder, safe_extension,
};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Describes one dump, apart from its content.
#[derive(Clone, Copy)]
pub(super) struct Dump<'a> {
    ty: DumpType,
    part: &'a Part,
    label: &'a str,
    run: u32,
    extension: &'a str,
    is_text: bool,
    /// The input always gets the number 0, whenever it is dumped.
    is_input: bool,
}

impl<'a> Dump<'a> {
    /// The IR after a pass.
    pub(super) fn of_pass(part: &'a Part, name: &'a str, run: u32, ir: &LazyIr<'a>) -> Self {
        let (extension, is_text) = (ir.extension(), ir.is_text());
        Self { ty: pass_type(is_text), part, label: name, run, extension, is_text, is_input: false }
    }
}

fn pass_type(is_text: bool) -> DumpType {
    if is_text { DumpType::PASS_IR_TEXT } else { DumpType::PASS_IR_BC }
}

/// A dump that was written to a file.
pub(super) struct DumpFile {
    /// Relative to the run's folder.
    path: String,
    ty: DumpType,
    bytes: u64,
    digest: Hash,
}

impl DumpFile {
    /// Adds the file to a line of the index.
    pub(super) fn describe_in<'a>(&'a self, line: &mut Line<'a>) {
        line.file = self.path.as_str().into();
        line.dump_type = Some(self.ty.name().into());
        line.bytes = Some(self.bytes);
        line.digest = Some(self.digest);
    }
}

/// The dumps of one part so far.
#[derive(Default)]
struct DumpSequence {
    /// The part's folder, relative to the run's. `None` until it is created.
    folder: Option<String>,
    /// The number of the last file.
    number: u32,
    /// For each extension, the hash of the last dump.
    last: BTreeMap<String, Hash>,
}

pub(super) struct Dumper {
    info: Arc<CompileInfo>,
    index: Arc<IndexWriter>,
    runs: Mutex<LabelRuns>,
    sequences: Mutex<BTreeMap<Part, DumpSequence>>,
}

impl Dumper {
    pub(super) fn new(info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        Self { info, index, runs: Mutex::default(), sequences: Mutex::default() }
    }

    /// The compile's run, unless that has used up its budget.
    fn open_run(&self) -> Option<&Arc<Run>> {
        self.index.run().filter(|run| !run.is_cut())
    }

    fn in_sequence<T>(&self, part: &Part, access: impl FnOnce(&mut DumpSequence) -> T) -> T {
        access(self.sequences.lock().entry(part.clone()).or_default())
    }

    /// Whether a dump of this type and form would arrive anywhere, and so is worth printing.
    fn reaches(&self, ty: DumpType, is_text: bool) -> bool {
        let settings = &self.info.settings;
        if !self.info.wants(ty) {
            return false;
        }
        let location = settings.location(ty);
        if location == DumpLoc::ODS && !is_text {
            let text = || format!("{ty} is binary, which never goes to ods; use DUMP={ty}:file");
            // All the types that `all:ods` stands for share one notice.
            let asked_as = settings.named_location(ty).map_or("all", |_| ty.name());
            self.info.reporter().once(&format!("binary {asked_as}"), text);
        }
        let as_text = location.contains(DumpLoc::ODS) || settings.flag(DebugFlag::DUMP_TO_OUTS);
        (is_text && as_text) || (location.contains(DumpLoc::FILE) && self.open_run().is_some())
    }

    /// Counts one more dump with this label and extension, and describes it.
    fn next<'a>(
        &self,
        ty: DumpType,
        part: &'a Part,
        label: &'a str,
        extension: &'a str,
        is_text: bool,
    ) -> Dump<'a> {
        let run = self.runs.lock().next(part, label, extension);
        Dump { ty, part, label, run, extension, is_text, is_input: false }
    }

    pub(super) fn dump_input(&self, input: Artifact<'_>, bytes: &[u8]) {
        let ty = if input.is_text() { DumpType::ASM_TEXT } else { DumpType::ASM_BC };
        if self.info.wants(ty) {
            let part = Part::WHOLE;
            let dump = self.next(ty, &part, INPUT_LABEL, input.extension, input.is_text());
            if self.reaches(ty, dump.is_text) {
                self.write_and_record(Dump { is_input: true, ..dump }, Ok(bytes));
            }
        }
    }

    pub(super) fn dump_artifact(
        &self,
        ty: DumpType,
        part: &Part,
        label: &str,
        artifact: Artifact<'_>,
    ) {
        let dump = self.next(ty, part, label, artifact.extension, artifact.is_text());
        if self.reaches(ty, dump.is_text) || self.info.digests(ty) {
            self.deliver(dump, Ok(&artifact.to_bytes()));
        }
    }

    /// Dumps a note in place of an artifact that the host failed to make.
    pub(super) fn dump_note(&self, ty: DumpType, part: &Part, cause: &str) {
        self.deliver(self.next(ty, part, ty.name(), "txt", true), Err(cause));
    }

    pub(super) fn dump_ir(&self, ty: DumpType, part: &Part, label: &str, ir: &LazyIr<'_>) {
        if self.reaches(ty, ir.is_text()) || self.info.digests(ty) {
            self.deliver(self.next(ty, part, label, ir.extension(), ir.is_text()), ir.bytes());
        }
    }

    /// Writes a dump of the host's where that is asked for. If it gets no file, the index may get its
    /// hash.
    fn deliver(&self, dump: Dump<'_>, output: Result<&[u8], &str>) {
        let file =
            if self.reaches(dump.ty, dump.is_text) { self.write(dump, output) } else { None };
        match (file, output) {
            (None, Ok(bytes)) if self.info.digests(dump.ty) => {
                self.index.record(dump.part, || Line {
                    run: Some(dump.run),
                    digest: Some(Hash::of(bytes)),
                    extension: safe_extension(dump.extension).into(),
                    ..Line::new(Kind::Dump, dump.label)
                })
            }
            (file, _) => self.record(dump, file),
        }
    }

    /// Writes `text` to a file only, because its pieces have gone to ODS and stdout already.
    fn save_text(&self, ty: DumpType, part: &Part, label: &str, text: &str) {
        let (dump, bytes) = (self.next(ty, part, label, "txt", true), text.as_bytes());
        self.record(dump, self.write_file(dump, false, bytes, Hash::of(bytes)));
    }

    /// Whether `PASSES` and the dump types ask for the IR after this pass.
    pub(super) fn wants_pass(&self, pass: Dump<'_>) -> bool {
        let settings = &self.info.settings;
        let (patterns, part) = (&settings.passes, pass.part.name());
        if !patterns.is_empty() && !patterns.iter().any(|p| p.matches(pass.label, pass.run, part)) {
            return false;
        }
        let other_form = settings.location(pass_type(!pass.is_text));
        if settings.location(pass.ty).is_empty() && !other_form.is_empty() {
            self.info.reporter().once("pass form", || {
                let (name, ty) = (pass.label, pass.ty);
                format!("passes such as {name} print as {ty}, which DUMP lacks; `pass_ir` gives both forms")
            });
        }
        self.reaches(pass.ty, pass.is_text)
    }

    /// Dumps the IR before a pass, unless the last dump shows it already. That is done under the flag
    /// `dump_before_passes`. It is also done if `ir` `is_hashed` and the last dump is of something
    /// else, such as the input, since the pass would get the blame for the difference.
    pub(super) fn dump_before(&self, pass: Dump<'_>, ir: &LazyIr<'_>, is_hashed: bool) {
        let is_wanted = self.info.settings.flag(DebugFlag::DUMP_BEFORE_PASSES)
            || (is_hashed && self.last_digest(pass.part, ir).is_some());
        if is_wanted && !self.shows(pass.part, ir) {
            self.write_and_record(Dump { label: &before_label(pass.label), ..pass }, ir.bytes());
        }
    }

    /// Whether the last dump in `part` with the extension of `ir` has the same content as `ir`.
    pub(super) fn shows(&self, part: &Part, ir: &LazyIr<'_>) -> bool {
        ir.digest().is_some_and(|digest| self.last_digest(part, ir) == Some(digest))
    }

    fn last_digest(&self, part: &Part, ir: &LazyIr<'_>) -> Option<Hash> {
        self.in_sequence(part, |sequence| sequence.last.get(ir.extension()).copied())
    }

    /// Called after a pass that was not dumped. It may have changed the IR, so the last dump can no
    /// longer be taken for the IR before the next pass.
    pub(super) fn forget_last(&self, part: &Part, extension: &str) {
        self.in_sequence(part, |sequence| sequence.last.remove(extension));
    }

    fn write_and_record(&self, dump: Dump<'_>, output: Result<&[u8], &str>) {
        self.record(dump, self.write(dump, output));
    }

    fn record(&self, dump: Dump<'_>, file: Option<DumpFile>) {
        let Some(file) = file else { return };
        self.index.record(dump.part, || {
            let mut line = Line { run: Some(dump.run), ..Line::new(Kind::Dump, dump.label) };
            file.describe_in(&mut line);
            line
        });
    }

    /// Sends a dump to every location of its type. If `output` is an error, a note stands in. The
    /// caller must put the returned file into the index.
    pub(super) fn write(&self, dump: Dump<'_>, output: Result<&[u8], &str>) -> Option<DumpFile> {
        let mut note = None;
        if let Err(cause) = output {
            self.info.reporter().once("printer", || {
                let (label, shader) = (dump.label, &self.info.name);
                format!("{label} of {shader} could not be printed: {cause}; a note stands in")
            });
            note = Some(unprintable_note(cause));
        }
        let bytes = output.unwrap_or(note.as_deref().unwrap_or_default().as_bytes());
        let digest = Hash::of(bytes);
        if note.is_some() {
            self.forget_last(dump.part, dump.extension);
        } else {
            self.in_sequence(dump.part, |sequence| {
                sequence.last.insert(dump.extension.into(), digest)
            });
        }
        if dump.is_text || note.is_some() {
            let run = if dump.run > 1 { Some(dump.run) } else { None };
            let title = StepId::new(dump.label, run, dump.part.name()).title();
            self.show(dump.ty, &title, bytes);
        }
        if !self.info.settings.location(dump.ty).contains(DumpLoc::FILE) {
            return None;
        }
        self.write_file(dump, note.is_some(), bytes, digest)
    }

    /// Sends text to ODS and stdout, as far as the settings ask.
    fn show(&self, ty: DumpType, title: &str, text: &[u8]) {
        let CompileInfo { name, hash, settings, .. } = &*self.info;
        let to_ods = settings.location(ty).contains(DumpLoc::ODS);
        let to_stdout = settings.flag(DebugFlag::DUMP_TO_OUTS);
        if to_ods || to_stdout {
            let heading = format!("{name} {hash}: {title} ({ty})");
            self.info.reporter().dump(&heading, &String::from_utf8_lossy(text), to_ods, to_stdout);
        }
    }

    fn write_file(
        &self,
        dump: Dump<'_>,
        is_note: bool,
        bytes: &[u8],
        digest: Hash,
    ) -> Option<DumpFile> {
        let (run, folder) = self.folder(dump.part)?;
        let take_number = |sequence: &mut DumpSequence| {
            sequence.number = sequence.number.saturating_add(1);
            sequence.number
        };
        let number = if dump.is_input { 0 } else { self.in_sequence(dump.part, take_number) };
        let name = dump_file(number, dump.label, dump.run, dump.extension);
        let name = if is_note { note_file(&name) } else { name };
        run.report(run.write_dump(&folder, &name, bytes))?;
        let path = format!("{folder}/{name}");
        Some(DumpFile { path, ty: dump.ty, bytes: bytes.len() as u64, digest })
    }

    /// Returns the run, and the folder of `part` relative to the run's. The folder is created on
    /// first use.
    fn folder(&self, part: &Part) -> Option<(&Run, String)> {
        let run = self.open_run()?;
        let of_part = match part.name() {
            Some(name) => Some(format!("{}/{}", self.folder(&Part::WHOLE)?.1, part_folder(name))),
            None => None,
        };
        let made = self.in_sequence(part, |sequence| {
            let folder = match (sequence.folder.take(), of_part) {
                (Some(known), _) => known,
                (None, Some(folder)) => run.make_folder(&folder).map(|()| folder)?,
                (None, None) => run.claim_folder(&self.info.folder_stem())?,
            };
            Ok(sequence.folder.insert(folder).clone())
        });
        Some((run, run.report(made)?))
    }

    /// The full path of the folder of `part`, for a tool that writes its own files.
    pub(super) fn folder_for_tool(&self, part: &Part) -> Option<PathBuf> {
        if !self.info.plan.has(Work::INDEXED) {
            return None;
        }
        let (run, folder) = self.folder(part)?;
        Some(run.folder.join(folder))
    }
}

/// The limit on the messages file of one part. The index and ODS get every message.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MESSAGE_TYPE: DumpType = DumpType::DBG_MSG_TEXT;

/// The compiler's debug messages and warnings. Each part's are collected, and become one dump when
/// the part ends.
pub(super) struct Messages {
    info: Arc<CompileInfo>,
    index: Arc<IndexWriter>,
    unsaved: Mutex<BTreeMap<Part, String>>,
}

impl Messages {
    pub(super) fn new(info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        Self { info, index, unsaved: Mutex::default() }
    }

    /// Adds a message. The index gets it at once, so that a crash does not lose it. `step` is the
    /// title of the step that the caller is in, and is empty outside any.
    pub(super) fn add(&self, dumper: &Dumper, kind: Kind, part: &Part, step: &str, text: &str) {
        let word = if kind == Kind::Warning { "warning" } else { "message" };
        dumper.show(MESSAGE_TYPE, &StepId::new(word, None, part.name()).title(), text.as_bytes());
        if !self.info.settings.location(MESSAGE_TYPE).contains(DumpLoc::FILE) {
            return;
        }
        let place = if step.is_empty() { String::new() } else { format!(" in {step}") };
        if !self.keep(part, &format!("{word}{place}: {}\n", text.trim_end())) {
            self.info.reporter().once("messages", || {
                let shader = &self.info.name;
                format!("the messages file of {shader} stops at 16 MiB; the index has the rest")
            });
        }
        self.index.record(part, || Line { text: Some(text.into()), ..Line::new(kind, step) });
    }

    /// Appends `line` to the text for the file of `part`. Returns false if that file is full.
    fn keep(&self, part: &Part, line: &str) -> bool {
        let mut unsaved = self.unsaved.lock();
        let file = unsaved.entry(part.clone()).or_default();
        let fits = file.len() < MAX_MESSAGE_BYTES;
        if fits {
            file.push_str(line);
        }
        fits
    }

    /// Writes the messages of the part `ended`, or those of all parts if `ended` is the shader
    /// itself.
    pub(super) fn save(&self, dumper: &Dumper, ended: &Part) {
        let files = if ended.is_whole() {
            std::mem::take(&mut *self.unsaved.lock())
        } else {
            self.unsaved.lock().remove_entry(ended).into_iter().collect()
        };
        for (part, text) in &files {
            dumper.save_text(MESSAGE_TYPE, part, MESSAGES_LABEL, text);
        }
    }
}
