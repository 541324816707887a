//! Tells whether two imported logs were printed in different ways, so that their prints may differ for one compile.

use crate::{Shader, Step};
use std::collections::BTreeSet;

/// A pass that one log has only in functions, and the other in the module, as under LLVM's `-print-module-scope`.
pub(super) fn pass_in_other_scope<'a>(shaders: [&'a Shader; 2]) -> Option<&'a str> {
    // A fragment counts as the module's if the log does not name its function.
    let names = |shader: &'a Shader, is_own: bool| {
        let printed = shader.passes().filter(|pass| pass.shows_ir() && pass.fragment().is_none());
        BTreeSet::from_iter(
            printed.filter(|pass| pass.part.is_none() == is_own).map(|pass| &*pass.name),
        )
    };
    let own = shaders.map(|shader| names(shader, true));
    [0, 1].into_iter().find_map(|side| {
        names(shaders[side], false)
            .into_iter()
            .find(|name| !own[side].contains(name) && own[1 - side].contains(name))
    })
}

/// The ways of printing that only one of two logs has.
pub(super) fn print_options_of_one(shaders @ [a, b]: [&Shader; 2]) -> Vec<String> {
    let mut options = Vec::from_iter(
        a.print_options.symmetric_difference(&b.print_options).map(|it| it.to_string()),
    );
    let digests = shaders.map(|it| BTreeSet::from_iter(it.files().filter_map(|file| file.digest)));
    // A log of only the passes that changed something has no mark. But it has no IR that the full log lacks, and each
    // function that changes ends alike in both.
    let may_have_only_changes = |side: usize| {
        let sequences = shaders[1 - side].steps.chunk_by(|a, b| a.part == b.part);
        let mut results = sequences
            .filter_map(|steps| steps.iter().filter_map(Step::printed).skip(1).last()?.digest);
        shaders[side].is_end_assumed
            && shaders[side].passes().count() < shaders[1 - side].passes().count()
            && digests[side].is_subset(&digests[1 - side])
            && results.all(|it| digests[side].contains(&it))
    };
    if options.is_empty() && (may_have_only_changes(0) || may_have_only_changes(1)) {
        options.push("the passes that changed nothing".to_owned());
    }
    options
}
