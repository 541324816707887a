//! The compiler's debug messages and warnings.

use super::dumper::Dumper;
use super::part::Part;
use super::recorder::Recorder;
use super::subject::Subject;
use crate::catalog::{DumpLoc, DumpType};
use crate::os::locks::Mutex;
use shaderdump_format::StepId;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::MESSAGES_LABEL;
use std::collections::BTreeMap;
use std::sync::Arc;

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
