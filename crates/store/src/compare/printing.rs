//! Tells whether two imported logs were printed in different ways, so that their prints may differ for one compile.

use super::difference::Difference;
use crate::text_ir::MlirAliases;
use crate::{Shader, Step};
use anyhow::Result;
use regex::Regex;
use shaderdump_format::index::CHOSEN_PASSES;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

/// What MLIR prints only under some option, in place of a constant.
const MLIR_MARKS: [&str; 2] = ["__elided__", "dense<\"0x"];

/// The resources, a comment, or else a token of MLIR. A token with a `%` or a `^` is an id.
static MLIR_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^\{-#(?s:.*)|//.*|(?<token>"[^"\n]*"|[%^]?[\w$.-]+|\S)"#)
        .expect("the expression is valid")
});

/// The ways of printing that only one of two logs has, if they may explain their `first` difference or hide one.
pub(super) fn ways_of_one(
    shaders @ [a, b]: [&Shader; 2],
    first: Option<&Difference<'_>>,
) -> Result<Vec<String>> {
    if let Some(pass) = pass_in_other_scope(shaders) {
        return Ok(vec![format!("the whole module after {pass}")]);
    }
    let Some(first) = first else { return Ok(Vec::new()) };
    // The alignment allows for passes that a log may lack.
    let options = a.print_options.symmetric_difference(&b.print_options).map(|it| it.to_string());
    let mut ways = Vec::from_iter(options.filter(|it| it != CHOSEN_PASSES));
    if ways.is_empty() && may_have_only_changes(shaders) {
        ways.push("the passes that changed nothing".to_owned());
    }
    if let [Some(a), Some(b)] = first.dumps
        && ways.is_empty()
        && [a, b].iter().all(|(_, file)| file.extension() == "mlir")
        && may_be_same_mlir([a.0.read(a.1)?, b.0.read(b.1)?])
    {
        ways.push("some option for MLIR's ids, aliases, comments or constants".to_owned());
    }
    Ok(ways)
}

/// Whether two prints may be of one IR. MLIR's printer chooses the ids, so those differ only if an option says so.
fn may_be_same_mlir(prints: [Vec<u8>; 2]) -> bool {
    let [a, b] = prints.map(|print| {
        let text = String::from_utf8_lossy(&print);
        let uses =
            String::from_iter(text.split_inclusive('\n').filter(|it| !it.starts_with(['#', '!'])));
        MlirAliases::of(&print).expand(&uses)
    });
    if MLIR_MARKS.iter().any(|mark| a.contains(mark) != b.contains(mark)) {
        return true;
    }
    let [a, b] = [&a, &b].map(|text| {
        Vec::from_iter(
            MLIR_TOKEN.captures_iter(text).filter_map(|it| Some(it.name("token")?.as_str())),
        )
    });
    // Regions use the same ids again, unless ids are unique. So each id of one side stands for one of the other.
    let stands_for = |unique: &[&str], other: &[&str]| {
        let mut ids = HashMap::new();
        unique.iter().zip(other).all(|(id, token)| {
            let are_ids = [id, token].iter().all(|it| it.starts_with(['%', '^']));
            if are_ids { *ids.entry(id).or_insert(token) == token } else { id == token }
        })
    };
    a.len() == b.len() && (stands_for(&a, &b) || stands_for(&b, &a))
}

/// A pass that one log has only in functions, and the other in the module, as under LLVM's `-print-module-scope`.
fn pass_in_other_scope<'a>(shaders: [&'a Shader; 2]) -> Option<&'a str> {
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

/// Whether one log may have only the passes that changed something, which leaves no mark. Such a log has no IR that the
/// full one lacks, and each function that changes ends alike in both.
fn may_have_only_changes(shaders: [&Shader; 2]) -> bool {
    let digests = shaders.map(|it| BTreeSet::from_iter(it.files().filter_map(|file| file.digest)));
    (0..2).any(|side| {
        let sequences = shaders[1 - side].steps.chunk_by(|a, b| a.part == b.part);
        let mut results = sequences
            .filter_map(|steps| steps.iter().filter_map(Step::printed).skip(1).last()?.digest);
        shaders[side].is_end_assumed
            && shaders[side].passes().count() < shaders[1 - side].passes().count()
            && digests[side].is_subset(&digests[1 - side])
            && results.all(|it| digests[side].contains(&it))
    })
}
