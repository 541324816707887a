//! Replaces an expression with a part of itself, or with a value that mentions nothing.
//!
//! Where a statement is needed for its own sake, the failure is probably in one part of it, so the
//! parts come first. Where it is needed for the name that it declares, any value may do, and a
//! literal frees all the definitions that led up to it.

use super::slots::{Role, Slot, inner_slots, outer_slots};
use super::values::literals;
use crate::text::draft::Draft;
use crate::text::edit::Edit;
use crate::text::lex::phrase;
use crate::text::token::{Kind, Token};
use std::iter::from_fn;

/// The edits to the statement at `index`, those to outer expressions first.
pub fn simplifications(
    draft: &Draft,
    index: usize,
    constructors: &[Vec<Token>],
) -> impl Iterator<Item = Edit> {
    let is_in_use = draft.names.is_in_use(index);
    let mut slots = outer_slots(draft, index);
    slots.reverse();
    let edits_of_next_slot = move || {
        let slot = slots.pop()?;
        let inner = inner_slots(draft, &slot);
        let (parts, values) = (parts(&slot, &inner), values(draft, &slot, constructors));
        slots.extend(inner);
        let is_definition = is_in_use && slot.role == Role::Initialiser;
        Some(if is_definition { [values, parts] } else { [parts, values] })
    };
    from_fn(edits_of_next_slot).flatten().flatten()
}

/// Keeps one of the `inner` slots, or else drops one of many.
fn parts(slot: &Slot, inner: &[Slot]) -> Vec<Edit> {
    let keep = |part: &Slot| Edit::narrow(slot.range.clone(), part.range.clone());
    let mut edits = Vec::from_iter(inner.iter().map(keep));
    if inner.len() > 2 {
        let without = |pair: &[Slot]| Edit::delete(pair[0].range.end..pair[1].range.end);
        edits.extend(inner.windows(2).rev().map(without));
        edits.push(Edit::delete(inner[0].range.start..inner[1].range.start));
    }
    edits
}

/// Puts a literal or a constructor in `slot`, unless what it holds is as plain as those.
fn values(draft: &Draft, slot: &Slot, constructors: &[Vec<Token>]) -> Vec<Edit> {
    if slot.role == Role::Target {
        // This is how WGSL throws a value away. In C the assignment can simply go.
        let assignment = slot.range.start..slot.range.end + 1;
        return vec![Edit::delete(assignment.clone()), Edit::replace(assignment, &phrase(b"_ ="))];
    }
    let old = &draft.tokens[slot.range.clone()];
    let mentions_any = draft.names.has_mention_in(&slot.range);
    let is_plain = match old {
        [only] if only.kind == Kind::Number => only.text.len() <= 3,
        [only] => only.is_any(&["true", "false"]) || slot.role == Role::Type && !mentions_any,
        _ => false,
    };
    if is_plain {
        return Vec::new();
    }
    let takes_constructor = matches!(slot.role, Role::Initialiser | Role::Base | Role::Value);
    let constructors = constructors.iter().filter(|_| takes_constructor && mentions_any).cloned();
    let values = literals(slot.role).chain(constructors);
    values.map(|value| Edit::replace(slot.range.clone(), &value)).collect()
}

/// Saves a few bytes in the statement at `index`: the name that nothing mentions, and long numbers.
pub fn abbreviations(draft: &Draft, index: usize) -> Vec<Edit> {
    let Draft { tokens, statements, names, .. } = draft;
    let statement = &statements[index];
    let head =
        statement.range.start..statement.blocks.first().copied().unwrap_or(statement.range.end);
    let is_long = |place: &usize| {
        tokens[*place].text.len() > 1 && tokens[*place].text.iter().all(u8::is_ascii_digit)
    };
    let numbers =
        head.clone().filter(is_long).map(|place| Edit::replace(place..place + 1, &phrase(b"1")));
    let unused =
        names.declared[index].filter(|name| !names.is_in_use(index) && tokens[name + 1].is("="));
    numbers.chain(unused.map(|name| Edit::replace(head.start..name + 1, &phrase(b"_")))).collect()
}
