//! Keeps a module as defined as it was, and fit for Vulkan if it was, without asking the predicate.
//!
//! Most deletions of a store, a branch or a call leave some variable unset. To refuse them all
//! would keep every store that feeds a live load, with all that it was computed from. So such a
//! variable gets a zero initialiser instead, which a later reduction removes along with the
//! variable:
//!
//! ```text
//! %x = OpVariable %pointer Function          %x = OpVariable %pointer Function %zero
//!      OpStore %x %long_computation    ->    %1 = OpLoad %int %x
//! %1 = OpLoad %int %x
//! ```
//!
//! A candidate is compared with the best module so far, and not with the input. So a doubt that
//! went with some deleted code cannot come back in another place.

use super::analysis::Analysis;
use super::edit::{Editor, Integrity};
use super::module::{EditableModule, Word};
use super::vulkan;
use rspirv::spirv::{Op, StorageClass};
use shaderdump_spirv::{Id, UndefinedBehaviour, undefined};
use std::collections::HashSet;

/// What the successors of one module must keep to.
pub struct Rules {
    undefined: UndefinedBehaviour,
    fits_vulkan: bool,
}

impl Rules {
    pub fn of(module: &EditableModule) -> Self {
        let undefined = UndefinedBehaviour::of(&module.bytes());
        Self { undefined, fits_vulkan: vulkan::has_what_is_required(module) }
    }

    /// Returns `candidate` with the initialisers that it needs, and the rules for its own
    /// successors. Returns `None` if it breaks these rules even so.
    pub fn admit(&self, mut candidate: EditableModule) -> Option<(EditableModule, Self)> {
        if self.fits_vulkan && !vulkan::has_what_is_required(&candidate) {
            return None;
        }
        let bytes = candidate.bytes();
        let mut undefined = UndefinedBehaviour::of(&bytes);
        if !undefined.is_within(&self.undefined) {
            candidate = with_initialisers(&candidate, &undefined::unset_variables(&bytes))?;
            undefined = UndefinedBehaviour::of(&candidate.bytes());
        }
        undefined.is_within(&self.undefined).then_some((candidate, Self { undefined, ..*self }))
    }
}

/// Sets those of `variables` to zero that can have an initialiser. Returns `None` if none can.
fn with_initialisers(module: &EditableModule, variables: &[Id]) -> Option<EditableModule> {
    let analysis = Analysis::new(module, &HashSet::new(), true);
    let mut editor = Editor::new(&analysis);
    let mut is_changed = false;
    for at in variables.iter().filter_map(|id| analysis.index_of(*id)) {
        let mut variable = analysis[at].clone();
        let pointer = variable.result_type.and_then(|id| analysis.definition(id));
        // Vulkan allows an initialiser on a workgroup variable only with an optional feature.
        if variable.is(Op::Variable)
            && variable.bits(0) != Some(StorageClass::Workgroup as u32)
            && let Some(zero) = pointer.and_then(|pointer| editor.number(pointer.id(1)?, 0))
        {
            variable.operands.push(Word::Id(zero));
            if at < analysis.end_of_globals() {
                // A global variable must follow its initialiser.
                editor.remove(at);
                editor.insert_before(analysis.end_of_globals(), variable);
            } else {
                editor.replace(at, variable);
            }
            is_changed = true;
        }
    }
    if is_changed { editor.finish(Integrity::WellFormed) } else { None }
}
