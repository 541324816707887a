//! The other shaders that an error may belong to.
//!
//! `Shader::current()` must guess when several shaders are in progress on one thread. If the host then
//! reports an error, the guessed shader fails, and the guilty one may well finish as a success. So the
//! failure names each shader that was passed over, and gets a subfolder with that shader's input. The
//! subfolder is a failure's folder itself, which `replay` and `reduce` open like any other.

use super::inputs::KeptInputs;
use super::record::{CompileSoFar, failure_record, with_first_files};
use crate::compile::info::CompileInfo;
use shaderdump_format::names::candidate_folder;
use shaderdump_format::records::ErrorRecord;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// A compile that `Shader::current()` passed over.
#[derive(Clone)]
pub(in crate::compile) struct Candidate {
    pub(super) info: Arc<CompileInfo>,
    pub(super) inputs: Weak<KeptInputs>,
    pub(super) has_ended: Arc<AtomicBool>,
}

impl Candidate {
    pub(super) fn is_in_progress(&self) -> bool {
        !self.has_ended.load(Relaxed)
    }

    /// Saves this shader's input with `error`, within the failure's `folder`.
    pub(super) fn save(&self, folder: &Path, error: &ErrorRecord, offset: Option<usize>) {
        let (info, Some(kept)) = (&*self.info, self.inputs.upgrade()) else { return };
        // The IR belongs to the failure as a whole, and is saved once.
        let error =
            ErrorRecord { ir: None, ir_before: None, may_belong_to: Vec::new(), ..error.clone() };
        let inputs = kept.inputs();
        let so_far = CompileSoFar { inputs: Some(inputs.clone()), ..CompileSoFar::default() };
        let record = failure_record(info, error, offset, &so_far);
        let (name, limit) =
            (candidate_folder(&info.name, info.hash), info.settings.max_failure_bytes());
        with_first_files(info, &record, &inputs, |files| {
            info.context.failures.add_folder(folder, &name, files, limit);
            Some(())
        });
    }
}
