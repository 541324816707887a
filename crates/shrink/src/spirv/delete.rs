//! Steps that delete single instructions.

use super::analysis::Outline;
use super::edit::{Edit, Form};
use super::module::{Role, Word};
use super::sweep::{Site, Step, Tactic};
use rspirv::spirv::Op;
use shaderdump_spirv::{Id, grammar};
use std::collections::HashSet;

/// If some of it matters, the other steps find which when less is left to choose from.
pub const DEBUG_INFORMATION: Step = Step {
    tactic: Tactic::AllOrNothing,
    ..Step::removing(|outline| Site::wherever(outline, |_, one| outline.is_debug_information(one)))
};

/// Code, variables, constants, types and imports, each with its names and decorations.
pub const UNNEEDED: Step = Step {
    tactic: Tactic::FindNeeded,
    ..Step::removing(|outline| {
        Site::wherever(outline, |at, one| {
            !outline.live[at] && matches!(one.role(), Role::Code | Role::Constant | Role::Type)
        })
    })
};

pub const ANNOTATIONS: Step =
    Step::removing(|outline| Site::wherever(outline, |_, one| one.role() == Role::Annotation));

pub const SETTINGS: Step =
    Step::removing(|outline| Site::wherever(outline, |_, one| one.role() == Role::Setting));

pub const WITH_USERS: Step =
    Step { form: Form::Defined, ..Step::removing(|outline| Site::wherever(outline, |_, _| true)) };

pub const WITHOUT_USERS: Step = Step { form: Form::Any, ..WITH_USERS };

/// Drops image operands, memory operands, initialisers and the like.
pub const OPTIONAL: Step = Step::new(optional_operands, truncate);

/// Drops the words that the grammar does not explain, which frees the ids that they may be.
pub const UNEXPLAINED: Step = Step::new(unexplained_words, truncate);

/// Takes the variables that nothing uses out of the interfaces of entry points.
pub const INTERFACE: Step = Step::new(unused_interface, drop_from_interface);

/// Makes an entry point a vertex shader, and the memory model the usual one. That frees the modes,
/// capabilities and extensions that the old ones called for.
pub const PLAIN_MODELS: Step = Step::new(
    |outline| Site::wherever(outline, |_, one| one.with_plain_model().is_some()),
    make_models_plain,
);

fn optional_operands(outline: &Outline<'_>) -> Vec<Site> {
    let code =
        outline.instructions().filter(|(at, one)| outline.live[*at] && one.role() == Role::Code);
    code.filter_map(|(at, one)| {
        let required = grammar::operands_before_optional(one.opcode)?;
        (required < one.operands.len()).then_some(Site { at, choice: required as u32 })
    })
    .collect()
}

fn unexplained_words(outline: &Outline<'_>) -> Vec<Site> {
    let sites = outline.instructions().filter_map(|(at, one)| {
        let first = one.operands.iter().position(|word| matches!(word, Word::Unexplained(_)))?;
        Some(Site { at, choice: first as u32 })
    });
    sites.collect()
}

/// The choice is the number of words that stay.
fn truncate(edit: &mut Edit<'_>, sites: &[Site]) {
    for &Site { at, choice } in sites {
        let old = &edit.outline[at];
        edit.replace(at, old.with_operands(old.operands[..choice as usize].to_vec()));
    }
}

fn unused_interface(outline: &Outline<'_>) -> Vec<Site> {
    let sites = outline.all(Op::EntryPoint).flat_map(|(at, entry)| {
        let unused = entry.operand_ids().skip(1).filter(|id| outline.users(*id).is_empty());
        unused.map(move |id| Site { at, choice: id.0 })
    });
    sites.collect()
}

fn drop_from_interface(edit: &mut Edit<'_>, sites: &[Site]) {
    for sites in sites.chunk_by(|a, b| a.at == b.at) {
        let dropped: HashSet<Word> = sites.iter().map(|site| Word::Id(Id(site.choice))).collect();
        let entry = &edit.outline[sites[0].at];
        let kept = entry.operands.iter().copied().filter(|word| !dropped.contains(word));
        edit.replace(sites[0].at, entry.with_operands(kept.collect()));
    }
}

fn make_models_plain(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    let mut entry_functions = HashSet::new();
    for site in sites {
        let Some(plain) = outline[site.at].with_plain_model() else { continue };
        entry_functions.extend(plain.id(1));
        edit.replace(site.at, plain);
    }
    for (at, mode) in outline.all(Op::ExecutionMode).chain(outline.all(Op::ExecutionModeId)) {
        if mode.id(0).is_some_and(|function| entry_functions.contains(&function)) {
            edit.remove(at);
        }
    }
}
