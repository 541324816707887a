//! Reductions that delete single instructions, or some of their operands.

use super::analysis::Analysis;
use super::edit::{Editor, Integrity};
use super::module::{Category, Word};
use super::sweep::{OnRefusal, Reduction, Site};
use rspirv::spirv::Op;
use shaderdump_spirv::{Id, grammar};
use std::collections::HashSet;

/// Deletes all debug information in one try. If some of it matters, the other reductions find which
/// part, once less is left to choose from.
pub const DEBUG_INFORMATION: Reduction = Reduction {
    on_refusal: OnRefusal::GiveUp,
    ..Reduction::removing(|analysis| {
        Site::wherever(analysis, |_, inst| analysis.is_debug_information(inst))
    })
};

/// Deletes code, variables, constants, types and imports, each with its names and decorations.
pub const UNNEEDED: Reduction = Reduction {
    on_refusal: OnRefusal::FindNeeded,
    ..Reduction::removing(|analysis| {
        Site::wherever(analysis, |at, inst| {
            !analysis.live[at]
                && matches!(inst.category(), Category::Code | Category::Constant | Category::Type)
        })
    })
};

/// Deletes names and decorations.
pub const ANNOTATIONS: Reduction = Reduction::removing(|analysis| {
    Site::wherever(analysis, |_, inst| inst.category() == Category::Annotation)
});

/// Deletes capabilities, extensions and execution modes.
pub const SETTINGS: Reduction = Reduction::removing(|analysis| {
    Site::wherever(analysis, |_, inst| inst.category() == Category::Setting)
});

/// Deletes any instruction, along with all that use it.
pub const WITH_USERS: Reduction = Reduction {
    integrity: Integrity::NoDanglingIds,
    ..Reduction::removing(|analysis| Site::wherever(analysis, |_, _| true))
};

/// Deletes any instruction, and leaves its id dangling.
pub const WITHOUT_USERS: Reduction = Reduction { integrity: Integrity::Unchecked, ..WITH_USERS };

/// Drops image operands, memory operands, initialisers and the like.
pub const OPTIONAL_OPERANDS: Reduction = Reduction::new(optional_operands, truncate);

/// Drops the words that the grammar does not explain, which frees the ids that they may be.
pub const UNEXPLAINED_WORDS: Reduction = Reduction::new(unexplained_words, truncate);

/// Takes the variables that nothing uses out of the interfaces of entry points.
pub const UNUSED_INTERFACE: Reduction = Reduction::new(unused_interface, drop_from_interface);

/// Finds the live code that has optional operands. What is not live is deleted whole.
fn optional_operands(analysis: &Analysis<'_>) -> Vec<Site> {
    let mut sites = Vec::new();
    for (at, inst) in analysis.instructions() {
        if analysis.live[at]
            && inst.category() == Category::Code
            && let Some(required) = grammar::operands_before_optional(inst.opcode)
            && required < inst.operands.len()
        {
            sites.push(Site { at, choice: required as u32 });
        }
    }
    sites
}

fn unexplained_words(analysis: &Analysis<'_>) -> Vec<Site> {
    let sites = analysis.instructions().filter_map(|(at, inst)| {
        let first = inst.operands.iter().position(|word| matches!(word, Word::Unexplained(_)))?;
        Some(Site { at, choice: first as u32 })
    });
    sites.collect()
}

/// Cuts the operands short. [`Site::choice`] is the number of words that stay.
fn truncate(editor: &mut Editor<'_>, sites: &[Site]) {
    for &Site { at, choice } in sites {
        let old = &editor.analysis[at];
        editor.replace(at, old.with_operands(old.operands[..choice as usize].to_vec()));
    }
}

/// Finds the unused variables of each entry point. [`Site::choice`] is the variable.
fn unused_interface(analysis: &Analysis<'_>) -> Vec<Site> {
    let sites = analysis.all(Op::EntryPoint).flat_map(|(at, entry)| {
        let unused = entry.operand_ids().skip(1).filter(|id| analysis.users(*id).is_empty());
        unused.map(move |id| Site { at, choice: id.0 })
    });
    sites.collect()
}

fn drop_from_interface(editor: &mut Editor<'_>, sites: &[Site]) {
    for sites in sites.chunk_by(|a, b| a.at == b.at) {
        let dropped: HashSet<Word> = sites.iter().map(|site| Word::Id(Id(site.choice))).collect();
        let entry = &editor.analysis[sites[0].at];
        let kept = entry.operands.iter().copied().filter(|word| !dropped.contains(word));
        editor.replace(sites[0].at, entry.with_operands(kept.collect()));
    }
}
