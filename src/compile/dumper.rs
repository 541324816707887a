//! Dumps, to files and to the debug output.
//!
//! The shader itself and each part have a sequence of their own, in a folder of their own. Files are
//! numbered within it, so that sorted by name they are in the order of the passes.
//!
//! The compiler's debug messages and warnings.

use super::artifact::{Artifact, Printout, note};
use super::index::Recorder;
use super::info::{Subject, Work};
use super::steps::{LabelRuns, Part};
use crate::catalog::{DebugFlag, DumpLoc, DumpType};
use crate::os::locks::Mutex;
use crate::output::Run;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{
    INPUT_LABEL, MESSAGES_LABEL, before_label, dump_file, note_file, part_folder,
};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// What a dump is of.
#[derive(Clone, Copy)]
pub(super) struct Dump<'a> {
    ty: DumpType,
    part: &'a Part,
    label: &'a str,
    run: u32,
    extension: &'a str,
    is_text: bool,
    /// The input has the number 0, whenever it is dumped.
    is_input: bool,
}

impl<'a> Dump<'a> {
    /// The IR after a pass.
    pub(super) fn of_pass(part: &'a Part, name: &'a str, run: u32, ir: &Printout<'a>) -> Self {
        let (extension, is_text) = (ir.lent.extension, ir.lent.is_text);
        Self { ty: pass_type(is_text), part, label: name, run, extension, is_text, is_input: false }
    }
}

fn pass_type(is_text: bool) -> DumpType {
    if is_text { DumpType::PASS_IR_TEXT } else { DumpType::PASS_IR_BC }
}

/// A dump that got a file.
pub(super) struct DumpFile {
    /// Within the run's folder.
    path: String,
    ty: DumpType,
    bytes: u64,
    digest: Hash,
}

impl DumpFile {
    pub(super) fn describe_in<'a>(&'a self, line: &mut Line<'a>) {
        (line.file, line.dump_type) = (self.path.as_str().into(), Some(self.ty.name().into()));
        (line.bytes, line.digest) = (Some(self.bytes), Some(self.digest));
    }
}

#[derive(Default)]
struct Sequence {
    /// Within the run's folder, once it is made.
    folder: Option<String>,
    /// The number of the last file.
    number: u32,
    /// What was last dumped with each extension.
    last: BTreeMap<String, Hash>,
}

pub(super) struct Dumper {
    subject: Arc<Subject>,
    recorder: Arc<Recorder>,
    runs: Mutex<LabelRuns>,
    sequences: Mutex<BTreeMap<Part, Sequence>>,
}

impl Dumper {
    pub(super) fn new(subject: Arc<Subject>, recorder: Arc<Recorder>) -> Self {
        Self { subject, recorder, runs: Mutex::default(), sequences: Mutex::default() }
    }

    /// The run, while it takes files.
    fn open_run(&self) -> Option<&Arc<Run>> {
        self.recorder.run().filter(|run| !run.is_cut())
    }

    fn in_sequence<T>(&self, part: &Part, access: impl FnOnce(&mut Sequence) -> T) -> T {
        access(self.sequences.lock().entry(part.clone()).or_default())
    }

    /// Whether a dump of this type and form would arrive anywhere, and so is worth printing.
    fn reaches(&self, ty: DumpType, is_text: bool) -> bool {
        let settings = &self.subject.settings;
        let location = if self.subject.wants(ty) { settings.location(ty) } else { return false };
        if location == DumpLoc::ODS && !is_text {
            let text = || format!("{ty} is binary, which never goes to ods; use DUMP={ty}:file");
            // One notice does for all the types that `all:ods` stands for.
            let asked_as = settings.named_location(ty).map_or("all", |_| ty.name());
            self.subject.reporter().once(&format!("binary {asked_as}"), text);
        }
        let as_text = location.contains(DumpLoc::ODS) || settings.flag(DebugFlag::DUMP_TO_OUTS);
        (is_text && as_text) || (location.contains(DumpLoc::FILE) && self.open_run().is_some())
    }

    /// The next dump with this label and extension.
    fn next<'a>(
        &self,
        ty: DumpType,
        part: &'a Part,
        label: &'a str,
        (extension, is_text): (&'a str, bool),
    ) -> Dump<'a> {
        let run = self.runs.lock().next(part, label, extension);
        Dump { ty, part, label, run, extension, is_text, is_input: false }
    }

    pub(super) fn dump_input(&self, input: Artifact<'_>, bytes: &[u8]) {
        let ty = if input.is_text() { DumpType::ASM_TEXT } else { DumpType::ASM_BC };
        if self.subject.wants(ty) {
            let part = Part::WHOLE;
            let dump = self.next(ty, &part, INPUT_LABEL, (input.extension, input.is_text()));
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
        let dump = self.next(ty, part, label, (artifact.extension, artifact.is_text()));
        if self.reaches(ty, dump.is_text) {
            self.write_and_record(dump, Ok(&artifact.to_bytes()));
        }
    }

    /// A note in place of an artifact that could not be made.
    pub(super) fn dump_note(&self, ty: DumpType, part: &Part, cause: &str) {
        self.write_and_record(self.next(ty, part, ty.name(), ("txt", true)), Err(cause));
    }

    pub(super) fn dump_ir(&self, ty: DumpType, part: &Part, label: &str, ir: &Printout<'_>) {
        if self.reaches(ty, ir.lent.is_text) {
            let dump = self.next(ty, part, label, (ir.lent.extension, ir.lent.is_text));
            self.write_and_record(dump, ir.bytes());
        }
    }

    /// Writes text that was shown piece by piece already, so to a file alone.
    pub(super) fn save_text(&self, ty: DumpType, part: &Part, label: &str, text: &str) {
        let (dump, bytes) = (self.next(ty, part, label, ("txt", true)), text.as_bytes());
        self.record(dump, self.write_file(dump, false, bytes, Hash::of(bytes)));
    }

    /// Whether `PASSES` and the dump types ask for the IR after this pass.
    pub(super) fn wants_pass(&self, pass: Dump<'_>) -> bool {
        let settings = &self.subject.settings;
        let mut chosen = settings.passes.iter();
        if chosen.len() > 0 && !chosen.any(|p| p.matches(pass.label, pass.run, pass.part.name())) {
            return false;
        }
        let other_form = settings.location(pass_type(!pass.is_text));
        if settings.location(pass.ty).is_empty() && !other_form.is_empty() {
            self.subject.reporter().once("pass form", || {
                let (name, ty) = (pass.label, pass.ty);
                format!("passes such as {name} print as {ty}, which DUMP lacks; `pass_ir` gives both forms")
            });
        }
        self.reaches(pass.ty, pass.is_text)
    }

    /// For the flag `dump_before_passes`.
    pub(super) fn dump_before(&self, pass: Dump<'_>, ir: &Printout<'_>) {
        if self.subject.settings.flag(DebugFlag::DUMP_BEFORE_PASSES) && !self.shows(pass.part, ir) {
            self.write_and_record(Dump { label: &before_label(pass.label), ..pass }, ir.bytes());
        }
    }

    /// Whether the last dump of its kind in `part` shows `ir` as it is now.
    pub(super) fn shows(&self, part: &Part, ir: &Printout<'_>) -> bool {
        let digest = ir.digest();
        let last = self.in_sequence(part, |sequence| sequence.last.get(ir.lent.extension).copied());
        digest.is_some() && digest == last
    }

    /// A pass that was not dumped may have changed the IR, so the last dump no longer shows it.
    pub(super) fn forget_last(&self, part: &Part, extension: &str) {
        self.in_sequence(part, |sequence| sequence.last.remove(extension));
    }

    fn write_and_record(&self, dump: Dump<'_>, output: Result<&[u8], &str>) {
        self.record(dump, self.write(dump, output));
    }

    fn record(&self, dump: Dump<'_>, file: Option<DumpFile>) {
        let Some(file) = file else { return };
        self.recorder.record(dump.part, || {
            let mut line = Line { run: Some(dump.run), ..Line::new(Kind::Dump, dump.label) };
            file.describe_in(&mut line);
            line
        });
    }

    /// Sends a dump wherever its type goes. The caller puts its file into the index.
    pub(super) fn write(&self, dump: Dump<'_>, output: Result<&[u8], &str>) -> Option<DumpFile> {
        let note = output.err().map(|cause| {
            self.subject.reporter().once("printer", || {
                let (label, shader) = (dump.label, &self.subject.name);
                format!("{label} of {shader} could not be printed: {cause}; a note stands in")
            });
            note(cause)
        });
        let bytes = output.unwrap_or(note.as_deref().unwrap_or_default().as_bytes());
        let digest = Hash::of(bytes);
        self.in_sequence(dump.part, |sequence| sequence.last.insert(dump.extension.into(), digest));
        if dump.is_text || note.is_some() {
            let title =
                StepId::new(dump.label, Some(dump.run).filter(|run| *run > 1), dump.part.name())
                    .title();
            self.show(dump.ty, &title, bytes);
        }
        let to_file = self.subject.settings.location(dump.ty).contains(DumpLoc::FILE);
        to_file.then(|| self.write_file(dump, note.is_some(), bytes, digest))?
    }

    /// Sends text to ODS and stdout, as far as the settings ask.
    pub(super) fn show(&self, ty: DumpType, title: &str, text: &[u8]) {
        let Subject { name, hash, settings, .. } = &*self.subject;
        let to_ods = settings.location(ty).contains(DumpLoc::ODS);
        let to_stdout = settings.flag(DebugFlag::DUMP_TO_OUTS);
        if to_ods || to_stdout {
            let heading = format!("{name} {hash}: {title} ({ty})");
            self.subject.reporter().dump(
                &heading,
                &String::from_utf8_lossy(text),
                to_ods,
                to_stdout,
            );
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
        let take_number = |sequence: &mut Sequence| {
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

    /// The part's folder within the run's, made now if need be.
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
                (None, None) => run.claim_folder(&self.subject.folder_stem())?,
            };
            Ok(sequence.folder.insert(folder).clone())
        });
        Some((run, run.report(made)?))
    }

    /// The part's folder, for a tool that writes its own files.
    pub(super) fn folder_for_tool(&self, part: &Part) -> Option<PathBuf> {
        let (run, folder) = self.subject.plan.has(Work::INDEXED).then(|| self.folder(part))??;
        Some(run.folder.join(folder))
    }
}

/// For the file of the shader, or of one part. The index and ODS get them all.
const MAX_FILE_BYTES: usize = 16 << 20;
const TYPE: DumpType = DumpType::DBG_MSG_TEXT;

pub(super) struct Messages {
    subject: Arc<Subject>,
    recorder: Arc<Recorder>,
    unsaved: Mutex<BTreeMap<Part, String>>,
}

impl Messages {
    pub(super) fn new(subject: Arc<Subject>, recorder: Arc<Recorder>) -> Self {
        Self { subject, recorder, unsaved: Mutex::default() }
    }

    /// The index gets a message at once, so that a crash does not lose it. `step` may be empty.
    pub(super) fn add(&self, dumper: &Dumper, kind: Kind, part: &Part, step: &str, text: &str) {
        let word = if kind == Kind::Warning { "warning" } else { "message" };
        dumper.show(TYPE, &StepId::new(word, None, part.name()).title(), text.as_bytes());
        if !self.subject.settings.location(TYPE).contains(DumpLoc::FILE) {
            return;
        }
        let place = if step.is_empty() { String::new() } else { format!(" in {step}") };
        if !self.keep(part, &format!("{word}{place}: {}\n", text.trim_end())) {
            self.subject.reporter().once("messages", || {
                let shader = &self.subject.name;
                format!("the messages file of {shader} stops at 16 MiB; the index has the rest")
            });
        }
        self.recorder.record(part, || Line { text: Some(text.into()), ..Line::new(kind, step) });
    }

    /// False if the part's file is full.
    fn keep(&self, part: &Part, line: &str) -> bool {
        let mut unsaved = self.unsaved.lock();
        let file = unsaved.entry(part.clone()).or_default();
        let fits = file.len() < MAX_FILE_BYTES;
        if fits {
            file.push_str(line);
        }
        fits
    }

    /// Writes the messages of `ended`, or of all parts if that is the shader itself.
    pub(super) fn save(&self, dumper: &Dumper, ended: &Part) {
        let files = match ended.is_whole() {
            true => std::mem::take(&mut *self.unsaved.lock()),
            false => self.unsaved.lock().remove_entry(ended).into_iter().collect(),
        };
        files.iter().for_each(|(part, text)| dumper.save_text(TYPE, part, MESSAGES_LABEL, text));
    }
}
