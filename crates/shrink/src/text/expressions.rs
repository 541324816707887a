//! The passes that replace an expression with a part of itself, or with a value that mentions
//! nothing.
//!
//! A [`Slot`] is a stretch of tokens that holds an expression or a type. In `let y = f(a) * b;` the
//! outer slot is `f(a) * b`, and its inner slots are `f(a)` and `b`. Nothing here knows the type of
//! a slot, so the likely values are tried in turn.
//!
//! Where a statement is needed for its own sake, the failure is probably in one part of it, so the
//! parts are tried first. Where it is needed for the name that it declares, any value may do. A
//! literal is then tried first, since it frees all the definitions that led up to the value.

use super::edit::Edit;
use super::lex::lex_snippet;
use super::parse::{ParsedText, declared_in};
use super::token::{Bracket, Token, TokenKind};
use regex::bytes::Regex;
use std::iter::from_fn;
use std::ops::Range;
use std::sync::LazyLock;

/// What a slot is for, which decides what else could stand in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotRole {
    /// The first value of a declaration.
    Initialiser,
    /// An operand, an argument, or any other expression.
    Value,
    Condition,
    Index,
    /// What a member or an element is taken from.
    Base,
    /// What is assigned to.
    Target,
    /// An expression that is a statement.
    Effect,
    Type,
}

pub struct Slot {
    pub range: Range<usize>,
    pub role: SlotRole,
    /// Whether the slot is known to hold no binary operator. To search each link of a chain such as
    /// `a[0][0][0]` for operators would take quadratic time.
    is_operand: bool,
}

impl Slot {
    fn new(range: Range<usize>, role: SlotRole) -> Self {
        Self { range, role, is_operand: false }
    }

    fn operand(range: Range<usize>, role: SlotRole) -> Self {
        Self { range, role, is_operand: true }
    }
}

/// Returns the outermost slots of the statement at `index`, outside its blocks.
pub fn outer_slots(parsed: &ParsedText, index: usize) -> Vec<Slot> {
    let ParsedText { tokens, brackets, .. } = parsed;
    let statement = &parsed.statements[index];
    let ends_clause = |node: usize| {
        matches!(tokens[node].kind, TokenKind::Semicolon | TokenKind::Comma)
            || tokens[node].is("else")
            || statement.blocks.binary_search(&node).is_ok()
    };
    let (mut slots, mut clauses) =
        (Vec::new(), brackets.split(statement.range.clone(), ends_clause));
    while let Some(clause) = clauses.pop() {
        let (first, second) = (clause.start, clause.start + 1);
        let mut add = |range: Range<usize>, role: SlotRole| slots.push(Slot::new(range, role));
        if tokens[first].is_control_word() {
            let is_test = tokens[first].is_any(&["if", "while"]);
            let role = if is_test { SlotRole::Condition } else { SlotRole::Value };
            let rest = brackets.after(second).min(clause.end)..clause.end;
            // The brackets of `if (a) b;` are a header, and those of `return (a) + b;` are not.
            let has_header = tokens[second].opens(Bracket::Round)
                && (rest.is_empty() || tokens[rest.start].kind == TokenKind::Word);
            if !has_header {
                add(second..clause.end, role);
                continue;
            } else if tokens[first].is("for") {
                clauses.extend(brackets.split(brackets.inside(second), ends_clause));
            } else {
                add(brackets.inside(second), role);
            }
            if !rest.is_empty() {
                clauses.push(rest);
            }
            continue;
        }
        let equals = brackets.nodes(clause.clone()).find(|node| tokens[*node].is_assignment());
        let left = first..equals.unwrap_or(clause.end);
        let right = equals.map_or(clause.end, |equals| equals + 1)..clause.end;
        if let Some(name) = declared_in(tokens, brackets, clause.clone()) {
            add(right, SlotRole::Initialiser);
            let mut head = brackets.nodes(left.clone());
            if let Some(mark) = head.find(|node| tokens[*node].is_any(&[":", "->"])) {
                add(mark + 1..left.end, SlotRole::Type);
            }
            if name + 1 < left.end && tokens[name + 1].opens(Bracket::Round) {
                clauses.extend(parsed.elements(name + 1));
            }
        } else if !tokens[first].opens(Bracket::Directive) {
            add(right, SlotRole::Value);
            add(left, if equals.is_some() { SlotRole::Target } else { SlotRole::Effect });
        }
    }
    slots.retain(|slot| !slot.range.is_empty());
    slots
}

/// Returns the slots directly within `slot`: its operands, or else its base, arguments and indices.
fn inner_slots(parsed: &ParsedText, slot: &Slot) -> Vec<Slot> {
    let ParsedText { tokens, brackets, .. } = parsed;
    let (start, end) = (slot.range.start, slot.range.end);
    if !slot.is_operand {
        let operands =
            brackets.split(start..end, |node| node > start && parsed.is_binary_operator(node));
        if operands.len() > 1 {
            return operands
                .into_iter()
                .map(|range| Slot::operand(range, SlotRole::Value))
                .collect();
        }
    }
    let within = |group: usize, role: SlotRole| {
        parsed.elements(group).into_iter().map(move |range| Slot::new(range, role))
    };
    let base = |end: usize| Slot::operand(start..end, SlotRole::Base);
    let last_nodes = Vec::from_iter(brackets.nodes_from_last(start..end).take(3));
    match last_nodes[..] {
        [_, _, ..] if tokens[start].kind == TokenKind::Operator => {
            vec![Slot::operand(start + 1..end, slot.role)]
        }
        [_, dot, _, ..] if tokens[dot].is(".") => vec![base(dot)],
        [last, _, ..] if tokens[last].opens(Bracket::Square) => {
            within(last, SlotRole::Index).chain([base(last)]).collect()
        }
        [last, ..] if tokens[last].opens(Bracket::Angle) => within(last, SlotRole::Type).collect(),
        [last, ..] => within(last, SlotRole::Value).collect(),
        [] => Vec::new(),
    }
}

/// Which literals are tried in a slot with [`SlotRole::Value`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Literals {
    /// Only `1`, which most of these languages convert to any type of number.
    One,
    OfEachType,
}

/// Returns the edits to the slots of the statement at `index`, lazily, and each slot before those
/// inside it. `constructors` is what [`constructors`] returned.
pub fn simplifications(
    parsed: &ParsedText,
    index: usize,
    literals: Literals,
    constructors: &[Vec<Token>],
) -> impl Iterator<Item = Edit> {
    let is_in_use = parsed.names.is_in_use(index);
    let mut slots = outer_slots(parsed, index);
    slots.reverse();
    let edits_of_next_slot = move || {
        let slot = slots.pop()?;
        let inner = inner_slots(parsed, &slot);
        let (parts, values) = (parts(&slot, &inner), values(parsed, &slot, literals, constructors));
        slots.extend(inner);
        let is_definition = is_in_use && slot.role == SlotRole::Initialiser;
        Some(if is_definition { [values, parts] } else { [parts, values] })
    };
    from_fn(edits_of_next_slot).flatten().flatten()
}

/// Replaces `slot` with one of its `inner` slots. If there are more than two, it also drops each.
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

/// Puts a literal or a constructor in `slot`, unless what the slot holds is as plain as those.
fn values(
    parsed: &ParsedText,
    slot: &Slot,
    literals: Literals,
    constructors: &[Vec<Token>],
) -> Vec<Edit> {
    if slot.role == SlotRole::Target {
        // In C the `x =` can simply go. WGSL needs `_ =` to throw a value away.
        let assignment = slot.range.start..slot.range.end + 1;
        let mut edits = vec![Edit::delete(assignment.clone())];
        if parsed.is_wgsl {
            edits.push(Edit::replace(assignment, &lex_snippet(b"_ =")));
        }
        return edits;
    }
    let old = &parsed.tokens[slot.range.clone()];
    let mentions_any = parsed.names.has_mention_in(&slot.range);
    let is_plain = match old {
        [only] if only.kind == TokenKind::Number => only.text.len() <= 3,
        [only] => only.is_any(&["true", "false"]) || slot.role == SlotRole::Type && !mentions_any,
        _ => false,
    };
    if is_plain {
        return Vec::new();
    }
    let takes_constructor =
        matches!(slot.role, SlotRole::Initialiser | SlotRole::Base | SlotRole::Value);
    let constructors = if takes_constructor && mentions_any { constructors } else { &[] };
    let values = literals_for(parsed, slot.role, literals).chain(constructors.iter().cloned());
    values.map(|value| Edit::replace(slot.range.clone(), &value)).collect()
}

/// Saves a few bytes in the statement at `index`: a long number becomes `1`, and in WGSL a
/// `let x =` that nothing mentions becomes `_ =`.
pub fn abbreviations(parsed: &ParsedText, index: usize) -> Vec<Edit> {
    let ParsedText { tokens, statements, names, .. } = parsed;
    let statement = &statements[index];
    let head =
        statement.range.start..statement.blocks.first().copied().unwrap_or(statement.range.end);
    let is_long =
        |at: &usize| tokens[*at].text.len() > 1 && tokens[*at].text.iter().all(u8::is_ascii_digit);
    let numbers =
        head.clone().filter(is_long).map(|at| Edit::replace(at..at + 1, &lex_snippet(b"1")));
    let unused = names.declared[index]
        .filter(|name| parsed.is_wgsl && !names.is_in_use(index) && tokens[name + 1].is("="));
    numbers
        .chain(unused.map(|name| Edit::replace(head.start..name + 1, &lex_snippet(b"_"))))
        .collect()
}

const MOST_CONSTRUCTORS: usize = 5;

static VECTOR_OR_MATRIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^([biud]?vec|d?mat|float|half|u?int|bool)[234](x[234])?[fhiu]?$")
        .expect("the expression is valid")
});

/// Returns the literals or types that are worth a try in a slot with `role`.
fn literals_for(
    parsed: &ParsedText,
    role: SlotRole,
    literals: Literals,
) -> impl Iterator<Item = Vec<Token>> {
    let texts: &[&str] = match role {
        // These are not zero, which a compiler refuses as a divisor and as a size.
        SlotRole::Value if literals == Literals::One => &["1"],
        SlotRole::Initialiser | SlotRole::Value => &["1", "1u", "1.0", "true"],
        SlotRole::Condition => &["true"],
        SlotRole::Index => &["0"],
        SlotRole::Type if parsed.is_wgsl => &["u32", "f32"],
        SlotRole::Type | SlotRole::Base | SlotRole::Target | SlotRole::Effect => &[],
    };
    texts.iter().map(|text| lex_snippet(text.as_bytes()))
}

/// Returns a value, such as `vec3(1)`, for each of the last few vector and matrix types that the
/// text names.
pub fn constructors(parsed: &ParsedText) -> Vec<Vec<Token>> {
    let mut texts = Vec::<Vec<u8>>::new();
    for name in parsed.token_range().rev() {
        let token = &parsed.tokens[name];
        if texts.len() < MOST_CONSTRUCTORS && VECTOR_OR_MATRIX.is_match(&token.text) {
            let text = match &parsed.tokens[name + 1..] {
                [open, scalar, close, ..] if open.opens(Bracket::Angle) && close.is(">") => {
                    [&*token.text, b"<", &scalar.text, b">()"].concat()
                }
                _ => [&*token.text, b"(1)"].concat(),
            };
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
    }
    texts.iter().map(|text| lex_snippet(text)).collect()
}
