//! Where a failure lies: at its offset in the input, or at the ids that its error names.

use super::data::Mark;
use super::dump::Dump;
use crate::term::block;
use regex::Regex;
use shaderdump_store::{Shader, Step};
use std::sync::LazyLock;

/// `%14` and `%color.1`, and the `14[%color]` of `spirv-val`.
static NAMED_ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\d+)\[%[^\]]*\]|%(\w+(?:\.\w+)*)").expect("the expression is valid")
});
const MAX_MARKS: usize = 8;

fn offset_of(shader: &Shader) -> Option<usize> {
    shader.failure.as_ref()?.offset?.try_into().ok()
}

/// The place of the failure's offset in the input, or else of the damage in a broken module.
pub fn in_input(
    shader: &Shader,
    step: usize,
    Dump { listing, bytes, .. }: &Dump<'_>,
) -> Option<Mark> {
    let offset = offset_of(shader).filter(|offset| *offset <= bytes.len()).or(listing.broken_at)?;
    let line = listing.line_at(offset)?;
    let is_text = listing.text.as_bytes() == bytes;
    let before = listing.text.get(listing.offsets[line]..offset).filter(|_| is_text);
    let column = before.map(|before| block(before).encode_utf16().count());
    Some(Mark { step, line, column, is_definition: false })
}

/// The step whose dump has the ids that the error speaks of: the IR as it stood at the failure. A
/// pass that left no dump may have renumbered them, and then there is none.
pub fn step_of_ids(shader: &Shader, steps: &[&Step]) -> Option<usize> {
    let failed = shader.failure.as_ref().filter(|_| offset_of(shader).is_none())?;
    let place = failed.place();
    // A saved failure lists the IR that came with the error after the step that failed.
    let failing = steps.iter().position(|step| step.title() == place);
    let end = failing.filter(|_| shader.saved().is_none()).map_or(steps.len(), |at| at + 1);
    let tells = |step: &&Step| {
        step.part.as_deref() == failed.step.part.as_deref()
            && (step.printed().is_some() || (step.is_unseen() && step.title() != place))
    };
    steps[..end].iter().rposition(tells).filter(|at| steps[*at].printed().is_some())
}

/// The definitions of the ids in the error. One that is defined in several places has no mark.
pub fn at_ids(shader: &Shader, step: usize, dump: &Dump<'_>) -> Vec<Mark> {
    let named = shader.failure.iter().flat_map(|failed| NAMED_ID.captures_iter(&failed.error));
    let ids =
        named.filter_map(|found| Some(format!("%{}", found.get(1).or(found.get(2))?.as_str())));
    let definition = |id: String| {
        let mut found = dump.text.lines().enumerate().filter_map(|(line, text)| {
            let rest = text.trim_start().strip_prefix(&id)?.trim_start();
            let column = Some(text.chars().take_while(|c| c.is_whitespace()).count());
            rest.starts_with(['=', ':']).then_some(Mark { step, line, column, is_definition: true })
        });
        found.next().filter(|_| found.next().is_none())
    };
    ids.take(MAX_MARKS).filter_map(definition).collect()
}
