//! The copies of the input, the overrides and the attachments that a compile keeps in memory.
//!
//! The running files, the failure folder and the GPU crash tracker are all filled from these
//! copies.

use crate::compile::steps::{LabelRuns, Part};
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{label_file_in_part, safe_extension};
use shaderdump_format::records::OverrideRecord;
use shaderdump_format::spirv;
use shaderdump_format::text;
use std::sync::Arc;

/// An attachment's name, such as `options.txt`, and its bytes.
pub(crate) type Attachment = (String, Arc<[u8]>);

/// A copy of a shader's input.
#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) extension: String,
    pub(crate) bytes: Arc<[u8]>,
    is_text: bool,
}

impl Input {
    pub(in crate::compile) fn new(extension: &str, is_text: bool, bytes: &[u8]) -> Self {
        Self { extension: safe_extension(extension), is_text, bytes: bytes.into() }
    }

    /// Says what lies at the byte `offset`: a line and column in text, or an opcode in SPIR-V.
    pub(super) fn describe_offset(&self, offset: usize) -> Option<String> {
        if self.is_text {
            let (line, column) = text::line_and_column(&self.bytes, offset);
            return Some(format!("line {line}, column {column}"));
        }
        (self.extension == "spv").then(|| spirv::describe_offset(&self.bytes, offset))
    }
}

/// All that a compile has been given so far. Cloning it copies no file's bytes.
#[derive(Clone)]
pub(crate) struct CompileInputs {
    /// What is really compiled, which is the override if there is one.
    pub(crate) input: Input,
    /// The input that the host began with, if an override replaced it.
    pub(super) original: Option<Input>,
    pub(super) overrides: Vec<OverrideRecord>,
    pub(crate) attachments: Vec<Attachment>,
}

/// The [`CompileInputs`] of a compile, as attachments and overrides are added.
pub(super) struct KeptInputs {
    /// The input that the host began with. It lies outside the locks, so that a forked child can
    /// always read it.
    first_input: Input,
    inputs: Mutex<CompileInputs>,
    attachment_runs: Mutex<LabelRuns>,
}

impl KeptInputs {
    pub(super) fn new(input: Input) -> Self {
        let inputs = CompileInputs {
            input: input.clone(),
            original: None,
            overrides: Vec::new(),
            attachments: Vec::new(),
        };
        Self { first_input: input, inputs: Mutex::new(inputs), attachment_runs: Mutex::default() }
    }

    /// If another thread held a lock at the fork, the child gets only `first_input`.
    pub(super) fn after_fork(&self) -> Self {
        let mut copy = Self::new(self.first_input.clone());
        if let Some((inputs, runs)) = self.inputs.try_lock().zip(self.attachment_runs.try_lock()) {
            *copy.inputs.get_mut() = inputs.clone();
            *copy.attachment_runs.get_mut() = runs.clone();
        }
        copy
    }

    pub(super) fn inputs(&self) -> CompileInputs {
        self.inputs.lock().clone()
    }

    /// Keeps an attachment, and returns its name.
    pub(super) fn attach(&self, part: &Part, label: &str, extension: &str, bytes: &[u8]) -> String {
        // Names that differ only in letter case are one file on some systems.
        let run = self.attachment_runs.lock().next(
            part,
            &label.to_lowercase(),
            &extension.to_lowercase(),
        );
        let name = label_file_in_part(label, run, part.name(), extension);
        self.inputs.lock().attachments.push((name.clone(), bytes.into()));
        name
    }

    /// Keeps the overrides sorted by file. They are hashed into a failure's identity, so their
    /// order must not depend on thread timing.
    pub(super) fn note_override(&self, taken: OverrideRecord) {
        let overrides = &mut self.inputs.lock().overrides;
        overrides.insert(overrides.partition_point(|known| known.file < taken.file), taken);
    }

    pub(super) fn is_first_input(&self, digest: Hash) -> bool {
        Hash::of(&self.first_input.bytes) == digest
    }

    /// Makes an override the input. An override that the host takes as bytes still counts as text
    /// if the first input is text with the same extension.
    pub(super) fn replace_input(&self, extension: &str, is_text: bool, bytes: &[u8]) {
        let first = &self.first_input;
        let is_text = is_text || (first.is_text && first.extension == safe_extension(extension));
        let mut inputs = self.inputs.lock();
        inputs.input = Input::new(extension, is_text, bytes);
        inputs.original = Some(first.clone());
    }
}
