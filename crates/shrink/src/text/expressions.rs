//! Replaces an expression with a part of itself, or with a value that mentions nothing.
//!
//! Where a statement is needed for its own sake, the failure is probably in one part of it, so the
//! parts come first. Where it is needed for the name that it declares, any value may do, and a
//! literal frees all the definitions that led up to it.

use super::edit::Edit;
use super::lex::phrase;
use super::parse::{Draft, declared_in};
use super::token::{Bracket, Kind, Token};
use regex::bytes::Regex;
use std::iter::from_fn;
use std::ops::Range;
use std::sync::LazyLock;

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

const MOST_CONSTRUCTORS: usize = 5;

static VECTOR_OR_MATRIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^([biud]?vec|d?mat|float|half|u?int|bool)[234](x[234])?[fhiu]?$")
        .expect("the expression is valid")
});

pub fn literals(role: Role) -> impl Iterator<Item = Vec<Token>> {
    let texts: &[&str] = match role {
        // Zero is refused as a divisor and as a size.
        Role::Initialiser | Role::Value => &["1", "1u", "1.0", "true"],
        Role::Condition => &["true"],
        Role::Index => &["0"],
        Role::Type => &["u32", "f32"],
        Role::Base | Role::Target | Role::Effect => &[],
    };
    texts.iter().map(|text| phrase(text.as_bytes()))
}

/// A value of each of the last few vector and matrix types that the text names.
pub fn constructors(draft: &Draft) -> Vec<Vec<Token>> {
    let mut texts = Vec::<Vec<u8>>::new();
    for name in draft.places().rev() {
        let token = &draft.tokens[name];
        if texts.len() < MOST_CONSTRUCTORS && VECTOR_OR_MATRIX.is_match(&token.text) {
            let text = match &draft.tokens[name + 1..] {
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
    texts.iter().map(|text| phrase(text)).collect()
}

/// What a slot is for, which decides what else could stand in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What a declaration starts as.
    Initialiser,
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
    pub role: Role,
    /// Whether it is known to be a single operand. To search each link of a chain such as
    /// `a[0][0][0]` for operators would take quadratic time.
    is_operand: bool,
}

impl Slot {
    fn new(range: Range<usize>, role: Role) -> Self {
        Self { range, role, is_operand: false }
    }

    fn operand(range: Range<usize>, role: Role) -> Self {
        Self { range, role, is_operand: true }
    }
}

/// The outermost slots of the statement at `index`, outside its blocks.
pub fn outer_slots(draft: &Draft, index: usize) -> Vec<Slot> {
    let Draft { tokens, brackets, .. } = draft;
    let statement = &draft.statements[index];
    let ends_clause = |node: usize| {
        matches!(tokens[node].kind, Kind::Semicolon | Kind::Comma)
            || tokens[node].is("else")
            || statement.blocks.binary_search(&node).is_ok()
    };
    let (mut slots, mut clauses) =
        (Vec::new(), brackets.split(statement.range.clone(), ends_clause));
    while let Some(clause) = clauses.pop() {
        let (first, second) = (clause.start, clause.start + 1);
        let mut add = |range: Range<usize>, role: Role| slots.push(Slot::new(range, role));
        if tokens[first].is_control_word() {
            let is_test = tokens[first].is_any(&["if", "while"]);
            let role = if is_test { Role::Condition } else { Role::Value };
            let rest = brackets.after(second).min(clause.end)..clause.end;
            let has_header = tokens[second].opens(Bracket::Round)
                && (rest.is_empty() || tokens[rest.start].kind == Kind::Word);
            if !has_header {
                add(second..clause.end, role);
                continue;
            } else if tokens[first].is("for") {
                clauses.extend(brackets.split(brackets.inside(second), ends_clause));
            } else {
                add(brackets.inside(second), role);
            }
            clauses.extend((!rest.is_empty()).then_some(rest));
            continue;
        }
        let equals = brackets.nodes(clause.clone()).find(|node| tokens[*node].is_assignment());
        let left = first..equals.unwrap_or(clause.end);
        let right = equals.map_or(clause.end, |equals| equals + 1)..clause.end;
        if let Some(name) = declared_in(tokens, brackets, clause.clone()) {
            add(right, Role::Initialiser);
            let mut head = brackets.nodes(left.clone());
            if let Some(mark) = head.find(|node| tokens[*node].is_any(&[":", "->"])) {
                add(mark + 1..left.end, Role::Type);
            }
            if name + 1 < left.end && tokens[name + 1].opens(Bracket::Round) {
                clauses.extend(draft.elements(name + 1));
            }
        } else if !tokens[first].opens(Bracket::Directive) {
            add(right, Role::Value);
            add(left, if equals.is_some() { Role::Target } else { Role::Effect });
        }
    }
    slots.retain(|slot| !slot.range.is_empty());
    slots
}

/// The slots directly within `slot`: its operands, or else its base, arguments and indices.
pub fn inner_slots(draft: &Draft, slot: &Slot) -> Vec<Slot> {
    let Draft { tokens, brackets, .. } = draft;
    let (start, end) = (slot.range.start, slot.range.end);
    if !slot.is_operand {
        let operands =
            brackets.split(start..end, |node| node > start && draft.is_binary_operator(node));
        if operands.len() > 1 {
            return operands.into_iter().map(|range| Slot::operand(range, Role::Value)).collect();
        }
    }
    let within = |group: usize, role: Role| {
        draft.elements(group).into_iter().map(move |range| Slot::new(range, role))
    };
    let base = |end: usize| Slot::operand(start..end, Role::Base);
    let last_nodes = Vec::from_iter(brackets.nodes_from_last(start..end).take(3));
    match last_nodes[..] {
        [_, _, ..] if tokens[start].kind == Kind::Operator => {
            vec![Slot::operand(start + 1..end, slot.role)]
        }
        [_, dot, _, ..] if tokens[dot].is(".") => vec![base(dot)],
        [last, _, ..] if tokens[last].opens(Bracket::Square) => {
            within(last, Role::Index).chain([base(last)]).collect()
        }
        [last, ..] if tokens[last].opens(Bracket::Angle) => within(last, Role::Type).collect(),
        [last, ..] => within(last, Role::Value).collect(),
        [] => Vec::new(),
    }
}
