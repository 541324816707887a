//! Dumps and messages, to files and to the debug output.

use super::Compile;
use super::artifact::Artifact;
use super::artifact::Emit;
use super::ir::{LentIr, Output};
use super::passing;
use super::plan::Work;
use crate::catalog::{DebugFlag, DumpLoc, DumpType};
use crate::format::hash::Hash;
use crate::format::index::{Kind, Line};
use crate::format::layout::NOTE_SUFFIX;
use crate::format::names::{self, dump_file, label_file};
use crate::host_call::host_call;
use crate::output::Run;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// For one shader's file of messages. The index and ODS get them all.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Dumps {
    /// The number of the last file. The input's is always 0.
    number: u32,
    folder: Option<String>,
    /// How often each label and extension was dumped, and asked for as an override.
    runs: BTreeMap<String, u32>,
    pub(super) override_runs: BTreeMap<String, u32>,
    /// What was last dumped with each extension.
    last: BTreeMap<String, Hash>,
    messages: String,
}

pub(super) fn next_run(runs: &mut BTreeMap<String, u32>, label: &str, extension: &str) -> u32 {
    let run = runs.entry(label_file(label, 1, extension)).or_default();
    *run = run.saturating_add(1);
    *run
}

pub(super) struct Dump<'a> {
    pub(super) ty: DumpType,
    pub(super) label: &'a str,
    pub(super) run: u32,
    pub(super) extension: &'a str,
    pub(super) is_text: bool,
    pub(super) is_input: bool,
}

/// A dump's file, if it got one.
#[derive(Default)]
pub(super) struct Written(Option<(String, DumpType, u64, Hash)>);

impl Written {
    pub(super) fn onto<'a>(&'a self, line: Line<'a>) -> Line<'a> {
        let Some((file, ty, bytes, digest)) = &self.0 else { return line };
        let dump_type = Some(ty.name().into());
        Line { file: file.into(), dump_type, bytes: Some(*bytes), digest: Some(*digest), ..line }
    }
}

/// The text that stands in for IR that could not be printed.
pub(super) fn note(cause: &str) -> String {
    format!("This could not be printed: {cause}\n")
}

impl Compile {
    #[cold]
    pub(crate) fn wants(&self, ty: DumpType) -> bool {
        self.plan.has(Work::CHOSEN) && !self.settings.location(ty).is_empty()
    }

    /// The run, while it takes files.
    fn open_run(&self) -> Option<&Run> {
        self.recording().map(|recording| &*recording.run).filter(|run| !run.is_cut())
    }

    /// Whether a dump of this type and form would arrive anywhere, and so is worth printing.
    pub(super) fn reaches(&self, ty: DumpType, is_text: bool) -> bool {
        let location = if self.wants(ty) { self.settings.location(ty) } else { return false };
        if location == DumpLoc::ODS && !is_text {
            let text = || format!("{ty} is binary, which never goes to ods; use DUMP={ty}:file");
            // One notice does for all the types that `all:ods` stands for.
            let asked_as = self.settings.named_location(ty).map_or("all", |_| ty.name());
            self.context.reporter.once(&format!("binary {asked_as}"), text);
        }
        let as_text =
            location.contains(DumpLoc::ODS) || self.settings.flag(DebugFlag::DUMP_TO_OUTS);
        (is_text && as_text) || (location.contains(DumpLoc::FILE) && self.open_run().is_some())
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn dump_lazily(&self, ty: DumpType, make: impl FnOnce(Emit<'_>)) {
        let Some(_overhead) = self.wants(ty).then(|| self.enter()).flatten() else { return };
        let made = host_call(|| {
            make(&mut |label, artifact| self.dump_artifact(ty, label, artifact, false))
        });
        if let Err(cause) = made {
            let dump = Dump {
                ty,
                label: ty.name(),
                run: 1,
                extension: "txt",
                is_text: true,
                is_input: false,
            };
            self.dump_and_record(&dump, &Err(cause));
        }
    }

    pub(super) fn dump_artifact(
        &self,
        ty: DumpType,
        label: &str,
        artifact: Artifact<'_>,
        is_input: bool,
    ) {
        let (extension, is_text) = (artifact.extension, artifact.is_text());
        let run = next_run(&mut self.state.lock().dumps.runs, label, extension);
        if self.reaches(ty, is_text) {
            let dump = Dump { ty, label, run, extension, is_text, is_input };
            self.record_dump(&dump, &self.write_dump(&dump, Ok(&artifact.to_bytes())));
        }
    }

    #[cold]
    pub(crate) fn dump_ir(
        &self,
        ty: DumpType,
        label: &str,
        extension: &str,
        is_text: bool,
        ir: &dyn LentIr,
    ) {
        let Some(_overhead) = self.enter().filter(|_| self.reaches(ty, is_text)) else { return };
        let run = next_run(&mut self.state.lock().dumps.runs, label, extension);
        self.dump_and_record(
            &Dump { ty, label, run, extension, is_text, is_input: false },
            &passing::print(ir),
        );
    }

    pub(super) fn dump_and_record(&self, dump: &Dump<'_>, output: &Output) {
        self.record_dump(dump, &self.write_dump(dump, output.as_deref().map_err(String::as_str)));
    }

    fn record_dump(&self, dump: &Dump<'_>, written: &Written) {
        if written.0.is_some() {
            self.record(|| Line {
                run: Some(dump.run),
                ..written.onto(Line::new(Kind::Dump, dump.label))
            });
        }
    }

    pub(super) fn is_last_dump(&self, extension: &str, output: &Output) -> bool {
        let digest = output.as_deref().ok().map(Hash::of);
        digest.is_some() && self.state.lock().dumps.last.get(extension).copied() == digest
    }

    /// A pass that was not dumped may have changed the IR, so the last dump no longer shows it.
    pub(super) fn forget_last_dump(&self, extension: &str) {
        self.state.lock().dumps.last.remove(extension);
    }

    pub(super) fn write_dump(&self, dump: &Dump<'_>, output: Result<&[u8], &str>) -> Written {
        let note = output.err().map(|cause| {
            let text = || {
                format!(
                    "{} of {} could not be printed: {cause}; a note stands in",
                    dump.label, self.name
                )
            };
            self.context.reporter.once("printer", text);
            note(cause)
        });
        let bytes = output.unwrap_or(note.as_deref().unwrap_or_default().as_bytes());
        let digest = Hash::of(bytes);
        self.state.lock().dumps.last.insert(dump.extension.to_owned(), digest);
        let location = self.settings.location(dump.ty);
        if dump.is_text || note.is_some() {
            let title = if dump.run > 1 {
                format!("{}:{}", dump.label, dump.run)
            } else {
                dump.label.to_owned()
            };
            self.show(dump.ty, &title, || String::from_utf8_lossy(bytes).into_owned());
        }
        let suffix = if note.is_some() { NOTE_SUFFIX } else { "" };
        let file = location
            .contains(DumpLoc::FILE)
            .then(|| self.write_file(dump, suffix, bytes))
            .flatten();
        Written(file.map(|file| (file, dump.ty, bytes.len() as u64, digest)))
    }

    /// Sends text to ODS and stdout, as far as the settings ask.
    fn show(&self, ty: DumpType, title: &str, body: impl FnOnce() -> String) {
        let to_ods = self.settings.location(ty).contains(DumpLoc::ODS);
        let to_stdout = self.settings.flag(DebugFlag::DUMP_TO_OUTS);
        if to_ods || to_stdout {
            let heading = format!("{} {}: {title} ({ty})", self.name, self.hash);
            self.context.reporter.dump(&heading, &body(), to_ods, to_stdout);
        }
    }

    /// Gives the file's path within the run.
    fn write_file(&self, dump: &Dump<'_>, suffix: &str, bytes: &[u8]) -> Option<String> {
        let (run, folder) = self.shader_folder()?;
        let number = if dump.is_input {
            0
        } else {
            let dumps = &mut self.state.lock().dumps;
            dumps.number = dumps.number.saturating_add(1);
            dumps.number
        };
        let name = dump_file(number, dump.label, dump.run, dump.extension) + suffix;
        run.report(run.write_dump(&folder, &name, bytes))?;
        Some(format!("{folder}/{name}"))
    }

    /// The name of this shader's folder, without what tells a second compile of it apart.
    pub(super) fn folder_stem(&self) -> String {
        let stem = names::shader_stem(&self.name, self.hash);
        match self.settings.output_name.as_str() {
            "" => stem,
            prefix => format!("{}-{stem}", names::safe(prefix)),
        }
    }

    fn shader_folder(&self) -> Option<(&Run, String)> {
        let run = self.open_run()?;
        let mut state = self.state.lock();
        let claimed =
            state.dumps.folder.clone().map_or_else(|| run.claim_folder(&self.folder_stem()), Ok);
        state.dumps.folder = claimed.as_ref().ok().cloned();
        drop(state);
        Some((run, run.report(claimed)?))
    }

    #[cold]
    pub(crate) fn folder_for_tool(&self) -> Option<PathBuf> {
        let _overhead = self.enter().filter(|_| self.plan.has(Work::INDEXED))?;
        self.shader_folder().map(|(run, folder)| run.folder.join(folder))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn message(&self, kind: Kind, text: impl FnOnce() -> String) {
        if let Some(_overhead) = self.wants(DumpType::DBG_MSG_TEXT).then(|| self.enter()).flatten()
        {
            self.write_message(kind, &host_call(text).unwrap_or_else(|cause| note(&cause)));
        }
    }

    /// The index gets a message at once, so that a crash does not lose it.
    fn write_message(&self, kind: Kind, text: &str) {
        let (ty, word) =
            (DumpType::DBG_MSG_TEXT, if kind == Kind::Warning { "warning" } else { "message" });
        self.show(ty, word, || text.to_owned());
        if !self.settings.location(ty).contains(DumpLoc::FILE) {
            return;
        }
        let mut state = self.state.lock();
        let stage = state.scopes.innermost().map(|entry| entry.title()).unwrap_or_default();
        let fits = state.dumps.messages.len() < MAX_MESSAGE_BYTES;
        if fits {
            let place = if stage.is_empty() { String::new() } else { format!(" in {stage}") };
            state.dumps.messages += &format!("{word}{place}: {}\n", text.trim_end());
        }
        drop(state);
        if !fits {
            let text = || {
                format!(
                    "the messages file of {} stops at 16 MiB; the index has the rest",
                    self.name
                )
            };
            self.context.reporter.once("messages", text);
        }
        self.record(|| Line { text: Some(text.into()), ..Line::new(kind, &stage) });
        if self.has_ended() {
            self.write_messages();
        }
    }

    pub(super) fn write_messages(&self) {
        let messages = std::mem::take(&mut self.state.lock().dumps.messages);
        if messages.is_empty() {
            return;
        }
        let (ty, label, extension) = (DumpType::DBG_MSG_TEXT, "messages", "txt");
        let run = next_run(&mut self.state.lock().dumps.runs, label, extension);
        let dump = Dump { ty, label, run, extension, is_text: true, is_input: false };
        let bytes = messages.as_bytes();
        let file = self.write_file(&dump, "", bytes);
        self.record_dump(
            &dump,
            &Written(file.map(|file| (file, ty, bytes.len() as u64, Hash::of(bytes)))),
        );
    }
}
